//! A multipart body whose file is downloaded while it is sent, and never held in memory.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, StreamExt};
use parking_lot::Mutex;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Body, Client, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use super::resource::last_segment;
use crate::error::{Error, ErrorKind};
use crate::settings::Settings;

pub struct Upload<'a> {
    pub source: &'a Url,
    pub size: u64,
    pub parameters: &'a Value,
}

/// An upload whose download has begun.
pub struct Sending {
    download: Response,
    size: u64,
    boundary: String,
    head: String,
    timeout: Duration,
    progress: Progress,
}

/// Tells afterwards whether the BMC can have had the whole file.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Stage>>);

#[derive(Default)]
enum Stage {
    #[default]
    Partial,
    Whole,
    SourceFailed(&'static str),
    Abandoned,
}

impl Upload<'_> {
    /// Starts the download, which carries none of the BMC's credentials.
    pub async fn open(&self, client: &Client, settings: &Settings) -> Result<Sending, Error> {
        let transfer = Duration::from_secs(self.size / settings.slowest_upload.max(1));
        let timeout = settings.task_timeout.saturating_add(transfer);
        let download = client.get(self.source.clone()).timeout(timeout).send().await;
        let download = download.map_err(|_| source_failure("its server does not answer"))?;
        if !download.status().is_success() {
            let status = download.status().as_u16();
            return Err(source_failure(&format!("its server gave HTTP {status}")));
        }
        if download.content_length().is_some_and(|length| length != self.size) {
            return Err(source_failure(WRONG_SIZE));
        }
        let boundary = format!("{:032x}", fastrand::u128(..));
        // A URL's path has its quotes and line breaks escaped.
        let (name, parameters) = (last_segment(self.source.path()), self.parameters);
        let head = format!(
            "--{boundary}\r\n\
             Content-Disposition: form-data; name=\"UpdateParameters\"\r\n\
             Content-Type: application/json\r\n\r\n\
             {parameters}\r\n\
             --{boundary}\r\n\
             Content-Disposition: form-data; name=\"UpdateFile\"; filename=\"{name}\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        );
        let progress = Progress::default();
        Ok(Sending { download, size: self.size, boundary, head, timeout, progress })
    }
}

const WRONG_SIZE: &str = "it is not of the expected size";

fn source_failure(why: &str) -> Error {
    Error::new(ErrorKind::Unreachable, format!("cannot download the image for the BMC: {why}"))
        .transient()
}

impl Sending {
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Makes this the body of `request`, with its length: iDRACs fail on a chunked one.
    pub fn attach(self, request: RequestBuilder) -> RequestBuilder {
        let Self { download, size, boundary, head, timeout, progress } = self;
        let tail = format!("\r\n--{boundary}--\r\n");
        let length = size.saturating_add((head.len() + tail.len()) as u64);
        let file = stream::try_unfold((download, size), move |(mut download, left)| {
            let progress = progress.clone();
            async move {
                if left == 0 {
                    return Ok(None);
                }
                let chunk = download.chunk().await;
                let chunk = chunk.map_err(|_| progress.fail("the download broke off"))?;
                let chunk = chunk.ok_or_else(|| progress.fail(WRONG_SIZE))?;
                let left = left.checked_sub(chunk.len() as u64);
                let left = left.ok_or_else(|| progress.fail(WRONG_SIZE))?;
                if left == 0 {
                    progress.finish()?;
                }
                Ok::<_, &str>(Some((chunk, (download, left))))
            }
        });
        let text = |text: String| stream::iter([Ok(Bytes::from(text))]);
        request
            .timeout(timeout)
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))
            .header(CONTENT_LENGTH, length)
            .body(Body::wrap_stream(text(head).chain(file).chain(text(tail))))
    }
}

impl Progress {
    fn fail(&self, why: &'static str) -> &'static str {
        *self.0.lock() = Stage::SourceFailed(why);
        why
    }

    /// Asks leave to send the file's last bytes.
    fn finish(&self) -> Result<(), &'static str> {
        let mut stage = self.0.lock();
        match *stage {
            Stage::Partial => *stage = Stage::Whole,
            _ => return Err("the upload was given up"),
        }
        Ok(())
    }

    /// Gives the upload up after `error`. A BMC that never had the whole file has not taken it.
    pub fn explain(&self, error: Error) -> Error {
        match std::mem::replace(&mut *self.0.lock(), Stage::Abandoned) {
            Stage::Partial => error.with_unknown_outcome(false),
            Stage::SourceFailed(why) => source_failure(why),
            Stage::Whole | Stage::Abandoned => error,
        }
    }
}
