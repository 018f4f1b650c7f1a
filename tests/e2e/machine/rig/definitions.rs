//! The CRDs that an API server gets.

use std::fs;

use serde_json::{Value, json};

use crate::support::{corpus, rackwright};

pub const CORE: &str = "cluster.x-k8s.io";
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

/// Without those of other operators, which would only make the API server slower to start.
pub async fn own() -> Vec<Value> {
    let mut crds = documents(&rackwright(["crds"]).succeeds().await);
    let groups = [INFRASTRUCTURE, "metal3.io", "rackwright.io"];
    crds.retain(|crd| groups.iter().any(|group| crd["spec"]["group"] == *group));
    crds
}

/// Cluster API's Cluster and Machine, with no schema.
pub fn stand_ins(version: &str) -> Vec<Value> {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
    });
    let define = |(kind, plural): (&str, &str)| {
        let names = json!({"kind": kind, "plural": plural});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{CORE}")},
            "spec": {"group": CORE, "scope": "Namespaced", "names": names, "versions": [version]},
        })
    };
    [("Cluster", "clusters"), ("Machine", "machines")].map(define).into()
}

pub fn from_corpus(folder: &str) -> Vec<Value> {
    let files = fs::read_dir(corpus(folder)).unwrap().map(|entry| entry.unwrap().path());
    let manifests = files.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    manifests.flat_map(|path| documents(&fs::read_to_string(path).unwrap())).collect()
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    documents.into_iter().filter(Value::is_object).collect()
}
