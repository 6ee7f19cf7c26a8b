//! A server once it is known: what it is, and what its logprobs are.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::{
    Api, ServerSettings,
    address::{Address, GEMINI, OPENAI},
    api::Ask,
    client::{Client, Refusal},
    journal::Journal,
};
use crate::{
    Error, Logprobs, Observer, Result, Temperature,
    error::require,
    reply::{Interpreter, Reply, Step, replies},
    source::{Finish, Gauge, Input, Message},
};

const PROBE: &str = "Name any one colour.";
const PROBE_TEMPERATURE: f64 = 0.5;

pub(super) struct Link {
    pub client: Client,
    pub api: Api,
    pub model: String,
    pub settings: ServerSettings,
    pub journal: Option<Journal>,
    vocabulary: Option<usize>,
    version: Option<String>,
    /// Mistral and Gemini's compatible interface know no `seed`.
    refuses_seed: AtomicBool,
}

impl Link {
    pub fn open(
        settings: &ServerSettings,
        model: Option<&str>,
        connections: usize,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let url = settings.server.as_deref().unwrap_or_default();
        let address = Address::parse(url, |name| std::env::var(name).ok())?;
        if address.key.is_some() && !address.is_secure && !address.is_loopback() {
            observer.notice(&format!(
                "the key goes to {} unencrypted, since the URL is not https",
                address.label
            ));
        }
        let evident = settings.api.or(match &*address.host {
            OPENAI => Some(Api::Openai),
            host => (address.base.ends_with("/v1beta")
                || host == GEMINI && !address.base.ends_with("/openai"))
            .then_some(Api::Gemini),
        });
        let mut client = Client::new(address, settings, connections);
        let listing = match evident {
            Some(Api::Openai | Api::Gemini) => Value::Null,
            _ => client.look("models")?,
        };
        let served = listing["data"].as_array().map_or(&[][..], Vec::as_slice);
        let api = evident.or(match listing["data"][0]["owned_by"].as_str() {
            Some("llamacpp") => Some(Api::Llama),
            Some("vllm") => Some(Api::Vllm),
            Some("sglang") => Some(Api::Sglang),
            _ => None,
        });
        let about = match api {
            None | Some(Api::Ollama) => client.look("/api/version")?,
            Some(Api::Vllm) => client.look("/version")?,
            _ => Value::Null,
        };
        let version = about["version"].as_str().map(str::to_owned);
        let api = api.unwrap_or(if version.is_some() { Api::Ollama } else { Api::Compatible });
        client.key_header = (api == Api::Gemini).then_some("x-goog-api-key");

        let names: Vec<&str> =
            served.iter().filter_map(|entry| entry["id"].as_str()).take(20).collect();
        let model =
            model.or(names.first().copied().filter(|_| names.len() == 1)).ok_or_else(|| {
                let known = if names.is_empty() {
                    String::new()
                } else {
                    format!("; it has {}", client.address.redact(&names.join(", ")))
                };
                Error::Usage(format!(
                    "say which of the server's models to use, with --model{known}"
                ))
            })?;
        // Gemini has it in the path.
        require(
            api != Api::Gemini || crate::hub::is_plain_name(model),
            "that is not the name of a Gemini model",
        )?;
        let entry = served.iter().find(|entry| entry["id"] == model || served.len() == 1);
        let vocabulary = settings
            .reporting
            .vocabulary
            .or(entry.and_then(|entry| Some(entry["meta"]["n_vocab"].as_u64()? as usize)));
        Ok(Self {
            client,
            api,
            model: model.into(),
            settings: settings.clone(),
            journal: None,
            vocabulary,
            version,
            refuses_seed: AtomicBool::new(false),
        })
    }

    pub fn ask(&self, ask: &Ask) -> Result<Result<Reply, Refusal>> {
        let (endpoint, mut body) = self.api.request(&self.model, ask)?;
        if let Some(fields) =
            body.as_object_mut().filter(|_| self.refuses_seed.load(Ordering::Relaxed))
        {
            fields.shift_remove("seed");
        }
        let bytes = match &ask.input {
            Input::Raw(text) => text.len(),
            Input::Chat(messages) => {
                messages.iter().map(|message| message.content.len() + 16).sum()
            }
        };
        let mut reply = self.send(&endpoint, &body, bytes, ask.max_tokens)?;
        if !body["seed"].is_null()
            && reply.as_ref().is_err_and(|refusal| refusal.mentions(&["seed"]))
        {
            self.refuses_seed.store(true, Ordering::Relaxed);
            return self.ask(ask);
        }
        if let Ok(Reply { finish: Some(finish @ Finish::Length), tokens: Some(count), .. }) =
            &mut reply
            && *count < ask.max_tokens
        {
            *finish = Finish::Context;
        }
        Ok(reply)
    }

    /// In a dry run, it only counts, and makes up a reply.
    pub fn send(
        &self,
        endpoint: &str,
        body: &Value,
        prompt_bytes: usize,
        max_tokens: usize,
    ) -> Result<Result<Reply, Refusal>> {
        let read = |body: &Value| {
            let reply = replies(body)?.into_iter().next()?;
            let version = reply
                .version
                .or(self.version.clone())
                .map(|version| self.client.address.redact(&version));
            Some(Reply { version, ..reply })
        };
        let key = || {
            blake3::hash(format!("{} {endpoint} {body}", self.client.address.label).as_bytes())
                .to_string()
        };
        if let Some(reply) = self.journal.as_ref().and_then(|journal| read(journal.find(&key())?)) {
            return Ok(Ok(reply));
        }
        let mut bill = self.client.bill.lock().expect("no request panics");
        bill.prompt_tokens += prompt_bytes.div_ceil(4);
        bill.max_output_tokens += max_tokens;
        if self.settings.dry_run {
            bill.requests += 1;
            let text = blake3::hash(body.to_string().as_bytes()).to_hex()[..12].to_owned();
            let step = Step {
                bytes: text.clone().into(),
                logprob: Some(0.0),
                top: vec![(text.clone(), 0.0)],
                id: None,
            };
            return Ok(Ok(Reply {
                text,
                steps: vec![step],
                finish: Some(Finish::Stop),
                ..Reply::default()
            }));
        }
        drop(bill);
        let answer = self.client.post(endpoint, body, |mut body| {
            // Where Ollama cuts off a token that repeats, it sends the text without finishing it.
            if self.api == Api::Ollama && body["done"] == false {
                body["done"] = true.into();
            }
            Some((read(&body)?, body))
        })?;
        if let (Some(journal), Ok((_, body))) = (&self.journal, &answer) {
            journal.add(&key(), body)?;
        }
        Ok(answer.map(|(reply, _)| reply))
    }

    pub fn interpreter(&self, logprobs: Logprobs, basis: &'static str) -> Interpreter {
        Interpreter {
            logprobs,
            basis,
            vocabulary: self.vocabulary,
            top: self.settings.top_logprobs,
            sums_roughly: matches!(self.api, Api::Llama | Api::Ollama | Api::Compatible),
            keys_by_text: matches!(self.api, Api::Sglang | Api::Vllm),
        }
    }

    /// Asks for one token at two temperatures. The gaps between its logprobs scale with the
    /// temperature only if they are from after it.
    pub fn probe(&self, like: &Input, observer: &dyn Observer) -> Result<Interpreter> {
        let ServerSettings { top_logprobs: top, ref reporting, dry_run, .. } = self.settings;
        if let Some(stated) = reporting.logprobs.or((top == 0).then_some(Logprobs::Absent)) {
            return Ok(self.interpreter(stated, "stated"));
        }
        let input = match like {
            Input::Raw(_) => Input::Raw(PROBE.into()),
            Input::Chat(_) => Input::Chat(vec![Message::new("user", PROBE)]),
        };
        let (mut heads, label) = (Vec::new(), &self.client.address.label);
        for temperature in [1.0, PROBE_TEMPERATURE] {
            let gauge = Gauge::at(Temperature::new(temperature).expect("it is built in"));
            let absent = match self.ask(&Ask::new(input.clone(), gauge, 1, top.max(2)))? {
                Ok(reply) => {
                    heads.extend(reply.steps.into_iter().next().map(|step| step.top));
                    heads.is_empty().then(|| "its reply has none".to_owned())
                }
                Err(refusal) if refusal.is_of_logprobs() => Some(format!(
                    "{}; if it only limits their number, lower --top-logprobs",
                    refusal.message
                )),
                Err(refusal) => return Err(self.client.refused(refusal)),
            };
            if let Some(cause) = absent {
                observer.notice(&format!("{label} gives no logprobs ({cause}), so features are left empty; --scorer MODEL gives the verdict"));
                return Ok(self.interpreter(Logprobs::Absent, "probed"));
            }
        }
        let shared = heads.iter().map(Vec::len).min().unwrap_or(0).min(5);
        let spread = |head: Option<&Vec<(String, f64)>>| {
            head.map_or(0.0, |head| {
                head[..shared].iter().map(|(_, logprob)| head[0].1 - logprob).sum()
            })
        };
        let (ratio, is_near) = (spread(heads.get(1)) / spread(heads.first()), |ratio: f64| {
            (0.8..1.25).contains(&ratio)
        });
        let logprobs = match () {
            () if is_near(ratio) || dry_run => Logprobs::Before,
            () if is_near(ratio * PROBE_TEMPERATURE) => Logprobs::After,
            () => {
                observer.notice(&format!("a probe cannot tell whether {label} gives logprobs from before or after temperature, so features are left empty except at T = 1; if you know, say so with --logprobs"));
                Logprobs::Unknown
            }
        };
        Ok(self.interpreter(logprobs, "probed"))
    }
}
