//! Requests to one repository, with whatever authentication its registry asks for.

use rackwright_oci::{Challenge, granted_token, is_loopback};
use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, Response, StatusCode};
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
            self.pass = match Challenge::among(response.headers()) {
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

    async fn token(&self, challenge: &Challenge) -> Result<String, Failure> {
        let scope = format!("repository:{}:pull", self.artifact.reference.repository);
        let url = challenge
            .token_url(Some(&scope))
            .filter(|url| ["https", self.api.scheme()].contains(&url.scheme()))
            .ok_or(Failure::Registry("the registry names no token service that uses TLS"))?;
        let response = self.web.send(self.with_login(self.web.get(url))).await?;
        let grant = self.web.document(self.unless_denied(response)?, LARGEST_DOCUMENT_MIB).await?;
        granted_token(&grant).ok_or(Failure::Registry("the registry's token service gave no token"))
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
