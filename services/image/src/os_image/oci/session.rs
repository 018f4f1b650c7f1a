//! Requests to one repository, with whatever authentication its registry asks for.

use std::net::IpAddr;

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use url::Url;

use super::Artifact;
use crate::os_image::failure::Failure;
use crate::os_image::web::Web;

const LARGEST_DOCUMENT_MIB: usize = 4;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
                              application/vnd.oci.image.manifest.v1+json, \
                              application/vnd.docker.distribution.manifest.list.v2+json, \
                              application/vnd.docker.distribution.manifest.v2+json, */*";

pub struct Session<'a> {
    web: &'a Web,
    artifact: &'a Artifact,
    /// Ends in `/v2/`.
    api: Url,
    pass: Pass,
}

/// What the registry's last challenge led to.
enum Pass {
    None,
    Login,
    Token(String),
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl<'a> Session<'a> {
    /// Only a registry on this very machine may do without TLS.
    pub async fn open(web: &'a Web, artifact: &'a Artifact) -> Result<Self, Failure> {
        let root = |scheme: &str| {
            Url::parse(&format!("{scheme}://{}/v2/", artifact.reference.registry))
                .map_err(|_| Failure::Registry("the registry's name is malformed"))
        };
        let mut api = root("https")?;
        if is_loopback(&api)
            && let Err(failure) = web.send(web.get(api.clone())).await
        {
            api = root("http")?;
            // This is what a TLS server makes of plain HTTP, so the fault is its certificate.
            let answer = web.send(web.get(api.clone())).await;
            if !answer.is_ok_and(|it| it.status() != StatusCode::BAD_REQUEST) {
                return Err(failure);
            }
        }
        Ok(Self { web, artifact, api, pass: Pass::None })
    }

    pub async fn document(&mut self, path: &str) -> Result<Vec<u8>, Failure> {
        let response = self.get(path).await?;
        self.web.document(response, LARGEST_DOCUMENT_MIB).await
    }

    pub async fn get(&mut self, path: &str) -> Result<Response, Failure> {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{}/{path}", self.artifact.reference.repository));
        let mut response = self.web.send(self.request(&url)).await?;
        // A blob store that the registry redirects to does not get to ask for the login.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin()
        {
            self.pass = match bearer_challenge(&response) {
                Some(challenge) => Pass::Token(self.token(&challenge).await?),
                None => Pass::Login,
            };
            response = self.web.send(self.request(&url)).await?;
        }
        self.unless_denied(response)
    }

    fn request(&self, url: &Url) -> RequestBuilder {
        let request = self.web.get(url.clone()).header(ACCEPT, MANIFEST_TYPES);
        match &self.pass {
            Pass::None => request,
            Pass::Login => self.with_login(request),
            Pass::Token(token) => request.bearer_auth(token),
        }
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.artifact.login {
            Some(login) => request.basic_auth(&login.user, Some(&login.password)),
            None => request,
        }
    }

    async fn token(&self, challenge: &str) -> Result<String, Failure> {
        let realm = parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let mut url = realm
            .filter(|url| ["https", self.api.scheme()].contains(&url.scheme()))
            .ok_or(Failure::Registry("the registry names no token service that uses TLS"))?;
        let scope = format!("repository:{}:pull", self.artifact.reference.repository);
        url.query_pairs_mut()
            .extend_pairs(parameter(challenge, "service").map(|service| ("service", service)))
            .append_pair("scope", parameter(challenge, "scope").unwrap_or(&scope));
        let response = self.web.send(self.with_login(self.web.get(url))).await?;
        let grant = self.web.document(self.unless_denied(response)?, LARGEST_DOCUMENT_MIB).await?;
        let grant = serde_json::from_slice::<Grant>(&grant).ok();
        grant
            .and_then(|it| it.token.into_iter().chain(it.access_token).find(|it| !it.is_empty()))
            .ok_or(Failure::Registry("the registry's token service gave no token"))
    }

    fn unless_denied(&self, response: Response) -> Result<Response, Failure> {
        if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
            return Ok(response);
        }
        Err(Failure::Registry(match self.artifact.login {
            Some(_) => "the registry denies access with the login in the pull secret",
            None => "the registry denies access without a pull secret",
        }))
    }
}

fn bearer_challenge(response: &Response) -> Option<String> {
    response.headers().get_all(WWW_AUTHENTICATE).iter().find_map(|value| {
        let (scheme, parameters) = value.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| parameters.to_owned())
    })
}

/// From `realm="A",scope="B,C"`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let parts: Vec<_> = challenge.split('"').collect();
    let mut pairs = parts.as_chunks().0.iter();
    pairs.find_map(|[key, value]| {
        key.trim_matches([',', ' ', '=']).eq_ignore_ascii_case(name).then_some(*value)
    })
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
