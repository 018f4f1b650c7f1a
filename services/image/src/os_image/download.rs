//! Gets images and checksum files from their sources.

use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::{Response, StatusCode};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::cache::{Pinned, Proof};
use super::checksum::{Algorithm, Checksum};
use super::convert::{self, Converter};
use super::failure::Failure;
use super::hasher::Hasher;
use super::oci::Artifact;
use super::record::Mismatch;
use super::source::{Expected, Purpose, Source, file_name, redact};
use super::web::Web;
use super::{Cache, Timing, sniff};
use crate::metrics;

const MOST_DOWNLOADS: usize = 4;
const LARGEST_LIST_MIB: usize = 1;
/// Downloads go to the disk in batches of about this size, of which two may wait.
const BATCH: usize = 1 << 20;

pub struct Downloader {
    web: Web,
    refetch: Duration,
    cache: Arc<Cache>,
    slots: Semaphore,
    flights: Mutex<HashMap<Proof, Weak<Flight>>>,
}

/// Everybody who wants one URL with one checksum. They take turns, so all but the first find it cached.
pub struct Flight {
    proof: Proof,
    purpose: Purpose,
    checksum: Option<Checksum>,
    turn: tokio::sync::Mutex<()>,
    percent: AtomicU32,
}

impl Flight {
    pub fn percent(&self) -> u32 {
        self.percent.load(Ordering::Relaxed)
    }
}

impl Downloader {
    pub fn new(cache: Arc<Cache>, timing: Timing) -> anyhow::Result<Self> {
        convert::note_if_missing();
        let (web, slots) = (Web::new(timing.stall)?, Semaphore::new(MOST_DOWNLOADS));
        Ok(Self { web, refetch: timing.refetch, cache, slots, flights: Mutex::default() })
    }

    pub(super) async fn layer_digest(
        &self,
        artifact: &Artifact,
        purpose: Purpose,
    ) -> Result<Checksum, Failure> {
        let stated = if let Purpose::Disk(format) = purpose { format } else { None };
        artifact.resolve(&self.web, stated).await
    }

    /// The checksum that the file at `list` gives for `image`.
    pub(super) async fn listed_checksum(
        &self,
        list: &Url,
        image: &Url,
        declared: Option<Algorithm>,
    ) -> Result<Checksum, Failure> {
        let response = self.web.send(self.web.get(list.clone())).await?;
        let text = self.web.document(response, LARGEST_LIST_MIB).await?;
        Ok(Checksum::from_list(&text, &file_name(image), declared)?)
    }

    pub(super) fn flight(&self, source: &Source, checksum: Option<&Checksum>) -> Arc<Flight> {
        let proof = Proof::new(source, checksum);
        let mut flights = self.flights.lock();
        flights.retain(|_, flight| flight.strong_count() > 0);
        flights.get(&proof).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (turn, percent) = Default::default();
            let flight = Arc::new(Flight {
                proof: proof.clone(),
                purpose: source.purpose,
                checksum: checksum.cloned(),
                turn,
                percent,
            });
            flights.insert(proof, Arc::downgrade(&flight));
            flight
        })
    }

    /// The image that `flight` is for: from the cache, or else from `source`.
    pub(super) async fn obtain(
        self: Arc<Self>,
        flight: Arc<Flight>,
        source: Source,
        mismatch: Option<Mismatch>,
    ) -> Result<Pinned, Failure> {
        let _turn = flight.turn.lock().await;
        let (proof, within) =
            (flight.proof.clone(), flight.checksum.is_none().then_some(self.refetch));
        if let Some(pinned) = self.cache.run(move |cache| cache.find(&proof, within)).await? {
            metrics::FETCHES.with_label_values(&["cached"]).inc();
            return Ok(pinned);
        }
        flight.percent.store(0, Ordering::Relaxed);
        let _slot = self.slots.acquire().await;

        let reply = match (&source.expected, &flight.checksum) {
            (Expected::InRegistry(artifact), Some(digest)) => {
                artifact.layer(&self.web, digest).await?
            }
            _ => {
                let mut request = self.web.get(source.url.clone());
                if let Some(known) = &mismatch {
                    request = request.header(IF_NONE_MATCH, &known.etag);
                }
                self.web.send(request).await?
            }
        };
        if let Some(known) = mismatch.filter(|known| is_still(&reply, &known.etag))
            && let Some(expected) = flight.checksum.clone()
        {
            return Err(Failure::WrongChecksum { expected, actual: known.actual, mismatch: None });
        }
        let pinned = self.download(reply, &flight).await?;
        metrics::FETCHES.with_label_values(&["downloaded"]).inc();
        tracing::info!(url = redact(&source.url), bytes = pinned.blob().size, "cached an image");
        Ok(pinned)
    }

    async fn download(&self, reply: Response, flight: &Flight) -> Result<Pinned, Failure> {
        let (etag, length) = (strong_etag(&reply), reply.content_length());
        let mut body = self.web.body(reply)?;
        let mut batch = body.next(sniff::NEEDED).await?;

        let converter =
            Converter { cache: self.cache.clone(), abandoned: CancellationToken::new() };
        let _abandon = converter.abandoned.clone().drop_guard();
        let algorithm = flight.checksum.as_ref().map_or(Algorithm::Sha256, |it| it.algorithm);
        let (batches, queue) = mpsc::channel(2);
        let mut intake = Intake { queue, batch: Cursor::default(), hasher: Hasher::new(algorithm) };
        let (receiver, purpose) = (converter.clone(), flight.purpose);
        let stored = convert::blocking(move || {
            let arrival = receiver.receive(&mut intake, length, purpose)?;
            // The checksum covers whatever follows a compressed stream, too.
            io::copy(&mut intake, &mut io::sink())?;
            Ok((arrival, intake.hasher.finish()))
        });
        let received = async move {
            // Sending fails only if storing has, and that has the cause.
            while !batch.is_empty() && batches.send(batch).await.is_ok() {
                let percent = length.and_then(|all| (body.received * 100).checked_div(all));
                flight.percent.store(percent.unwrap_or(0).min(100) as u32, Ordering::Relaxed);
                batch = tokio::select! {
                    batch = body.next(BATCH) => batch?,
                    () = batches.closed() => break,
                };
            }
            Ok::<_, Failure>(())
        };
        let (received, stored) = tokio::join!(received, stored);
        let (arrival, actual) = received.and(stored)?;

        if let Some(expected) = flight.checksum.clone().filter(|expected| *expected != actual) {
            let seen = SystemTime::now();
            let mismatch =
                etag.map(|etag| Box::new(Mismatch { etag, actual: actual.clone(), seen }));
            return Err(Failure::WrongChecksum { expected, actual, mismatch });
        }
        let (finished, proof) = (converter.finish(arrival).await?, flight.proof.clone());
        Ok(self.cache.run(move |_| finished.commit(&proof)).await?)
    }
}

/// A download, for a thread that blocks. It hashes what passes through.
struct Intake {
    queue: mpsc::Receiver<Vec<u8>>,
    batch: Cursor<Vec<u8>>,
    hasher: Hasher,
}

impl BufRead for Intake {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.batch.fill_buf()?.is_empty()
            && let Some(batch) = self.queue.blocking_recv()
        {
            metrics::DOWNLOADED_BYTES.inc_by(batch.len() as u64);
            self.hasher.update(&batch);
            self.batch = Cursor::new(batch);
        }
        self.batch.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.batch.consume(count);
    }
}

impl Read for Intake {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.batch.read(buffer)
    }
}

fn strong_etag(reply: &Response) -> Option<String> {
    let etag = reply.headers().get(ETAG)?.to_str().ok()?;
    etag.starts_with('"').then(|| etag.to_owned())
}

/// Some servers send an ETag but ignore the condition.
fn is_still(reply: &Response, etag: &str) -> bool {
    match reply.status() {
        StatusCode::NOT_MODIFIED => true,
        StatusCode::OK => strong_etag(reply).as_deref() == Some(etag),
        _ => false,
    }
}
