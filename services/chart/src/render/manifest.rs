//! Reads helm's output as Kubernetes would, into objects that server-side apply accepts.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::order::HOOK;
use crate::cluster::text;
use crate::desired::Kind;

const SEPARATOR: &str = "\n---\n# Source: ";

pub struct Manifest {
    /// Its file, from the root of the chart.
    pub source: String,
    pub kind: Kind,
    /// An object whose metadata has a name.
    pub body: Value,
}

impl Manifest {
    pub fn name(&self) -> &str {
        text(&self.body["metadata"]["name"])
    }

    /// Empty for the release's.
    pub fn namespace(&self) -> &str {
        text(&self.body["metadata"]["namespace"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    pub fn has_flag(&self, key: &str) -> bool {
        self.annotation(key) == Some("true")
    }

    pub fn is_crd(&self) -> bool {
        self.kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether it is from `crds/` of the chart or a subchart.
    pub fn is_from_crds(&self) -> bool {
        self.source.split('/').step_by(2).find(|folder| *folder != "charts") == Some("crds")
    }
}

pub fn parse(output: &str) -> Result<Vec<Manifest>> {
    let output = format!("\n{output}");
    let mut manifests = Vec::new();
    for part in output.split(SEPARATOR).skip(1) {
        let (path, yaml) = part.split_once('\n').unwrap_or((part, ""));
        let source = path.split_once('/').map_or(path, |(_chart, source)| source);
        // The separator took the last line break, which a block of text ends with.
        documents(&format!("{yaml}\n"))
            .and_then(|all| all.into_iter().try_for_each(|it| collect(it, source, &mut manifests)))
            .with_context(|| format!("cannot read what {source} renders"))?;
    }
    Ok(manifests)
}

fn documents(yaml: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        // A file of CRDs passes the defaults. Helm's output as a whole has a limit already.
        budget: serde_saphyr::budget! {
            max_events: 4_000_000,
            max_nodes: 2_000_000,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // The lines around an error may be those of a Secret.
        with_snippet: false,
    };
    Ok(serde_saphyr::from_multiple_with_options(yaml, options)?)
}

fn collect(mut body: Value, source: &str, manifests: &mut Vec<Manifest>) -> Result<()> {
    let kind = Kind::new(text(&body["apiVersion"]), text(&body["kind"]));
    let fields = match &mut body {
        Value::Null => return Ok(()),
        Value::Object(fields) if fields.is_empty() => return Ok(()),
        Value::Object(fields) => fields,
        _ => bail!("a document is not an object"),
    };
    if kind.kind == "List" || (kind.kind.ends_with("List") && fields.contains_key("items")) {
        return match fields.remove("items").unwrap_or_default() {
            Value::Array(all) => all.into_iter().try_for_each(|it| collect(it, source, manifests)),
            Value::Null => Ok(()),
            _ => bail!("the items of a {} are not a list", kind.kind),
        };
    }
    fields.remove("status");
    ensure!(!kind.kind.is_empty(), "an object has no kind");
    let name = text(&body["metadata"]["name"]).to_owned();
    let hook = body["metadata"]["annotations"][HOOK].as_str();
    // A hook that is never run, such as a test, may have only a `generateName`.
    if name.is_empty() && hook.is_some_and(|it| !it.to_lowercase().contains("-install")) {
        return Ok(());
    }
    ensure!(!name.is_empty(), "a {} has no name, or one that is not a string", kind.kind);
    ensure!(!kind.api_version.is_empty(), "{} {name} has no apiVersion", kind.kind);
    for key in ["labels", "annotations"] {
        let map = &body["metadata"][key];
        ensure!(
            map.is_null() || map.is_object(),
            "the {key} of {} {name} are not a map",
            kind.kind
        );
    }

    let string_maps: &[&str] = match (kind.group(), kind.kind.as_str()) {
        ("", "ConfigMap" | "Secret") => &["/data", "/stringData", "/binaryData"],
        ("", "Service") => &["/spec/selector"],
        (_, "BuildConfig") => &["/spec/nodeSelector"],
        _ => &[],
    };
    for pointer in string_maps {
        fill_blanks(body.pointer_mut(pointer));
    }
    if kind.is("", "Secret") {
        encode_strings(&mut body).with_context(|| format!("Secret {name}"))?;
    }
    tidy(&mut body);
    manifests.push(Manifest { source: source.into(), kind, body });
    Ok(())
}

/// Apply owns nothing of what `stringData` becomes, so a key that left the chart would stay. And
/// Kubernetes would quote a value that it refuses.
fn encode_strings(secret: &mut Value) -> Result<()> {
    for field in ["data", "stringData"] {
        ensure!(secret[field].is_null() || secret[field].is_object(), "its {field} is not a map");
        for (key, value) in secret[field].as_object().into_iter().flatten() {
            ensure!(value.is_string(), "{field}.{key} is not a string");
        }
    }
    let strings = secret.as_object_mut().and_then(|it| it.shift_remove("stringData"));
    for (key, value) in strings.iter().filter_map(Value::as_object).flatten() {
        secret["data"][key] = BASE64_STANDARD.encode(text(value)).into();
    }
    Ok(())
}

/// Makes explicit what Kubernetes does when it decodes an object to create it. Server-side apply
/// is stricter.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if let Some(metadata) = fields.get_mut("metadata") {
                fill_blanks(metadata.get_mut("labels"));
                fill_blanks(metadata.get_mut("annotations"));
            }
            if let Some(selector) = fields.get_mut("selector") {
                fill_blanks(selector.get_mut("matchLabels"));
            }
            if fields.get("containers").is_some_and(Value::is_array) {
                tidy_pod(fields);
            }
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        // A large number from values.yaml prints as 1e+07.
        Value::Number(number) if number.is_f64() => {
            let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < i64::MAX as f64;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

fn tidy_pod(spec: &mut Map<String, Value>) {
    fill_blanks(spec.get_mut("nodeSelector"));
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            // Of two variables with one name, the container gets the last.
            if let Some(Value::Array(variables)) = container.get_mut("env") {
                let mut seen = HashSet::new();
                variables.reverse();
                variables
                    .retain(|it| it["name"].as_str().is_none_or(|it| seen.insert(it.to_owned())));
                variables.reverse();
            }
        }
    }
}

/// In a map of strings, a key without a value has the empty one.
fn fill_blanks(map: Option<&mut Value>) {
    let values = map.and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    values.filter(|value| value.is_null()).for_each(|value| *value = "".into());
}
