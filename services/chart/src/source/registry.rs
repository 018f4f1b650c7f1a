//! Charts in an OCI registry. oci-client is no use here: it has no client certificates, and reads
//! tags and manifests without a limit.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use http::header::{ACCEPT, LINK, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use regex::Regex;
use reqwest::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::cache::read_digest;
use super::version::Constraint;
use super::web::{self, Web};

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// The second is from before Helm 3.7.
const CHART_TYPES: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const LARGEST_DOCUMENT: usize = 4 << 20;
const MOST_TAGS: usize = 100_000;

pub struct Registry<'a> {
    web: &'a Web,
    /// Ends in `/v2/`.
    api: Url,
    login: Option<&'a HeaderValue>,
    /// What the last challenge led to.
    pass: Option<HeaderValue>,
}

/// The archive of a chart.
pub struct Layer {
    path: String,
    pub digest: String,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl<'a> Registry<'a> {
    pub async fn open(web: &'a Web, url: &Url) -> Result<Self> {
        let host = url.host_str().context("the URL names no registry")?;
        let host = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let root = |scheme| Url::parse(&format!("{scheme}://{host}{port}/v2/"));
        let (mut api, plain) = (root("https")?, root("http")?);
        if (web.is_insecure || web::is_loopback(url))
            && let Err(cause) = web.get(&api, None, HeaderMap::new()).await
        {
            // A TLS server answers plain HTTP too, with a 400.
            let status = web.get(&plain, None, HeaderMap::new()).await.map(|it| it.status());
            if !status.is_ok_and(|status| status != StatusCode::BAD_REQUEST) {
                return Err(cause);
            }
            api = plain;
        }
        Ok(Self { web, api, login: web.login_for(url), pass: None })
    }

    /// A URL that ends in the chart's name may be the chart, or a project that is named like it.
    pub async fn find(&mut self, url: &Url, name: &str, constraint: &Constraint) -> Result<Layer> {
        let path = url.path().trim_matches('/');
        if let Some((path, reference)) = path.split_once('@').or_else(|| path.split_once(':')) {
            return self.layer(path, reference).await;
        }
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte);
        ensure!(name.bytes().all(is_plain) && !name.contains(".."), "no registry allows that name");
        let below = format!("{path}/{name}");
        let below = below.trim_start_matches('/');
        if path.rsplit('/').next() != Some(name) {
            return self.choose(below, constraint).await;
        }
        match self.choose(path, constraint).await {
            Err(cause) => self
                .choose(below, constraint)
                .await
                .map_err(|other| anyhow::anyhow!("{cause:#}; and as {below:.200}: {other:#}")),
            found => found,
        }
    }

    pub async fn blob(&mut self, layer: &Layer, largest: usize) -> Result<Vec<u8>> {
        let url = self.url(&format!("{}/blobs/sha256:{}", layer.path, layer.digest));
        let response = self.get(&url).await?;
        web::body(response, largest).await.context("its archive")
    }

    async fn choose(&mut self, path: &str, constraint: &Constraint) -> Result<Layer> {
        // Not everyone who may pull may list.
        let mut missed = None;
        if let Some(tag) = constraint.exact().map(|version| version.replace('+', "_")) {
            match self.layer(path, &tag).await {
                Err(cause) => missed = Some(cause),
                found => return found,
            }
        }
        let tags = self.tags(path).await.context("cannot list its tags");
        let tags = tags.map_err(|cause| missed.unwrap_or(cause))?;
        let versions: Vec<_> = tags.iter().map(|tag| tag.replace('_', "+")).collect();
        let tag = constraint.choose(versions.iter().map(String::as_str).zip(&tags))?;
        self.layer(path, tag).await
    }

    async fn tags(&mut self, path: &str) -> Result<Vec<String>> {
        let (mut all, mut page) = (Vec::new(), self.url(&format!("{path}/tags/list")));
        loop {
            let response = self.get(&page).await?;
            let next = next_page(&response).filter(|next| web::is_same_origin(next, &self.api));
            let tags = json::<Tags>(response).await?.tags.unwrap_or_default();
            let next = next.filter(|_| !tags.is_empty());
            // The distribution specification allows no longer ones.
            all.extend(
                tags.into_iter().map(|tag| if tag.len() > 128 { String::new() } else { tag }),
            );
            ensure!(all.len() <= MOST_TAGS, "they are over the limit of {MOST_TAGS}");
            let Some(next) = next else { return Ok(all) };
            page = next;
        }
    }

    async fn layer(&mut self, path: &str, reference: &str) -> Result<Layer> {
        let response = self.get(&self.url(&format!("{path}/manifests/{reference}"))).await?;
        let manifest = json::<Manifest>(response).await;
        let manifest = manifest.with_context(|| format!("the manifest of {reference:.128}"))?;
        let mut layers = manifest.layers.into_iter().flatten();
        let layer = layers.find(|layer| CHART_TYPES.contains(&layer.media_type.as_str()));
        let layer = layer.with_context(|| format!("{reference:.128} is not a Helm chart"))?;
        let digest = read_digest(&layer.digest).context("its archive has no SHA-256 digest")?;
        Ok(Layer { path: path.into(), digest })
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{path}"));
        url
    }

    async fn get(&mut self, url: &Url) -> Result<Response> {
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MANIFEST_TYPE))]);
        let response = self.web.get(url, self.pass.as_ref(), accept.clone()).await?;
        // Whoever the registry redirects to has no say in where the credentials go.
        if response.status() != StatusCode::UNAUTHORIZED
            || !web::is_same_origin(response.url(), url)
        {
            return Ok(response);
        }
        let challenges = response.headers().get_all(WWW_AUTHENTICATE);
        let mut challenges = challenges.iter().filter_map(|value| value.to_str().ok());
        self.pass = match challenges.find(|text| text.to_ascii_lowercase().starts_with("bearer ")) {
            Some(challenge) => Some(self.token(challenge).await.context("cannot get a token")?),
            None => self.login.cloned(),
        };
        self.web.get(url, self.pass.as_ref(), accept).await
    }

    /// The registry names its token service, which may have another host.
    async fn token(&self, challenge: &str) -> Result<HeaderValue> {
        static PARAMETER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(\w+)="([^"]*)""#).expect("the pattern is valid"));
        let parameters = || PARAMETER.captures_iter(challenge).map(|found| found.extract().1);
        let realm = parameters().find_map(|[key, value]| (key == "realm").then_some(value));
        let mut url =
            Url::parse(realm.unwrap_or_default()).context("the registry names no service")?;
        if url.scheme() != "https" && self.api.scheme() == "https" && !self.web.is_insecure {
            bail!("the registry's token service does not use TLS");
        }
        for [key, value] in parameters().filter(|[key, _]| matches!(*key, "service" | "scope")) {
            url.query_pairs_mut().append_pair(key, value);
        }
        let reply: Token = json(self.web.get(&url, self.login, HeaderMap::new()).await?).await?;
        let token = reply.token.into_iter().chain(reply.access_token).find(|it| !it.is_empty());
        web::authorization("Bearer", &token.context("the answer holds none")?)
    }
}

fn next_page(response: &Response) -> Option<Url> {
    let mut links = response.headers().get(LINK)?.to_str().ok()?.split('<');
    let (target, _) =
        links.find_map(|link| link.split_once('>').filter(|it| it.1.contains("next")))?;
    response.url().join(target).ok()
}

async fn json<T: DeserializeOwned>(response: Response) -> Result<T> {
    let body = web::body(response, LARGEST_DOCUMENT).await?;
    // The parser's errors quote the body, which may be a token.
    serde_json::from_slice(&body).ok().context("the answer is not that of an OCI registry")
}
