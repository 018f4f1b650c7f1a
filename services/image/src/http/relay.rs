//! Reads a third party's files by range, as they are asked for. They can be large and differ
//! from host to host, so none is kept. Their URLs may be secrets, and appear in no error.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use reqwest::header::{CONTENT_RANGE, RANGE};
use reqwest::{Client, Response, StatusCode};

pub struct RemoteFile {
    client: Client,
    url: String,
    pub size: u64,
}

impl RemoteFile {
    /// Not by HEAD, for which a signed URL is not good.
    pub async fn open(client: &Client, url: &str) -> io::Result<Self> {
        let (_, size) = request(client, url, &(0..1)).await?;
        Ok(Self { client: client.clone(), url: url.into(), size })
    }

    pub fn stream(self: Arc<Self>, range: Range<u64>) -> impl Stream<Item = io::Result<Bytes>> {
        let opened = stream::once(async move {
            let (response, size) = request(&self.client, &self.url, &range).await?;
            if size != self.size {
                return Err(io::Error::other("the file has changed on its server"));
            }
            Ok(stream::try_unfold((response, range.end - range.start), next_chunk))
        });
        opened.try_flatten()
    }
}

/// A reply with just that range, and the size of the whole file.
async fn request(client: &Client, url: &str, range: &Range<u64>) -> io::Result<(Response, u64)> {
    let span = format!("{}-{}", range.start, range.end - 1);
    let request = client.get(url).header(RANGE, format!("bytes={span}"));
    let response = request.send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!("its server answered {}", response.status())));
    }
    let described = response.headers().get(CONTENT_RANGE).and_then(|value| value.to_str().ok());
    let size = described.and_then(|it| it.strip_prefix(&format!("bytes {span}/"))?.parse().ok());
    match size {
        Some(size) if response.status() == StatusCode::PARTIAL_CONTENT => Ok((response, size)),
        _ => Err(io::Error::other("its server does not serve ranges")),
    }
}

/// A reply and the number of bytes that it still owes.
type Reading = (Response, u64);

async fn next_chunk((mut response, owed): Reading) -> io::Result<Option<(Bytes, Reading)>> {
    if owed == 0 {
        return Ok(None);
    }
    let chunk = response.chunk().await.map_err(unreachable)?;
    let rest = chunk.and_then(|chunk| Some((owed.checked_sub(chunk.len() as u64)?, chunk)));
    let (owed, chunk) = rest.ok_or_else(|| io::Error::other("its server sent another length"))?;
    Ok(Some((chunk, (response, owed))))
}

fn unreachable(error: reqwest::Error) -> io::Error {
    io::Error::other(format!("{:#}", anyhow::Error::from(error.without_url())))
}
