//! Fetches virtual media and firmware, as a BMC does.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, RANGE};

use crate::firmware::{Image, ImageReader};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);

/// Never holds the URL, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("its server cannot be reached ({0})")]
    Transport(reqwest::Error),
    #[error("its server answered {0}")]
    Status(StatusCode),
    #[error("its server ignores Range")]
    RangeIgnored,
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.without_url())
    }
}

impl From<FetchError> for String {
    fn from(error: FetchError) -> Self {
        error.to_string()
    }
}

/// What a server says of a file. What it leaves out is zero or empty.
pub(crate) struct Description {
    pub size: u64,
    pub content_type: String,
}

pub(crate) struct MediaClient(reqwest::Client);

impl MediaClient {
    pub fn new() -> reqwest::Result<Self> {
        // Out of the box a BMC knows no proxy and no certificate authority.
        let builder = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
        builder.timeout(REQUEST_LIMIT).build().map(Self)
    }

    /// Checks that there is something at `url`.
    pub async fn probe(&self, url: &str) -> Result<(), FetchError> {
        self.describe(url).await.map(drop)
    }

    pub async fn describe(&self, url: &str) -> Result<Description, FetchError> {
        let response = self.0.head(url).send().await?;
        if !response.status().is_success() {
            return Err(FetchError::Status(response.status()));
        }
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        Ok(Description {
            size: header(CONTENT_LENGTH).and_then(|size| size.parse().ok()).unwrap_or(0),
            content_type: header(CONTENT_TYPE).unwrap_or_default().into(),
        })
    }

    /// Reads a firmware image to its end.
    pub async fn download(&self, url: &str) -> Result<Image, FetchError> {
        let mut response = self.0.get(url).send().await?;
        if !response.status().is_success() {
            return Err(FetchError::Status(response.status()));
        }
        let mut reader = ImageReader::new();
        while let Some(chunk) = response.chunk().await? {
            reader.feed(&chunk);
        }
        Ok(reader.finish(response.url().path().rsplit('/').next().unwrap_or_default()))
    }

    /// Reads `len` bytes, or fewer where the file ends.
    pub async fn read(&self, url: &str, offset: u64, len: usize) -> Result<Vec<u8>, FetchError> {
        let range = format!("bytes={offset}-{}", offset + len as u64 - 1);
        let mut response = self.0.get(url).header(RANGE, range).send().await?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::OK if offset == 0 => {}
            StatusCode::OK => return Err(FetchError::RangeIgnored),
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(Vec::new()),
            status => return Err(FetchError::Status(status)),
        }
        let mut bytes = Vec::new();
        while bytes.len() < len
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        bytes.truncate(len);
        Ok(bytes)
    }
}
