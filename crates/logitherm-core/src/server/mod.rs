//! A model behind HTTP, as a source. docs/servers.md says what each kind of server allows.

mod address;
mod api;
mod client;
mod echo;
mod journal;
mod label;
mod link;
mod pool;
mod settings;
mod write;

use std::num::NonZeroUsize;

pub use self::{
    api::Api,
    settings::{Bill, ServerSettings},
};
use self::{journal::Journal, label::Refused, link::Link, pool::Pool};
use crate::{
    LocalModel, ModelSettings, Observer, Resources, Result,
    error::require,
    reply::Interpreter,
    source::{Batch, Choice, Generation, Identity, Input, Passage, Scoring, Source},
};

const DEFAULT_WORKERS: usize = 16;
const MAX_WORKERS: usize = 1024;

/// A model behind HTTP. Its features are bounds, since it shows only its likeliest tokens.
pub struct Server {
    identity: Identity,
    link: Link,
    workers: usize,
    /// None until the first request, so that a job with nothing to do pays for no probe.
    interpreter: Option<Interpreter>,
    scorer: Option<LocalModel>,
    refused: Refused,
    has_scored: bool,
}

impl Server {
    /// Finds out what the server is. `model` names its model, and may give the scorer's precision.
    pub fn connect(
        settings: &ServerSettings,
        model: &ModelSettings,
        resources: &Resources,
        observer: &dyn Observer,
    ) -> Result<Self> {
        settings.validate()?;
        require(model.revision.is_none(), "--revision is for hub models, not a server's")?;
        require(
            model.precision.is_none() || settings.scorer.is_some(),
            "a server chooses its own precision",
        )?;
        require(
            model.backend == Default::default() && model.device.is_none(),
            "a server chooses its own backend and device",
        )?;
        let workers = resources.batch.map_or(DEFAULT_WORKERS, NonZeroUsize::get);
        require(workers <= MAX_WORKERS, format!("--batch is at most {MAX_WORKERS} for a server"))?;
        let link = Link::open(settings, model.model.as_deref(), workers, observer)?;
        let load = |name| {
            LocalModel::load(
                &ModelSettings { precision: model.precision, ..ModelSettings::named(name) },
                resources,
                observer,
            )
        };
        let scorer = settings.scorer.as_ref().map(load).transpose()?;
        let setup = format!(
            "{}, --top-logprobs {}, --as-deployed {}, --scorer {}",
            link.api.name(),
            settings.top_logprobs,
            settings.as_deployed,
            scorer
                .as_ref()
                .and_then(|scorer| scorer.identity().weights_hash.as_deref())
                .unwrap_or("none")
        );
        // A local server may name its model by a path, and run files get shared.
        let name = if link.model.starts_with('/') {
            link.model.rsplit('/').next().unwrap_or_default()
        } else {
            &link.model
        };
        let identity = Identity {
            setup_hash: Some(setup),
            ..Identity::named(format!("{name}@{}", link.client.address.label))
        };
        let scorer = scorer.filter(|_| !settings.dry_run);
        Ok(Self {
            identity,
            link,
            workers,
            interpreter: None,
            scorer,
            refused: Refused::default(),
            has_scored: false,
        })
    }

    fn each<Request: Send, Reply: Send>(
        &self,
        batch: Batch<Request, Reply>,
        work: impl Fn(&Link, &Request) -> Result<Reply> + Sync,
    ) -> Result<()> {
        let (Batch { requests, done, observer }, link) = (batch, &self.link);
        let pool = Pool { workers: self.workers, is_stopping: &link.client.is_stopping, observer };
        pool.run(
            requests,
            |(_, request)| work(link, request),
            |finished| {
                done(finished.into_iter().map(|((tag, _), reply)| (tag, reply)).collect())
                    .map(|()| Vec::new())
            },
        )
    }
}

impl Source for Server {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn keep_replies(&mut self, file: Option<&std::path::Path>) {
        self.link.journal = file.map(Journal::open);
    }

    fn hottest(&self) -> f64 {
        self.link.api.hottest()
    }

    fn is_rehearsal(&self) -> bool {
        self.link.settings.dry_run
    }

    fn generate(&mut self, batch: Batch<Generation, Passage>) -> Result<()> {
        self.write(batch)
    }

    fn score(&mut self, batch: Batch<Scoring, Passage>) -> Result<()> {
        let (Batch { requests, done, observer }, api) = (batch, self.link.api);
        if !matches!(api, Api::Vllm | Api::Sglang | Api::Compatible) {
            return Err(self.link.cannot_score(&format!("{} has no such option", api.name())));
        }
        // One request finds out whether it can, before many are paid for.
        if !std::mem::replace(&mut self.has_scored, true) {
            let Some((tag, first)) = requests.next().transpose()? else { return Ok(()) };
            if api != Api::Vllm && matches!(first.input, Input::Chat(_)) {
                observer.notice("this server does not show its chat template, so each text is read after its prompt as plain text");
            }
            done(vec![(tag, self.link.score(&first)?)])?;
        }
        self.each(Batch { requests, done, observer }, Link::score)
    }

    fn choose(&mut self, batch: Batch<Choice, Result<Vec<f64>>>) -> Result<()> {
        let refused = &self.refused;
        self.each(batch, |link, choice| link.choose(choice, refused))
    }
}
