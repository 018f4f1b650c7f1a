//! The login for an image, from a Docker `config.json` or `.dockercfg`.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;

use super::reference::{Reference, canonical};

/// It has no `Debug`, to keep it out of logs.
#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Config {
    Current { auths: HashMap<String, Entry> },
    Legacy(HashMap<String, Entry>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
}

impl Login {
    /// Of the entries that cover the image, takes the most specific. No error quotes the config.
    pub fn find(config: &[u8], image: &Reference) -> Result<Self, String> {
        let (Config::Current { auths: entries } | Config::Legacy(entries)) =
            serde_json::from_slice(config)
                .map_err(|_| "the pull secret is not a Docker config.json or .dockercfg")?;
        let Reference { registry, repository, .. } = image;
        let name = format!("{registry}/{repository}/");
        let covering = entries.into_iter().filter(|(key, _)| name.starts_with(&scope(key)));
        let (_, entry) = covering
            .max_by_key(|(key, _)| (scope(key).len(), key.clone()))
            .ok_or_else(|| format!("the pull secret has no entry for {registry}"))?;
        let malformed =
            || format!("the pull secret's entry for {registry} has no user and password");
        entry.login().ok_or_else(malformed)
    }
}

impl Entry {
    fn login(self) -> Option<Login> {
        if !self.username.is_empty() && !self.password.is_empty() {
            return Some(Login { user: self.username, password: self.password });
        }
        let pair = STANDARD_NO_PAD.decode(self.auth.trim().trim_end_matches('=')).ok()?;
        let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        Some(Login { user: user.into(), password: password.into() })
    }
}

/// What the names that a key covers begin with. A key may be a URL, even that of the API.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    match key.split_once('/').unwrap_or((key, "")) {
        (registry, "" | "v1" | "v2") => format!("{}/", canonical(registry)),
        (registry, path) => format!("{}/{path}/", canonical(registry)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(config: &str, image: &str) -> Result<String, String> {
        let image = Reference::parse(&format!("oci://{image}").parse().unwrap()).unwrap();
        Login::find(config.as_bytes(), &image).map(|login| login.user)
    }

    #[test]
    fn the_most_specific_entry_for_the_registry_is_taken() {
        let entries = r#"{
            "https://index.docker.io/v1/": {"auth": "aHViOnB3"},
            "r.example": {"username": "all", "password": "pw"},
            "r.example/team": {"username": "team", "password": "pw"},
            "r.example:5000": {"auth": "?"}
        }"#;
        for config in [entries.into(), format!(r#"{{"auths": {entries}, "credsStore": "x"}}"#)] {
            assert_eq!(user(&config, "docker.io/me/os").unwrap(), "hub");
            assert_eq!(user(&config, "R.example/team/os:1").unwrap(), "team");
            assert_eq!(user(&config, "r.example/teams/os").unwrap(), "all");
            assert!(user(&config, "r.example:5000/os").unwrap_err().contains("no user and"));
            let stranger = user(&config, "r.example.org/os").unwrap_err();
            assert_eq!(stranger, "the pull secret has no entry for r.example.org");
        }
        assert!(user("hunter2", "r.example/os").unwrap_err().ends_with("or .dockercfg"));
    }
}
