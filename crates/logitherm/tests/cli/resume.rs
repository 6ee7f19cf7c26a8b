use std::{
    process::{Child, Stdio},
    thread::sleep,
    time::Duration,
};

use crate::sandbox::{Sandbox, assert_failure, prompts};

const LONG: &str = "sweep -m model prompts.txt -n 4 --max-tokens 30 --batch 2 --threads 1";

fn long_run() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("prompts.txt", prompts(40).join("\n"));
    sandbox.sweep("prompts.txt -n 4 --max-tokens 30 -o whole.db");
    let tables = sandbox.tables("whole.db");
    (sandbox, tables)
}

fn stored(sandbox: &Sandbox) -> i64 {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
    let count = |db: rusqlite::Connection| {
        db.query_row("SELECT count(*) FROM samples", [], |row| row.get(0))
    };
    rusqlite::Connection::open_with_flags(sandbox.path("run.db"), flags)
        .and_then(count)
        .unwrap_or(0)
}

/// Starts the long run, and returns once it has stored something new.
fn start(sandbox: &Sandbox) -> Child {
    let before = stored(sandbox);
    let mut command = sandbox.command(&format!("{LONG} -o run.db"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while stored(sandbox) == before && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(1));
    }
    child
}

fn assert_resumes_to(sandbox: &Sandbox, expected: &str) {
    let kept = stored(sandbox);
    assert!((1..480).contains(&kept), "{kept} samples were kept");
    assert_eq!(sandbox.json(&format!("{LONG} -o run.db"))["new_samples"], 480 - kept);
    assert!(sandbox.tables("run.db") == expected);
}

#[test]
fn a_killed_run_resumes_to_the_same_tables() {
    let (sandbox, expected) = long_run();
    for delay in 0..6 {
        let mut child = start(&sandbox);
        sleep(Duration::from_micros(700 * delay));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(
            sandbox
                .tables("run.db")
                .lines()
                .all(|line| expected.lines().any(|known| known == line))
        );
    }
    assert_resumes_to(&sandbox, &expected);
    let before = sandbox.read("run.db");
    assert!(sandbox.json(&format!("{LONG} -o run.db"))["tokens_per_second"].is_null());
    assert!(sandbox.read("run.db") == before, "a second resume changed the file");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_is_finished_and_a_second_writer_is_refused() {
    let (sandbox, expected) = long_run();
    let child = start(&sandbox);
    let signal = |name: &str| {
        sandbox
            .program("/bin/sh")
            .arg("-c")
            .arg(format!("kill -{name} {}", child.id()))
            .status()
            .unwrap()
    };
    signal("STOP");
    let second = sandbox.output(&format!("{LONG} -o run.db"));
    signal("INT");
    signal("CONT");
    assert_failure(&second, 1, &["run.db", "another logitherm"]);
    assert_failure(&child.wait_with_output().unwrap(), 1, &["interrupted", "run.db keeps"]);
    assert_resumes_to(&sandbox, &expected);
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_up_keeps_what_is_finished() {
    let (sandbox, expected) = long_run();
    let script = format!("trap '' XFSZ; ulimit -f 800; exec \"$0\" {LONG} -o run.db");
    let output = sandbox
        .program("/bin/sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_logitherm")])
        .output()
        .unwrap();
    assert_failure(&output, 1, &["run.db", "full", "finished samples"]);
    assert_resumes_to(&sandbox, &expected);
}

#[test]
fn a_run_extends_to_new_prompts_temperatures_and_samples() {
    let sandbox = Sandbox::new();
    sandbox.sweep("--max-tokens 9 -t 0.5,1 -n 2 -o whole.db");
    sandbox.sweep("--max-tokens 9 -t 0.5 --limit 2 -o run.db");
    assert_eq!(sandbox.sweep("--max-tokens 9 -t 0.50,1 -n 2 -o run.db")["new_samples"], 14);
    assert!(sandbox.tables("run.db") == sandbox.tables("whole.db"));
}

#[test]
fn contradictions_are_refused_by_name_and_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,prompt,topic\nx,One,sea");
    sandbox.write("b.csv", "id,prompt\ny,New\nx,Two");
    sandbox.write("c.csv", "id,prompt,topic\nx,One,sky");
    logitherm_fixtures::TinyModel::families()[1].save_in(&sandbox.path("other"));
    sandbox.sweep("a.csv --max-tokens 3 -o run.db");
    let before = sandbox.read("run.db");
    for (arguments, named) in [
        ("a.csv -m model --max-tokens 4", "--max-tokens was 3 and is now 4"),
        ("a.csv -m model --max-tokens 3 --seed 1", "--seed"),
        ("a.csv -m model --max-tokens 3 --raw", "--raw"),
        ("a.csv -m model --max-tokens 3 --head 5", "--head"),
        ("a.csv -m model --max-tokens 3 --precision f32", "precision"),
        ("a.csv -m other --max-tokens 3", "model weights"),
        ("b.csv -m model --max-tokens 3", "b.csv, line 3"),
        ("c.csv -m model --max-tokens 3", "`topic`"),
    ] {
        sandbox.fails(&format!("sweep {arguments} -o run.db"), 1, &["run.db", named]);
        assert!(sandbox.read("run.db") == before);
    }
    let db = rusqlite::Connection::open(sandbox.path("run.db")).unwrap();
    db.execute("UPDATE settings SET value = '0' WHERE name = 'numerics'", []).unwrap();
    sandbox.fails("sweep a.csv -m model --max-tokens 3 -o run.db", 1, &["numerics was 0"]);
    db.pragma_update(None, "user_version", 99).unwrap();
    sandbox.fails("export run.db", 1, &["format 99", "upgrade"]);
}
