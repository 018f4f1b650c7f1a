//! The SR-IOV kinds: their schemas and conversions.

use std::fs;

use rackwright_proto::Selector;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1 as api;
use rackwright_rules::Amount;
use rackwright_rules::sriov::{builtin_nics, cni_config};
use serde_json::{Value, json};

use super::corpus::{assert_same, corpus, load};
use super::{object, try_read};
use crate::sriov::*;
use crate::{Manifest, Options, read_bytes};

fn resource(kind: &str, spec: Value) -> Value {
    let metadata = json!({"name": "default", "namespace": "ops"});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

/// There and back through the API's messages.
fn round_trip(read: &Object) -> Value {
    let origin = Origin::Direct;
    match read {
        Object::Network(it) => json!(network_from_proto(&network_to_proto(it, origin))),
        Object::Policy(it) => json!(policy_from_proto(&policy_to_proto(it, origin))),
        Object::Pool(it) => json!(pool_from_proto(&pool_to_proto(it, origin))),
        Object::Config(it) => json!(config_from_proto(&config_to_proto(it, None, origin))),
        Object::NodeState(it) => {
            json!(state_from_proto(&node_to_proto(&it.metadata, "", Some(it), origin), "ops"))
        }
        Object::Node(_) | Object::NicIds(_) => unreachable!(),
    }
}

#[test]
fn every_field_survives_the_api() {
    let text = include_str!("full-sriov.yaml");
    let written: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    let read = try_read(text).unwrap();
    assert_eq!(read.len(), 8);
    for (written, manifest) in written.iter().zip(read) {
        let Manifest::Sriov(read) = manifest else { panic!("{manifest:?}") };
        assert_same(&round_trip(&read), written);
    }
}

#[test]
fn a_long_name_is_shortened_for_the_api_and_comes_back_whole() {
    assert_eq!(NetworkKind::ALL.map(|kind| kind.record_name("n")), ["n.sriov", "n.ib", "n.ovs"]);
    let head = format!("{}.", "a".repeat(229));
    let names = ["b".repeat(17), "b".repeat(23), "b".repeat(22) + "c"].map(|it| head.clone() + &it);
    let records = names.map(|name| {
        let network = SriovNetwork::new(&name, SriovNetworkSpec::default());
        let record = network.to_proto(Origin::Direct);
        assert_eq!(network_object(&record), (NetworkKind::Sriov, &*name));
        let shortened = SriovNetwork::new(&record.metadata.unwrap().name, network.spec);
        assert_eq!(crate::kubernetes::metadata_rules(&shortened.metadata), []);
        shortened.metadata.name.unwrap()
    });
    assert!(records[0].ends_with("bbb.sriov"));
    assert_ne!(records[1], records[2]);
}

#[test]
fn an_empty_layout_counts_only_once_it_has_been_computed() {
    let recorded = |generation: i64| {
        let mut state = resource("SriovNetworkNodeState", json!({"bridges": {}}));
        state["metadata"]["generation"] = generation.into();
        let state: SriovNetworkNodeState = object(state);
        node_to_proto(&state.metadata, "", Some(&state), Origin::Kubernetes).spec.unwrap().recorded
    };
    assert_eq!([1, 2].map(recorded), [None, Some(api::NodeLayout::default())]);
    assert_eq!(json!(layout_from_proto(&api::NodeLayout::default())), json!({"bridges": {}}));
}

#[test]
fn a_pool_that_is_invalid_stays_so_in_the_api() {
    let sent = |spec| {
        let pool = object(resource("SriovNetworkPoolConfig", spec));
        pool_to_proto(&pool, Origin::Kubernetes).spec.unwrap()
    };
    let open = sent(json!({}));
    assert_eq!([open.group, open.selector, open.max_unavailable], ["sriov", "", ""]);
    for amount in [json!(-1), json!("2"), json!(""), json!("0%"), json!("101%")] {
        let sent = sent(json!({"maxUnavailable": amount})).max_unavailable;
        assert!(!sent.is_empty() && sent.parse::<Amount>().is_err(), "{sent}");
    }
    for term in
        [json!({"key": "a", "operator": "Near"}), json!({"key": "a,b", "operator": "Exists"})]
    {
        let sent = sent(json!({"nodeSelector": {"matchExpressions": [term]}})).selector;
        assert!(sent.parse::<Selector>().is_err(), "{sent}");
    }
}

#[test]
fn admission_fills_in_the_priority_and_rdma() {
    let filled = |name: &str, spec: Value| {
        let patch = policy_defaults(&json!({"metadata": {"name": name}, "spec": spec}));
        assert!(patch.iter().all(|it| it["op"] == "add"));
        Vec::from_iter(
            patch.iter().map(|it| format!("{}={}", it["path"].as_str().unwrap(), it["value"])),
        )
    };
    assert_eq!(filled("p", json!({})), ["/spec/priority=99", "/spec/isRdma=false"]);
    assert_eq!(
        filled("p", json!({"priority": 0, "isRdma": false, "linkType": "IB"})),
        ["/spec/isRdma=true"]
    );
    assert!(filled("p", json!({"priority": 0, "isRdma": true})).is_empty());
    assert!(filled("default", json!({})).is_empty());
    assert!(filled("p", Value::Null).is_empty());
}

#[test]
fn errors_of_the_api_name_fields_as_resources_do() {
    assert_eq!(
        resource_error(
            "spec.sriov.vlan_qos: too high; spec.nic_selector.pf_names[1]: \"a spec.b_c: d\" is bad; \
             spec.ovs.trunks[0]: too high"
        ),
        "spec.vlanQoS: too high; spec.nicSelector.pfNames[1]: \"a spec.b_c: d\" is bad; \
         spec.trunk[0]: too high"
    );
    assert_eq!(resource_field("spec.attachment_name"), "metadata.name");
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn crds_equal_upstreams_but_for_descriptions() {
    assert_eq!(crds().len(), fs::read_dir(corpus("../sriov/crds")).unwrap().count());
    for crd in crds() {
        let (group, plural) = (&crd.spec.group, &crd.spec.names.plural);
        let mut ours = json!(crd);
        let mut theirs = if group == GROUP.name {
            load(&format!("../sriov/crds/{group}_{plural}.yaml"))
        } else {
            // An API server fills in the one, and ignores the other when it is empty.
            ours["spec"]["names"].as_object_mut().unwrap().remove("listKind");
            ours["spec"]["versions"][0].as_object_mut().unwrap().remove("subresources");
            load(&format!("../sriov/crds/{group}_{}_crd.yaml", plural.replace('-', "")))
        };
        theirs["metadata"].as_object_mut().unwrap().remove("annotations");
        assert_same(&ours, &theirs);
    }
}

/// The items under `key` in each step of each recorded case, with the name of the case.
fn recorded(file: &str, key: &str) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for case in fs::read_dir(corpus("../sriov/cases")).unwrap() {
        let case = case.unwrap().file_name().into_string().unwrap();
        for step in load(&format!("../sriov/cases/{case}/{file}"))["steps"].as_array().unwrap() {
            let items = step[key].as_array().into_iter().flatten();
            found.extend(items.map(|item| (case.clone(), item.clone())));
        }
    }
    assert!(!found.is_empty());
    found
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn recorded_node_states_survive_the_api() {
    for (case, state) in recorded("expected.yaml", "nodeStates") {
        let spec = layout_from_proto(&layout_to_proto(&object(state["spec"].clone())));
        assert_eq!(json!(spec), state["spec"], "{case}");
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn recorded_inputs_are_read_and_yield_the_recorded_attachments() {
    let expected = recorded("expected.yaml", "networkAttachmentDefinitions");
    let options = Options { admit: false, ..Options::default() };
    let mut compared = 0;
    for (case, input) in recorded("input.yaml", "create") {
        let read = read_bytes(&case, input.to_string().as_bytes(), &options).unwrap().remove(0);
        if let Manifest::Sriov(object) = read.manifest
            && let Object::Network(network) = *object
            && case.ends_with("-all-fields")
        {
            let spec = network_to_proto(&network, Origin::Direct).spec.unwrap();
            let config = cni_config(&spec.attachment_name, &spec).unwrap();
            assert!(expected.iter().any(|(_, it)| it["spec"]["config"] == config), "{config}");
            compared += 1;
        }
    }
    assert!(compared >= 3);
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn upstreams_list_of_nics_is_the_built_in_one() {
    let listed = supported_nics(&object(load("../sriov/supported-nic-ids.yaml")));
    let builtin = builtin_nics();
    assert!(
        listed.iter().all(|it| builtin.contains(it))
            && builtin.iter().all(|it| listed.contains(it))
    );
}
