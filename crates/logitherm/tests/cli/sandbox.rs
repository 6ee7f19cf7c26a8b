use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use logitherm_fixtures::TinyModel;
use serde_json::Value;
use tempfile::TempDir;

/// A working folder with a tiny model in `model/`, and no way to the real hub or its cache.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self::with(&TinyModel::llama())
    }

    /// With a model so sure of itself that a token it did not choose is a great surprise.
    pub fn confident() -> Self {
        Self::with(&TinyModel {
            sharpness: 6.0,
            ..TinyModel::llama().with(serde_json::json!({"tie_word_embeddings": false}))
        })
    }

    pub fn with(model: &TinyModel) -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        model.save_in(&sandbox.path("model"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("HF_HOME", self.path("hf"))
            .env("HF_HUB_OFFLINE", "1");
        command
    }

    /// The arguments are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_logitherm"));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn output(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    pub fn piped(&self, arguments: &str, input: &str) -> Output {
        self.write("stdin", input);
        self.command(arguments).stdin(fs::File::open(self.path("stdin")).unwrap()).output().unwrap()
    }

    /// The standard output of a call that must succeed.
    pub fn ok(&self, arguments: &str) -> String {
        let output = self.output(arguments);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }

    pub fn sweep(&self, arguments: &str) -> Value {
        self.json(&format!("sweep -m model {arguments}"))
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, words: &[&str]) {
        assert_failure(&self.output(arguments), status, words);
    }

    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        let table = self.ok(&format!("export --format jsonl {arguments}"));
        table.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Both tables of a run, byte for byte.
    pub fn tables(&self, run: &str) -> String {
        ["samples", "tokens"]
            .map(|table| self.ok(&format!("export {run} --format jsonl --table {table}")))
            .concat()
    }
}

#[track_caller]
pub fn assert_failure(output: &Output, status: i32, words: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert_eq!(message.matches("error:").count(), 1, "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} in {message}");
    assert!(output.stdout.is_empty());
}

pub fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Prompts of many lengths that start alike.
pub fn prompts(count: usize) -> Vec<String> {
    (0..count)
        .map(|index| format!("Tell the tale {}number {index}", "of the hill ".repeat(index % 7)))
        .collect()
}

pub fn jsonl(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}
