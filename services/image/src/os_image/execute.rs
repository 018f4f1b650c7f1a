//! Does the steps of the plan.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Plan};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use url::Url;

use super::cache::Pinned;
use super::checksum::Checksum;
use super::download::Flight;
use super::failure::Failure;
use super::plan::{Finding, Outcome, Step, plan};
use super::record::{Mismatch, State};
use super::source::{Expected, Source, redact};
use super::{Cache, Downloader, Image};
use crate::metrics;

/// How often the progress of a download is saved.
const FOLLOW: Duration = Duration::from_secs(1);

pub struct Fetcher {
    pub cache: Arc<Cache>,
    pub downloader: Arc<Downloader>,
}

/// A download, which runs on between steps and ends with its record.
pub struct Transfer {
    flight: Arc<Flight>,
    task: AbortOnDropHandle<Result<Pinned, Failure>>,
}

impl Controller for Fetcher {
    type Record = Image;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = Option<Transfer>;

    fn plan(
        &self,
        image: &Image,
        _: &Option<Transfer>,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<Image, Step> {
        plan(image, outcome, now)
    }

    async fn execute(
        &self,
        image: &Image,
        step: &Step,
        transfer: &mut Option<Transfer>,
    ) -> Outcome {
        let finding = match (step, Source::of(&image.spec)) {
            (Step::Discard(blobs), _) => {
                let blobs = blobs.clone();
                if let Err(error) = self.cache.run(move |cache| cache.discard(&blobs)).await {
                    tracing::warn!(%error, "a deleted image stays in the cache");
                }
                Finding::Discarded
            }
            (_, Err(refusal)) => Finding::Failed { message: refusal.to_string(), mismatch: None },
            (Step::Resolve, Ok(source)) => {
                *transfer = None;
                self.resolve(source).await
            }
            (Step::Download { checksum, mismatch }, Ok(source)) => {
                let start = || self.start(&source, checksum.as_ref(), mismatch.clone());
                follow(transfer.take().unwrap_or_else(start), &source.url, transfer).await
            }
        };
        Outcome { token: image.link.token.clone(), finding }
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Resolve => "resolve checksum",
            Step::Download { .. } => "download",
            Step::Discard(_) => "discard",
        }
    }

    fn is_obsolete(_: &Step, planned_from: &Image, current: &Image) -> bool {
        planned_from.link.token != current.link.token
            || planned_from.metadata.delete_time != current.metadata.delete_time
    }

    fn saved(&self, before: &Image, after: &Image) {
        if let State::Failed { message, .. } = &after.state
            && before.state != after.state
        {
            metrics::FETCHES.with_label_values(&["failed"]).inc();
            tracing::warn!(image = %Key::of(&after.metadata), "{message}");
        }
    }
}

impl Fetcher {
    async fn resolve(&self, source: Source) -> Finding {
        match source.expected {
            Expected::Anything => Finding::Resolved(None),
            Expected::Given(checksum) => Finding::Resolved(Some(checksum)),
            Expected::InRegistry(artifact) => {
                match self.downloader.layer_digest(&artifact, source.purpose).await {
                    Ok(digest) => Finding::Resolved(Some(digest)),
                    Err(failure) => failed("image", &source.url, failure),
                }
            }
            Expected::Listed { file, algorithm } => {
                match self.downloader.listed_checksum(&file, &source.url, algorithm).await {
                    Ok(checksum) => Finding::Resolved(Some(checksum)),
                    Err(failure) => failed("checksum file", &file, failure),
                }
            }
        }
    }

    fn start(
        &self,
        source: &Source,
        checksum: Option<&Checksum>,
        mismatch: Option<Mismatch>,
    ) -> Transfer {
        let flight = self.downloader.flight(source, checksum);
        let fetch = self.downloader.clone().obtain(flight.clone(), source.clone(), mismatch);
        Transfer { flight, task: AbortOnDropHandle::new(tokio::spawn(fetch.in_current_span())) }
    }
}

async fn follow(mut transfer: Transfer, url: &Url, unfinished: &mut Option<Transfer>) -> Finding {
    match tokio::time::timeout(FOLLOW, &mut transfer.task).await {
        Ok(Ok(Ok(pinned))) => Finding::Cached(pinned),
        Ok(Ok(Err(failure))) => failed("image", url, failure),
        Ok(Err(panic)) => failed("image", url, Failure::Disk(panic.into())),
        Err(_) => Finding::Progress { percent: unfinished.insert(transfer).flight.percent() },
    }
}

fn failed(what: &str, url: &Url, failure: Failure) -> Finding {
    let message = format!("{what} {}: {failure}", redact(url));
    match failure {
        Failure::WrongChecksum { mismatch, .. } => {
            Finding::Failed { message, mismatch: mismatch.map(|boxed| *boxed) }
        }
        _ => Finding::Failed { message, mismatch: None },
    }
}
