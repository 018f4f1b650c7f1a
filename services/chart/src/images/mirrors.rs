//! Where an image is to be looked for, by containers-registries.conf and OpenShift's mirror sets.

use anyhow::{Result, anyhow, ensure};
use oci_client::Reference;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{items, text};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Mirrors {
    #[serde(rename = "registry")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Rule {
    prefix: String,
    location: String,
    insecure: bool,
    blocked: bool,
    mirror_by_digest_only: bool,
    mirror: Vec<Mirror>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    location: String,
    insecure: bool,
    pull_from_mirror: Serves,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Serves {
    #[default]
    #[serde(rename = "all", alias = "")]
    All,
    #[serde(rename = "digest-only")]
    Digests,
    #[serde(rename = "tag-only")]
    Tags,
}

#[derive(PartialEq)]
pub struct Place {
    pub reference: Reference,
    /// It may have any certificate, or speak plain HTTP.
    pub is_insecure: bool,
}

impl Mirrors {
    pub fn parse(registries_conf: &str) -> Result<Self> {
        toml::from_str(registries_conf).map_err(|error| anyhow!("{}", error.message()))
    }

    /// Takes one `{source, mirrors, mirrorSourcePolicy}` of a mirror set.
    pub fn add(&mut self, entry: &Value, serves: Serves) {
        let mirrors = items(&entry["mirrors"]).iter().map(|location| Mirror {
            location: text(location).into(),
            insecure: false,
            pull_from_mirror: serves,
        });
        self.rules.push(Rule {
            prefix: text(&entry["source"]).into(),
            blocked: entry["mirrorSourcePolicy"] == "NeverContactSource",
            mirror: mirrors.collect(),
            ..Rule::default()
        });
    }

    /// In the order to try them, and never none. Only the rules with the longest prefix count.
    pub fn places(&self, reference: &Reference) -> Result<Vec<Place>> {
        let name = reference.whole();
        let mut rules: Vec<_> =
            self.rules.iter().filter_map(|rule| Some((rule, rule.rest(&name)?))).collect();
        let longest = rules.iter().map(|(rule, _)| rule.prefix().len()).max();
        rules.retain(|(rule, _)| Some(rule.prefix().len()) == longest);

        let wanted = if reference.digest().is_some() { Serves::Digests } else { Serves::Tags };
        let mut names = Vec::new();
        for (rule, rest) in &rules {
            for mirror in &rule.mirror {
                let serves = if rule.mirror_by_digest_only {
                    Serves::Digests
                } else {
                    mirror.pull_from_mirror
                };
                if serves == Serves::All || serves == wanted {
                    names.push((join(&mirror.location, rest), mirror.insecure));
                }
            }
        }
        if !rules.iter().any(|(rule, _)| rule.blocked) {
            let moved = rules.iter().find(|(rule, _)| !rule.location.is_empty());
            let source = moved.map_or(name.clone(), |(rule, rest)| join(&rule.location, rest));
            names.push((source, rules.iter().any(|(rule, _)| rule.insecure)));
        }
        ensure!(!names.is_empty(), "{} is blocked, and no mirror serves it", reference.registry());

        let mut places: Vec<Place> = Vec::new();
        for (name, is_insecure) in names {
            let reference =
                name.parse().map_err(|error| anyhow!("a mirror is unusable: {error}"))?;
            if !places.iter().any(|it| it.reference == reference) {
                places.push(Place { reference, is_insecure });
            }
        }
        Ok(places)
    }
}

impl Rule {
    fn prefix(&self) -> &str {
        if self.prefix.is_empty() { &self.location } else { &self.prefix }
    }

    fn rest<'a>(&self, name: &'a str) -> Option<&'a str> {
        after(self.prefix(), name)
    }
}

fn join(location: &str, rest: &str) -> String {
    format!("{}{rest}", location.trim_end_matches('/'))
}

/// What follows a registry, namespace or repository in an image's name. `*.` stands for subdomains.
pub fn after<'a>(prefix: &str, name: &'a str) -> Option<&'a str> {
    let prefix = prefix.trim_end_matches('/');
    let rest = match prefix.strip_prefix('*') {
        Some(domain) => {
            let host = &name[..name.find('/')?];
            let subdomain = host.strip_suffix(domain.split('/').next()?)?;
            name[subdomain.len()..].strip_prefix(domain)?
        }
        None => name.strip_prefix(prefix)?,
    };
    // After a bare host, a colon begins the port of some other registry.
    let is_whole = rest.is_empty()
        || rest.starts_with(['/', '@'])
        || (rest.starts_with(':') && prefix.contains('/'));
    is_whole.then_some(rest)
}
