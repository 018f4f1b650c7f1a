//! Reads a file from the image service, across broken connections and restarts.
//!
//! The URL is a secret, and appears in no message.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use blake3::Hash;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE};
use http::response::Parts;
use http::{StatusCode, Uri};
use rackwright_proto::agent::v1::Download;
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::backoff::Backoff;
use crate::buffers::{Buffer, Buffers};
use crate::disk::ReadAt;
use crate::job::{Job, STOPPED};
use crate::ranged_get;

/// How long a download may go without a byte: enough for the image service to be rescheduled.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long a connection may be silent before another is tried.
const SILENCE: Duration = Duration::from_secs(30);
/// Chunks that may wait for the disk.
const QUEUED_CHUNKS: usize = 4;

#[derive(Clone)]
pub struct RemoteFile {
    pub size: u64,
    what: &'static str,
    uri: Uri,
    hash: Hash,
    job: Arc<Job>,
}

impl RemoteFile {
    pub fn new(what: &'static str, download: &Download, job: &Arc<Job>) -> Result<Self> {
        let uri = download.url.parse().ok().filter(|uri: &Uri| uri.scheme_str() == Some("http"));
        let uri = uri.with_context(|| format!("the {what} is not at a plain HTTP address"))?;
        let hash = Hash::from_hex(&download.blake3)
            .with_context(|| format!("the hash of the {what} is malformed"))?;
        ensure!(download.size_bytes > 0, "the {what} is empty");
        Ok(Self { size: download.size_bytes, what, uri, hash, job: job.clone() })
    }

    /// Starts to fetch an area, running a little ahead of the reader.
    pub fn stream(&self, area: Range<u64>) -> Stream {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        let fetch = Fetch {
            file: self.clone(),
            remaining: area,
            sender,
            buffers: Buffers::new(),
            filling: None,
        };
        let fetch = fetch.run().in_current_span();
        let fetch = self.job.runtime.spawn(self.job.stop.clone().run_until_cancelled_owned(fetch));
        Stream { chunks, chunk: Bytes::new(), _fetch: AbortOnDropHandle::new(fetch) }
    }

    pub fn verify(&self, found: Hash) -> Result<()> {
        let Self { what, hash, .. } = self;
        ensure!(found == *hash, "the {what} has the wrong checksum: it is {found}, not {hash}");
        Ok(())
    }
}

impl ReadAt for RemoteFile {
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let present = length.min(self.size.saturating_sub(offset));
        let mut bytes = self.stream(offset..offset + present).take(present)?;
        bytes.resize(length as usize, 0);
        Ok(bytes)
    }
}

pub struct Stream {
    chunks: mpsc::Receiver<Result<Bytes>>,
    chunk: Bytes,
    _fetch: AbortOnDropHandle<Option<()>>,
}

impl Stream {
    /// Blocks until the next `length` bytes are there.
    pub fn take(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes, length)?;
        Ok(bytes)
    }

    pub fn append_to(&mut self, bytes: &mut Vec<u8>, count: u64) -> Result<()> {
        bytes.reserve(count as usize);
        let length = bytes.len() + count as usize;
        while bytes.len() < length {
            bytes.extend_from_slice(&self.take_up_to((length - bytes.len()) as u64)?);
        }
        Ok(())
    }

    /// Blocks until some bytes are there, and copies none.
    pub fn take_up_to(&mut self, most: u64) -> Result<Bytes> {
        if self.chunk.is_empty() {
            self.chunk = self.chunks.blocking_recv().context(STOPPED)??;
        }
        Ok(self.chunk.split_to(self.chunk.len().min(most as usize)))
    }
}

struct Fetch {
    file: RemoteFile,
    remaining: Range<u64>,
    sender: mpsc::Sender<Result<Bytes>>,
    buffers: Buffers,
    filling: Option<Buffer>,
}

enum Setback {
    /// The network or the service is down.
    Outage(Error),
    /// The service answers, but not with the file.
    Refusal(Error),
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Outage(error.into())
    }
}

impl Fetch {
    async fn run(mut self) {
        if let Err(error) = self.persist().await {
            let error = error.context(format!("cannot download the {}", self.file.what));
            // Fails only if the reader has lost interest.
            let _ = self.sender.send(Err(error)).await;
        }
    }

    async fn persist(&mut self) -> Result<()> {
        let first = self.remaining.start;
        let (mut last_gain, mut backoff) = (Instant::now(), Backoff::default());
        while !self.remaining.is_empty() {
            let before = self.remaining.start;
            let error = match self.attempt().await {
                Ok(()) => break,
                Err(Setback::Refusal(error)) if self.remaining.start == first => return Err(error),
                // A service that has just restarted may not know the file again yet.
                Err(Setback::Refusal(error) | Setback::Outage(error)) => error,
            };
            if self.remaining.start > before {
                (last_gain, backoff) = (Instant::now(), Backoff::default());
            } else if last_gain.elapsed() > PATIENCE {
                return Err(error.context(format!("nothing came for {} s", PATIENCE.as_secs())));
            }
            self.file
                .job
                .announce(&format!("waiting for the image service: {}", error.root_cause()));
            sleep(backoff.next_pause()).await;
        }
        Ok(())
    }

    async fn attempt(&mut self) -> Result<(), Setback> {
        let reply = ranged_get::get(&self.file.uri, &self.remaining);
        let (head, body) = unless_silent(reply).await??;
        if head.status.is_server_error() || head.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(anyhow!("the image service answered {}", head.status).into());
        }
        let mut body = body.take(self.check_answer(&head).map_err(Setback::Refusal)?);
        while !self.remaining.is_empty() {
            let chunk = match &mut self.filling {
                Some(chunk) => chunk,
                None => self.filling.insert(self.buffers.take()?),
            };
            let mut wanted = (&mut body).take(self.remaining.end - self.remaining.start);
            let count = unless_silent(wanted.read(chunk.room())).await??;
            if count == 0 {
                return Err(anyhow!("the reply ended early").into());
            }
            chunk.advance(count);
            self.remaining.start += count as u64;
            let whole =
                self.filling.take_if(|it| it.room().is_empty() || self.remaining.is_empty());
            if let Some(chunk) = whole
                && self.sender.send(Ok(chunk.freeze())).await.is_err()
            {
                // The reader has lost interest.
                break;
            }
        }
        Ok(())
    }

    /// Returns the length of the body.
    fn check_answer(&self, head: &Parts) -> Result<u64> {
        let header = |name| head.headers.get(name)?.to_str().ok();
        let (start, size) = match head.status {
            StatusCode::OK => (Some("0"), header(CONTENT_LENGTH)),
            StatusCode::PARTIAL_CONTENT => {
                let range = header(CONTENT_RANGE).and_then(|range| range.strip_prefix("bytes "));
                let range = range.unwrap_or_default();
                (range.split('-').next(), range.split('/').nth(1))
            }
            status => return Err(anyhow!("the image service answered {status}")),
        };
        let number = |text: Option<&str>| text?.parse::<u64>().ok();
        ensure!(number(start) == Some(self.remaining.start), "the image service ignored the range");
        match number(size) {
            Some(size) if size != self.file.size => {
                Err(anyhow!("it has {size} bytes, not the expected {}", self.file.size))
            }
            _ => number(header(CONTENT_LENGTH)).context("the reply does not state its length"),
        }
    }
}

async fn unless_silent<T>(answer: impl Future<Output = T>) -> Result<T> {
    timeout(SILENCE, answer).await.map_err(|_| anyhow!("no answer in {} s", SILENCE.as_secs()))
}
