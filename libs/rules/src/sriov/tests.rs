//! The SR-IOV rules.

use rackwright_proto::network::v1::*;

use super::*;
use crate::Violation;

type Change<T> = fn(&mut T);

fn policy(change: impl FnOnce(&mut NodePolicySpec)) -> NodePolicySpec {
    let nic_selector = Some(NicSelector { pf_names: vec!["ens1f0".into()], ..Default::default() });
    let mut spec = NodePolicySpec {
        resource_name: "fast".into(),
        num_vfs: 8,
        nic_selector,
        ..Default::default()
    };
    change(&mut spec);
    spec
}

fn selector(spec: &mut NodePolicySpec) -> &mut NicSelector {
    spec.nic_selector.get_or_insert_default()
}

fn fields(violations: Vec<Violation>) -> Vec<String> {
    violations.into_iter().map(|it| it.field.trim_start_matches("spec.").into()).collect()
}

#[test]
fn a_policy_is_refused_by_the_field_that_is_wrong() {
    let cases: [(Change<NodePolicySpec>, &str); 12] = [
        (|it| it.resource_name = "a-b".into(), "resource_name"),
        (|it| it.nic_selector = None, "nic_selector"),
        (|it| selector(it).vendor = "abcd".into(), "nic_selector.vendor"),
        (|it| selector(it).device_id = "abcd".into(), "nic_selector.device_id"),
        (
            |it| (selector(it).vendor, selector(it).device_id) = ("15b3".into(), "158b".into()),
            "nic_selector.device_id",
        ),
        (|it| selector(it).pf_names[0] += "#3", "nic_selector.pf_names[0]"),
        (|it| selector(it).pf_names[0] += "#3-2", "nic_selector.pf_names[0]"),
        (|it| selector(it).pf_names[0] += "#0-8", "nic_selector.pf_names[0]"),
        (|it| (it.device_type, it.is_rdma) = ("vfio-pci".into(), true), "is_rdma"),
        (|it| (it.eswitch_mode, it.link_type) = ("switchdev".into(), "IB".into()), "eswitch_mode"),
        (|it| it.vdpa_type = "vhost".into(), "vdpa_type"),
        (|it| it.bridge = Some(PolicyBridge::default()), "bridge"),
    ];
    assert_eq!(check_policy(&policy(|it| selector(it).pf_names[0] += "#0-7"), &builtin_nics()), []);
    for (change, field) in cases {
        assert_eq!(fields(check_policy(&policy(change), &builtin_nics())), [field]);
    }
}

#[test]
fn a_policy_is_refused_by_what_the_nodes_and_other_policies_have() {
    let nic = Pf {
        name: "ens1f0".into(),
        vendor: "8086".into(),
        device_id: "158b".into(),
        total_vfs: 16,
        num_vfs: 8,
        mtu: 1500,
        link_type: "ETH".into(),
        ..Pf::default()
    };
    let nodes = [NodeFacts { name: "w0", labels: &Default::default(), nics: &[nic] }];
    let other = policy(|it| selector(it).pf_names[0] += "#4-7");
    let refused = |change| {
        fields(check_policy_in_cluster(
            &policy(change),
            &builtin_nics(),
            &nodes,
            &[("other", &other)],
        ))
    };
    let cases: [(Change<NodePolicySpec>, &[&str]); 10] = [
        (|_| {}, &[]),
        (|it| selector(it).pf_names[0] += "#0-3", &[]),
        (|it| selector(it).pf_names[0] += "#0-4", &["nic_selector.pf_names"]),
        (|it| it.node_selector = [("a".into(), "b".into())].into(), &["node_selector"]),
        (|it| selector(it).pf_names[0] = "eth9".into(), &["nic_selector"]),
        (|it| it.num_vfs = 0, &["num_vfs"]),
        (|it| it.num_vfs = 17, &["num_vfs"]),
        (|it| it.vdpa_type = "vhost".into(), &["vdpa_type"]),
        (|it| (it.externally_managed, it.mtu) = (true, 9000), &["mtu", "externally_managed"]),
        (|it| it.exclude_topology = true, &["exclude_topology"]),
    ];
    for (change, expected) in cases {
        assert_eq!(refused(change), expected);
    }
}

#[test]
fn users_text_stays_as_it_is_in_a_cni_configuration() {
    let spec = NetworkSpec {
        resource_name: "fast".into(),
        ipam: r#"{"type": "static", "note": "it's two words", "empty": ""}"#.into(),
        infiniband: Some(InfinibandOptions::default()),
        ..NetworkSpec::default()
    };
    let expected = r#"{
    "cniVersion": "1.0.0",
    "name": "100",
    "type": "ib-sriov",
    "ipam": {
        "type": "static",
        "note": "it's two words",
        "empty": ""
    }
}"#;
    assert_eq!(cni_config("100", &spec).unwrap(), expected);

    let cases: [(Change<NetworkSpec>, &str); 5] = [
        (|it| it.attachment_namespace = "a ".into(), "attachment_namespace"),
        (|it| it.ipam = "{".into(), "ipam"),
        (|it| it.ipam = r#"{}, "type": "other""#.into(), "ipam"),
        (|it| it.capabilities = "true".into(), "capabilities"),
        (|it| it.meta_plugins = "[{}]".into(), "meta_plugins"),
    ];
    for (change, field) in cases {
        let mut spec = spec.clone();
        change(&mut spec);
        assert_eq!(fields(cni_config("n", &spec).unwrap_err()), [field]);
    }
}
