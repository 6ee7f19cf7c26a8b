//! What a released version stored must open, whole, in every later one.

use crate::sandbox::Sandbox;

/// A guarded and a plain sweep with a head, a second measurement and a judge, from version 0.1.0.
const RUN: &[u8] = include_bytes!("../released/format-1.db");
/// That version's own export of it.
const TABLES: &str = include_str!("../released/format-1.jsonl");

#[test]
fn a_run_of_format_1_gives_the_same_tables_and_takes_new_measurements() {
    let sandbox = Sandbox::new();
    sandbox.write("old.db", RUN);
    sandbox.json("merge old.db -o copy.db");
    for run in ["old.db", "copy.db"] {
        let table = |name| sandbox.ok(&format!("export {run} --format jsonl --table {name}"));
        assert!(["samples", "tokens", "ratings", "events"].map(table).concat() == TABLES);
    }
    for job in ["score old.db -m model", "evaluate old.db", "report old.db"] {
        sandbox.json(job);
    }
    assert!(sandbox.rows("old.db")[0].get("creativity").is_some());
    let sweep = "sweep -m model --limit 1 -t 9 --head 3 --max-tokens 3 -n 2 -o old.db";
    sandbox.fails(sweep, 1, &["numerics was 1 and is now 2"]);
}
