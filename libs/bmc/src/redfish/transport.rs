//! One HTTP exchange with a BMC: origin checks, redirects, the size limit, spans and metrics.

use std::io::Read;
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::tls::TlsInfo;
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use tracing::{Instrument, field};
use url::Url;

use super::channel::{Channel, Channels};
use super::fault::Fault;
use super::upload::{Sending, Upload};
use super::{metrics, network_error, tls};
use crate::error::{Error, ErrorKind, one_line};
use crate::fence::Fence;
use crate::settings::Settings;

const MAX_REPLY_BYTES: usize = 16 << 20;
/// Parsed, each value takes 70 bytes and more, however short it is in the reply.
const MAX_REPLY_VALUES: usize = 1_000_000;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MAX_REDIRECTS: usize = 5;
const MAX_SHOWN_PATH_CHARS: usize = 160;

#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    /// A link as the BMC gave it.
    pub link: &'a str,
    pub body: Option<&'a Value>,
    /// Sent in place of `body`.
    pub upload: Option<&'a Upload<'a>>,
    pub if_match: Option<&'a str>,
    /// Goes to the head of the account's queue.
    pub urgent: bool,
    /// What the BMC may quote in an error, but we must not.
    pub secrets: &'a [&'a str],
    /// Stands for the path in spans and errors.
    pub alias: Option<&'static str>,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, link: &'a str, body: Option<&'a Value>) -> Self {
        Self {
            method,
            link,
            body,
            upload: None,
            if_match: None,
            urgent: false,
            secrets: &[],
            alias: None,
        }
    }

    pub fn get(link: &'a str) -> Self {
        Self::new(Method::GET, link, None)
    }

    pub fn post(link: &'a str, body: &'a Value) -> Self {
        Self::new(Method::POST, link, Some(body))
    }

    fn is_write(&self) -> bool {
        self.method != Method::GET
    }

    fn shown_path(&self) -> String {
        one_line(self.alias.unwrap_or(self.link), MAX_SHOWN_PATH_CHARS)
    }

    /// Such as `GET /redfish/v1/`.
    pub fn describe(&self) -> String {
        format!("{} {}", self.method, self.shown_path())
    }
}

pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
    tls: Option<TlsInfo>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
    }

    pub fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&String::from_utf8_lossy(&self.body))
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        self.parse().unwrap_or_default()
    }

    /// None over plain HTTP.
    pub fn certificate_sha256(&self) -> Option<String> {
        self.tls.as_ref()?.peer_certificate().map(tls::fingerprint)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.parse().ok().map(Duration::from_secs)
    }
}

/// Where requests go, and as whom.
pub struct Peer<'a> {
    pub origin: &'a Url,
    pub channel: &'a Channel,
    pub authorization: Option<&'a (HeaderName, HeaderValue)>,
    pub password: &'a str,
    pub fence: Option<&'a Fence>,
}

pub struct Transport {
    pub settings: Settings,
    pub channels: Channels,
}

impl Transport {
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self { channels: Channels::new(&settings.extra_roots_pem)?, settings })
    }

    /// Sends `request` and follows redirects. Any status but 2xx is an error.
    pub async fn exchange(&self, peer: &Peer<'_>, request: &Request<'_>) -> Result<Reply, Error> {
        let client = self.client(peer.origin, peer.channel).await?;
        let mut url = resolve(peer.origin, request.link, "links")?;
        // Compression can weaken an ETag, but iLO answers 406 to `identity` on some resources.
        let mut identity = true;
        for _ in 0..=MAX_REDIRECTS {
            let sending = match request.upload {
                Some(upload) => {
                    let source = self.client(upload.source, &self.channels.verifying).await?;
                    Some(Box::pin(upload.open(source, &self.settings)).await?)
                }
                None => None,
            };
            peer.fence.filter(|_| request.is_write()).map_or(Ok(()), Fence::check)?;
            let reply = round_trip(client, &url, peer, request, sending, identity).await?;
            match (reply.status.as_u16(), reply.header("location")) {
                _ if reply.status.is_success() => return Ok(reply),
                (406, _) if identity => identity = false,
                (301 | 307 | 308, Some(location)) => url = resolve(&url, location, "redirects")?,
                (302 | 303, Some(location)) if !request.is_write() => {
                    url = resolve(&url, location, "redirects")?;
                }
                _ => return Err(failure(&reply, peer, request)),
            }
        }
        let message = format!("the BMC redirects {} without end", request.describe());
        Err(Error::new(ErrorKind::Protocol, message))
    }

    async fn client<'a>(&'a self, url: &Url, channel: &'a Channel) -> Result<&'a Client, Error> {
        self.channels.client(channel, url.scheme(), &self.settings).await
    }
}

/// The URL of `link`, unless it leaves the origin of `base`: credentials must not.
fn resolve(base: &Url, link: &str, verb: &str) -> Result<Url, Error> {
    let protocol = |message: String| Error::new(ErrorKind::Protocol, message);
    let url =
        base.join(link).map_err(|why| protocol(format!("the BMC {verb} to a bad URL: {why}")))?;
    if url.origin() != base.origin() || url.authority() != base.authority() {
        let other = one_line(&url.origin().ascii_serialization(), MAX_SHOWN_PATH_CHARS);
        return Err(protocol(format!(
            "the BMC {verb} to another origin, {other}, which is not followed; \
             if that is the same BMC, put it in the address"
        )));
    }
    Ok(url)
}

/// The path of a session's or task's `Location`. Behind NAT or a proxy a BMC puts a name of its
/// own there, yet what it has just created is at the origin that we asked.
pub fn local_part(origin: &Url, location: &str) -> Option<String> {
    let url = origin.join(location).ok()?;
    Some(url[url::Position::BeforePath..url::Position::AfterQuery].to_owned())
}

async fn round_trip(
    client: &Client,
    url: &Url,
    peer: &Peer<'_>,
    request: &Request<'_>,
    sending: Option<Sending>,
    identity: bool,
) -> Result<Reply, Error> {
    let mut builder = client
        .request(request.method.clone(), url.clone())
        .header(header::ACCEPT, HeaderValue::from_static("application/json"))
        .header(HeaderName::from_static("odata-version"), HeaderValue::from_static("4.0"));
    if identity {
        builder = builder.header(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    if let Some((name, value)) = peer.authorization {
        builder = builder.header(name, value);
    }
    if let Some(etag) = request.if_match.and_then(|etag| HeaderValue::from_str(etag).ok()) {
        builder = builder.header(header::IF_MATCH, etag);
    }
    if let Some(body) = request.body {
        builder = builder.json(body);
    }
    let (builder, progress) = match sending {
        Some(sending) => {
            let progress = sending.progress();
            (sending.attach(builder), Some(progress))
        }
        None => (builder, None),
    };

    let span = tracing::info_span!(
        "redfish",
        otel.kind = "client",
        otel.status_code = field::Empty,
        server = url.authority(),
        method = request.method.as_str(),
        path = request.shown_path(),
        status = field::Empty,
    );
    let started = Instant::now();
    // Boxed, or every future that can reach a BMC would have to be as large as reqwest's.
    let result = Box::pin(receive(builder, url, request)).instrument(span.clone()).await;
    let status = result.as_ref().ok().map(|reply| reply.status);
    span.record("status", status.map(|status| i64::from(status.as_u16())));
    if status.is_none_or(|status| status.as_u16() >= 400) {
        span.record("otel.status_code", "error");
    }
    metrics::record(&request.method, status, started.elapsed());
    match progress {
        Some(progress) => result.map_err(|error| progress.explain(error)),
        None => result,
    }
}

async fn receive(
    builder: reqwest::RequestBuilder,
    url: &Url,
    request: &Request<'_>,
) -> Result<Reply, Error> {
    let lost = |error| network_error::explain(error, url, request.is_write());
    let over = |limit| {
        let message = format!("the BMC's reply to {} is over {limit}", request.describe());
        Error::new(ErrorKind::Protocol, message).with_unknown_outcome(request.is_write())
    };
    let too_large = || over("16 MiB");
    let mut response = builder.send().await.map_err(lost)?;
    if response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    // iLO keeps its registries compressed, and serves them in no other form.
    if body.starts_with(GZIP_MAGIC) {
        let packed = std::mem::take(&mut body);
        let mut unpacked = GzDecoder::new(&packed[..]).take(MAX_REPLY_BYTES as u64 + 1);
        unpacked.read_to_end(&mut body).map_err(|why| {
            let message = format!("the BMC's reply to {} is bad gzip: {why}", request.describe());
            Error::new(ErrorKind::Protocol, message).with_unknown_outcome(request.is_write())
        })?;
        if body.len() > MAX_REPLY_BYTES {
            return Err(too_large());
        }
    }
    let opens_a_value = |byte: &&u8| matches!(byte, b',' | b'[' | b'{');
    if body.len() > MAX_REPLY_VALUES && body.iter().filter(opens_a_value).count() > MAX_REPLY_VALUES
    {
        return Err(over("1,000,000 values"));
    }
    if body.starts_with(BYTE_ORDER_MARK) {
        body.drain(..BYTE_ORDER_MARK.len());
    }
    let (headers, tls) =
        (std::mem::take(response.headers_mut()), response.extensions_mut().remove());
    Ok(Reply { status: response.status(), headers, body, tls })
}

impl<'a> Peer<'a> {
    /// Everything that must not be quoted from a reply to `request`.
    pub fn secrets(&self, request: &Request<'a>) -> Vec<&'a str> {
        let header = self.authorization.and_then(|(_, value)| value.to_str().ok());
        let token = header.map(|value| value.trim_start_matches("Basic "));
        request.secrets.iter().copied().chain(token).chain([self.password]).collect()
    }
}

fn failure(reply: &Reply, peer: &Peer<'_>, request: &Request<'_>) -> Error {
    let status = reply.status.as_u16();
    let mut fault = Fault::new(Some(status), &reply.json(), &peer.secrets(request));
    fault.retry_after = reply.retry_after();
    // Only these say that nothing was done.
    let declined = reply.status.is_client_error() || matches!(status, 501 | 503);
    Error::from_fault(&request.describe(), fault)
        .with_unknown_outcome(request.is_write() && !declined)
}
