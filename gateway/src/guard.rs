//! An object, or why it cannot be decoded, so that one bad object does not end a watch.

use std::borrow::Cow;

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::error_boundary::{DeserializeGuard, InvalidObject};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// kube's own guard builds each object three times, which only a bad one is worth.
#[derive(Clone, Debug)]
pub struct Guard<K>(pub Result<K, InvalidObject>);

impl<'de, K: Resource + DeserializeOwned> Deserialize<'de> for Guard<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        if let Ok(object) = serde_json::from_str(text.get()) {
            return Ok(Self(Ok(object)));
        }
        let DeserializeGuard(outcome) = serde_json::from_str(text.get()).map_err(Error::custom)?;
        Ok(Self(outcome))
    }
}

impl<K: Resource> Resource for Guard<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(of: &K::DynamicType) -> Cow<'_, str> {
        K::kind(of)
    }

    fn group(of: &K::DynamicType) -> Cow<'_, str> {
        K::group(of)
    }

    fn version(of: &K::DynamicType) -> Cow<'_, str> {
        K::version(of)
    }

    fn plural(of: &K::DynamicType) -> Cow<'_, str> {
        K::plural(of)
    }

    fn meta(&self) -> &ObjectMeta {
        match &self.0 {
            Ok(object) => object.meta(),
            Err(invalid) => &invalid.metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match &mut self.0 {
            Ok(object) => object.meta_mut(),
            Err(invalid) => &mut invalid.metadata,
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::ResourceExt;
    use kube::api::WatchEvent;

    use super::*;

    fn watched(data: &str) -> Guard<ConfigMap> {
        let object = format!(r#"{{"metadata": {{"name": "a"}}, "data": {data}}}"#);
        match serde_json::from_str(&format!(r#"{{"type": "ADDED", "object": {object}}}"#)) {
            Ok(WatchEvent::Added(guard)) => guard,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_bad_object_in_a_watch_keeps_its_name_and_tells_why() {
        assert_eq!(watched(r#"{"b": "c"}"#).0.unwrap().data.unwrap()["b"], "c");
        let bad = watched("7");
        assert_eq!(bad.name_any(), "a");
        assert!(bad.0.unwrap_err().error.contains("a map"));
    }
}
