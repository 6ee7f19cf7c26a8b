use std::{
    fs::File,
    io::{BufRead, BufReader, IsTerminal, Read},
    path::Path,
    sync::mpsc,
    time::Duration,
};

use logitherm_core::{
    Error, Framing, ModelSettings, Observer, Resources, Result, SourceSettings, decode_text,
    jobs::check::{self, Item, Verdict},
    source::Source,
};
use serde_json::{Value, json};

use crate::{
    console::Console,
    display::{excerpt, json_line},
};

const COLLAPSED: u8 = 3;
const MAX_TEXT_BYTES: u64 = 16 << 20;
/// Lines that have arrived are checked together, up to this many.
const MAX_WAITING: usize = 256;

#[derive(clap::Args)]
pub struct Arguments {
    /// A text or a file [default: standard input]. Lines of JSON with `text`, and perhaps `id` and
    /// `prompt`, each get a line of JSON as they arrive, as do the rows of a .csv, .tsv or .xlsx
    /// file; anything else is one text
    #[arg(value_name = "TEXT|FILE")]
    text: Option<String>,
    /// The prompt that the text answers
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    framing: Framing,
    #[command(flatten)]
    model: ModelSettings,
    #[command(flatten)]
    resources: Resources,
}

struct Input {
    name: String,
    reader: Box<dyn BufRead + Send>,
}

impl Input {
    fn open(file: Option<&str>) -> Result<Self> {
        let Some(name) = file else {
            if std::io::stdin().is_terminal() {
                return Err(Error::Usage("give a text or a file to check, or pipe one in".into()));
            }
            return Ok(Self {
                name: "standard input".into(),
                reader: Box::new(BufReader::new(std::io::stdin())),
            });
        };
        let file = File::open(name)
            .map_err(|cause| Error::File { path: name.into(), cause: cause.to_string() })?;
        Ok(Self { name: name.to_owned(), reader: Box::new(BufReader::new(file)) })
    }

    /// Appends the next line, or all the rest, and says whether there was any.
    fn read(&mut self, bytes: &mut Vec<u8>, to_end: bool) -> Result<bool> {
        let mut limited = self.reader.by_ref().take(MAX_TEXT_BYTES + 1);
        let cause = match if to_end {
            limited.read_to_end(bytes)
        } else {
            limited.read_until(b'\n', bytes)
        } {
            Ok(count) if bytes.len() as u64 <= MAX_TEXT_BYTES => return Ok(count > 0),
            Ok(_) => format!("a text to check is at most {} MiB", MAX_TEXT_BYTES >> 20),
            Err(cause) => cause.to_string(),
        };
        Err(Error::File { path: self.name.clone().into(), cause })
    }
}

impl Arguments {
    pub fn run(self, console: &Console) -> Result<u8> {
        let file = self.text.as_deref().filter(|text| *text != "-");
        if let Some(text) = file.filter(|text| !Path::new(text).exists()) {
            let (_, extension) = text.rsplit_once('.').unwrap_or_default();
            if ["txt", "md", "csv", "tsv", "xlsx", "json", "jsonl", "ndjson"].contains(&extension)
                || text.contains('/') && !text.contains(char::is_whitespace)
            {
                return Err(Error::File {
                    path: text.into(),
                    cause: "there is no such file; to check these very characters, pipe them in"
                        .into(),
                });
            }
            return self.one(text.to_owned(), console);
        }
        let is_table = |name: &&str| {
            [".csv", ".tsv", ".xlsx"].iter().any(|end| name.to_lowercase().ends_with(end))
        };
        if let Some(table) = file.filter(is_table) {
            let mut items =
                Item::read(Path::new(table), self.prompt.as_deref(), console)?.into_iter();
            let next = || Ok(items.by_ref().take(MAX_WAITING).collect());
            return console
                .with_source(&self.source(), |source| self.answer(source, next, console));
        }
        let (mut input, mut start) = (Input::open(file)?, Vec::new());
        while start.trim_ascii().is_empty() && input.read(&mut start, false)? {}
        if input.name.ends_with(".jsonl") || self.item(&input.name, 1, &start).is_ok() {
            return self.stream(input, start, console);
        }
        let first_line = start.len();
        input.read(&mut start, true)?;
        if start
            .split(|&byte| byte == b'\n')
            .any(|line| line.starts_with(b"{") && self.item("", 0, line).is_ok())
        {
            // It is a stream after all, whose first line is bad.
            input.reader = Box::new(std::io::Cursor::new(start.split_off(first_line)));
            return self.stream(input, start, console);
        }
        if start.trim_ascii().starts_with(b"{") || start.trim_ascii().starts_with(b"[{") {
            console.notice(
                "this is checked as one text, since it is not lines of JSON that each have `text`",
            );
        }
        self.one(
            decode_text(Path::new(&input.name), &start, console)?.trim_end().to_owned(),
            console,
        )
    }

    fn source(&self) -> SourceSettings {
        SourceSettings::local(self.model.clone(), self.resources.clone())
    }

    fn item(&self, name: &str, line: usize, bytes: &[u8]) -> Result<Item> {
        let place = format!("{name}, line {line}");
        let text = std::str::from_utf8(bytes)
            .map_err(|cause| Error::Item { place: place.clone(), cause: cause.to_string() })?;
        Item::parse(text.trim_start_matches('\u{FEFF}'), place, self.prompt.as_deref())
    }

    fn one(&self, text: String, console: &Console) -> Result<u8> {
        if text.trim().is_empty() {
            return Err(Error::Usage("there is no text to check".into()));
        }
        let items = [Item::new(text, self.prompt.as_deref())];
        let verdict = console
            .with_source(&self.source(), |source| {
                check::run(source, &items, &self.framing, console)
            })?
            .remove(0)?;
        console.show(&verdict, describe)?;
        Ok(if verdict.collapsed { COLLAPSED } else { 0 })
    }

    /// A bad line gets a line with `error`, so that answers stay in step with questions.
    fn stream(&self, mut input: Input, first: Vec<u8>, console: &Console) -> Result<u8> {
        let (name, (sender, lines)) = (input.name.clone(), mpsc::sync_channel(MAX_WAITING));
        std::thread::spawn(move || {
            let (mut number, mut line) =
                (first.trim_ascii_end().split(|&byte| byte == b'\n').count(), first);
            while line.trim_ascii().is_empty() || sender.send(Ok((number, line))).is_ok() {
                (number, line) = (number + 1, Vec::new());
                match input.read(&mut line, false) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(cause) => return drop(sender.send(Err(cause))),
                }
            }
        });
        let next = || {
            let first = loop {
                match lines.recv_timeout(Duration::from_millis(200)) {
                    Ok(line) => break line,
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(Vec::new()),
                    Err(_) if console.cancelled() => return Err(Error::Cancelled),
                    Err(_) => {}
                }
            };
            let waiting = [first].into_iter().chain(lines.try_iter().take(MAX_WAITING));
            Ok(waiting
                .map(|line| line.and_then(|(number, bytes)| self.item(&name, number, &bytes)))
                .collect())
        };
        console.with_source(&self.source(), |source| self.answer(source, next, console))
    }

    /// Answers the items that `next` brings, until it brings none.
    fn answer(
        &self,
        source: &mut dyn Source,
        mut next: impl FnMut() -> Result<Vec<Result<Item>>>,
        console: &Console,
    ) -> Result<u8> {
        let (mut all, mut collapsed, mut first_error) = (Vec::<Value>::new(), false, None);
        while let Some(items) = Some(next()?).filter(|items| !items.is_empty()) {
            let readable: Vec<Item> = items.iter().flatten().cloned().collect();
            let mut verdicts = check::run(source, &readable, &self.framing, console)?.into_iter();
            for verdict in items
                .into_iter()
                .map(|item| item.and_then(|_| verdicts.next().expect("one verdict for each item")))
            {
                collapsed |= verdict.as_ref().is_ok_and(|verdict| verdict.collapsed);
                let answer = verdict.as_ref().map_or_else(
                    |cause| json!({"error": cause.to_string()}),
                    |verdict| json!(verdict),
                );
                first_error = first_error.or(verdict.err());
                if console.json {
                    all.push(answer)
                } else {
                    console.print(&json_line(&answer).map_err(Error::Output)?)?
                }
            }
        }
        if console.json {
            console.show(&all, |_| String::new())?;
        }
        first_error.map_or(Ok(if collapsed { COLLAPSED } else { 0 }), Err)
    }
}

fn describe(verdict: &Verdict) -> String {
    match (verdict.collapse_kind, verdict.collapse_position, &verdict.excerpt) {
        (Some(kind), Some(position), Some(text)) => format!(
            "Collapsed: {} from token {position} of {}: {}",
            kind.name(),
            verdict.tokens,
            excerpt(text, 80)
        ),
        _ => format!(
            "Not collapsed, in {} tokens. That means coherent, not correct.",
            verdict.tokens
        ),
    }
}
