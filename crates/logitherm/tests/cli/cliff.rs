use serde_json::json;

use crate::sandbox::{Sandbox, column};

const SEARCH: &str = "cliff -m model --max-tokens 60 --ignore-eos --range 1,30";

#[test]
fn a_sweep_confirms_the_cliff_and_the_search_resumes() {
    let sandbox = Sandbox::confident();
    let found = sandbox.json(&format!("{SEARCH} -o run.db"));
    let [safe, low, cliff, high] =
        ["safe", "low", "cliff", "high"].map(|name| found[name].as_f64().unwrap());
    assert!(safe < low && low < cliff && cliff < high);
    let swept = sandbox.sweep(&format!("-t {safe},{cliff} -n 25 --max-tokens 60 --ignore-eos"));
    let share = |at: usize| swept["conditions"][at]["means"]["collapsed"].as_f64().unwrap();
    assert!(share(0) <= 0.08 && (0.3..0.7).contains(&share(1)), "{swept}");
    assert!(column(&sandbox.rows("run.db"), "finish").contains(&json!("collapse")));

    let again = sandbox.json(&format!("{SEARCH} -o run.db"));
    assert_eq!([&again["points"], &again["generated_tokens"]], [&found["points"], &json!(0)]);
    assert_eq!(sandbox.json(&format!("{SEARCH} --batch 5 -o other.db"))["points"], found["points"]);
}

#[test]
fn under_a_strict_sampler_there_is_none() {
    let sandbox = Sandbox::confident();
    let found = sandbox.json(&format!("{SEARCH} --top-k 2 -n 48"));
    assert_eq!([&found["cliff"], &found["outside"]], [&json!(null), &json!("above")]);
    assert!(sandbox.ok(&format!("{SEARCH} --top-k 2 -n 48")).contains("none from 1 to 30"));
}

#[test]
fn each_site_gets_validity_agreement_and_a_setting() {
    let sandbox = Sandbox::confident();
    sandbox.write("number.json", r#"{"type": "integer"}"#);
    sandbox.write("p.csv", "site,prompt,schema\ncount,How many?,number.json\nchat,How many?,");
    let found = sandbox.json(&format!("{SEARCH} p.csv -n 48"));
    let [count, chat] = [0, 1].map(|site| &found["sites"][site]);
    assert_eq!(
        [&count["ladder"][0]["valid"], &chat["ladder"][0]["valid"]],
        [&json!(0.0), &json!(null)]
    );
    assert!(count["setting"].as_str().unwrap().contains("--schema"));
    assert_eq!(chat["setting"], format!("--temperature {}", chat["safe"].as_f64().unwrap()));
    assert!(chat["ladder"][1]["agreement"].as_f64() >= chat["ladder"][3]["agreement"].as_f64());
    assert!(sandbox.ok(&format!("{SEARCH} p.csv -n 48")).contains("coherent, not correct"));
    sandbox.write("p.csv", "prompt,schema\nHow many?,missing.json");
    sandbox.fails(&format!("{SEARCH} p.csv"), 1, &["p.csv, line 2", "missing.json"]);
}

#[test]
fn answers_too_short_to_judge_are_not_called_safe_to_heat() {
    let sandbox = Sandbox::confident();
    sandbox.fails("cliff -m model --max-tokens 5", 2, &["--max-tokens"]);
    sandbox.write(
        "model/generation_config.json",
        json!({"eos_token_id": (0..200).collect::<Vec<_>>()}).to_string(),
    );
    let site = &sandbox.json("cliff -m model -n 24")["sites"][0];
    assert!(
        site["setting"] == "--temperature 0"
            && site["reason"].as_str().unwrap().contains("too short")
    );
}
