//! How what the config deploys departs from the recording: the agent, the webhook, and the images.

use serde_json::{Value, json};

/// The default image of each container.
const IMAGES: [(&str, &str); 7] = [
    ("sriov-cni", "sriov-cni:v2.8.1"),
    ("sriov-infiniband-cni", "ib-sriov-cni:v1.1.1"),
    ("ovs-cni", "ovs-cni-plugin:v0.34.0"),
    ("rdma-cni", "rdma-cni:v1.2.0"),
    ("sriov-device-plugin", "sriov-network-device-plugin:v3.7.0"),
    ("webhook-server", "network-resources-injector:v1.7.0"),
    ("metrics-exporter", "sriov-network-metrics-exporter:v1.1.0"),
];

pub fn correct(deployed: &mut Value) {
    let objects = deployed.as_array_mut().unwrap();
    objects.retain(|it| !it["name"].as_str().unwrap().starts_with("operator-webhook"));
    for object in objects {
        if object["name"] == "sriov-operator-webhook-config" {
            the_gateway_serves_admission(&mut object["webhooks"][0]);
        }
        for list in ["initContainers", "containers"] {
            if let Some(Value::Array(containers)) = object.get_mut(list) {
                // The agent copies itself.
                containers.retain(|it| it["name"] != "sriov-service-copy");
                containers.iter_mut().for_each(runs_our_defaults);
            }
        }
    }
}

/// The port differs from run to run, and sriov_operator.rs dials it.
pub fn without_address(argument: &mut Value) {
    if argument.as_str().is_some_and(|it| it.starts_with("--server=http://127.0.0.1:")) {
        *argument = "--server=LOOPBACK".into();
    }
}

fn runs_our_defaults(container: &mut Value) {
    container["image"] = match container["name"].as_str().unwrap() {
        "sriov-network-config-daemon" => {
            container["args"] =
                json!(["node", "--server=LOOPBACK", "--node=$(NODE_NAME)", "--host-root=/host"]);
            concat!("rackwright:", env!("CARGO_PKG_VERSION")).into()
        }
        "kube-rbac-proxy" => "quay.io/brancz/kube-rbac-proxy:v0.18.1".into(),
        name => {
            let (_, image) = IMAGES.iter().find(|(known, _)| *known == name).unwrap();
            format!("ghcr.io/k8snetworkplumbingwg/{image}").into()
        }
    };
}

/// Outside a cluster it has a URL and no Service, and fails open.
fn the_gateway_serves_admission(webhook: &mut Value) {
    let expression = "request.operation == 'CREATE' || \
                      (request.operation == 'UPDATE' && object.?spec != oldObject.?spec)";
    webhook["clientConfig"] = json!({});
    webhook["failurePolicy"] = "Ignore".into();
    webhook["matchConditions"] = json!([{"name": "changes-spec", "expression": expression}]);
}
