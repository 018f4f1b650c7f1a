//! A chart and its values.

use std::borrow::Cow;
use std::fmt;

use rackwright_proto::chart::v1 as api;
use rackwright_rules::without_credentials;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::API_VERSION;
use crate::Problem;
use crate::schema::is_default;

/// Where to get a Helm chart.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Chart {
    /// Its name in the repository.
    pub name: String,
    /// A Helm version constraint. Empty means the newest release.
    pub version: String,
    /// Who has it.
    pub repository: Repository,
    /// Has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
}

/// A source of charts.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Repository {
    /// For people only.
    pub name: String,
    /// Begins with http://, https://, oci://, cm://, configmap:// or file://.
    pub url: String,
    /// For basic authentication.
    #[serde(skip_serializing_if = "is_default")]
    pub username: String,
    /// For basic authentication.
    #[serde(skip_serializing_if = "is_default")]
    pub password: String,
    /// A client certificate, as a path where the chart service runs.
    #[serde(skip_serializing_if = "is_default")]
    pub cert_file: String,
    /// Its key, likewise.
    #[serde(skip_serializing_if = "is_default")]
    pub key_file: String,
    /// Further authorities, likewise.
    #[serde(skip_serializing_if = "is_default")]
    pub ca_file: String,
    /// Accepts any certificate.
    #[serde(rename = "insecure_skip_tls_verify", skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = false))]
    pub insecure_skip_tls_verify: bool,
}

impl Repository {
    pub(super) fn drop_password(&mut self) {
        self.password.clear();
        self.url = without_credentials(&self.url);
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repository").field("name", &self.name).finish_non_exhaustive()
    }
}

impl From<Chart> for api::ChartRef {
    fn from(Chart { name, version, repository: from, .. }: Chart) -> Self {
        let repository = api::Repository {
            name: from.name,
            url: from.url,
            username: from.username,
            password: from.password,
            cert_file: from.cert_file,
            key_file: from.key_file,
            ca_file: from.ca_file,
            insecure_skip_tls_verify: from.insecure_skip_tls_verify,
        };
        Self { name, version, repository: Some(repository) }
    }
}

impl From<api::ChartRef> for Chart {
    fn from(api::ChartRef { name, version, repository }: api::ChartRef) -> Self {
        let from = repository.unwrap_or_default();
        let repository = Repository {
            name: from.name,
            url: from.url,
            username: from.username,
            password: from.password,
            cert_file: from.cert_file,
            key_file: from.key_file,
            ca_file: from.ca_file,
            insecure_skip_tls_verify: from.insecure_skip_tls_verify,
        };
        Self { name, version, repository, tags: Vec::new() }
    }
}

/// A tree of values, which Kubernetes takes for an embedded object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Values(pub Map<String, Value>);

impl Values {
    const HEADER: [(&str, &str); 2] = [("apiVersion", API_VERSION), ("kind", "Values")];

    pub(super) fn to_json(values: Option<Self>) -> String {
        values.map(|values| Value::Object(values.0).to_string()).unwrap_or_default()
    }

    /// Adds what an API server would insist on.
    pub(super) fn from_json(json: &str) -> Option<Self> {
        let mut values: Self = serde_json::from_str(json).ok()?;
        for (field, usual) in Self::HEADER {
            values.0.entry(field).or_insert(usual.into());
        }
        Some(values)
    }

    pub(super) fn rules(&self, at: &str) -> Vec<Problem> {
        let lacks = |field| self.0.get(field).and_then(Value::as_str).is_none_or(str::is_empty);
        let lacking = Self::HEADER.into_iter().filter(|(field, _)| lacks(*field));
        let problem = |(field, usual)| {
            Problem::new(format!("{at}.{field}"), format!("is required; use {usual}"))
        };
        lacking.map(problem).collect()
    }
}

impl JsonSchema for Values {
    fn schema_name() -> Cow<'static, str> {
        "Values".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "x-kubernetes-embedded-resource": true,
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}
