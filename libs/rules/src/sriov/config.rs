//! The operator config.

use std::collections::BTreeMap;

use rackwright_proto::network::v1::OperatorConfigSpec;

use crate::violation::{Rule, Violation, Violations};

/// The one config that counts, and the one policy that does not.
pub const DEFAULT_NAME: &str = "default";
pub const DEFAULT_NAMESPACE: &str = "sriov-network-operator";
pub const DEFAULT_RESOURCE_PREFIX: &str = "openshift.io";

/// What SR-IOV's claims and pools have in common.
pub const POOL_GROUP: &str = "sriov";

/// Matches the names under which pods ask for virtual functions.
pub fn resource_pattern(prefix: &str) -> String {
    format!("^{}/", regex::escape(prefix))
}

pub fn default_node_selector() -> BTreeMap<String, String> {
    [
        ("node-role.kubernetes.io/worker".into(), String::new()),
        ("kubernetes.io/os".into(), "linux".into()),
    ]
    .into()
}

pub fn manages_bridges(spec: &OperatorConfigSpec) -> bool {
    spec.feature_gates.get("manageSoftwareBridges") == Some(&true)
}

/// Its namespace, and whether a node is busy, are for the caller to check.
pub fn check_config(name: &str, spec: &OperatorConfigSpec) -> Vec<Violation> {
    let mut found = Violations::default();
    if name != DEFAULT_NAME {
        found.add(
            Rule::NameInvalid,
            "metadata.name",
            "must be \"default\", since no other config counts",
        );
    }
    if spec.log_level > 2 {
        found.add(Rule::InvalidValue, "spec.log_level", "must be from 0 to 2");
    }
    found.check_word("spec.configuration_mode", &spec.configuration_mode, &["daemon", "systemd"]);
    for (index, plugin) in spec.disabled_plugins.iter().enumerate() {
        found.check_word(&format!("spec.disabled_plugins[{index}]"), plugin, &["mellanox"]);
    }
    found.0
}
