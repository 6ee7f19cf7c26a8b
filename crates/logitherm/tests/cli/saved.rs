use serde_json::json;

use crate::{
    sandbox::{Sandbox, column, jsonl},
    server::{LOGITS, chat, entry},
};

#[test]
fn saved_replies_are_bounded_and_a_sentinel_is_never_averaged() {
    let sandbox = Sandbox::new();
    let mut unknown = entry(1.0, 2);
    unknown["logprob"] = json!(-9999.0);
    let lines = [
        json!({"custom_id": "a", "response": {"body": chat(" blue", Some(vec![entry(1.0, 3)]))}}),
        json!({"custom_id": "b", "response": null, "error": {"message": "expired"}}),
        json!({"id": "c", "request": {"temperature": 0.7, "messages": [{"role": "user", "content": "Hi"}]}, "response": chat(" blue", Some(vec![unknown]))}),
    ];
    sandbox.write("replies.jsonl", jsonl(lines));
    sandbox.json("score replies.jsonl -o run.db");
    let rows = sandbox.rows("run.db");
    assert_eq!(column(&rows, "id"), ["a", "c"]);
    assert_eq!([&rows[0]["logprobs"], &rows[1]["prompt"]], ["before temperature (assumed)", "Hi"]);
    assert!(
        rows[0]["perplexity"].is_f64()
            && rows[0]["n95_q.mean"].is_null()
            && rows[1]["q_temperature"] == 0.7
    );
    assert!(rows[1]["perplexity"].is_null() && rows[1]["logprob_p.mean.low"] == "-inf");
    sandbox.fails("score replies.jsonl --logprobs after", 1, &["line 1", "-t"]);
}

#[test]
fn saved_logits_are_exact_and_input_ids_are_shifted() {
    let sandbox = Sandbox::new();
    let header = json!({
        "logits": {"dtype": "F64", "shape": [2, 3, 5], "data_offsets": [0, 240]},
        "input_ids": {"dtype": "I64", "shape": [2, 3], "data_offsets": [240, 288]},
    })
    .to_string();
    let logits = LOGITS.repeat(6).into_iter().flat_map(f64::to_le_bytes);
    let data: Vec<u8> =
        logits.chain([4i64, 0, 1, 4, 2, 3].into_iter().flat_map(i64::to_le_bytes)).collect();
    sandbox
        .write("l.safetensors", [&header.len().to_le_bytes(), header.as_bytes(), &data].concat());
    sandbox.json("score l.safetensors -t 0.8 -o run.db");
    let tokens = sandbox.rows("run.db --table tokens");
    assert_eq!(column(&tokens, "rank"), [1, 2, 3, 4]);
    let exact = &sandbox.json("explain 2,1,0.5,-1,-1.5 -t 0.8 --token 2")[0];
    assert!(["js", "logprob_q", "n95_q"].iter().all(|name| tokens[2][name] == exact[name]));
    assert_eq!(column(&sandbox.rows("run.db"), "collapsed"), [json!(null), json!(null)]);
}
