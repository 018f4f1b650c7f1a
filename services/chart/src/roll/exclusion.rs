//! Keeping a retiring DaemonSet off the nodes that have had their turn.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::driver::REQUIRED;
use crate::cluster::items;

/// Tells our rules from the chart's own.
const EXCLUDED_ANNOTATION: &str = "rackwright.io/retired-from";

pub fn excluded(set: &DynamicObject) -> BTreeSet<&str> {
    let list = set.annotations().get(EXCLUDED_ANNOTATION);
    list.into_iter().flat_map(|list| list.split(',')).collect()
}

/// A merge patch that holds only for this version of the set. Without a node, it lifts every exclusion.
pub fn patch(set: &DynamicObject, node: Option<&str>) -> Value {
    let mut nodes = excluded(set);
    let affinity = &set.data["spec"]["template"]["spec"]["affinity"];
    let mut terms = items(&affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]).to_vec();
    match node {
        Some(node) => {
            nodes.insert(node);
            exclude(&mut terms, node);
        }
        None => readmit(&mut terms, &std::mem::take(&mut nodes)),
    }
    // An empty object left behind would change the template's hash.
    let has_more = |object: &Value| object.as_object().is_some_and(|it| it.len() > 1);
    let affinity = match &terms[..] {
        [_, ..] => json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}),
        [] if has_more(&affinity["nodeAffinity"]) => json!({"nodeAffinity": {REQUIRED: null}}),
        [] if has_more(affinity) => json!({"nodeAffinity": null}),
        [] => Value::Null,
    };
    let list = (!nodes.is_empty()).then(|| Vec::from_iter(nodes).join(","));
    json!({
        "metadata": {
            "resourceVersion": set.metadata.resource_version,
            "annotations": {EXCLUDED_ANNOTATION: list},
        },
        "spec": {
            // The template changes, which must restart no pod elsewhere.
            "updateStrategy": {"type": "OnDelete", "rollingUpdate": null},
            "template": {"spec": {"affinity": affinity}},
        },
    })
}

/// Terms are alternatives, so each needs the rule. A rule on a field takes a single value.
fn exclude(terms: &mut Vec<Value>, node: &str) {
    if terms.is_empty() {
        terms.push(json!({}));
    }
    let rule = json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
    for term in terms.iter_mut().filter(|term| !items(&term["matchFields"]).contains(&rule)) {
        term["matchFields"] = items(&term["matchFields"]).iter().chain([&rule]).cloned().collect();
    }
}

fn readmit(terms: &mut Vec<Value>, nodes: &BTreeSet<&str>) {
    let is_ours = |rule: &Value| {
        rule["operator"] == "NotIn"
            && rule["values"][0].as_str().is_some_and(|it| nodes.contains(it))
    };
    terms.retain_mut(|term| {
        if let Some(rules) = term.get_mut("matchFields").and_then(Value::as_array_mut) {
            rules.retain(|rule| !is_ours(rule));
        }
        !(items(&term["matchFields"]).is_empty() && items(&term["matchExpressions"]).is_empty())
    });
}
