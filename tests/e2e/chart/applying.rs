//! Objects that server-side apply alone would get wrong.

use serde_json::{Value, json};

use super::features::{JOB, holds};
use super::openshift::stand_in;
use super::rig::*;

/// Kubernetes drops them when it creates an object, but refuses an apply.
pub async fn unknown_fields_are_left_out_with_a_warning(site: &Site) {
    let job = JOB
        .replace("NOTES", "{}, colour: red")
        .replace("image: job", "image: job, size: 1, a.b: 2");
    site.deploy("sloppy", &[("templates/job.yaml", &job)], json!({})).await;
    site.ready("sloppy").await;
    let warnings = site.release("sloppy", "its status", |_| true).await.warnings.concat();
    for path in [".metadata.colour", r#"containers[name="job"].size"#, "].a.b"] {
        assert!(warnings.contains(path), "{warnings}");
    }
}

/// Admission adds to its node selector, so it can never be applied a second time.
pub async fn an_unchanged_pod_is_not_replaced(site: &Site) {
    const GROUND: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: special}
handler: special
scheduling: {nodeSelector: {special: 'true'}}
";
    const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: pod}
spec: {runtimeClassName: special, containers: [{name: main, image: main}]}
";
    let files = [
        ("templates/0000-ground.yaml", GROUND),
        ("templates/0001-pod.yaml", POD),
        ("templates/map.yaml", &config_map("map")),
    ];
    site.deploy("bare", &files, json!({"value": "1"})).await;
    site.ready("bare").await;
    let pod =
        site.api.patch("Pod bare/pod", json!({"metadata": {"labels": {"team": "ours"}}})).await;
    assert_eq!(pod["spec"]["nodeSelector"], json!({"pool": "bare", "special": "true"}));
    site.edit("bare", json!({"set": {"value": "2"}})).await;
    holds(site, "bare/map", "2").await;
    assert_eq!(site.api.get("Pod bare/pod").await, pod);
}

pub async fn a_shared_crd_stays_with_the_first_and_outlives_it(site: &Site) {
    const CRD: &str = "CustomResourceDefinition builds.build.openshift.io";
    let kind = stand_in("Build", "Namespaced");
    let map = ("templates/map.yaml", &*config_map("map"));
    let first = site.deploy("crd-1", &[("crds/kind.yaml", &kind), map], json!({})).await;
    site.ready("crd-1").await;
    // As the special resource operator left it.
    let owner = json!({
        "apiVersion": first["apiVersion"], "kind": first["kind"], "name": "crd-1", "uid": uid(&first),
    });
    site.api.patch(CRD, json!({"metadata": {"ownerReferences": [owner]}})).await;
    let held = site.api.until_field(CRD, "/metadata/ownerReferences", Value::Null).await;

    let other = kind.replace("served: true", "served: false");
    site.deploy("crd-2", &[("crds/kind.yaml", &other), map], json!({})).await;
    site.ready("crd-2").await;
    let warnings = site.release("crd-2", "its status", |_| true).await.warnings.concat();
    assert!(warnings.contains("is left as crd-1 applies it"), "{warnings}");
    assert_eq!(site.api.get(CRD).await["spec"], held["spec"]);
}
