//! Fields that Kubernetes does not know. A create drops them, so charts get away with a misplaced
//! one, but server-side apply refuses the whole object.

use kube::Api;
use kube::api::{DynamicObject, Patch, PatchParams};
use rackwright_mesh::status::bounded;
use serde_json::Value;

const COMPLAINT: &str = ": field not declared in schema";
/// A refusal names only some of the fields.
const MOST_REFUSALS: usize = 16;

/// Also tells what had to be left out.
pub async fn apply_known_fields(
    api: &Api<DynamicObject>,
    name: &str,
    params: &PatchParams,
    body: &mut Value,
) -> kube::Result<(DynamicObject, Option<String>)> {
    let mut dropped = Vec::new();
    let mut reply = api.patch(name, params, &Patch::Apply(&*body)).await;
    for _ in 0..MOST_REFUSALS {
        let Err(kube::Error::Api(refusal)) = &reply else { break };
        let before = dropped.len();
        dropped.extend(paths(&refusal.message).filter(|it| remove(body, it)).map(str::to_owned));
        if dropped.len() == before {
            break;
        }
        reply = api.patch(name, params, &Patch::Apply(&*body)).await;
    }
    let caveat = || bounded(format!("is applied without the unknown {}", dropped.join(", ")));
    Ok((reply?, (!dropped.is_empty()).then(caveat)))
}

/// Each is like `.spec.containers[name="main"].colour`.
fn paths(refusal: &str) -> impl Iterator<Item = &str> {
    let complaints = refusal.lines().filter_map(|line| line.strip_suffix(COMPLAINT));
    complaints.map(|line| line.split_once("): ").map_or(line, |(_, path)| path).trim_start())
}

/// What is unknown in one item of a list is unknown in all.
fn remove(value: &mut Value, path: &str) -> bool {
    match (value, path.strip_prefix('.'), path.split_once(']')) {
        (Value::Object(fields), Some(path), _) => {
            fields.shift_remove(path).is_some()
                || fields.iter_mut().any(|(key, field)| {
                    path.strip_prefix(key.as_str()).is_some_and(|rest| remove(field, rest))
                })
        }
        (Value::Array(items), None, Some((_, rest))) if path.starts_with('[') => {
            items.iter_mut().map(|item| usize::from(remove(item, rest))).sum::<usize>() > 0
        }
        _ => false,
    }
}
