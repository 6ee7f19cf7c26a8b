use logitherm_fixtures::{BOS, EOS, TOKENS, TinyModel};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column};

fn prompt_ids(sandbox: &Sandbox, run: &str) -> Value {
    let db = rusqlite::Connection::open(sandbox.path(run)).unwrap();
    let ids: String = db.query_row("SELECT token_ids FROM prompts", [], |row| row.get(0)).unwrap();
    ids.parse().unwrap()
}

#[test]
fn the_default_run_is_named_from_its_settings_and_found_again() {
    let sandbox = Sandbox::new();
    let first = sandbox.sweep("--max-tokens 5 --ignore-eos");
    assert_eq!([&first["samples"], &first["generated_tokens"]], [12, 60]);
    assert!(first["run"].as_str().unwrap().starts_with("runs"));
    let again = sandbox.sweep("--max-tokens 5 --ignore-eos --batch 3");
    assert_eq!([&again["run"], &again["generated_tokens"]], [&first["run"], &json!(0)]);
    assert_ne!(sandbox.sweep("--max-tokens 5 --ignore-eos --seed 1")["run"], first["run"]);
    let words = sandbox.ok("sweep -m model --max-tokens 5 --ignore-eos");
    assert!(
        ["n95_q", "T = 1.5", "lighthouse", "What to try next"]
            .iter()
            .all(|word| words.contains(word))
    );
}

#[test]
fn rows_come_by_input_temperature_and_sample() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "id,prompt\nz,One\na,Two");
    sandbox.sweep("p.csv -t inf,0.30 -n 2 --max-tokens 2 -o run.db");
    let rows = sandbox.rows("run.db");
    assert_eq!(column(&rows, "prompt_id"), ["z", "z", "z", "z", "a", "a", "a", "a"]);
    assert_eq!(
        column(&rows[..4], "temperature"),
        [json!("inf"), json!("inf"), json!(0.3), json!(0.3)]
    );
    assert_eq!(column(&rows[..4], "sample"), [0, 1, 0, 1]);
    assert!(sandbox.ok("export run.db").contains(",One,0.30,1,"));
}

#[test]
fn the_begin_token_is_never_doubled() {
    let sandbox = Sandbox::new();
    sandbox.write("model/chat_template.jinja", "{{ bos_token }}{{ messages[0].content }}");
    let hi = TOKENS as u32 - 4;
    for (index, (prompt, flag)) in
        [("hi", ""), ("hi", "--raw"), ("<s>hi", "--raw")].iter().enumerate()
    {
        sandbox.write("p.txt", prompt);
        sandbox.sweep(&format!("p.txt {flag} --max-tokens 1 -o {index}.db"));
        assert_eq!(prompt_ids(&sandbox, &format!("{index}.db")), json!([BOS, hi]));
    }
}

#[test]
fn spare_rows_of_the_head_are_neither_measured_nor_drawn() {
    let sandbox = Sandbox::new();
    sandbox.sweep("-t inf --max-tokens 150 --ignore-eos -o run.db");
    for token in sandbox.rows("run.db --table tokens") {
        assert!(token["token_id"].as_u64().unwrap() < TOKENS as u64);
        assert!((token["entropy_q"].as_f64().unwrap() - (TOKENS as f64).ln()).abs() < 1e-9);
    }
}

#[test]
fn any_end_token_closes_a_sample_and_is_measured() {
    let sandbox = Sandbox::new();
    let ends: Vec<u32> = (40..80).collect();
    sandbox.write(
        "model/generation_config.json",
        json!({"eos_token_id": ends, "top_k": 1}).to_string(),
    );
    sandbox.sweep("-t inf --max-tokens 100 -o run.db");
    let tokens = sandbox.rows("run.db --table tokens");
    for sample in sandbox.rows("run.db") {
        let own = tokens.iter().filter(|token| token["id"] == sample["id"]);
        let is_end: Vec<bool> = own
            .map(|token| token["token_id"] == EOS || ends.iter().any(|&id| token["token_id"] == id))
            .collect();
        assert_eq!([&sample["finish"], &sample["tokens"]], [&json!("stop"), &json!(is_end.len())]);
        assert_eq!(is_end.iter().position(|&end| end), Some(is_end.len() - 1));
    }
    assert_eq!(sandbox.sweep("-t inf --max-tokens 100 --ignore-eos")["generated_tokens"], 400);
}

#[test]
fn the_context_is_never_passed_in_silence() {
    let sandbox = Sandbox::with(&TinyModel::llama().with(json!({"max_position_embeddings": 16})));
    sandbox.write("long.txt", format!("x\n{}", "x".repeat(19)));
    sandbox.fails(
        "sweep long.txt -m model --raw -o run.db",
        1,
        &["long.txt, line 2", "20 tokens", "16"],
    );
    assert!(!sandbox.path("run.db").exists());
    sandbox.write("fits.txt", "x".repeat(11));
    sandbox.sweep("fits.txt --raw --max-tokens 10 --ignore-eos -t 1 -o run.db");
    let sample = &sandbox.rows("run.db")[0];
    assert_eq!([&sample["finish"], &sample["tokens"]], [&json!("context"), &json!(4)]);
}

#[test]
fn a_head_is_stored_beside_the_exact_measurement_and_changes_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.sweep("--max-tokens 20 -o plain.db");
    sandbox.sweep("--max-tokens 20 --head 3,3,8 -o head.db");
    assert_eq!(sandbox.rows("plain.db --table tokens"), sandbox.rows("head.db --table tokens"));
    let rows = sandbox.rows("head.db");
    assert_eq!(column(&rows[..3], "head:size"), [3, 3, 8]);
    assert!(rows[2]["head:n95_q.max"].as_f64().unwrap() <= 9.0);
    assert!(rows[2]["n95_q.max"].as_f64().unwrap() > 100.0);
}
