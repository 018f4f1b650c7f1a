//! The node agent, and the CNI plugins that are installed before it starts.
//!
//! The agent gets its settings from the network service, so changing them restarts no pod.

use serde_json::{Value, json};

use super::pieces::{self, Volumes, host_path, requests, variable};
use super::{Inputs, Kind, Object};

/// Also that of the service account, which the network service expects in a token.
const NAME: &str = "sriov-network-config-daemon";
const AUDIENCE: &str = "rackwright";
const AUTHORITY: &str = "rackwright-ca";
const IDENTITY_DIR: &str = "/var/run/secrets/rackwright";
/// Where the images of the CNI plugins put them.
const CNI_DIR: &str = "/host/opt/cni/bin";

pub fn objects(inputs: &Inputs) -> Vec<Object> {
    let mut objects = vec![daemon_set(inputs)];
    if uses_tls(inputs) {
        let authority = json!({"data": {"ca.crt": inputs.settings.ca_pem}});
        objects.extend([
            Object::new(Kind::ServiceAccount, NAME, json!({"automountServiceAccountToken": false})),
            Object::new(Kind::ConfigMap, AUTHORITY, authority),
        ]);
    }
    objects
}

/// Over plaintext, neither side proves who it is.
fn uses_tls(inputs: &Inputs) -> bool {
    !inputs.settings.ca_pem.is_empty()
}

fn daemon_set(inputs: &Inputs) -> Object {
    let mut args = vec![
        "node".to_owned(),
        format!("--server={}", inputs.settings.agent_url),
        "--node=$(NODE_NAME)".into(),
        "--host-root=/host".into(),
    ];
    let (mut own, mut cni) = (Volumes::default(), Volumes::default());
    let root = json!({"name": "host", "mountPath": "/host", "mountPropagation": "HostToContainer"});
    own.add("host", host_path("/", "Directory"), root);
    if uses_tls(inputs) {
        args.push(format!("--ca-file={IDENTITY_DIR}/ca.crt"));
        args.push(format!("--token-file={IDENTITY_DIR}/token"));
        let sources = json!([
            {"configMap": {"name": AUTHORITY}},
            {"serviceAccountToken": {"audience": AUDIENCE, "expirationSeconds": 3600, "path": "token"}},
        ]);
        own.read_only("identity", IDENTITY_DIR, json!({"projected": {"sources": sources}}));
    }
    cni.writable("cni", CNI_DIR, host_path(&inputs.options.cni_bin_dir, "DirectoryOrCreate"))
        .read_only("os-release", "/host/etc/os-release", host_path("/etc/os-release", "File"));

    let volumes = [own.volumes, cni.volumes].concat();
    let mut pod = json!({
        "automountServiceAccountToken": false,
        "hostNetwork": true,
        "hostPID": true,
        // The service's URL may name a Service.
        "dnsPolicy": "ClusterFirstWithHostNet",
        "nodeSelector": inputs.status.node_selector,
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "system-node-critical",
        "initContainers": installers(inputs, &cni.mounts),
        "containers": [{
            "name": NAME,
            "image": inputs.options.node_agent_image,
            "command": ["rackwright-agent"],
            "args": args,
            "env": [variable("NODE_NAME", "spec.nodeName")],
            "securityContext": {"privileged": true, "runAsUser": 0, "runAsGroup": 0},
            "resources": requests("10m", "32Mi"),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": own.mounts,
        }],
        "volumes": volumes,
    });
    if uses_tls(inputs) {
        pod["serviceAccountName"] = json!(NAME);
    }
    pieces::daemon_set(NAME, inputs, pod)
}

fn installers(inputs: &Inputs, mounts: &[Value]) -> Vec<Value> {
    let options = inputs.options;
    let own_script = || json!({"args": ["--no-sleep"]});
    // This image has no script. With -f, a plugin that is running can be replaced.
    let copy = ["cp", "-f", "/ovs", "/ovs-mirror-producer", "/ovs-mirror-consumer", CNI_DIR];
    let installers = [
        ("sriov-cni", &options.sriov_cni_image, own_script()),
        ("sriov-infiniband-cni", &options.infiniband_cni_image, own_script()),
        ("ovs-cni", &options.ovs_cni_image, json!({"command": copy})),
        ("rdma-cni", &options.rdma_cni_image, own_script()),
    ];
    let wanted = installers.into_iter().filter(|(_, image, _)| !image.is_empty());
    let complete = |(name, image, mut container): (&str, &String, Value)| {
        container["name"] = json!(name);
        container["image"] = json!(image);
        container["securityContext"] = json!({"privileged": true});
        container["resources"] = requests("10m", "10Mi");
        container["volumeMounts"] = json!(mounts);
        container
    };
    wanted.map(complete).collect()
}
