//! What the cluster holds, in the shape of the recordings.

use serde_json::{Map, Value, json};

use super::objects::{ATTACHMENT, HOME, NETWORK_KINDS, Objects, STATE};

const REQUEST: &str = "sriovnetwork.openshift.io/state";
const CURRENT: &str = "sriovnetwork.openshift.io/current-state";
pub const DEPLOYED_AT_HOME: [&str; 6] =
    ["DaemonSet", "Service", "ServiceAccount", "ConfigMap", "Role", "RoleBinding"];
pub const DEPLOYED_OUTSIDE: [&str; 4] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ClusterRole",
    "ClusterRoleBinding",
];

pub async fn observe(objects: &Objects, key: &str) -> Value {
    match key {
        "networks" => {
            let mut networks = Vec::new();
            for kind in NETWORK_KINDS {
                let listed = objects.list(kind, None).await;
                networks.extend(
                    listed.iter().map(|it| json!({"kind": kind, "metadata": metadata(it)})),
                );
            }
            networks.into()
        }
        "networkAttachmentDefinitions" => {
            let listed = objects.list(ATTACHMENT, None).await;
            listed.iter().map(|it| json!({"metadata": metadata(it), "spec": it["spec"]})).collect()
        }
        "nodeStates" => {
            let state = |it: &Value| {
                let metadata = pick(&metadata(it), &["name", "namespace", "ownerReferences"]);
                json!({"metadata": metadata, "spec": it["spec"]})
            };
            objects.list(STATE, None).await.iter().map(state).collect()
        }
        "devicePluginConfig" => {
            let files = objects.get("ConfigMap", "device-plugin-config").await;
            files.map_or(Value::Null, |it| it.get("data").cloned().unwrap_or(json!({})))
        }
        "devicePluginDaemonSet" => {
            let plugin = objects.get("DaemonSet", "sriov-device-plugin").await;
            plugin.map_or(Value::Null, |it| {
                pick(&it["spec"]["template"]["spec"], &["nodeSelector", "affinity"])
            })
        }
        "drainNodes" => {
            drains(objects).await.into_iter().map(|(node, drain)| (name(&node), drain)).collect()
        }
        "drainCounts" => {
            let mut groups = Map::new();
            for (node, drain) in drains(objects).await {
                let group = node["metadata"]["labels"]["group"].as_str().unwrap();
                let none =
                    json!({"Idle": 0, "Draining": 0, "DrainComplete": 0, "unschedulable": 0});
                let counts = groups.entry(group).or_insert(none);
                let cordoned = (drain["unschedulable"] == true).then_some("unschedulable");
                for column in drain["currentState"].as_str().into_iter().chain(cordoned) {
                    counts[column] = (counts[column].as_u64().unwrap() + 1).into();
                }
            }
            groups.into()
        }
        "pods" => {
            let path = |pod: &Value| {
                format!("{}/{}", pod["metadata"]["namespace"].as_str().unwrap(), name(pod))
            };
            objects.list("Pod", None).await.iter().map(path).collect()
        }
        "deployed" => {
            let mut deployed = Vec::new();
            for kind in DEPLOYED_AT_HOME {
                deployed.extend(objects.list(kind, Some(HOME)).await);
            }
            for kind in DEPLOYED_OUTSIDE {
                deployed.extend(objects.list(kind, None).await);
            }
            deployed.iter().filter(|it| !was_there_before(it)).map(summary).collect()
        }
        _ => panic!("cannot observe {key}"),
    }
}

/// Whether an object belongs to Kubernetes itself, or to the state that each case starts from.
pub fn was_there_before(object: &Value) -> bool {
    object["metadata"]["labels"].get("kubernetes.io/bootstrapping").is_some()
        || object["metadata"]["labels"]["app.kubernetes.io/part-of"] == "rackwright"
        || name(object) == "supported-nic-ids"
        || name(object).ends_with("-metal3-admission")
}

/// Takes out what may differ: the spelling of JSON in strings, and the order of sets.
pub fn normalize(key: &str, value: &mut Value) {
    let parse = |text: &mut Value| *text = serde_json::from_str(text.as_str().unwrap()).unwrap();
    let sort = |list: &mut Vec<Value>| {
        list.iter_mut().for_each(Value::sort_all_objects);
        list.sort_by_cached_key(Value::to_string);
    };
    match (key, value) {
        ("networkAttachmentDefinitions", Value::Array(list)) => {
            list.iter_mut().for_each(|it| parse(&mut it["spec"]["config"]));
        }
        ("devicePluginConfig", Value::Object(files)) => files.values_mut().for_each(parse),
        ("devicePluginDaemonSet", pod) => {
            let path = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
            if let Some(Value::Array(terms)) = pod.pointer_mut(path) {
                sort(terms);
                terms.dedup();
            }
        }
        _ => {}
    }
}

/// Lists of objects are in no particular order.
pub fn sort(value: &mut Value) {
    if let Value::Array(list) = value {
        let identity = |it: &Value| {
            let metadata = it.get("metadata").unwrap_or(it);
            json!([it.as_str(), it["kind"], metadata["namespace"], metadata["name"]]).to_string()
        };
        list.sort_by_cached_key(identity);
    }
}

async fn drains(objects: &Objects) -> Vec<(Value, Value)> {
    let states = objects.list(STATE, None).await;
    let drain = |node: Value| {
        let state = states.iter().find(|state| name(state) == name(&node));
        let drain = json!({
            "state": node["metadata"]["annotations"][REQUEST],
            "currentState": state.map(|it| &it["metadata"]["annotations"][CURRENT]),
            "unschedulable": node["spec"]["unschedulable"] == true,
        });
        (node, drain)
    };
    objects.list("Node", None).await.into_iter().map(drain).collect()
}

fn summary(object: &Value) -> Value {
    let mut owners = items(&object["metadata"]["ownerReferences"]);
    let is_owned = owners.any(|it| it["kind"] == "SriovOperatorConfig");
    let mut summary =
        json!({"kind": object["kind"], "name": name(object), "ownedByConfig": is_owned});
    let pod = &object["spec"]["template"]["spec"];
    if let Some(selector) = pod.get("nodeSelector") {
        summary["nodeSelector"] = selector.clone();
    }
    let fields: &[_] = match name(object).as_str() {
        "sriov-network-config-daemon" | "sriov-device-plugin" => &["name", "image", "args"],
        _ => &["name", "image"],
    };
    if let Some(containers) = pod.get("initContainers") {
        summary["initContainers"] =
            items(containers).map(|it| pick(it, &["name", "image"])).collect();
    }
    if let Some(containers) = pod.get("containers") {
        summary["containers"] = items(containers).map(|it| pick(it, fields)).collect();
    }
    if let Some(Value::Array(args)) = summary.pointer_mut("/containers/0/args") {
        args.iter_mut().for_each(super::deployed::without_address);
    }
    if let Some(webhooks) = object.get("webhooks") {
        let webhook = |it: &Value| {
            let mut webhook = pick(it, &["name", "failurePolicy", "rules", "matchConditions"]);
            webhook["clientConfig"] = pick(&it["clientConfig"], &["service"]);
            webhook
        };
        summary["webhooks"] = items(webhooks).map(webhook).collect();
    }
    summary
}

fn metadata(object: &Value) -> Value {
    let fields = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    let mut metadata = pick(&object["metadata"], &fields);
    for owner in
        metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten()
    {
        owner.as_object_mut().unwrap().remove("uid");
    }
    metadata
}

fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().filter_map(|&field| Some((field, object.get(field)?.clone()))).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().into()
}
