//! A change of firmware, BIOS settings, SR-IOV and a driver, for a [`Fleet`].

use serde_json::{Value, json};

use super::fleet::{Fleet, NAME, POLICY, policy};

pub const SETTING: &str = "SysProfile";
pub const HELD: &str = "rackwright.io/rollout";

pub fn bios(fleet: &Fleet, version: &str, defect: &str) -> Value {
    let content = format!("version={version} component=bios {defect}\n");
    let url = fleet.lab.files.put(&format!("bios-{version}{defect}.bin"), content);
    json!([{"model": "RW-1000", "updates": [{"component": "bios", "url": url, "version": version}]}])
}

/// As a user would keep them: the rollout, and the policy and the chart that change with it.
pub async fn manifests(fleet: &Fleet, firmware: Value) -> String {
    let edit = async |what: &str, change: &dyn Fn(&mut Value)| {
        let Value::Object(mut object) = fleet.site.api.get(what).await else { panic!("{what}") };
        let (old, mut spec) = (object["metadata"].take(), object["spec"].take());
        change(&mut spec);
        let mut metadata = json!({"name": old["name"], "annotations": {HELD: NAME}});
        if old["namespace"].is_string() {
            metadata["namespace"] = old["namespace"].clone();
        }
        let (version, kind) = (&object["apiVersion"], &object["kind"]);
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let spec = json!({
        "firmware": firmware, "biosSettings": {SETTING: "Performance"},
        "sriovPolicies": ["fast"], "charts": [NAME],
        "strategy": {"waveSize": "50%", "soak": "100ms"},
    });
    let rollout = json!({
        "apiVersion": "rackwright.io/v1alpha1", "kind": "Rollout",
        "metadata": {"name": NAME}, "spec": spec,
    });
    let objects = [
        rollout,
        edit(POLICY, &|spec| *spec = policy(8)).await,
        edit(&format!("SpecialResource {NAME}"), &|spec| spec["set"]["tag"] = "v2".into()).await,
    ];
    objects.map(|object| format!("---\n{object}\n")).concat()
}

pub async fn apply(fleet: &Fleet, manifests: &str) {
    let apply = fleet.site.cluster.kubectl("apply --server-side --force-conflicts -f -");
    apply.stdin(manifests).succeeds().await;
}
