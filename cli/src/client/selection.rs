//! Which objects a command is about.

use anyhow::{Context, Result, ensure};
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_store::Key;

use super::Server;
use crate::kinds::{self, Item, Kind};
use crate::output::Failures;

#[derive(clap::Args)]
pub struct Namespace {
    /// The namespace [default: default, but SR-IOV kinds are looked for in the operator namespace]
    #[arg(short, long, env = "RACKWRIGHT_NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
}

impl Namespace {
    pub fn name(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The key of a host that is given as `NAME` or `KIND/NAME`.
    pub fn host(&self, word: &str) -> Result<Key> {
        let Some((kind, name)) = word.split_once('/') else {
            return Ok(Key::new(self.name(), word));
        };
        ensure!(kinds::find(kind)? == &kinds::HOST, "{word} is not a host");
        Ok(Key::new(self.name(), name))
    }
}

#[derive(clap::Args)]
pub struct Selector {
    /// Only objects with these labels, such as "rack=a,role in (worker,storage)"
    #[arg(short = 'l', long, env = "RACKWRIGHT_SELECTOR", value_name = "LABELS")]
    selector: Option<String>,
}

impl Selector {
    /// Empty if it selects everything.
    pub fn text(&self) -> &str {
        self.selector.as_deref().unwrap_or_default().trim()
    }
}

#[derive(clap::Args)]
pub struct Selection {
    #[arg(value_name = "KIND [NAME]")]
    #[arg(help = format!("A kind ({}) and names, or KIND/NAME for each object", kinds::listed()))]
    pub words: Vec<String>,

    #[command(flatten)]
    pub namespace: Namespace,

    /// Look in every namespace
    #[arg(short = 'A', long, env = "RACKWRIGHT_ALL_NAMESPACES")]
    #[arg(value_parser = BoolishValueParser::new())]
    all_namespaces: bool,

    #[command(flatten)]
    pub selector: Selector,
}

impl Selection {
    pub fn resolve(&self) -> Result<Subject> {
        let mut subjects = self.resolve_each()?;
        let only = subjects.pop().filter(|_| subjects.is_empty());
        only.context("give objects of one kind at a time")
    }

    /// A subject for each kind, of which there is at least one.
    pub fn resolve_each(&self) -> Result<Vec<Subject>> {
        let groups = kinds_and_names(&self.words)?.into_iter();
        groups.map(|(kind, names)| self.subject(kind, names)).collect()
    }

    fn subject(&self, kind: &'static Kind, names: Vec<&str>) -> Result<Subject> {
        ensure!(!names.contains(&""), "a name cannot be empty");
        let selector = self.selector.text().to_owned();
        ensure!(names.is_empty() || selector.is_empty(), "give names or --selector, not both");
        ensure!(
            names.is_empty() || !self.all_namespaces,
            "a name needs its --namespace, not --all-namespaces"
        );
        let namespace = match self.all_namespaces {
            _ if kind.is_cluster_scoped() => DEFAULT_NAMESPACE,
            true => "",
            false => self.namespace.name(),
        };
        let mut keys: Vec<Key> = Vec::new();
        for key in names.into_iter().map(|name| Key::new(namespace, name)) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let query = Query { namespace: namespace.to_owned(), name: String::new(), selector };
        let is_with_operator =
            kind.is_sriov() && !self.all_namespaces && self.namespace.namespace.is_none();
        Ok(Subject { kind, keys, query, is_with_operator })
    }
}

/// Reads `KIND[,KIND...] [NAME...]` or `KIND/NAME...`.
fn kinds_and_names(words: &[String]) -> Result<Vec<(&'static Kind, Vec<&str>)>> {
    let first = words.first().map_or("", String::as_str);
    let words = words.iter().map(String::as_str);
    let typed: Vec<(&str, Vec<&str>)> = match first.split_once('/') {
        None => first.split(',').map(|kind| (kind, words.clone().skip(1).collect())).collect(),
        Some((usual, _)) => words
            .map(|word| word.split_once('/').unwrap_or((usual, word)))
            .map(|(kind, name)| (kind, vec![name]))
            .collect(),
    };
    let mut groups: Vec<(&'static Kind, Vec<&str>)> = Vec::new();
    for (kind, names) in typed {
        let kind = kinds::find(kind)?;
        match groups.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, earlier)) => earlier.extend(names),
            None => groups.push((kind, names)),
        }
    }
    Ok(groups)
}

/// What List and Watch filter by. Whatever is empty matches everything.
#[derive(Clone, Default)]
pub struct Query {
    pub namespace: String,
    pub name: String,
    pub selector: String,
}

impl Query {
    /// The narrowest query that finds all of `keys`.
    pub fn covering(keys: &[Key]) -> Self {
        let shared = |part: fn(&Key) -> &String| {
            let first = keys.first().map(part);
            first.filter(|first| keys.iter().all(|key| part(key) == *first)).cloned()
        };
        Self {
            namespace: shared(|key| &key.namespace).unwrap_or_default(),
            name: shared(|key| &key.name).unwrap_or_default(),
            selector: String::new(),
        }
    }
}

/// The objects with these keys or, if there are none, all that the query finds.
pub struct Subject {
    pub kind: &'static Kind,
    pub keys: Vec<Key>,
    pub query: Query,
    is_with_operator: bool,
}

impl Subject {
    /// Fills in the operator namespace, which only the server knows.
    pub async fn located(mut self, server: &Server) -> Result<Self> {
        if self.is_with_operator {
            let namespace = server.operator_namespace().await;
            let namespace = namespace.map_err(|e| server.explain(self.kind.service, e))?;
            self.keys.iter_mut().for_each(|key| key.namespace = namespace.into());
            self.query.namespace = namespace.into();
        }
        Ok(self)
    }

    /// Those that exist, and an error for each name that does not.
    pub async fn fetch(&self, server: &Server) -> Result<(Vec<Item>, Failures)> {
        if self.keys.is_empty() {
            return Ok((self.kind.list(server, &self.query).await?, Failures::default()));
        }
        let (mut items, mut missing) = (Vec::new(), Failures::default());
        for key in &self.keys {
            match self
                .kind
                .verbs
                .get(server, key)
                .await
                .map_err(|e| server.explain(self.kind.service, e))?
            {
                Some(item) => items.push(item),
                None => missing.push(self.kind.not_found(key)),
            }
        }
        Ok((items, missing))
    }

    pub fn none_found(&self) -> String {
        match &*self.query.namespace {
            namespace if namespace.is_empty() || self.kind.is_cluster_scoped() => {
                "No resources found".into()
            }
            namespace => format!("No resources found in {namespace} namespace."),
        }
    }
}
