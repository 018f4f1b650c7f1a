//! The exporter of virtual functions' metrics, behind a proxy that checks who asks.

use serde_json::{Value, json};

use super::pieces::{self, Grant, Volumes, host_path, requests, variable};
use super::{EXPORTER, Inputs, Kind, Object};
use crate::webhook::Certificate;

const NAME: &str = "sriov-network-metrics-exporter";
const ACCOUNT: &str = "metrics-exporter-sa";

pub fn objects(inputs: &Inputs, certificate: &Certificate) -> Vec<Object> {
    let port = inputs.options.exporter_port;
    let service = json!({
        "metadata": {
            "labels": {"name": EXPORTER.service},
            "annotations": {"prometheus.io/target": "true"},
        },
        "spec": {
            "selector": {"app": NAME},
            "ports": [{"name": "sriov-network-metrics", "port": port, "targetPort": port}],
        },
    });
    let mut objects = vec![
        pieces::account(ACCOUNT),
        pieces::daemon_set(NAME, inputs, pod(inputs)),
        Object::new(Kind::Secret, EXPORTER.secret, certificate.secret()),
        Object::new(Kind::Service, EXPORTER.service, service),
    ];
    let grant = |role, binding| Grant { account: ACCOUNT, role, binding };
    objects.extend(grant("metrics-exporter-role", "metrics-exporter-rb").privileged_pods(inputs));
    let reviews = json!([
        {"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]},
        {"apiGroups": ["authorization.k8s.io"], "resources": ["subjectaccessreviews"], "verbs": ["create"]},
    ]);
    let proxy = grant("sriov-metrics-kube-rbac-role", "sriov-metrics-kube-rbac-rolebinding");
    objects.extend(proxy.cluster_wide(inputs, reviews));
    objects
}

fn pod(inputs: &Inputs) -> Value {
    let port = inputs.options.exporter_port;
    let (mut host, mut tls) = (Volumes::default(), Volumes::default());
    let socket = host_path("/var/lib/kubelet/pod-resources/kubelet.sock", "Socket");
    let checkpoint = host_path("/var/lib/kubelet/cpu_manager_state", "File");
    host.writable("kubelet", "/host/kubelet.sock", socket).read_only(
        "cpus",
        "/host/cpu_manager_state",
        checkpoint,
    );
    // The first two are folders of links into the third.
    for (name, path) in
        [("pci", "/sys/bus/pci/devices"), ("net", "/sys/class/net"), ("devices", "/sys/devices")]
    {
        host.read_only(name, &format!("/host{path}"), host_path(path, "Directory"));
    }
    tls.read_only("tls", "/etc/tls", json!({"secret": {"secretName": EXPORTER.secret}}));

    let exporter = json!({
        "name": "metrics-exporter",
        "image": inputs.options.exporter_image,
        "args": [
            format!("--web.listen-address=127.0.0.1:{port}"),
            "--collector.kubepoddevice=true",
            "--collector.vfstatspriority=netlink,sysfs",
            "--path.cpucheckpoint=/host/cpu_manager_state",
            "--path.kubecgroup=/sys/fs/cgroup",
            "--path.kubeletsocket=/host/kubelet.sock",
            "--path.sysbuspci=/host/sys/bus/pci/devices/",
            "--path.sysclassnet=/host/sys/class/net/",
        ],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "resources": requests("100m", "100Mi"),
        "volumeMounts": host.mounts,
    });
    let proxy = json!({
        "name": "kube-rbac-proxy",
        "image": inputs.options.rbac_proxy_image,
        "args": [
            format!("--secure-listen-address=[$(HOST_IP)]:{port}"),
            format!("--upstream=http://127.0.0.1:{port}/"),
            "--tls-cert-file=/etc/tls/tls.crt",
            "--tls-private-key-file=/etc/tls/tls.key",
        ],
        "env": [variable("HOST_IP", "status.hostIP")],
        "ports": [{"name": "https-metrics", "containerPort": port}],
        "resources": requests("10m", "20Mi"),
        "volumeMounts": tls.mounts,
    });
    let volumes = [host.volumes, tls.volumes].concat();
    json!({
        "serviceAccountName": ACCOUNT,
        "hostNetwork": true,
        "nodeSelector": inputs.status.node_selector,
        "containers": [exporter, proxy],
        "volumes": volumes,
    })
}
