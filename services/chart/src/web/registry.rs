//! Requests to an OCI registry, for charts and images alike. oci-client's own client is no use: it
//! takes no TLS settings of ours, and reads tags and manifests without a limit.

use anyhow::{Context, Result, bail};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, StatusCode};
use parking_lot::Mutex;
use rackwright_oci::{Challenge, api_host, granted_token, is_loopback};
use reqwest::Response;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Web, authorization, body, is_same_origin};

pub const LARGEST_DOCUMENT: usize = 4 << 20;

pub struct Session {
    web: Web,
    /// Ends in `/v2/`.
    api: Url,
    manifest_types: &'static str,
    login: Option<HeaderValue>,
    /// What the last challenge led to.
    pass: Mutex<Option<HeaderValue>>,
}

impl Session {
    /// Takes an `oci://` URL.
    pub async fn open(web: Web, url: &Url, manifest_types: &'static str) -> Result<Self> {
        let host = api_host(url.host_str().context("the URL names no registry")?);
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let root = |scheme| Url::parse(&format!("{scheme}://{host}{port}/v2/"));
        let (mut api, plain) = (root("https")?, root("http")?);
        if (web.is_insecure || is_loopback(url))
            && let Err(cause) = web.get(&api, None, HeaderMap::new()).await
        {
            // A TLS server answers plain HTTP too, with a 400.
            let status = web.get(&plain, None, HeaderMap::new()).await.map(|it| it.status());
            if !status.is_ok_and(|status| status != StatusCode::BAD_REQUEST) {
                return Err(cause);
            }
            api = plain;
        }
        let login = web.login_for(url).cloned();
        Ok(Self { web, api, manifest_types, login, pass: Mutex::default() })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{path}"));
        url
    }

    pub async fn get(&self, url: &Url) -> Result<Response> {
        let accept =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(self.manifest_types))]);
        let pass = self.pass.lock().clone();
        let response = self.web.get(url, pass.as_ref(), accept.clone()).await?;
        // Whoever the registry redirects to has no say in where the credentials go.
        if response.status() != StatusCode::UNAUTHORIZED || !is_same_origin(response.url(), url) {
            return Ok(response);
        }
        let pass = match Challenge::among(response.headers()) {
            Some(challenge) => Some(self.token(&challenge).await.context("cannot get a token")?),
            None => self.login.clone(),
        };
        self.pass.lock().clone_from(&pass);
        self.web.get(url, pass.as_ref(), accept).await
    }

    async fn token(&self, challenge: &Challenge) -> Result<HeaderValue> {
        let url = challenge.token_url(None).context("the registry names no service")?;
        if url.scheme() != "https" && self.api.scheme() == "https" && !self.web.is_insecure {
            bail!("the registry's token service does not use TLS");
        }
        let reply = self.web.get(&url, self.login.as_ref(), HeaderMap::new()).await?;
        let token = granted_token(&body(reply, LARGEST_DOCUMENT).await?);
        authorization("Bearer", &token.context("the answer holds none")?)
    }
}

pub async fn json<T: DeserializeOwned>(response: Response) -> Result<T> {
    let body = body(response, LARGEST_DOCUMENT).await?;
    // The parser's errors quote the body, which may be a token.
    serde_json::from_slice(&body).ok().context("the answer is not that of an OCI registry")
}
