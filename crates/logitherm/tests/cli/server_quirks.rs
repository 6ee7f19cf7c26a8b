//! Where a server departs from the interface, by its source or its own reports.

use serde_json::{Value, json};

use crate::{
    mock::reply,
    sandbox::{Sandbox, column},
    server::{chat, colours, entry, serve},
};

/// What `generate` makes of a server that always gives this answer.
fn generated(owner: &'static str, body: Value, flags: &str) -> Value {
    let server = serve(owner, move |_| reply("200 OK", body.clone()));
    Sandbox::new().json(&format!(
        "generate Hi --server {} --logprobs before --top-logprobs 3 {flags}",
        server.url
    ))
}

#[test]
fn thoughts_are_not_measured_and_alone_get_no_verdict() {
    let mut thought = entry(1.0, 3);
    (thought["token"], thought["bytes"]) = (json!("Hmm"), json!(null));
    let answer = |text: &str, entries: Vec<Value>| json!({"message": {"content": text, "thinking": "Hmm"}, "done": true, "done_reason": "length", "logprobs": entries});
    let spoken = generated("library", answer(" blue", vec![thought.clone(), entry(1.0, 3)]), "");
    assert_eq!(column(spoken["tokens"].as_array().unwrap(), "token"), [" blue"]);
    assert!(generated("library", answer("", vec![thought]), "")["collapsed"].is_null());
}

#[test]
fn a_drafted_token_is_not_certain_and_a_short_list_is_not_the_top() {
    let drafted = json!({"token": " blue", "logprob": 0.0, "top_logprobs": []});
    let answer = generated("llamacpp", chat(" blue blue", Some(vec![entry(1.0, 3), drafted])), "");
    assert!(answer["tokens"][1]["logprob_p"].is_null() && answer["collapsed"].is_null());
    for (listed, is_known) in [(3, true), (2, false)] {
        let answer = generated("sglang", chat(" blue", Some(vec![entry(1.0, listed)])), "");
        assert_eq!(answer["tokens"][0]["top1_p"].is_f64(), is_known);
    }
}

#[test]
fn a_stop_string_that_the_server_ignores_still_ends_the_text() {
    let answer = generated("other", chat(" blue blue END blue", None), "--stop END");
    assert_eq!(answer["text"], " blue blue ");
}

#[test]
fn a_seed_that_is_refused_is_left_out() {
    let server = serve("other", |request| match request.body["seed"] {
        Value::Null => colours(request, false),
        _ => reply("400 Bad Request", json!({"error": {"message": "Unknown name \"seed\""}})),
    });
    Sandbox::new().json(&format!("sweep --server {} --limit 1 --batch 1", server.url));
    assert_eq!(server.posts().iter().filter(|post| post.body["seed"].is_u64()).count(), 1);
}

#[test]
fn an_answer_that_breaks_the_server_is_asked_for_once_and_stops_no_other() {
    let server = serve("llamacpp", |request| match request.body["temperature"] == 1.5 {
        true => reply("500 Error", json!({"error": {"message": "Failed to parse input at pos 7"}})),
        false => colours(request, false),
    });
    let sandbox = Sandbox::new();
    let sweep = format!(
        "sweep --server {} --limit 1 -t 1.5,0.8 --batch 1 --logprobs before -o run.db",
        server.url
    );
    sandbox.fails(&sweep, 1, &["1 requests were refused", "Failed to parse"]);
    assert_eq!([server.posts().len(), sandbox.rows("run.db").len()], [2, 1]);
}

#[test]
fn an_echo_that_is_cut_off_or_has_no_numbers_scores_nothing() {
    for (tokens, logprobs) in [
        (json!(["Go", " one", "!"]), json!([null, -1, -1])),
        (json!(["Go", " one", " two", "!"]), json!([null, null, null, -1])),
    ] {
        let choice =
            json!({"text": "", "logprobs": {"tokens": tokens, "token_logprobs": logprobs}});
        let server = serve("other", move |_| reply("200 OK", json!({"choices": [choice]})));
        let sandbox = Sandbox::new();
        sandbox.write("t.jsonl", json!({"prompt": "Go", "text": " one two"}).to_string());
        sandbox.fails(
            &format!("score t.jsonl --raw --server {} -o run.db", server.url),
            1,
            &["cannot score"],
        );
        assert!(sandbox.rows("run.db").is_empty());
    }
}
