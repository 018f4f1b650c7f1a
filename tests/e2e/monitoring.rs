//! deploy/monitoring and the runbook, against the real promtool and the product's source.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::tool;

const RULES: &str = "deploy/monitoring/rules.yaml";
const CASES: &str = "tests/e2e/monitoring/alerts.yaml";

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

fn yaml(path: &str) -> Value {
    serde_saphyr::from_str(&read(path)).unwrap()
}

/// The members of the list `field` in each member of `list`.
fn within(list: &Value, field: &str) -> Vec<Value> {
    let inner = list.as_array().unwrap().iter().filter_map(|it| it[field].as_array());
    inner.flatten().cloned().collect()
}

fn alerts() -> Vec<Value> {
    within(&yaml(RULES)["groups"], "rules")
}

fn expressions(owners: Vec<Value>) -> Vec<String> {
    assert!(owners.len() > 10);
    owners.iter().map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "1m")).collect()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    expressions(within(&dashboard["panels"], "targets"))
}

#[tokio::test]
async fn each_alert_fires_in_one_case_and_is_quiet_in_another() {
    let cases = within(&yaml(CASES)["tests"], "alert_rule_test");
    for alert in alerts() {
        let own = cases.iter().filter(|case| case["alertname"] == alert["alert"]);
        let outcomes: BTreeSet<_> = own.map(|case| case["exp_alerts"] == json!([])).collect();
        assert_eq!(outcomes.len(), 2, "{} lacks a case", alert["alert"]);
    }
    tool("promtool", ["check", "rules", "--lint-fatal"]).arg(project(RULES)).succeeds().await;
    tool("promtool", ["test", "rules"]).arg(project(CASES)).succeeds().await;
}

#[tokio::test]
async fn the_dashboards_queries_are_promql() {
    let queries = dashboard_queries().into_iter().enumerate();
    let rules: Vec<_> =
        queries.map(|(n, query)| json!({"record": format!("query_{n}"), "expr": query})).collect();
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("queries.yaml");
    fs::write(&file, json!({"groups": [{"name": "all", "rules": rules}]}).to_string()).unwrap();
    tool("promtool", ["check", "rules"]).arg(file).succeeds().await;
}

#[tokio::test]
async fn the_component_builds_and_has_the_same_rules() {
    let built = tool("kustomize", ["build"]).arg(project("deploy/monitoring")).succeeds().await;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&built).unwrap();
    let kinds: Vec<_> = objects.iter().map(|it| it["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["ConfigMap", "PodMonitor", "PrometheusRule"]);
    assert!(objects[2]["spec"] == yaml(RULES), "run deploy/monitoring/wrap-rules");
}

/// From the source, since a process shows most metrics only once it has counted something.
fn collect_registered(directory: &Path, names: &mut BTreeSet<String>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().unwrap() == "tests" {
            continue;
        } else if path.is_dir() {
            collect_registered(&path, names);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            let series = ["_bucket", "_count", "_sum"].as_slice();
            for (call, suffixes) in [
                ("counter(", [""].as_slice()),
                ("gauge(", &[""]),
                ("counter_vec!(", &[""]),
                ("durations(", series),
                ("histogram_vec!(", series),
            ] {
                let calls = source.split(call).skip(1);
                for name in
                    calls.filter_map(|it| it.trim_start().strip_prefix('"')?.split('"').next())
                {
                    names.extend(suffixes.iter().map(|suffix| format!("{name}{suffix}")));
                }
            }
        }
    }
}

#[test]
fn every_metric_that_is_named_is_one_that_the_product_registers() {
    let mut registered = BTreeSet::new();
    for part in ["gateway", "libs", "services"] {
        collect_registered(&project(part), &mut registered);
    }
    let texts = [expressions(alerts()), dashboard_queries(), vec![read("docs/runbook.md")]];
    for text in texts.concat() {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        for name in words.filter(|it| ["rackwright_", "sro_"].iter().any(|p| it.starts_with(p))) {
            assert!(registered.contains(name), "nothing registers {name}");
        }
    }
}

#[test]
fn each_alert_links_to_a_section_of_the_runbook_that_names_it() {
    let runbook = read("docs/runbook.md");
    for alert in alerts() {
        let (name, link) = (alert["alert"].as_str().unwrap(), &alert["annotations"]["runbook_url"]);
        let section = runbook.split("\n## ").find(|section| {
            let heading = section.lines().next().unwrap().to_lowercase();
            *link == format!("docs/runbook.md#{}", heading.replace(' ', "-"))
        });
        assert!(section.is_some_and(|it| it.contains(name)), "{name} links to {link}");
    }
}
