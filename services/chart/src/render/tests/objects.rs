use std::sync::Arc;

use super::*;
use crate::desired::{HASH_ANNOTATION, KERNEL_LABEL, Stage};
use crate::platform::Proxy;
use crate::render::order::Step;

fn finish(step: Step, subject: &Subject, object: Value) -> Result<Wanted> {
    let proxy = Proxy { https_proxy: "http://me:pw@proxy.example".into(), ..Proxy::default() };
    let dress = Dress { subject, owned_label: OWNED_LABEL, proxy: &proxy };
    dress.finish(step, read(&object.to_string())?.remove(0), &kernel(NEW), "")
}

fn selective() -> Subject {
    Subject { node_selector: [("card".into(), "yes".into())].into(), ..subject(json!({})) }
}

fn object(api_version: &str, kind: &str, annotations: &[(&str, &str)]) -> Value {
    let annotations: BTreeMap<_, _> = annotations
        .iter()
        .map(|(key, value)| (key.replace("P/", "specialresource.openshift.io/"), value))
        .collect();
    let metadata = json!({ "name": "it", "annotations": annotations });
    json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {} })
}

#[test]
fn an_affine_workload_gets_the_name_and_the_nodes_of_its_kernel() {
    for kind in ["DaemonSet", "Deployment", "StatefulSet"] {
        let mut written = object("apps/v1", kind, &[("P/kernel-affine", "true")]);
        let selector = json!({ "card": "no", "own": "", KERNEL_LABEL: "" });
        written["spec"]["template"] = json!({ "spec": { "nodeSelector": selector } });
        let Wanted { id, body, digest, .. } = finish(Step::Install, &selective(), written).unwrap();
        let name = "it-e383247e62b56585";
        assert_eq!([&id.name, &id.namespace], [name, "drivers"]);
        let spec = json!({
            "selector": { "matchLabels": { "app": name } },
            "template": {
                "metadata": { "labels": { "app": name, OWNED_LABEL: "true" } },
                "spec": { "nodeSelector": { "card": "yes", "own": "", KERNEL_LABEL: NEW } },
            },
        });
        assert_eq!(body["spec"], spec);
        let metadata = json!({
            "name": name,
            "namespace": "drivers",
            "labels": { "app": name, OWNED_LABEL: "true", "app.kubernetes.io/managed-by": "Helm" },
            "annotations": {
                dress::KERNEL_AFFINE: "true",
                HASH_ANNOTATION: digest,
                "meta.helm.sh/release-name": "demo",
                "meta.helm.sh/release-namespace": "drivers",
            },
        });
        assert_eq!(body["metadata"], metadata);
    }
}

#[test]
fn a_driver_is_replaced_only_on_delete_and_gets_the_proxy() {
    let annotations = [
        ("P/state", "driver-container"),
        ("P/driver-container-vendor", "acme"),
        ("P/proxy", "true"),
        ("P/wait", "true"),
        ("P/wait-for-logs", "load(ed)?"),
        ("rackwright.io/wait-timeout", "1m30s"),
    ];
    let mut written = object("apps/v1", "DaemonSet", &annotations);
    written["spec"] = json!({
        "updateStrategy": { "rollingUpdate": { "maxUnavailable": 2 } },
        "template": { "spec": { "containers": [{}, {}] } },
    });
    let driver = finish(Step::Install, &selective(), written).unwrap();
    let spec = &driver.body["spec"];
    assert_eq!(spec["updateStrategy"], json!({ "type": "OnDelete" }));
    let variable = json!({ "name": "HTTPS_PROXY", "value": "http://me:pw@proxy.example" });
    assert_eq!(spec["template"]["spec"]["containers"], json!([{ "env": [variable] }, {}]));
    assert!(driver.is_driver && driver.is_awaited && !driver.is_hook);
    assert!(debug::shown(&driver).contains("http://(hidden)@proxy.example"));
    assert_eq!(driver.vendor.as_deref(), Some("acme"));
    assert_eq!(driver.wait_timeout, Some(Duration::from_secs(90)));
    assert!(driver.log_pattern.unwrap().is_match("loaded"));
}

#[test]
fn hooks_keep_their_nodes_and_crds_belong_to_no_one_release() {
    let hook = finish(Step::PreInstall, &selective(), object("v1", "Pod", &[])).unwrap();
    assert!(hook.is_hook && hook.is_awaited);
    assert_eq!(hook.body["spec"], json!({}));

    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &[]);
    let other = Subject { name: "other".into(), namespace: "other".into(), ..selective() };
    let [ours, theirs] =
        [selective(), other].map(|it| finish(Step::Crds, &it, crd.clone()).unwrap());
    assert!(ours.is_awaited);
    assert_eq!(ours.digest, theirs.digest);
}

#[test]
fn a_bad_wait_names_its_object() {
    let timeout = "rackwright.io/wait-timeout";
    for (key, value) in [("P/wait-for-logs", "("), (timeout, "soon"), (timeout, "0s")] {
        let error =
            failure(finish(Step::Install, &selective(), object("v1", "Pod", &[(key, value)])));
        assert!(error.starts_with("Pod it in templates/it.yaml: "), "{error}");
        assert!(error.contains(key.trim_start_matches('P')), "{error}");
    }
}

#[test]
fn the_debug_log_shows_nothing_of_a_secret() {
    let mut written = object("v1", "Secret", &[]);
    written["data"] = json!({ "password": "aHVudGVyMg==" });
    written["stringData"] = json!({ "file": "licence=ABC-123" });
    let secret = Arc::new(finish(Step::Install, &selective(), written).unwrap());
    let shown = debug::shown(&secret);
    assert!(
        shown.contains("Secret") && !shown.contains("aHVu") && !shown.contains("ABC"),
        "{shown}"
    );

    let lanes = vec![Lane { variant: String::new(), objects: vec![secret] }];
    let desired =
        Desired { stages: vec![Stage { template: String::new(), lanes }], ..Desired::default() };
    let shown = debug::Secrets::of(&desired).hide_in_values(&json!(["hunter2", "ABC-123", "e"]));
    assert_eq!(shown, r#"["(hidden)","(hidden)","e"]"#);
}
