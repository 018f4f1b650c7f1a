//! What an offline check says of SR-IOV manifests.

use super::{errors, try_read};
use crate::sriov::{API_VERSION, admit_change, nodes_to_proto, review};
use crate::{Document, Error, Manifest, Options, read_bytes};

const NODE: &str = "---
apiVersion: v1
kind: Node
metadata: {name: w0, labels: {rack: a, role: edge}}
spec: {providerID: 'openstack:///1', fieldOfALaterRelease: 1}
";
const STATE: &str = "---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodeState
metadata: {name: w0}
status:
  syncStatus: InProgress
  interfaces: [{name: p0, pciAddress: '0000:3b:00.0', vendor: '8086', deviceID: 158b, totalvfs: 16}]
";

fn yaml(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {API_VERSION}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )
}

fn policy(name: &str, nodes: &str, nics: &str, rest: &str) -> String {
    let spec =
        format!("resourceName: r, nodeSelector: {{{nodes}}}, nicSelector: {{{nics}}}, {rest}");
    yaml("SriovNetworkNodePolicy", name, &spec)
}

fn documents(text: &str) -> Vec<Document> {
    read_bytes("m.yaml", text.as_bytes(), &Options::default()).unwrap()
}

fn lines(errors: &[Error]) -> Vec<String> {
    errors
        .iter()
        .map(|it| format!("{}: {}", it.object.as_ref().unwrap().name, it.problem))
        .collect()
}

fn refusals(parts: &[&str]) -> Vec<String> {
    lines(&review(&documents(&parts.concat()), "default").errors)
}

#[test]
fn what_kubectl_would_not_send_as_text_asks_for_quotes() {
    let cases = [
        (policy("p", "", "vendor: 8086", "numVfs: 1"), "spec.nicSelector.vendor"),
        (policy("p", "", "deviceID: 1572", "numVfs: 1"), "spec.nicSelector.deviceID"),
        (policy("p", "sriov: true", "vendor: 15b3", "numVfs: 1"), "spec.nodeSelector[sriov]"),
        (yaml("SriovNetwork", "a", "resourceName: r, trust: on"), "spec.trust"),
        (yaml("SriovNetwork", "a", "resourceName: r, ipam: {type: static}"), "spec.ipam"),
        (yaml("SriovNetwork", "100", "resourceName: r"), "metadata.name"),
        (yaml("OVSNetwork", "n", "resourceName: r"), "metadata.name"),
    ];
    for (text, field) in cases {
        let said = errors(text);
        assert!(said.contains(&format!(": {field}: must be a string")), "{said}");
        assert!(said.ends_with("put it in quotes") && said.lines().count() == 1, "{said}");
    }
    try_read(policy(
        "p",
        "",
        "deviceID: 0d58, rootDevices: [0000:18:00.0], pfNames: [p0#0-0]",
        "numVfs: 1",
    ))
    .unwrap();
}

#[test]
fn an_object_is_refused_by_the_field_that_is_wrong() {
    let network = |kind, rest| yaml(kind, "a", &format!("resourceName: r, {rest}"));
    let pool = |spec| yaml("SriovNetworkPoolConfig", "a", spec);
    let cases = [
        (network("SriovNetwork", "ipam: '{'"), "spec.ipam"),
        (network("SriovNetwork", "vlanQoS: 8"), "spec.vlanQoS"),
        (network("SriovIBNetwork", "metaPlugins: '[{}]'"), "spec.metaPlugins"),
        (network("OVSNetwork", "networkNamespace: A_b"), "spec.networkNamespace"),
        (network("OVSNetwork", "mtu: -1"), "spec.mtu"),
        (policy("p", "", "pfNames: [p0#3]", "numVfs: 8"), "spec.nicSelector.pfNames[0]"),
        (policy("p", "", "", "numVfs: 8"), "spec.nicSelector"),
        (policy("p", "", "vendor: 15b3", "numVfs: 4294967297"), "spec.numVfs"),
        (
            policy("p", "", "vendor: 15b3", "numVfs: 8, linkType: ib, deviceType: vfio-pci"),
            "spec.isRdma",
        ),
        (
            policy("p", "", "vendor: 15b3", "numVfs: 8, linkType: ib, eSwitchMode: switchdev"),
            "spec.eSwitchMode",
        ),
        (policy("p", "", "vendor: 15b3", "numVfs: 8, bridge: {ovs: {}}"), "spec.bridge"),
        (pool("maxUnavailable: -1"), "spec.maxUnavailable"),
        (pool("maxUnavailable: 0%"), "spec.maxUnavailable"),
        (
            pool("nodeSelector: {}, ovsHardwareOffloadConfig: {name: w}"),
            "spec.ovsHardwareOffloadConfig.name",
        ),
        (yaml("SriovOperatorConfig", "other", ""), "metadata.name"),
        (
            yaml("SriovOperatorConfig", "default", "disablePlugins: [intel]"),
            "spec.disablePlugins[0]",
        ),
        (yaml("SriovIbNetwork", "a", ""), "kind"),
    ];
    for (text, field) in cases {
        let found = try_read(text).unwrap_err().0;
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.problem.field)), [field]);
    }
}

#[test]
fn a_config_map_of_one_name_replaces_the_supported_nics() {
    let map = |name: &str, ids: &str| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: {ids}}}\n"
        )
    };
    let exotic = policy("p", "", "vendor: abcd", "numVfs: 1");
    assert!(refusals(&[&exotic])[0].starts_with("p: spec.nicSelector.vendor: \"abcd\" is not"));
    assert!(refusals(&[&exotic, &map("supported-nic-ids", "ABCD 0001 0002")]).is_empty());
    assert!(errors(map("supported-nic-ids", "abcd 0001")).contains("data[a]: must be a vendor"));
    assert_eq!(try_read(map("other", "1")).unwrap(), [Manifest::NotHandled]);
}

#[test]
fn a_policy_is_judged_by_the_nodes_that_come_with_it() {
    let many = policy("p", "rack: a", "pfNames: [p0]", "numVfs: 17");
    assert!(refusals(&[&many, NODE]).is_empty());
    assert_eq!(
        refusals(&[&many, NODE, STATE]),
        ["p: spec.numVfs: p0 of node w0 can have 16 virtual functions at most"]
    );
    let elsewhere = policy("p", "rack: b", "pfNames: [p0]", "numVfs: 1");
    assert_eq!(refusals(&[&elsewhere, NODE]), ["p: spec.nodeSelector: selects no node"]);

    let documents = documents(&[NODE, STATE].concat());
    let spec = nodes_to_proto(&documents).remove(0).1.spec.unwrap();
    assert_eq!(
        (&*spec.provider_id, spec.reported.unwrap().interfaces.len()),
        ("openstack:///1", 1)
    );
}

#[test]
fn with_no_node_a_policy_is_refused_only_if_no_nic_could_take_it() {
    assert!(refusals(&[&policy("p", "", "pfNames: [p0]", "numVfs: 200")]).is_empty());
    assert_eq!(
        refusals(&[&policy("p", "rack: a", "vendor: 15b3", "numVfs: 200")]),
        ["p: spec.numVfs: a NIC of node (any with rack=a) can have 128 virtual functions at most"]
    );
    assert_eq!(refusals(&[&policy("p", "", "pfNames: [p0]", "numVfs: 0")]).len(), 1);
}

#[test]
fn policies_clash_only_where_they_share_a_node() {
    let first = policy("first", "rack: a", "pfNames: [p0#0-3]", "numVfs: 8");
    let second = |nodes| policy("second", nodes, "pfNames: [p0#3-7]", "numVfs: 8");
    let clash = |node: &str| {
        [format!(
            "second: spec.nicSelector.pfNames: policy first has p0#0-3, which overlaps 3-7, and \
             both select node {node}"
        )]
    };
    assert_eq!(refusals(&[&first, &second("")]), clash("(any with rack=a)"));
    assert!(refusals(&[&first, &second("rack: b")]).is_empty());
    assert!(refusals(&[&first, &second("role: edge")]).is_empty());
    assert_eq!(refusals(&[&first, &second("role: edge"), NODE]), clash("w0"));
    assert!(refusals(&[&first, &first]).is_empty());
}

#[test]
fn two_kinds_cannot_share_an_attachment() {
    let sriov = yaml("SriovNetwork", "a", "resourceName: r");
    let ovs =
        |target| yaml("OVSNetwork", "a", &format!("resourceName: r, networkNamespace: {target}"));
    assert_eq!(
        refusals(&[&sriov, &ovs("default")]),
        ["a: metadata.name: SriovNetwork default/a has the same attachment definition"]
    );
    assert!(refusals(&[&sriov, &ovs("apps")]).is_empty());
}

#[test]
fn a_misplaced_policy_draws_a_warning_and_a_misplaced_config_an_error() {
    let config = yaml("SriovOperatorConfig", "default", "disableDrain: true");
    let text = config + &policy("p", "", "vendor: 15b3", "numVfs: 1");
    let found = review(&documents(&text), "ops");
    assert_eq!(
        lines(&found.errors),
        ["default: metadata.namespace: must be the operator's namespace, ops"]
    );
    let fields = Vec::from_iter(found.warnings.iter().map(|it| &it.problem.field));
    assert_eq!(fields, ["spec.disableDrain", "metadata.namespace"]);
}

#[test]
fn drains_are_not_turned_off_while_a_node_is_being_configured() {
    let config = yaml("SriovOperatorConfig", "default", "disableDrain: true");
    let Manifest::Sriov(new) = try_read(&config).unwrap().remove(0) else { panic!() };
    let refused = |stored: &str| !admit_change(&documents(stored), &new).is_empty();
    assert!(refused(STATE));
    assert!(!refused(&STATE.replace("InProgress", "Succeeded")));
    assert!(!refused(&(config + STATE)));
}
