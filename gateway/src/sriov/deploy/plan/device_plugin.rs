//! The device plugin, which offers virtual functions to the kubelet.

use rackwright_manifests::sriov::keys::{DEVICE_PLUGIN as NAME, DEVICE_PLUGIN_CONFIG_MAP};
use rackwright_proto::network::v1::NodeTerm;
use serde_json::json;

use super::pieces::{self, Grant, Volumes, host_path, node_affinity, requests, variable};
use super::{Inputs, Object};

/// Where the agent keeps its node's file.
const HOST_CONFIG_DIR: &str = "/var/lib/rackwright/pcidp";

pub fn objects(inputs: &Inputs) -> Vec<Object> {
    let mut args = vec![
        "--log-level=10".to_owned(),
        format!("--resource-prefix={}", inputs.settings.resource_prefix),
        "--config-file=/etc/pcidp/$(NODE_NAME)".into(),
    ];
    let config = if inputs.overflow {
        host_path(HOST_CONFIG_DIR, "DirectoryOrCreate")
    } else {
        json!({"configMap": {"name": DEVICE_PLUGIN_CONFIG_MAP}})
    };
    let mut shared = vec![
        ("sockets", "/var/lib/kubelet/device-plugins"),
        ("registry", "/var/lib/kubelet/plugins_registry"),
        ("device-info", "/var/run/k8s.cni.cncf.io/devinfo/dp"),
    ];
    if inputs.spec.use_cdi {
        args.push("--use-cdi".into());
        shared.push(("cdi", "/var/run/cdi"));
    }
    let mut volumes = Volumes::default();
    volumes.read_only("config", "/etc/pcidp", config);
    for (name, path) in shared {
        volumes.writable(name, path, host_path(path, "DirectoryOrCreate"));
    }

    let mut pod = json!({
        "serviceAccountName": NAME,
        "automountServiceAccountToken": false,
        "hostNetwork": true,
        "nodeSelector": inputs.status.node_selector,
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-node-critical",
        "containers": [{
            "name": NAME,
            "image": inputs.options.device_plugin_image,
            "args": args,
            "env": [variable("NODE_NAME", "spec.nodeName")],
            "securityContext": {"privileged": true},
            "resources": requests("10m", "50Mi"),
            "volumeMounts": volumes.mounts,
        }],
        "volumes": volumes.volumes,
    });
    if !inputs.status.device_plugin_terms.is_empty() {
        let has = |(key, value)| json!({"key": key, "operator": "In", "values": [value]});
        let has_all = |term: &NodeTerm| term.labels.clone().into_iter().map(has).collect();
        pod["affinity"] = node_affinity(inputs.status.device_plugin_terms.iter().map(has_all));
    }

    let mut objects = vec![pieces::account(NAME), pieces::daemon_set(NAME, inputs, pod)];
    objects.extend(
        Grant { account: NAME, role: "sriov-plugin", binding: NAME }.privileged_pods(inputs),
    );
    objects
}
