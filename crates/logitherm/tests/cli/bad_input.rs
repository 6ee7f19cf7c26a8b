use crate::sandbox::Sandbox;

#[test]
fn wrong_calls_exit_2_before_any_model_is_loaded() {
    let sandbox = Sandbox::new();
    for (arguments, word) in [
        ("-t -1", "'-1'"),
        ("-t 0.5,nan", "'nan'"),
        ("-t 1,1.0", "twice"),
        ("-n 0", "--samples"),
        ("--max-tokens 0", "--max-tokens"),
        ("--limit 0", "--limit"),
        ("--batch 0", "--batch"),
        ("--head 1,2", "--head"),
        ("--head 0", "--head"),
        ("--shard 3/2", "I/N"),
        ("--raw --system x", "--raw"),
    ] {
        sandbox.fails(&format!("sweep {arguments}"), 2, &[word]);
    }
}

#[test]
fn missing_and_damaged_models() {
    let sandbox = Sandbox::new();
    sandbox.fails("sweep -m ./nowhere", 1, &["nowhere", "no such model folder"]);
    sandbox.fails("sweep -m model/config.json", 1, &["a model is a folder"]);
    sandbox.fails("sweep -m some/model", 1, &["some/model", "HF_HUB_OFFLINE"]);
    let weights = sandbox.read("model/model.safetensors");
    let (start, end) = weights.split_at(weights.len() - 144);
    sandbox.write("model/model.safetensors", [start, &vec![0xFF; end.len()]].concat());
    sandbox.fails("sweep -m model", 1, &["damaged"]);
    sandbox.write("model/model.safetensors", start);
    sandbox.fails("sweep -m model", 1, &["model.safetensors", "cut off"]);
}

#[test]
fn a_file_that_is_not_a_run_is_left_alone() {
    let sandbox = Sandbox::new();
    rusqlite::Connection::open(sandbox.path("other.db"))
        .unwrap()
        .execute("CREATE TABLE t (x)", [])
        .unwrap();
    sandbox.write("one-byte", "x");
    sandbox.write(
        "prompts.txt",
        "A prompt that is long enough to fill a database's header.\n".repeat(9),
    );
    for name in ["other.db", "one-byte", "prompts.txt"] {
        let before = sandbox.read(name);
        sandbox.fails(
            &format!("sweep prompts.txt -m model -o {name}"),
            1,
            &[name, "not a run file"],
        );
        sandbox.fails(&format!("export {name}"), 1, &[name, "not a run file"]);
        assert!(sandbox.read(name) == before);
    }
    sandbox.fails("export missing.db", 1, &["missing.db"]);
    assert!(!sandbox.path("missing.db").exists());
}
