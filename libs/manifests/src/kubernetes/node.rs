//! As much of a Node as selects it for SR-IOV.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use crate::schema::{checked, resource};

checked!(Node);

/// Its spec and status are not checked, since they grow with each release of Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: ObjectMeta,
    spec: Value,
}

impl Node {
    pub fn provider_id(&self) -> &str {
        self.spec["providerID"].as_str().unwrap_or_default()
    }
}

impl JsonSchema for Node {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let open = |part| (part, json_schema!({ "type": "object" }).to_value());
        resource("A node.", ["spec", "status"].map(open))
    }
}
