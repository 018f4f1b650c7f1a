//! The logins in pull secrets.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use k8s_openapi::api::core::v1::Secret;
use oci_client::Reference;
use serde::Deserialize;

use super::mirrors::after;

/// Each with the registry, namespace or repository that it is for.
#[derive(Default)]
pub struct Credentials(Vec<(String, Login)>);

/// The default is anonymous.
#[derive(Clone, Default)]
pub struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    auths: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
}

impl Credentials {
    /// `None` if it is malformed. The parser's own errors would quote it.
    pub fn add(&mut self, secret: &Secret) -> Option<()> {
        let data = |key| secret.data.as_ref().and_then(|data| data.get(key));
        let entries = match (data(".dockerconfigjson"), data(".dockercfg")) {
            (Some(json), _) => serde_json::from_slice::<Config>(&json.0).ok()?.auths,
            (None, Some(json)) => serde_json::from_slice(&json.0).ok()?,
            (None, None) => BTreeMap::new(),
        };
        self.0.extend(entries.into_iter().filter_map(|(key, it)| Some((scope(&key), it.login()?))));
        Some(())
    }

    /// The most specific first.
    pub fn logins(&self, reference: &Reference) -> Vec<Login> {
        let name = reference.whole();
        let mut found: Vec<_> =
            self.0.iter().filter(|(scope, _)| after(scope, &name).is_some()).collect();
        found.sort_by_key(|(scope, _)| Reverse(scope.len()));
        found.into_iter().map(|(_, login)| login.clone()).collect()
    }
}

impl Entry {
    fn login(self) -> Option<Login> {
        if self.auth.is_empty() {
            let is_set = !self.username.is_empty();
            return is_set.then_some(Login { user: self.username, password: self.password });
        }
        let pair = STANDARD_NO_PAD.decode(self.auth.trim().trim_end_matches('=')).ok()?;
        let (username, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        Some(Login { user: username.into(), password: password.into() })
    }
}

/// `docker login` writes keys such as `https://index.docker.io/v1/`.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_at(key.find('/').unwrap_or(key.len()));
    let is_hub = matches!(host, "index.docker.io" | "registry-1.docker.io");
    let path = if matches!(path, "/v1" | "/v2") { "" } else { path };
    format!("{}{path}", if is_hub { "docker.io" } else { host })
}
