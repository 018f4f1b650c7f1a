mod holds;
mod kubeconfigs;
mod nodes;
mod pods;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// `base` after each merge patch.
fn patched<T: DeserializeOwned>(mut base: Value, patches: &[Value]) -> T {
    fn merge(target: &mut Value, patch: &Value) {
        let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
        for (name, value) in fields {
            merge(&mut target[name], value);
        }
        target.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    }
    patches.iter().for_each(|patch| merge(&mut base, patch));
    serde_json::from_value(base).unwrap()
}
