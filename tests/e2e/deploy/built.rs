//! What kustomize makes of `deploy/`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use super::{items, project, text};
use crate::support::{name_of, tool};

pub struct Built(pub Vec<Value>);

impl Built {
    pub async fn of(folder: impl AsRef<Path>) -> Self {
        let output = tool("kubectl", ["kustomize"]).arg(folder.as_ref()).exits_with(0).await;
        assert_eq!(output.stderr, "");
        Self(serde_saphyr::from_multiple(&output.stdout).unwrap())
    }

    pub fn all(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    pub fn get(&self, kind: &'static str, name: &str) -> Option<&Value> {
        self.all(kind).find(|object| name_of(object) == name)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|object| pod(object).is_object())
    }
}

/// A copy of `deploy/` in which these components are turned on, as a user would.
pub async fn with_components(components: &[impl AsRef<str>]) -> TempDir {
    let copy = TempDir::new().unwrap();
    tool("cp", ["-RT"]).arg(project("deploy")).arg(copy.path()).succeeds().await;
    for name in components.iter().map(AsRef::as_ref) {
        edit(&copy.path().join("kustomization.yaml"), &format!("#- {name}"), &format!("- {name}"));
    }
    copy
}

pub fn edit(file: &Path, old: &str, new: &str) {
    let content = fs::read_to_string(file).unwrap();
    assert!(content.contains(old), "no {old:?} in {}", file.display());
    fs::write(file, content.replace(old, new)).unwrap();
}

pub fn pod(workload: &Value) -> &Value {
    &workload["spec"].get("jobTemplate").unwrap_or(workload)["spec"]["template"]
}

pub fn container(workload: &Value) -> &Value {
    &pod(workload)["spec"]["containers"][0]
}

pub fn options(workload: &Value) -> impl Iterator<Item = (&str, &str)> {
    items(&container(workload)["args"]).filter_map(|argument| text(argument).split_once('='))
}

pub fn variable<'a>(workload: &'a Value, name: &str) -> &'a Value {
    items(&container(workload)["env"]).find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

/// Whether a label selector matches the workload's pods.
pub fn selects(selector: &Value, workload: &Value) -> bool {
    let labels = &pod(workload)["metadata"]["labels"];
    let mut pairs = selector["matchLabels"].as_object().into_iter().flatten();
    pairs.all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).all(|expression| {
            let label = &labels[text(&expression["key"])];
            match text(&expression["operator"]) {
                "In" => items(&expression["values"]).any(|value| value == label),
                "DoesNotExist" => label.is_null(),
                other => panic!("unknown operator {other}"),
            }
        })
}
