//! Requests to a repository or registry. Credentials go to one origin, and bodies are bounded.

#[cfg(test)]
pub mod front;
pub mod registry;
pub mod tls;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, LOCATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use rackwright_oci::is_loopback;
use rackwright_proto::chart::v1::Repository;
use reqwest::{Client, Response};
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use tokio::task::spawn_blocking;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STALL: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Web {
    client: Client,
    home: Url,
    login: Option<HeaderValue>,
    is_insecure: bool,
}

/// An answer that is no success.
#[derive(Debug)]
pub struct Refusal {
    server: String,
    pub status: StatusCode,
}

impl Web {
    pub async fn new(repository: &Repository, home: &Url) -> Result<Self> {
        let settings = repository.clone();
        let tls = spawn_blocking(move || tls::client_config(&settings)).await??;
        let either = |field: &str, in_url: &str| match field {
            "" => percent_decode_str(in_url).collect(),
            _ => field.as_bytes().to_vec(),
        };
        let user = either(&repository.username, home.username());
        let password = either(&repository.password, home.password().unwrap_or_default());
        Self::build(tls, home, repository.insecure_skip_tls_verify)?.with_login(&user, &password)
    }

    /// Without credentials or a certificate of its own.
    pub async fn trusting(
        authorities: Vec<CertificateDer<'static>>,
        home: &Url,
        is_insecure: bool,
    ) -> Result<Self> {
        let tls = spawn_blocking(move || tls::trusting(authorities, is_insecure)).await??;
        Self::build(tls.with_no_client_auth(), home, is_insecure)
    }

    fn build(tls: ClientConfig, home: &Url, is_insecure: bool) -> Result<Self> {
        let builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("rackwright/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(STALL);
        let client = if is_loopback(home) { builder.no_proxy() } else { builder }.build()?;
        Ok(Self { client, home: anonymous(home), login: None, is_insecure })
    }

    /// Shares this one's connections. Two empty parts are no login.
    pub fn with_login(&self, user: &[u8], password: &[u8]) -> Result<Self> {
        let pair = [user, password].join(&b':');
        let login = (pair != b":").then(|| authorization("Basic", &BASE64_STANDARD.encode(pair)));
        Ok(Self { login: login.transpose()?, ..self.clone() })
    }

    /// The repository's credentials, if `url` has its scheme, host and port.
    pub fn login_for(&self, url: &Url) -> Option<&HeaderValue> {
        self.login.as_ref().filter(|_| is_same_origin(url, &self.home))
    }

    /// Follows redirects, and sends `authorization` only to the origin of `url`.
    pub async fn get(
        &self,
        url: &Url,
        authorization: Option<&HeaderValue>,
        headers: HeaderMap,
    ) -> Result<Response> {
        let mut next = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.client.get(next.clone()).headers(headers.clone());
            if let Some(value) = authorization.filter(|_| is_same_origin(&next, url)) {
                request = request.header(AUTHORIZATION, value);
            }
            let response = request.send().await.map_err(|error| explain(&error, &next))?;
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = response.headers().get(LOCATION).filter(|_| is_redirect) else {
                return Ok(response);
            };
            let target = next.join(&String::from_utf8_lossy(location.as_bytes())).ok();
            let target = target.filter(|target| matches!(target.scheme(), "http" | "https"));
            next = target.context("the server redirects to something that is no HTTP URL")?;
        }
        bail!("the server redirects more than {MOST_REDIRECTS} times")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered {}", self.server, self.status)
    }
}

/// The body of a failure may echo credentials, and is never read.
pub fn success(response: Response) -> Result<Response> {
    let status = response.status();
    ensure!(status.is_success(), Refusal { server: server(response.url()), status });
    Ok(response)
}

pub async fn body(response: Response, largest: usize) -> Result<Vec<u8>> {
    let mut response = success(response)?;
    let check = |size: u64| {
        ensure!(size <= largest as u64, "it is over the limit of {} MiB", largest >> 20);
        Ok(())
    };
    check(response.content_length().unwrap_or(0))?;
    let (mut body, url) = (Vec::new(), response.url().clone());
    while let Some(chunk) = response.chunk().await.map_err(|error| explain(&error, &url))? {
        check((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}"))?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn anonymous(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for a URL that cannot have credentials.
    let _ = (url.set_password(None), url.set_username(""));
    url
}

/// `Url::origin` would make every `oci://` URL a stranger to itself.
pub fn is_same_origin(left: &Url, right: &Url) -> bool {
    (left.scheme(), left.host(), left.port()) == (right.scheme(), right.host(), right.port())
}

fn server(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Words that stay the same for as long as the trouble does.
pub fn explain(error: &reqwest::Error, url: &Url) -> Error {
    if error.is_timeout() {
        return anyhow!("the request to {} timed out", server(url));
    }
    // The outermost error quotes the URL, and rustls goes on to tell the present time.
    let root =
        anyhow::Chain::new(error).skip(1).last().map(ToString::to_string).unwrap_or_default();
    let cause = root.split(": verification time").next().unwrap_or_default();
    anyhow!("the request to {} failed: {cause:.300}", server(url))
}
