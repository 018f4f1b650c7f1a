//! Between v1beta1 and v1beta2. What both versions have is passed through as it is.

use serde_json::{Map, Value, json};

use super::Kind;
use super::kinds::{api_version_of, versions_of};
use super::mirror::Version;

type Fields = Map<String, Value>;

#[derive(Clone, Copy)]
enum Direction {
    Up,
    Down,
}

/// The same object in another version. The error quotes nothing of its spec.
pub fn convert(mut object: Value, to_api_version: &str) -> Result<Value, String> {
    let text = |key: &str| object[key].as_str().unwrap_or_default();
    let (from_api_version, kind) = (text("apiVersion"), text("kind"));
    let find = |wanted| versions_of(kind).find(|it| api_version_of(it.version) == wanted);
    let refusal =
        || format!("cannot convert {kind:?} from {from_api_version:?} to {to_api_version:?}");
    let (from, to) = find(from_api_version).zip(find(to_api_version)).ok_or_else(refusal)?;
    let direction = match (from.version, to.version) {
        (from, to) if from == to => return Ok(object),
        (Version::V1Beta1, Version::V1Beta2) => Direction::Up,
        (Version::V1Beta2, Version::V1Beta1) => Direction::Down,
        _ => return Err(refusal()),
    };
    let kind = from.kind;
    if let Some(spec) = object.pointer_mut(&format!("/{}", kind.spec_path().replace('.', "/"))) {
        convert_spec(kind, spec, direction);
    }
    if let Some(status) = object.get_mut("status") {
        fill(status, "/bastion/osDisk", "managedDisk", no_managed_disk(), direction);
    }
    if let Some(Value::Object(status)) = object.get_mut("status") {
        match direction {
            Direction::Up => raise_status(kind, status),
            Direction::Down => lower_status(kind, status),
        }
    }
    object["apiVersion"] = to_api_version.into();
    Ok(object)
}

fn convert_spec(kind: Kind, spec: &mut Value, direction: Direction) {
    let no_image = json!({ "osType": "" });
    fill(spec, "/osDisk", "managedDisk", no_managed_disk(), direction);
    match kind {
        Kind::Cluster | Kind::ClusterTemplate => {
            fill(spec, "/azureStackHCILoadBalancer", "image", no_image, direction);
            fill(spec, "/controlPlaneEndpoint", "host", json!(""), direction);
            fill(spec, "/controlPlaneEndpoint", "port", json!(0), direction);
            // v1beta2 allows no endpoint without fields.
            if let Value::Object(spec) = spec {
                remove_if(spec, "controlPlaneEndpoint", &json!({}));
            }
        }
        Kind::VirtualMachine | Kind::LoadBalancer => fill(spec, "", "image", no_image, direction),
        Kind::Machine | Kind::MachineTemplate | Kind::OldLoadBalancer => {}
    }
}

fn no_managed_disk() -> Value {
    json!({ "storageAccountType": "" })
}

/// v1beta1 requires `field` of the object at `parent`, and has `blank` where v1beta2 has nothing.
fn fill(root: &mut Value, parent: &str, field: &str, blank: Value, direction: Direction) {
    let Some(Value::Object(parent)) = root.pointer_mut(parent) else { return };
    match direction {
        Direction::Up => remove_if(parent, field, &blank),
        Direction::Down => _ = parent.entry(field).or_insert(blank),
    }
}

fn remove_if(fields: &mut Fields, field: &str, blank: &Value) {
    if fields.get(field) == Some(blank) {
        fields.remove(field);
    }
}

fn raise_status(kind: Kind, status: &mut Fields) {
    for condition in conditions(status) {
        condition.remove("severity");
        remove_if(condition, "reason", &json!(""));
        condition.entry("reason").or_insert("Unknown".into());
        condition.entry("message").or_insert("".into());
    }
    let dropped: &[&str] = match kind {
        Kind::Cluster => &["ready"],
        Kind::Machine => &["failureReason", "failureMessage"],
        _ => return,
    };
    if status.get("ready").is_some_and(|ready| ready == true) {
        status.insert("initialization".into(), json!({ "provisioned": true }));
    }
    status.retain(|field, _| !dropped.contains(&field.as_str()));
}

fn lower_status(kind: Kind, status: &mut Fields) {
    let mut ready = None;
    for condition in conditions(status) {
        condition.remove("observedGeneration");
        remove_if(condition, "message", &json!(""));
        if condition.get("type").is_some_and(|type_| type_ == "Ready") {
            ready = Some(condition.get("status").is_some_and(|truth| truth == "True"));
        }
    }
    let provisioned = status.remove("initialization").is_some_and(|it| it["provisioned"] == true);
    if kind == Kind::Cluster && ready.unwrap_or(provisioned) {
        status.insert("ready".into(), true.into());
    }
}

fn conditions(status: &mut Fields) -> impl Iterator<Item = &mut Fields> {
    let list = status.get_mut("conditions").and_then(Value::as_array_mut);
    list.into_iter().flatten().filter_map(Value::as_object_mut)
}
