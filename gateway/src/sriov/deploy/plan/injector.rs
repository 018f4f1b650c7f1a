//! The injector, which adds to a pod the resource requests of its networks.

use serde_json::{Value, json};

use super::pieces::{self, Grant, Volumes, node_affinity, requests, variable};
use super::{INJECTOR, Inputs, Kind, Object, has_gate};
use crate::webhook::Certificate;

const NAME: &str = "network-resources-injector";
const ACCOUNT: &str = "network-resources-injector-sa";
const SWITCHES: &str = "nri-control-switches";
const PORT: u16 = 6443;
const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

pub fn objects(inputs: &Inputs, certificate: &Certificate) -> Vec<Object> {
    let switches = json!({"features": {"enableHugePageDownApi": true}}).to_string();
    let service = json!({"selector": {"app": NAME}, "ports": [{"port": 443, "targetPort": PORT}]});
    let mut objects = vec![
        pieces::account(ACCOUNT),
        pieces::daemon_set(NAME, inputs, pod(inputs)),
        Object::new(Kind::Secret, INJECTOR.secret, certificate.secret()),
        Object::new(Kind::ConfigMap, SWITCHES, json!({"data": {"config.json": switches}})),
        Object::new(Kind::Service, INJECTOR.service, json!({"spec": service})),
        Object::new(
            Kind::MutatingWebhookConfiguration,
            "network-resources-injector-config",
            json!({"webhooks": [webhook(inputs, certificate)]}),
        ),
    ];
    let rules = json!([
        {
            "apiGroups": ["k8s.cni.cncf.io"],
            "resources": ["network-attachment-definitions"],
            "verbs": ["get", "list", "watch"],
        },
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [SWITCHES], "verbs": ["get"]},
    ]);
    let grant =
        Grant { account: ACCOUNT, role: NAME, binding: "network-resources-injector-role-binding" };
    objects.extend(grant.cluster_wide(inputs, rules));
    objects
}

fn pod(inputs: &Inputs) -> Value {
    let mut volumes = Volumes::default();
    volumes.read_only("tls", "/etc/tls", json!({"secret": {"secretName": INJECTOR.secret}}));
    let mut pod = json!({
        "serviceAccountName": ACCOUNT,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "priorityClassName": "system-cluster-critical",
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "webhook-server",
            "image": inputs.options.injector_image,
            "command": ["webhook"],
            "args": [
                "-bind-address=0.0.0.0",
                format!("-port={PORT}"),
                "-tls-cert-file=/etc/tls/tls.crt",
                "-tls-private-key-file=/etc/tls/tls.key",
                // This asks the API server for no client certificate. Most have none.
                "-insecure=true",
                "-logtostderr=true",
            ],
            "env": [variable("NAMESPACE", "metadata.namespace")],
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "resources": requests("10m", "50Mi"),
            "volumeMounts": volumes.mounts,
        }],
        "volumes": volumes.volumes,
    });
    if !inputs.options.external_control_plane {
        let exists = |key: &str| json!({"key": key, "operator": "Exists"});
        pod["affinity"] = node_affinity(CONTROL_PLANE.map(|role| vec![exists(role)]));
        pod["tolerations"] = json!([{"operator": "Exists", "effect": "NoSchedule"}]);
    }
    pod
}

fn webhook(inputs: &Inputs, certificate: &Certificate) -> Value {
    let namespace = &inputs.settings.namespace;
    let mut webhook = json!({
        "name": "network-resources-injector-config.k8s.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "clientConfig": {
            "service": {"namespace": namespace, "name": INJECTOR.service, "path": "/mutate"},
            "caBundle": certificate.bundle(),
        },
        "rules": [{
            "operations": ["CREATE"],
            "apiGroups": ["apps", ""],
            "apiVersions": ["v1"],
            "resources": ["pods"],
        }],
    });
    if has_gate(inputs.spec, "resourceInjectorMatchCondition") {
        webhook["failurePolicy"] = json!("Fail");
        webhook["matchConditions"] = json!([{
            "name": "include-networks-annotation",
            "expression": r#"has(object.metadata.annotations) && "k8s.v1.cni.cncf.io/networks" in object.metadata.annotations"#,
        }]);
    }
    webhook
}
