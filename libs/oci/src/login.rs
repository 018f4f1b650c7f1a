//! The logins in a Docker `config.json` or `.dockercfg`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::registry_name;

/// The default is anonymous. It has no `Debug`, to keep it out of logs.
#[derive(Clone, Default)]
pub struct Login {
    pub user: String,
    pub password: String,
}

pub struct Entry {
    /// The registry, namespace or repository that it is for, as the names of images begin.
    pub scope: String,
    /// `None` if it holds none that can be read.
    pub login: Option<Login>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    auth: String,
    username: String,
    password: String,
}

/// `None` if it is malformed. The parser's own errors would quote it.
pub fn read_docker_config(json: &[u8]) -> Option<Vec<Entry>> {
    let mut config: Map<String, Value> = serde_json::from_slice(json).ok()?;
    // A `.dockercfg` has its entries at the top, where a `config.json` has settings.
    let entries = config
        .remove("auths")
        .unwrap_or_else(|| config.into_iter().filter(|(_, it)| it.is_object()).collect());
    let entries: BTreeMap<String, Fields> = serde_json::from_value(entries).ok()?;
    let entry =
        |(key, fields): (String, Fields)| Entry { scope: scope(&key), login: fields.login() };
    Some(entries.into_iter().map(entry).collect())
}

impl Fields {
    fn login(self) -> Option<Login> {
        if !self.username.is_empty() && (!self.password.is_empty() || self.auth.is_empty()) {
            return Some(Login { user: self.username, password: self.password });
        }
        let pair = STANDARD_NO_PAD.decode(self.auth.trim().trim_end_matches('=')).ok()?;
        let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        Some(Login { user: user.into(), password: password.into() })
    }
}

/// A key may be a URL, even that of the API.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    match key.split_once('/').unwrap_or((key, "")) {
        (registry, "" | "v1" | "v2") => registry_name(registry),
        (registry, path) => format!("{}/{path}", registry_name(registry)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Option<Vec<String>> {
        let show = |it: Entry| format!("{} {}", it.scope, it.login.unwrap_or_default().user);
        Some(read_docker_config(json.as_bytes())?.into_iter().map(show).collect())
    }

    #[test]
    fn both_forms_are_read_and_settings_are_passed_over() {
        let entries = r#"{
            "R.example/team/": {"username": "team", "password": "pw"},
            "https://index.docker.io/v1/": {"auth": "aHViOnB3"},
            "r.example:5000": {"auth": "?"}
        }"#;
        for config in [entries.into(), format!(r#"{{"auths": {entries}, "credsStore": "x"}}"#)] {
            let found = read(&config).unwrap();
            assert_eq!(found, ["r.example/team team", "docker.io hub", "r.example:5000 "]);
        }
        assert_eq!(read(r#"{"credsStore": "x"}"#), Some(Vec::new()));
        assert_eq!((read("hunter2"), read(r#"{"auths": "hunter2"}"#)), (None, None));
    }
}
