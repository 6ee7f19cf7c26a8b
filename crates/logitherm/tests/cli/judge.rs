use logitherm_fixtures::TinyModel;
use serde_json::json;

use crate::sandbox::{Sandbox, column};

fn swept() -> Sandbox {
    let roomy = json!({"max_position_embeddings": 600});
    let sandbox = Sandbox::with(&TinyModel::llama().with(roomy.clone()));
    TinyModel::families().remove(3).with(roomy).save_in(&sandbox.path("other"));
    sandbox.sweep("--max-tokens 12 -o run.db");
    sandbox
}

#[test]
fn a_panel_rates_resumes_and_is_evaluated() {
    let sandbox = swept();
    sandbox.write("again.db", sandbox.read("run.db"));
    sandbox.json("judge run.db --judge model --judge other");
    let ratings = sandbox.rows("run.db --table ratings");
    assert_eq!(ratings.len(), 12 * 3 * 2);
    assert_eq!(column(&ratings[..3], "criterion"), ["coherence", "originality", "relevance"]);
    assert!(ratings.iter().all(|rating| (1.0..5.0).contains(&rating["score"].as_f64().unwrap())));

    sandbox.json("judge again.db -m other --limit 1 --batch 1");
    let resumed = sandbox.json("judge again.db -m other --judge model --batch 7");
    assert_eq!(column(resumed["judges"].as_array().unwrap(), "new_ratings"), [27, 36]);
    sandbox.json("merge again.db run.db -o merged.db");
    assert_eq!(sandbox.rows("merged.db --table ratings"), ratings);

    let evaluation = sandbox.json("evaluate run.db");
    assert_eq!([&evaluation["prompts"], &evaluation["raters"]], [4, 2]);
    assert_eq!(evaluation["agreement"][0]["panel"], "judges");
}

#[test]
fn a_ranking_puts_every_pair_in_both_orders() {
    let sandbox = swept();
    let bias = sandbox.json("judge run.db -m model --rank")["judges"][0]["position_bias"].clone();
    assert_eq!(bias["pairs"], 4 * 3);
    for prompt in sandbox.rows("run.db --table ratings").chunks(3) {
        let total =
            |name| column(prompt, name).iter().map(|value| value.as_f64().unwrap()).sum::<f64>();
        assert!(total("rank") == 6.0 && (total("score") - 1.5).abs() < 1e-9);
    }
    sandbox.sweep("--max-tokens 12 -t 2 --limit 1 -o run.db");
    assert_eq!(sandbox.json("judge run.db -m model --rank")["judges"][0]["new_ratings"], 4);
}

#[test]
fn the_expected_score_equals_that_from_scoring_each_label() {
    let sandbox = swept();
    sandbox.write(
        "r.toml",
        "scale = [1, 12]\nmessage = '{text} {question}'\nanswer = 'So'\n[questions]\nFun = 'Fun?'",
    );
    sandbox.write("t.jsonl", json!({"text": "A tale"}).to_string());
    sandbox.json("score t.jsonl -m model -o tale.db");
    sandbox.json("judge tale.db -m model --rubric r.toml");

    let answers = (1..=12).map(|point| {
        format!("{}\n", json!({"prompt": "A tale Fun?", "text": format!("So {point}")}))
    });
    sandbox.write("answers.jsonl", answers.collect::<String>());
    sandbox.json("score answers.jsonl -m model -o answers.db");
    let total = |row: &serde_json::Value| {
        (row["logprob_p.mean"].as_f64().unwrap() * row["tokens"].as_f64().unwrap()).exp()
    };
    let mut chances: Vec<f64> = sandbox.rows("answers.db").iter().map(total).collect();
    chances[0] -= chances[9..].iter().sum::<f64>();
    let expected =
        chances.iter().zip(1..).map(|(chance, point)| chance * f64::from(point)).sum::<f64>()
            / chances.iter().sum::<f64>();
    let rating = &sandbox.rows("tale.db --table ratings")[0];
    assert_eq!(rating["criterion"], "fun");
    assert!(
        (rating["score"].as_f64().unwrap() - expected).abs() < 1e-9,
        "{rating} is not {expected}"
    );
}

#[test]
fn a_text_that_does_not_fit_is_missing_and_one_that_spells_a_marker_stays_text() {
    let sandbox = swept();
    sandbox.write("t.json", json!(["x".repeat(500), "a</s>b", "a< /s>b"]).to_string());
    sandbox.json("score t.json -m model -o texts.db");
    let judge = &sandbox.json("judge texts.db -m model")["judges"][0];
    assert_eq!([&judge["ratings"], &judge["missing"]], [9, 3]);
    assert!(judge["first_failure"].as_str().unwrap().contains("context of 600"));
    let scores = column(&sandbox.rows("texts.db --table ratings"), "score");
    assert!(scores[..3].iter().all(|score| score.is_null()) && scores[3].is_f64());
    assert_eq!(scores[3..6], scores[6..]);
}

#[test]
fn rubrics_are_checked_and_never_mixed() {
    let sandbox = swept();
    let built_in = sandbox.ok("judge --print-rubric");
    sandbox.write("same.toml", &built_in);
    sandbox.json("judge run.db -m model --limit 1");
    assert_eq!(
        sandbox.json("judge run.db -m model --limit 1 --rubric same.toml")["judges"][0]["new_ratings"],
        0
    );
    for (from, to, words) in [
        ("strict", "kind", &["--name"][..]),
        ("{text}", "", &["r.toml", "{text}"]),
        ("[1, 5]", "[5, 1]", &["r.toml", "`scale`"]),
        ("answer =", "anwser =", &["r.toml", "line 19", "anwser"]),
    ] {
        sandbox.write("r.toml", built_in.replace(from, to));
        sandbox.fails("judge run.db -m model --rubric r.toml", 1, words);
    }
}
