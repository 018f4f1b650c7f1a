//! Every way in which Rackwright departs from the recordings, on purpose.

use serde_json::{Value, json};

use super::objects::HOME;

/// `expected` is the recorded state after a step, counted from 0, with JSON in strings parsed.
pub fn correct(case: &str, step: usize, expected: &mut Value) {
    match case {
        "config-deployed-objects" => super::deployed::correct(&mut expected["deployed"]),
        "drain-default-pool-handover" if step == 4 => somebody_elses_cordon_stays(expected),
        "drain-pod-selection" => exactly_the_pods_with_vfs_go(expected),
        "net-drift-repair" => a_network_keeps_its_annotations(expected),
        "net-meta-plugins" => spaces_in_ipam_are_kept(expected),
        "net-not-rendered" => a_quote_is_rendered(expected),
        _ => {}
    }
}

fn somebody_elses_cordon_stays(expected: &mut Value) {
    expected["drainNodes"]["a1"]["unschedulable"] = true.into();
}

fn exactly_the_pods_with_vfs_go(expected: &mut Value) {
    expected["pods"] =
        json!(["apps/a0-gpu", "apps/a0-lookalike", "apps/a0-plain", "apps/a1-daemon-vf"]);
}

fn a_network_keeps_its_annotations(expected: &mut Value) {
    named(&mut expected["networks"], "kept")["metadata"]["annotations"]["example.test/owner"] =
        "ran".into();
}

fn spaces_in_ipam_are_kept(expected: &mut Value) {
    let config = &mut named(&mut expected["networkAttachmentDefinitions"], "one")["spec"]["config"];
    config["plugins"][0]["ipam"]["note"] = "two words".into();
}

fn a_quote_is_rendered(expected: &mut Value) {
    named(&mut expected["networks"], "quote")["metadata"]["annotations"] =
        json!({"operator.sriovnetwork.openshift.io/last-network-namespace": HOME});
    let annotations = json!({"k8s.v1.cni.cncf.io/resourceName": "openshift.io/fast"});
    let plugins = json!([
        {"type": "sriov", "vlan": 0, "vlanQoS": 0, "logLevel": "info", "ipam": {}},
        {"type": "tuning", "note": "it's"},
    ]);
    expected["networkAttachmentDefinitions"].as_array_mut().unwrap().push(json!({
        "metadata": {"name": "quote", "namespace": HOME, "annotations": annotations},
        "spec": {"config": {"cniVersion": "1.0.0", "name": "quote", "plugins": plugins}},
    }));
}

fn named<'a>(list: &'a mut Value, name: &str) -> &'a mut Value {
    list.as_array_mut().unwrap().iter_mut().find(|it| it["metadata"]["name"] == name).unwrap()
}
