//! The rules of Kubernetes for names, labels and annotations.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::annotation_path;
use crate::Problem;

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const ENDS: &str = "beginning and ending with a letter or digit";

pub(crate) fn metadata_rules(meta: &ObjectMeta) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |field: String, message: String| problems.push(Problem::new(field, message));
    let token = format!("at most 63 letters, digits, '-', '_' and '.', {ENDS}");
    let key_rule = || format!("the key must be an optional DNS name and '/', then {token}");

    match meta.name.as_deref().unwrap_or_default() {
        "" => add("metadata.name".into(), "is required".into()),
        name if !is_subdomain(name) => add(
            "metadata.name".into(),
            format!("must be at most 253 lower-case letters, digits, '-' and '.', {ENDS}"),
        ),
        _ => {}
    }
    let namespace = meta.namespace.as_deref().unwrap_or_default();
    if let Some(Problem { field, message }) = namespace_rule("metadata.namespace", namespace) {
        add(field, message);
    }
    for (key, value) in meta.labels.iter().flatten() {
        let field = || format!("metadata.labels[{}]", key.escape_debug());
        if !is_qualified_name(key) {
            add(field(), key_rule());
        }
        if !is_label_value(value) {
            add(field(), format!("the value must be empty or {token}"));
        }
    }
    let mut annotation_bytes = 0;
    for (key, value) in meta.annotations.iter().flatten() {
        annotation_bytes += key.len() + value.len();
        if !is_qualified_name(&key.to_ascii_lowercase()) {
            add(annotation_path(key), key_rule());
        }
    }
    if annotation_bytes > MAX_ANNOTATION_BYTES {
        let limit = MAX_ANNOTATION_BYTES >> 10;
        add("metadata.annotations".into(), format!("are over the limit of {limit} KiB in all"));
    }
    for (index, finalizer) in meta.finalizers.iter().flatten().enumerate() {
        if !is_qualified_name(finalizer) {
            add(format!("metadata.finalizers[{index}]"), key_rule());
        }
    }
    problems
}

fn namespace_rule(field: &str, namespace: &str) -> Option<Problem> {
    let is_valid = namespace.is_empty() || namespace.len() <= 63 && is_dns_label(namespace);
    let message = || format!("must be at most 63 lower-case letters, digits and '-', {ENDS}");
    (!is_valid).then(|| Problem::new(field, message()))
}

pub(crate) fn is_qualified_name(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_token(name),
        None => is_token(key),
    }
}

pub(super) fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_token(value)
}

pub(crate) fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

fn is_dns_label(label: &str) -> bool {
    is_word(label, b"-") && !label.bytes().any(|byte| byte.is_ascii_uppercase())
}

fn is_token(text: &str) -> bool {
    text.len() <= 63 && is_word(text, b"-_.")
}

/// Letters and digits, with `inner` bytes allowed except at the ends.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(byte))
}
