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
    sandbox.write("one.json", chat(" blue", Some(vec![entry(1.0, 3)])).to_string());
    assert_eq!(sandbox.json("score one.json")["scored_tokens"], 1);
}

/// Rows of logits for `texts` texts, and arrays of whole numbers with one for each row.
fn save(sandbox: &Sandbox, texts: usize, rows: &[&[f64]], arrays: &[(&str, &[i64])]) {
    let mut data: Vec<u8> = rows.concat().into_iter().flat_map(f64::to_le_bytes).collect();
    let shape = [texts, rows.len() / texts, rows[0].len()];
    let mut header =
        json!({"logits": {"dtype": "F64", "shape": shape, "data_offsets": [0, data.len()]}});
    for (name, values) in arrays {
        let start = data.len();
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        header[name] =
            json!({"dtype": "I64", "shape": shape[..2], "data_offsets": [start, data.len()]});
    }
    let header = header.to_string();
    sandbox
        .write("l.safetensors", [&header.len().to_le_bytes(), header.as_bytes(), &data].concat());
}

#[test]
fn padding_is_never_scored() {
    let sandbox = Sandbox::new();
    let rows =
        [-1.0, -2.0, -3.0, -9.0, -9.0].map(|logprob: f64| [logprob, (-logprob.exp()).ln_1p()]);
    let rows: Vec<&[f64]> = rows.iter().chain(&rows).map(|row| &row[..]).collect();
    let mask = [1, 1, 1, 1, 0, 1, 1, 1, 1, 1];
    save(&sandbox, 2, &rows, &[("input_ids", &[0; 10]), ("attention_mask", &mask)]);
    sandbox.json("score l.safetensors -o run.db");
    let rows = sandbox.rows("run.db");
    assert_eq!(column(&rows, "tokens"), [3, 4]);
    assert!((rows[0]["perplexity"].as_f64().unwrap() - 7.389056).abs() < 1e-5);
}

#[test]
fn spare_rows_past_the_vocabulary_are_left_out() {
    let sandbox = Sandbox::new();
    save(&sandbox, 1, &[&[4.0, 2.0, 0.0, 0.0, 0.0, 0.0][..]; 4], &[("token_ids", &[0, 1, 2, 3])]);
    sandbox.json("score l.safetensors -t 2 --vocabulary 4 -o run.db");
    let logprobs = column(&sandbox.rows("run.db --table tokens"), "logprob_q");
    for (at, q) in [0.610296, 0.224515, 0.082595, 0.082595].into_iter().enumerate() {
        assert!((logprobs[at].as_f64().unwrap().exp() - q).abs() < 1e-6);
    }
}

#[test]
fn saved_logits_are_exact_and_input_ids_are_shifted() {
    let sandbox = Sandbox::new();
    save(&sandbox, 2, &[&LOGITS[..]; 6], &[("input_ids", &[4, 0, 1, 4, 2, 3])]);
    sandbox.json("score l.safetensors -t 0.8 -o run.db");
    let tokens = sandbox.rows("run.db --table tokens");
    assert_eq!(column(&tokens, "rank"), [1, 2, 3, 4]);
    let exact = &sandbox.json("explain 2,1,0.5,-1,-1.5 -t 0.8 --token 2")[0];
    assert!(["js", "logprob_q", "n95_q"].iter().all(|name| tokens[2][name] == exact[name]));
    assert_eq!(column(&sandbox.rows("run.db"), "collapsed"), [json!(null), json!(null)]);
}
