//! What makes a release, a module or a preflight valid.

use std::collections::HashSet;

use rackwright_proto::chart::v1::{
    ChartRef, ManagementState, ModuleSpec, PreflightSpec, ReleaseSpec,
};
use serde_json::Value;
use url::Url;

use crate::names::{is_dns_label, is_dns_name, is_label_key, is_label_value};
use crate::violation::{Rule, Violation, Violations};

/// What is left of a label's 63 characters in `state-NAME-0000`.
const LONGEST_RELEASE_NAME: usize = 52;
/// Helm's own limit.
const LONGEST_MODULE_NAME: usize = 53;
/// As in a manifest.
const DEEPEST_JSON: usize = 64;

pub fn check_release(name: &str, spec: &ReleaseSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    check_name("metadata.name", name, LONGEST_RELEASE_NAME, &mut found);
    check_chart("spec.chart", spec.chart.as_ref(), &mut found);
    if !has_fragment(&spec.namespace) {
        check_namespace(name, &spec.namespace, &mut found);
    }
    check_object("spec.values_json", &spec.values_json, &mut found);
    check_object("spec.document_json", &spec.document_json, &mut found);
    found.check_enum::<ManagementState>("spec.management_state", spec.management_state);
    for (key, value) in &spec.node_selector {
        if !(has_fragment(key) || is_label_key(key)) {
            let message = format!("{key:.100} is not the name of a label");
            found.add(Rule::InvalidValue, "spec.node_selector", message);
        } else if !(has_fragment(value) || value.is_empty() || is_label_value(value)) {
            let message = format!("{key:.100} has a value that no label can have");
            found.add(Rule::InvalidValue, "spec.node_selector", message);
        }
    }
    let mut seen = HashSet::new();
    for (index, dependency) in spec.dependencies.iter().enumerate() {
        let path = format!("spec.dependencies[{index}]");
        check_chart(&format!("{path}.chart"), dependency.chart.as_ref(), &mut found);
        check_object(&format!("{path}.values_json"), &dependency.values_json, &mut found);
        let Some(chart) = dependency.chart.as_ref().filter(|chart| !chart.name.is_empty()) else {
            continue;
        };
        let field = format!("{path}.chart.name");
        if chart.name == name {
            found.add(Rule::InvalidValue, field, "a release cannot depend on itself");
        } else if !seen.insert(&chart.name) {
            found.add(Rule::InvalidValue, field, "is already a dependency");
        } else {
            check_name(&field, &chart.name, LONGEST_RELEASE_NAME, &mut found);
        }
    }
    found.0
}

pub fn check_module(name: &str, spec: &ModuleSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    check_name("metadata.name", name, LONGEST_MODULE_NAME, &mut found);
    check_chart("spec.chart", spec.chart.as_ref(), &mut found);
    check_namespace(name, &spec.namespace, &mut found);
    check_object("spec.values_json", &spec.values_json, &mut found);
    check_object("spec.document_json", &spec.document_json, &mut found);
    for (index, watch) in spec.watches.iter().enumerate() {
        let own =
            [("api_version", &watch.api_version), ("kind", &watch.kind), ("path", &watch.path)]
                .map(|(field, text)| (field.to_owned(), text));
        let selectors = watch.selectors.iter().enumerate();
        let paths =
            selectors.map(|(at, selector)| (format!("selectors[{at}].path"), &selector.path));
        for (field, _) in own.into_iter().chain(paths).filter(|(_, text)| text.is_empty()) {
            found.add(Rule::InvalidValue, format!("spec.watches[{index}].{field}"), "is required");
        }
    }
    found.0
}

pub fn check_preflight(spec: &PreflightSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if spec.update_image.is_empty() == spec.kernel_version.is_empty() {
        let message = "needs exactly one of an update image and a kernel version";
        found.add(Rule::InvalidValue, "spec", message);
    } else if spec.kernel_version.is_empty() && !spec.operating_system.is_empty() {
        found.add(Rule::InvalidValue, "spec.operating_system", "goes only with a kernel version");
    }
    let version = &spec.kernel_version;
    if version.len() > 64 || !version.bytes().all(|byte| byte.is_ascii_graphic()) {
        found.add(Rule::InvalidValue, "spec.kernel_version", "must be as uname -r prints it");
    }
    found.0
}

/// A repository's URL without its user, password and query, and otherwise as it was written.
pub fn without_credentials(url: &str) -> String {
    let start =
        url.find("://").filter(|&at| !url[..at].contains([':', '@'])).map_or(0, |at| at + 3);
    let (scheme, rest) = url.split_at(start);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // A password that is not percent-encoded may hold the characters that end an authority.
    let has_user = rest.split('/').any(|part| part.rfind('@') > Some(0)) || authority.contains('@');
    let is_plain = !has_user && start > 0 && Url::parse(url).is_ok();
    let rest = if is_plain { rest } else { rest.rsplit('@').next().unwrap_or_default() };
    format!("{scheme}{}", rest.split(['?', '#']).next().unwrap_or_default())
}

fn check_chart(path: &str, chart: Option<&ChartRef>, found: &mut Violations) {
    let Some(chart) = chart else { return found.add(Rule::InvalidValue, path, "is required") };
    if chart.name.is_empty() {
        found.add(Rule::InvalidValue, format!("{path}.name"), "is required");
    }
    let repository = chart.repository.clone().unwrap_or_default();
    if let Some(fault) = url_fault(&repository.url) {
        found.add(Rule::InvalidValue, format!("{path}.repository.url"), fault);
    }
    if repository.cert_file.is_empty() != repository.key_file.is_empty() {
        let message = "needs both a client certificate and its key, or neither";
        found.add(Rule::InvalidValue, format!("{path}.repository"), message);
    }
}

fn url_fault(url: &str) -> Option<&'static str> {
    if url.is_empty() {
        return Some("is required");
    }
    let Ok(url) = Url::parse(url) else { return Some("is not a URL") };
    match url.scheme() {
        "http" | "https" | "file" => None,
        "oci" => (!url.has_host()).then_some("must name a registry"),
        "cm" | "configmap" => {
            let is_named = url.host_str().is_some_and(is_dns_label)
                && is_dns_name(url.path().trim_matches('/'));
            (!is_named).then_some("must name a ConfigMap as cm://NAMESPACE/NAME")
        }
        _ => Some("must begin with http://, https://, oci://, cm://, configmap:// or file://"),
    }
}

fn check_name(field: &str, name: &str, longest: usize, found: &mut Violations) {
    if name.len() > longest {
        found.add(Rule::NameInvalid, field, format!("is over the limit of {longest} characters"));
    } else if !is_dns_name(name) {
        let message = "must be lower-case letters and digits, with dashes or dots between them";
        found.add(Rule::NameInvalid, field, message);
    }
}

fn check_namespace(name: &str, namespace: &str, found: &mut Violations) {
    if namespace.is_empty() && name.contains('.') {
        found.add(Rule::InvalidValue, "spec.namespace", "is required if the name has a dot");
    } else if !namespace.is_empty() && !is_dns_label(namespace) {
        let message = "must be at most 63 lower-case letters and digits, with dashes between them";
        found.add(Rule::InvalidValue, "spec.namespace", message);
    }
}

fn check_object(field: &str, json: &str, found: &mut Violations) {
    if nests_too_deep(json) {
        let message = format!("nesting is deeper than the limit of {DEEPEST_JSON} levels");
        return found.add(Rule::InvalidValue, field, message);
    }
    match serde_json::from_str(json) {
        Ok(Value::Object(_)) => {}
        Ok(_) => found.add(Rule::InvalidValue, field, "must be a JSON object"),
        Err(_) if json.is_empty() => {}
        Err(cause) => found.add(Rule::InvalidValue, field, format!("is not JSON: {cause}")),
    }
}

/// Goes by the text, since the parser gives up on a very deep one without naming any limit.
fn nests_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.bytes());
    while depth <= DEEPEST_JSON
        && let Some(byte) = bytes.next()
    {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > DEEPEST_JSON
}

fn has_fragment(text: &str) -> bool {
    text.contains("{{")
}

#[cfg(test)]
mod tests {
    use rackwright_proto::chart::v1::{Dependency, Repository, VersionWatch};

    use super::*;

    fn chart(name: &str, url: &str) -> Option<ChartRef> {
        let repository = Some(Repository { url: url.into(), ..Default::default() });
        Some(ChartRef { name: name.into(), repository, ..Default::default() })
    }

    fn release() -> ReleaseSpec {
        ReleaseSpec { chart: chart("driver", "cm://drivers/charts"), ..Default::default() }
    }

    fn fields(violations: Vec<Violation>) -> Vec<String> {
        violations.into_iter().map(|violation| violation.field).collect()
    }

    #[test]
    fn names_fit_helm_and_node_labels() {
        let long = "a".repeat(53);
        assert_eq!(check_release(&long[1..], &release()), []);
        for name in [&long, "", "Driver", "a_b", "-a"] {
            assert_eq!(fields(check_release(name, &release())), ["metadata.name"], "{name}");
        }
        assert_eq!(fields(check_release("a.b", &release())), ["spec.namespace"]);
        let mut module = ModuleSpec { chart: release().chart, ..Default::default() };
        assert_eq!(check_module(&long, &module), []);
        module.watches = vec![VersionWatch { kind: "Node".into(), ..Default::default() }];
        assert_eq!(
            fields(check_module(&format!("{long}a"), &module)),
            ["metadata.name", "spec.watches[0].api_version", "spec.watches[0].path"]
        );
    }

    #[test]
    fn fragments_are_judged_only_once_expanded() {
        let node_selector = [("example.com/kernel".into(), "{{.Values.kernel}}".into())].into();
        let spec = ReleaseSpec { namespace: "a-{{.Values.os}}".into(), node_selector, ..release() };
        assert_eq!(check_release("driver", &spec), []);
    }

    #[test]
    fn every_fault_of_a_release_is_reported() {
        let needs = |name| Dependency { chart: chart(name, "oci://r/c"), ..Default::default() };
        let spec = ReleaseSpec {
            chart: chart("driver", "ftp://user:secret@example.com"),
            namespace: "No".into(),
            values_json: "[]".into(),
            document_json: "{".into(),
            node_selector: [("a b".into(), "c".into())].into(),
            dependencies: ["driver", "base", "base"].map(needs).into(),
            ..Default::default()
        };
        assert_eq!(
            fields(check_release("driver", &spec)),
            [
                "spec.chart.repository.url",
                "spec.namespace",
                "spec.values_json",
                "spec.document_json",
                "spec.node_selector",
                "spec.dependencies[0].chart.name",
                "spec.dependencies[2].chart.name"
            ]
        );
    }

    #[test]
    fn a_preflight_has_one_target() {
        let faults = [("", ""), ("image", "6.8.0"), ("image", ""), ("", "6.8.0"), ("", "6 8")].map(
            |(image, kernel)| {
                let (update_image, kernel_version) = (image.into(), kernel.into());
                check_preflight(&PreflightSpec {
                    update_image,
                    kernel_version,
                    ..Default::default()
                })
                .len()
            },
        );
        assert_eq!(faults, [1, 1, 0, 0, 1]);
    }

    #[test]
    fn credentials_leave_even_a_malformed_url() {
        for (url, shown) in [
            ("https://example.com/@team/charts", "https://example.com/@team/charts"),
            ("file:///charts/a", "file:///charts/a"),
            ("https://me:secret@example.com", "https://example.com"),
            ("oci://me:se@c/r#et@example.com/a", "oci://example.com/a"),
            ("https://me:se/cret@example.com/a?token=secret", "https://example.com/a"),
            ("https://me:12/secret@example.com/a", "https://example.com/a"),
            ("me:secret@example.com/a", "example.com/a"),
        ] {
            assert_eq!(without_credentials(url), shown);
        }
    }
}
