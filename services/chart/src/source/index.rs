//! A repository's `index.yaml`.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::cache::{Decode, read_digest};
use super::version::Constraint;

/// Real indexes have empty entries and leave fields out, and Helm passes over those.
#[derive(Deserialize)]
pub struct Index {
    entries: Option<HashMap<String, Option<Versions>>>,
}

type Versions = Vec<Option<Entry>>;

#[derive(Deserialize)]
struct Entry {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

impl Index {
    /// The link to the archive, and its digest.
    pub fn choose(&self, name: &str, constraint: &Constraint) -> Result<(&str, Option<String>)> {
        let versions = self.entries.as_ref().and_then(|entries| entries.get(name)?.as_ref());
        let entries = versions.context("its index has no such chart")?.iter().flatten();
        let offers = entries.filter_map(|entry| {
            let link = entry.urls.as_ref()?.first()?;
            Some((entry.version.as_deref()?, (link.as_str(), entry.digest.as_deref())))
        });
        let (link, digest) = constraint.choose(offers)?;
        Ok((link, digest.and_then(read_digest)))
    }
}

impl Decode for Index {
    const LARGEST: usize = 64 << 20;

    fn decode(bytes: &[u8]) -> Result<Self> {
        let index: Self = yaml(bytes).context("it is not the index of a Helm repository")?;
        ensure!(index.entries.is_some(), "it lists no charts");
        Ok(index)
    }

    fn weight(&self) -> usize {
        let weigh = |entry: &Entry| {
            let texts = entry.urls.iter().flatten().chain(&entry.version).chain(&entry.digest);
            texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
        };
        let charts = self.entries.iter().flatten().map(|(name, versions)| {
            let entries = versions.iter().flatten();
            let entries = entries.map(|entry| size_of::<Entry>() + entry.as_ref().map_or(0, weigh));
            size_of::<(String, Versions)>() + name.len() + entries.sum::<usize>()
        });
        charts.sum()
    }
}

/// An error gives the place and quotes nothing, since a wrong URL may lead to anything.
pub fn yaml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: 8_000_000, max_nodes: 6_000_000 },
        duplicate_keys: DuplicateKeyPolicy::FirstWins,
        // An unquoted commit such as 123e4567 looks like a number that is too large.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|error| match error.location() {
        Some(at) => anyhow!("unexpected YAML at line {}, column {}", at.line(), at.column()),
        None => anyhow!("it is not YAML"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ODD: &str = "\u{feff}apiVersion: v1
generated: 2024-01-02T03:04:05.678Z
entries:
  gone:
  empty: []
  2048: [{version: 1, urls: [game.tgz]}]
  driver:
    - null
    - {version: 9.0.0}
    - {version: 8.0.0, urls: []}
    - {version: latest, urls: [latest.tgz]}
    - {urls: [nameless.tgz]}
    - version: 1.10
      appVersion: 123e4567
      created: 2024-01-02 03:04:05
      digest: 12345
      home: a
      home: b
      annotations: {1: yes, images: \"- name: a\\n\"}
      urls: [driver-1.10.tgz]
    - {version: 1.9.0, urls: [driver-1.9.0.tgz], digest: null}
";

    fn newest(index: &str, name: &str) -> Result<(String, Option<String>)> {
        let index = Index::decode(index.as_bytes())?;
        index.choose(name, &"".parse()?).map(|(link, digest)| (link.into(), digest))
    }

    #[test]
    fn odd_entries_are_passed_over() {
        assert_eq!(newest(ODD, "driver").unwrap(), ("driver-1.10.tgz".into(), None));
        assert_eq!(newest(ODD, "2048").unwrap().0, "game.tgz");
        assert_eq!(newest(ODD, "gone").unwrap_err().to_string(), "its index has no such chart");
    }

    #[test]
    fn an_index_may_have_more_nodes_than_the_parser_allows_by_default() {
        let keywords = "a,".repeat(260_000);
        let index =
            format!("entries:\n  a:\n  - version: 1\n    urls: [b]\n    keywords: [{keywords}]");
        assert_eq!(newest(&index, "a").unwrap().0, "b");
    }

    #[test]
    fn an_index_may_be_json() {
        let index = r#"{"entries":{"a":[{"version":"1.0.0","urls":["a.tgz"]}]}}"#;
        assert_eq!(newest(index, "a").unwrap().0, "a.tgz");
    }

    #[test]
    fn a_page_is_refused_and_not_quoted() {
        let error = format!("{:#}", newest("<html>secret</html>", "a").unwrap_err());
        assert!(error.contains("not the index") && !error.contains("secret"), "{error}");
    }
}
