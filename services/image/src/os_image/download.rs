//! Gets images and checksum files from their sources.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use tokio::sync::{Semaphore, mpsc};
use url::Url;

use super::cache::{Partial, Pinned, Proof};
use super::checksum::{Algorithm, Checksum, Hasher};
use super::failure::Failure;
use super::record::Mismatch;
use super::source::{Purpose, Source, file_name, redact};
use super::{Cache, Timing, partitions, sniff};
use crate::metrics;

const MOST_DOWNLOADS: usize = 4;
const LARGEST_LIST: usize = 1 << 20;
/// Downloads go to the disk in batches of about this size, of which two may wait.
const BATCH: usize = 1 << 20;

pub struct Downloader {
    client: Client,
    stall: Duration,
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
        let Timing { stall, refetch, .. } = timing;
        // A system without roots can still use plain HTTP.
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is our one provider"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let client = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("rackwright/", env!("CARGO_PKG_VERSION")))
            // It would carry the query of a signed URL to the target of a redirect.
            .referer(false)
            .read_timeout(stall)
            .build()?;
        let slots = Semaphore::new(MOST_DOWNLOADS);
        Ok(Self { client, stall, refetch, cache, slots, flights: Mutex::default() })
    }

    /// The checksum that the file at `list` gives for `image`.
    pub(super) async fn listed_checksum(
        &self,
        list: &Url,
        image: &Url,
        declared: Option<Algorithm>,
    ) -> Result<Checksum, Failure> {
        let mut body =
            self.send(self.client.get(list.clone()).timeout(self.stall)).await?.body()?;
        let text = body.next(LARGEST_LIST + 1).await?;
        if text.len() > LARGEST_LIST {
            return Err(Failure::ListTooLarge);
        }
        Ok(Checksum::from_list(&String::from_utf8_lossy(&text), &file_name(image), declared)?)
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

    /// The image that `flight` is for: from the cache, or else from `url`.
    pub(super) async fn obtain(
        self: Arc<Self>,
        flight: Arc<Flight>,
        url: Url,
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

        let mut request = self.client.get(url.clone());
        if let Some(known) = &mismatch {
            request = request.header(IF_NONE_MATCH, &known.etag);
        }
        let reply = self.send(request).await?;
        if let Some(known) = mismatch.filter(|known| reply.is_still(&known.etag))
            && let Some(expected) = flight.checksum.clone()
        {
            return Err(Failure::WrongChecksum { expected, actual: known.actual, mismatch: None });
        }
        let pinned = self.download(reply, &flight).await?;
        metrics::FETCHES.with_label_values(&["downloaded"]).inc();
        tracing::info!(url = redact(&url), bytes = pinned.blob().size, "cached an image");
        Ok(pinned)
    }

    async fn download(&self, reply: Reply, flight: &Flight) -> Result<Pinned, Failure> {
        let (etag, length) = (reply.strong_etag(), reply.response.content_length());
        let mut body = reply.body()?;
        let mut batch = body.next(sniff::NEEDED).await?;
        let needed = least_size(flight.purpose, &batch)?;
        let check_size =
            |size| if size < needed { Err(Failure::CutShort { size, needed }) } else { Ok(()) };
        length.map(check_size).transpose()?;

        let cache = self.cache.clone();
        let algorithm = flight.checksum.as_ref().map_or(Algorithm::Sha256, |it| it.algorithm);
        let (batches, queue) = mpsc::channel(2);
        let writer = tokio::task::spawn_blocking(move || write(&cache, length, algorithm, queue));
        let received = async move {
            // Sending fails only if the writer has, and it has the cause.
            while !batch.is_empty() && batches.send(batch).await.is_ok() {
                let percent = length.and_then(|all| (body.received * 100).checked_div(all));
                flight.percent.store(percent.unwrap_or(0).min(100) as u32, Ordering::Relaxed);
                batch = tokio::select! {
                    batch = body.next(BATCH) => batch?,
                    () = batches.closed() => break,
                };
            }
            Ok::<_, Failure>(body.received)
        };
        let received = received.await;
        let (partial, hasher) = writer.await.map_err(io::Error::from)??;
        check_size(received?)?;

        let (actual, sha256) = hasher.finish();
        if let Some(expected) = flight.checksum.clone().filter(|expected| *expected != actual) {
            let seen = SystemTime::now();
            let mismatch =
                etag.map(|etag| Box::new(Mismatch { etag, actual: actual.clone(), seen }));
            return Err(Failure::WrongChecksum { expected, actual, mismatch });
        }
        let proof = flight.proof.clone();
        Ok(self.cache.run(move |_| partial.commit(sha256, &proof)).await?)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let response = request.send().await;
        let response = response.map_err(|error| Failure::of_request(error, None, self.stall))?;
        Ok(Reply { response, stall: self.stall })
    }
}

/// How large a file that begins with `head` must be, if it can serve its purpose at all.
fn least_size(purpose: Purpose, head: &[u8]) -> Result<u64, Failure> {
    match purpose {
        Purpose::Firmware if head.is_empty() => Err(Failure::Empty),
        Purpose::Firmware => Ok(0),
        Purpose::Disk => match sniff::other_format(head) {
            Some(format) => Err(Failure::NotRaw(format)),
            None => partitions::end(head).ok_or(Failure::NoPartitions),
        },
    }
}

fn write(
    cache: &Arc<Cache>,
    length: Option<u64>,
    algorithm: Algorithm,
    mut queue: mpsc::Receiver<Vec<u8>>,
) -> Result<(Partial, Hasher), Failure> {
    let (mut partial, mut hasher) = (cache.stage()?, Hasher::new(algorithm));
    partial.reserve(length.unwrap_or(0))?;
    while let Some(batch) = queue.blocking_recv() {
        metrics::DOWNLOADED_BYTES.inc_by(batch.len() as u64);
        partial.append(&batch)?;
        hasher.update(&batch);
    }
    Ok((partial, hasher))
}

struct Reply {
    response: Response,
    stall: Duration,
}

impl Reply {
    fn strong_etag(&self) -> Option<String> {
        let etag = self.response.headers().get(ETAG)?.to_str().ok()?;
        etag.starts_with('"').then(|| etag.to_owned())
    }

    /// Some servers send an ETag but ignore the condition.
    fn is_still(&self, etag: &str) -> bool {
        match self.response.status() {
            StatusCode::NOT_MODIFIED => true,
            StatusCode::OK => self.strong_etag().as_deref() == Some(etag),
            _ => false,
        }
    }

    fn body(self) -> Result<Body, Failure> {
        match self.response.status() {
            StatusCode::OK => Ok(Body { reply: self, received: 0 }),
            status => Err(Failure::Refused(status)),
        }
    }
}

struct Body {
    reply: Reply,
    received: u64,
}

impl Body {
    /// At least `enough` bytes, unless the body ends first.
    async fn next(&mut self, enough: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while bytes.len() < enough {
            let chunk = self.reply.response.chunk().await;
            let broken = |error| Failure::of_request(error, Some(self.received), self.reply.stall);
            let Some(chunk) = chunk.map_err(broken)? else { break };
            self.received += chunk.len() as u64;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}
