//! What the corpus has no chart for, on a cluster with neither OpenShift nor feature labels.

use rackwright_proto::chart::v1::Phase;
use serde_json::{Value, json};

use super::rig::*;

pub const JOB: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: job, annotations: NOTES}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}
";

/// Every value that the chart is given.
pub const ALL_VALUES: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: values}
data: {values: {{ toJson .Values | quote }}, large: '{{ .Values.large }}'}
";

fn annotated(name: &str, notes: Value) -> String {
    let metadata = json!({"name": name, "annotations": notes});
    format!("---\n{}\n", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
}

async fn complete(site: &Site, job: &str) -> Value {
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
    let time = "2024-01-01T00:00:00Z";
    let status = json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions});
    site.api.set_status(job, status).await
}

pub async fn holds(site: &Site, map: &str, value: &str) -> Value {
    site.api.until_field(&format!("ConfigMap {map}"), "/data/value", value).await
}

pub async fn hooks_run_once_and_in_order(site: &Site) {
    let hook = |event, weight| json!({"helm.sh/hook": event, "helm.sh/hook-weight": weight});
    let all = [
        annotated("after", hook("post-install", "-5")),
        config_map("plain"),
        format!("---{}", JOB.replace("NOTES", &hook("pre-install", "10").to_string())),
        annotated("light", hook("pre-install", "9")),
        annotated("never", hook("pre-delete", "0")),
    ];
    let kind = super::openshift::stand_in("Issuer", "Namespaced");
    let files = [("templates/0000-all.yaml", &*all.concat()), ("crds/issuer.yaml", &kind)];
    site.deploy("hooks", &files, json!({"value": "1"})).await;
    let api = &site.api;
    let job = api.appears("Job hooks/job").await;
    site.working_on("hooks", "0000-all.yaml").await;
    assert_eq!(job["spec"]["template"]["spec"]["nodeSelector"], Value::Null);
    api.lacks("ConfigMap hooks/plain").await;

    let completed = complete(site, "Job hooks/job").await;
    site.ready("hooks").await;
    assert_in_order(&[
        api.get("CustomResourceDefinition issuers.cert-manager.io").await,
        api.get("ConfigMap hooks/light").await,
        job,
        completed,
        api.get("ConfigMap hooks/plain").await,
        api.get("ConfigMap hooks/after").await,
    ]);
    api.lacks("ConfigMap hooks/never").await;

    api.delete("Job hooks/job").await;
    site.edit("hooks", json!({"set": {"value": "2"}})).await;
    holds(site, "hooks/plain", "2").await;
    site.ready("hooks").await;
    api.lacks("Job hooks/job").await;
}

pub async fn values_and_fragments_come_from_the_node_itself(site: &Site) {
    let defaults = "nested: {kept: chart, replaced: chart}\nplatform: chart\n";
    let values = json!({
        "nested": {"replaced": "set"}, "platform": "set", "large": 10_000_000,
        "image": "driver:{{.Values.kernelFullVersion}}-{{.Values.operatingSystemMajorMinor}}",
    });
    let files = [("values.yaml", defaults), ("templates/values.yaml", ALL_VALUES)];
    let created = site.deploy("plain", &files, values).await;
    assert_eq!(site.ready("plain").await["spec"], created["spec"]);

    let data = &site.api.get("ConfigMap plain/values").await["data"];
    assert_eq!(data["large"], "10000000");
    let given: Value = serde_json::from_str(data["values"].as_str().unwrap()).unwrap();
    let expected = json!({
        "kind": "Values", "platform": "K8S", "nested": {"kept": "chart", "replaced": "set"},
        "image": "driver:6.8.0-45-generic-ubuntu24.04", "kernelFullVersion": KERNEL,
        "operatingSystemMajor": "ubuntu24", "operatingSystemDecimal": "24.04",
        "clusterVersion": "", "osImageURL": "", "pushSecretName": "", "driverToolkitImage": "",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&given[key], value, "{key}");
    }
    assert_eq!(given["groupName"]["csiDriver"], "csi-driver");
    assert_eq!(given["specialresource"]["metadata"]["name"], "plain");
    assert_eq!(given["clusterUpgradeInfo"][KERNEL]["OSVersion"], "24.04");
}

pub async fn dependencies_go_three_deep(site: &Site) {
    let (api, template) = (&site.api, config_map("map"));
    let map = ("templates/map.yaml", template.as_str());
    site.add_node("deep-0", json!({"pool": "deep"}), KERNEL, UBUNTU).await;
    let spec_of = |name: &str, chart: Value, needs: &Value| {
        let mut spec = spec("deep", chart, json!({"value": "its own"}));
        let values = set(json!({"value": format!("from {name}")}));
        spec["namespace"] = name.into();
        spec["dependencies"] = json!([{"chart": needs, "set": values}]);
        spec
    };
    // The last has no manifest of its own.
    let mut needs = site.repository.publish_openly("fourth", "1.0.0", &[map]);
    for name in ["third", "second"] {
        let chart = site.repository.publish_openly(name, "1.0.0", &[map]);
        let manifest = json!({
            "apiVersion": "sro.openshift.io/v1beta1", "kind": "SpecialResource",
            "metadata": {"name": name}, "spec": spec_of(name, chart, &needs),
        });
        let manifest = (&*format!("{name}.yaml"), &*manifest.to_string());
        needs = site.repository.publish_openly(name, "1.0.0", &[map, manifest]);
    }
    let chart = site.repository.publish("first", "1.0.0", &[map]);
    site.create("first", spec_of("first", chart, &needs)).await;
    site.ready("first").await;
    assert_in_order(&[
        holds(site, "fourth/map", "from third").await,
        holds(site, "third/map", "from second").await,
        holds(site, "second/map", "from first").await,
        holds(site, "first/map", "its own").await,
    ]);

    let child = site.ready("third").await;
    api.delete("SpecialResource third").await;
    let is_new = |it: &Value| !it.is_null() && uid(it) != uid(&child);
    let child = api.until("SpecialResource third", "it is back", is_new).await;
    api.until_field("ConfigMap third/map", "/metadata/ownerReferences/0/uid", uid(&child)).await;
    site.ready("third").await;

    api.delete("SpecialResource first").await;
    api.goes("ConfigMap first/map").await;
    holds(site, "second/map", "its own").await;
    site.ready("second").await;
}

pub async fn the_management_state_is_obeyed(site: &Site) {
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ms}}";
    let files = [("templates/0000-map.yaml", &*config_map("map")), ("templates/role.yaml", role)];
    site.deploy("ms", &files, json!({"value": "1"})).await;
    let (api, status) = (&site.api, site.ready("ms").await["status"].take());

    site.edit("ms", json!({"managementState": "Unmanaged"})).await;
    api.delete("ClusterRole ms").await;
    assert_eq!(site.edit("ms", json!({"set": {"value": "2"}})).await.phase(), Phase::Unmanaged);
    assert_eq!(api.get("ConfigMap ms/map").await["data"]["value"], "1");
    assert_eq!(api.get("SpecialResource ms").await["status"], status);
    api.lacks("ClusterRole ms").await;

    site.edit("ms", json!({"managementState": "Force"})).await;
    holds(site, "ms/map", "2").await;
    api.appears("ClusterRole ms").await;
    let status = site.ready("ms").await["status"].take();
    // As `kubectl replace` leaves it.
    let bare = json!({"metadata": {"annotations": null, "ownerReferences": null}});
    api.patch("ConfigMap ms/map", bare).await;
    api.until_field("ConfigMap ms/map", "/metadata/ownerReferences/0/name", "ms").await;

    site.edit("ms", json!({"managementState": "Removed"})).await;
    site.release("ms", "removed", |status| status.phase() == Phase::Removed).await;
    tokio::join!(api.goes("ConfigMap ms/map"), api.goes("ClusterRole ms"));
    assert_eq!(api.get("SpecialResource ms").await["status"]["state"], status["state"]);
    assert_eq!(api.get("Namespace ms").await["status"]["phase"], "Active");
    site.node_has_states("ms-0", "ms", &["ms-0000"]).await;
}

pub async fn deletion_strips_only_its_own_labels(site: &Site) {
    site.add_node("shared", json!({"pool": "a"}), KERNEL, UBUNTU).await;
    let template = config_map("'{{ .Release.Name }}'");
    let chart = site.repository.publish("a", "1.0.0", &[("templates/0000-map.yaml", &template)]);
    for name in ["a", "a-0000", "ab"] {
        site.create(name, spec("a", chart.clone(), json!({}))).await;
    }
    site.node_has_states("shared", "a", &["a-0000", "a-0000-0000", "ab-0000"]).await;
    site.ready("a").await;

    site.api.delete("SpecialResource a").await;
    site.api.goes("SpecialResource a").await;
    let labels = &site.api.get("Node shared").await["metadata"]["labels"];
    assert_eq!(labels[format!("{PREFIX}/state-a-0000")], Value::Null);
    site.node_has_states("shared", "a", &["a-0000-0000", "ab-0000"]).await;
    site.api.goes("ConfigMap a/a").await;
    site.api.get("ConfigMap a/ab").await;
    assert_eq!(site.api.get("Namespace a").await["status"]["phase"], "Active");
}

pub async fn drift_is_repaired(site: &Site) {
    let files = [("templates/0000-map.yaml", &*config_map("map"))];
    site.deploy("drift", &files, json!({"value": "wanted"})).await;
    site.ready("drift").await;

    let edit = json!({"metadata": {"labels": {"team": "ours"}}, "data": {"value": "edited"}});
    site.api.patch("ConfigMap drift/map", edit).await;
    let repaired = holds(site, "drift/map", "wanted").await;
    assert_eq!(repaired["metadata"]["labels"]["team"], "ours");

    site.api.delete("ConfigMap drift/map").await;
    assert_ne!(uid(&holds(site, "drift/map", "wanted").await), uid(&repaired));

    site.node_has_states("drift-0", "drift", &["drift-0000"]).await;
    let bare = json!({"metadata": {"labels": {format!("{PREFIX}/state-drift-0000"): null}}});
    site.api.patch("Node drift-0", bare).await;
    site.node_has_states("drift-0", "drift", &["drift-0000"]).await;
}

pub async fn only_what_it_created_is_pruned(site: &Site) {
    let api = &site.api;
    api.create("Namespace prune", json!({})).await;
    for name in ["found", "adopted"] {
        api.create(&format!("ConfigMap prune/{name}"), json!({"data": {"value": "ours"}})).await;
    }
    let staying = config_map("staying") + &config_map("adopted");
    let kept = annotated("kept", json!({"helm.sh/resource-policy": "keep"}));
    let leaving = config_map("found") + &kept + &config_map("leaving");
    let files = [("templates/a.yaml", &*staying), ("templates/b.yaml", &leaving)];
    site.deploy("prune", &files, json!({"value": "1"})).await;
    site.ready("prune").await;
    let found = holds(site, "prune/found", "1").await;
    assert_eq!(found["metadata"]["ownerReferences"], Value::Null);

    site.edit("prune", json!({"chart": site.repository.publish("prune", "2.0.0", &files[..1])}))
        .await;
    api.goes("ConfigMap prune/leaving").await;
    site.ready("prune").await;
    api.get("ConfigMap prune/staying").await;

    api.delete("SpecialResource prune").await;
    api.goes("ConfigMap prune/staying").await;
    for name in ["found", "adopted", "kept"] {
        let left = api.get(&format!("ConfigMap prune/{name}")).await;
        assert_eq!(left["metadata"]["ownerReferences"], Value::Null, "{name}");
    }
}

pub async fn a_wait_has_a_deadline(site: &Site) {
    let notes = json!({format!("{PREFIX}/wait"): "true", "rackwright.io/wait-timeout": "1s"});
    let job = JOB.replace("NOTES", &notes.to_string());
    let files = [("templates/0000-job.yaml", &*job), ("templates/rest.yaml", &config_map("rest"))];
    site.deploy("late", &files, json!({})).await;
    site.condition("late", "Errored", "FailedToDeployChart", "Job").await;
    site.api.lacks("ConfigMap late/rest").await;

    complete(site, "Job late/job").await;
    site.ready("late").await;
    site.api.get("ConfigMap late/rest").await;
}
