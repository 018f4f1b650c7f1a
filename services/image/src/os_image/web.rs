//! Requests for images, checksum files and manifests, with failures in our own words.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode};
use url::Url;

use super::failure::Failure;
use crate::source_client::source_client;

pub struct Web {
    client: Client,
    stall: Duration,
}

impl Web {
    pub fn new(stall: Duration) -> anyhow::Result<Self> {
        Ok(Self { client: source_client(stall)?, stall })
    }

    pub fn get(&self, url: Url) -> RequestBuilder {
        self.client.get(url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        request.send().await.map_err(|error| Failure::of_request(error, None, self.stall))
    }

    pub fn body(&self, response: Response) -> Result<Body, Failure> {
        match response.status() {
            StatusCode::OK => Ok(Body { response, stall: self.stall, received: 0 }),
            status => Err(Failure::Refused(status)),
        }
    }

    /// The whole of a small body, which may not take long even if it trickles.
    pub async fn document(&self, response: Response, most_mib: usize) -> Result<Vec<u8>, Failure> {
        let mut body = self.body(response)?;
        let bytes = tokio::time::timeout(self.stall, body.next((most_mib << 20) + 1)).await;
        let bytes = bytes.map_err(|_| Failure::Stalled(self.stall))??;
        if bytes.len() > most_mib << 20 { Err(Failure::OverLimit(most_mib)) } else { Ok(bytes) }
    }
}

pub struct Body {
    response: Response,
    stall: Duration,
    pub received: u64,
}

impl Body {
    /// At least `enough` bytes, unless the body ends first.
    pub async fn next(&mut self, enough: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while bytes.len() < enough {
            let chunk = self.response.chunk().await;
            let broken = |error| Failure::of_request(error, Some(self.received), self.stall);
            let Some(chunk) = chunk.map_err(broken)? else { break };
            self.received += chunk.len() as u64;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}
