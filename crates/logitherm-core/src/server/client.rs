//! One request, with its retries, within the limit that the user set.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::Value;
use ureq::{Agent, Body, http::Response};

use super::{Bill, ServerSettings, address::Address};
use crate::{Error, Result};

const MAX_REPLY_BYTES: u64 = 256 << 20;
const FIRST_WAIT: f64 = 0.5;
const MAX_BACKOFF: f64 = 30.0;
/// A server that asks for a longer wait than this is better tried again by hand.
const MAX_WAIT: f64 = 300.0;
const MESSAGE_LETTERS: usize = 400;
/// How Ollama and llama-server fail on an answer that has fallen apart. The same seed fails again.
const BROKEN_ANSWERS: [&str; 3] =
    ["token repeat limit", "Failed to parse input at pos", "does not match the expected"];

pub(super) struct Client {
    pub address: Address,
    agent: Agent,
    pub key_header: Option<&'static str>,
    retries: u32,
    max_requests: Option<usize>,
    pub bill: Arc<Mutex<Bill>>,
    /// A wait that one request was told of holds for them all.
    not_before: Mutex<Instant>,
    /// Once set, no new attempt starts.
    pub is_stopping: AtomicBool,
}

/// A server's refusal of one request, which asking again would not cure.
pub(super) struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    pub fn mentions(&self, words: &[&str]) -> bool {
        let is_of_request = matches!(self.status, 400 | 403 | 413 | 422);
        is_of_request && words.iter().any(|word| self.message.to_lowercase().contains(word))
    }

    pub fn is_of_logprobs(&self) -> bool {
        self.mentions(&["logprob"])
    }

    /// Whether other prompts may still be taken.
    pub fn is_of_prompt(&self) -> bool {
        self.mentions(&["context", "too long", "too large", "exceeds the max", "policy"])
            || is_broken_answer(&self.message)
    }
}

fn is_broken_answer(message: &str) -> bool {
    BROKEN_ANSWERS.iter().any(|words| message.contains(words))
}

enum Attempt<T> {
    Done(Result<T, Refusal>),
    /// With the wait that the server asked for, in seconds.
    Again(String, Option<f64>),
}

impl Client {
    pub fn new(address: Address, settings: &ServerSettings, connections: usize) -> Self {
        let timeout = Duration::from_secs_f64(settings.timeout);
        let mut config = crate::http::config(timeout)
            .timeout_global(Some(timeout))
            .max_redirects(0)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections);
        if address.is_loopback() {
            config = config.proxy(None);
        }
        Self {
            address,
            agent: config.build().new_agent(),
            key_header: None,
            retries: settings.max_retries,
            max_requests: settings.max_requests,
            bill: settings.bill.clone(),
            not_before: Mutex::new(Instant::now()),
            is_stopping: AtomicBool::new(false),
        }
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::Model(format!("{}: {cause}", self.address.label))
    }

    pub fn refused(&self, Refusal { status, message }: Refusal) -> Error {
        self.error(format!("the server refused the request ({status}): {message}"))
    }

    /// Asks for something that costs nothing, and that a server may not have.
    pub fn look(&self, endpoint: &str) -> Result<Value> {
        // A server that is still loading would pass for one that has no such endpoint.
        for attempt in 0..=self.retries {
            match self.attempt(endpoint, None, &Some) {
                Err(cause) => return Err(self.error(format!("cannot reach the server: {cause}"))),
                Ok(Attempt::Done(Ok(body))) => return Ok(body),
                Ok(Attempt::Again(cause, asked))
                    if cause.starts_with("503") || cause.starts_with("429") =>
                {
                    std::thread::sleep(Duration::from_secs_f64(
                        asked.unwrap_or(backoff(attempt)).min(MAX_BACKOFF),
                    ));
                }
                Ok(_) => return Ok(Value::Null),
            }
        }
        Err(self.error("the server is busy or still loading; try again once it is ready"))
    }

    /// Sends `body` until `read` can make sense of the reply, or the retries are spent.
    pub fn post<T>(
        &self,
        endpoint: &str,
        body: &Value,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Result<T, Refusal>> {
        let (body, mut resume) = (body.to_string(), Instant::now());
        // Requests that fail together must not come back together.
        let jitter = 0.75 + f64::from(blake3::hash(body.as_bytes()).as_bytes()[0]) / 512.0;
        let mut attempts = 0;
        loop {
            self.wait_until(resume)?;
            self.spend()?;
            let (cause, asked) = match self.attempt(endpoint, Some(&body), &read) {
                Ok(Attempt::Done(Err(refusal @ Refusal { status: 401 | 403, .. })))
                    if !refusal.is_of_logprobs() =>
                {
                    // Its own words may quote a part of the key.
                    let (status, variable) = (refusal.status, self.address.key_variables[0]);
                    return Err(self.error(format!(
                        "the server denied access ({status}); check the key in {variable}"
                    )));
                }
                Ok(Attempt::Done(outcome)) => return Ok(outcome),
                Ok(Attempt::Again(cause, asked)) => (cause, asked),
                Err(cause) => (cause, None),
            };
            attempts += 1;
            if let Some(wait) = asked.filter(|&wait| wait > MAX_WAIT) {
                return Err(
                    self.error(format!("the server asks for a wait of {wait:.0} s: {cause}"))
                );
            }
            if attempts > self.retries {
                return Err(self.error(format!("gave up after {attempts} attempts: {cause}")));
            }
            let backoff = backoff(attempts - 1) * jitter;
            resume = Instant::now() + Duration::from_secs_f64(asked.unwrap_or(backoff));
            if asked.is_some() {
                let mut not_before = self.not_before.lock().expect("no request panics");
                *not_before = resume.max(*not_before);
            }
        }
    }

    fn wait_until(&self, moment: Instant) -> Result<()> {
        while !self.is_stopping.load(Ordering::Relaxed) {
            let moment = moment.max(*self.not_before.lock().expect("no request panics"));
            match moment.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.min(Duration::from_millis(100))),
                None => return Ok(()),
            }
        }
        Err(Error::Cancelled)
    }

    fn spend(&self) -> Result<()> {
        let mut bill = self.bill.lock().expect("no request panics");
        if let Some(most) = self.max_requests.filter(|&most| bill.requests >= most) {
            return Err(Error::Model(format!("stopped at --max-requests {most}")));
        }
        bill.requests += 1;
        Ok(())
    }

    /// An error is one of the network.
    fn attempt<T>(
        &self,
        endpoint: &str,
        body: Option<&str>,
        read: &impl Fn(Value) -> Option<T>,
    ) -> Result<Attempt<T>, String> {
        let failed = |cause: &dyn std::fmt::Display| self.address.redact(&cause.to_string());
        let mut request = ureq::http::Request::builder().uri(self.address.url(endpoint));
        request = match (&self.address.key, self.key_header) {
            (Some(key), Some(header)) => request.header(header, key),
            (Some(key), None) => request.header("authorization", format!("Bearer {key}")),
            (None, _) => request,
        };
        let sent = match body {
            Some(body) => request
                .method("POST")
                .header("content-type", "application/json")
                .body(body)
                .map(|request| self.agent.run(request)),
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let mut response = sent.map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let text = String::from_utf8_lossy(bytes.as_ref().map_err(|cause| failed(cause))?);
        let (status, json) =
            (response.status().as_u16(), serde_json::from_str::<Value>(&text).unwrap_or_default());
        if status == 200 && json["error"].is_null() {
            let unreadable =
                || Attempt::Again("the reply is empty, cut off or in no known shape".into(), None);
            return Ok(read(json).map_or_else(unreadable, |reply| Attempt::Done(Ok(reply))));
        }
        let said = json["error"]["message"]
            .as_str()
            .or(json["error"].as_str())
            .or(json["message"].as_str());
        let message: String =
            failed(&said.unwrap_or(&text).trim()).chars().take(MESSAGE_LETTERS).collect();
        let is_spent = text.contains("insufficient_quota") || text.contains("PerDay");
        Ok(match status {
            300..400 => Attempt::Done(Err(Refusal {
                status,
                message: "it redirects, and a request never follows; give the final URL".into(),
            })),
            200 | 408 | 409 | 429 | 500 | 502.. if !is_spent && !is_broken_answer(&message) => {
                Attempt::Again(format!("{status}: {message}"), asked_wait(&response, &json))
            }
            _ => Attempt::Done(Err(Refusal { status, message })),
        })
    }
}

fn backoff(earlier_retries: u32) -> f64 {
    (FIRST_WAIT * f64::from(earlier_retries).exp2()).min(MAX_BACKOFF)
}

/// In seconds, from OpenAI's header, the standard one in either form, or Gemini's error.
fn asked_wait(response: &Response<Body>, json: &Value) -> Option<f64> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let until = |date: &str| {
        let moment = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(moment.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let delay = |detail: &Value| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok();
    let wait = header("retry-after-ms")
        .and_then(|text| Some(text.parse::<f64>().ok()? / 1000.0))
        .or_else(|| {
            header("retry-after").and_then(|text| text.parse().ok().or_else(|| until(text)))
        })
        .or_else(|| json["error"]["details"].as_array()?.iter().find_map(delay));
    wait.map(|wait| wait.max(0.0))
}
