//! From Rust types to the dialect of OpenAPI that CRDs use.

use std::borrow::Cow;
use std::marker::PhantomData;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// Marks a default that the API server fills in. The defaults that serde knows are there only to
/// make reading lenient, and stay out of the schema.
const SERVER_DEFAULT: &str = "x-server-default";

/// The schema of `T`, with nothing that a structural schema forbids.
pub(crate) fn structural<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::default().for_serialize())
}

/// Like [`structural`], for a type that only declares a schema. Its optional fields are its `Option`s.
pub(crate) fn declared<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::default().for_deserialize())
}

/// Within a [`declared`] type, the schema that `T` has in the kinds that are read into it.
pub struct Stored<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for Stored<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Stored{}", T::schema_name()).into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        structural::<T>().try_into().expect("a generated schema is a schema")
    }
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn simplify(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("title");
    schema.remove("default");
    if let Some(default) = schema.remove(SERVER_DEFAULT) {
        schema.insert("default".into(), default);
    }
    if schema.get("format").is_some_and(|format| format == "int") {
        schema.remove("format");
    }
    // An `Option` is a field that may be absent. One that may be null says `nullable`.
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".into(), only);
    }
    if schema.contains_key("x-kubernetes-int-or-string") {
        schema.remove("type");
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
    }
}

/// The schema of a whole custom resource.
pub(crate) fn resource(
    description: &str,
    parts: impl IntoIterator<Item = (&'static str, Value)>,
) -> schemars::Schema {
    let header = [
        ("apiVersion", json!({ "type": "string", "description": "The API group and version." })),
        ("kind", json!({ "type": "string", "description": "The type of the object." })),
        ("metadata", json!({ "type": "object" })),
    ];
    let properties: Map<_, _> =
        header.into_iter().chain(parts).map(|(name, schema)| (name.into(), schema)).collect();
    schemars::json_schema!({ "type": "object", "description": description, "properties": properties })
}

/// The CRD of `K`, with the parts that an API server would fill in spelt out.
pub(crate) fn crd<K: CustomResourceExt>() -> CustomResourceDefinition {
    let mut crd = K::crd();
    crd.spec.names.list_kind = Some(format!("{}List", crd.spec.names.kind));
    for version in &mut crd.spec.versions {
        version.subresources.get_or_insert_default();
        if let Some(root) = version.schema.as_mut().and_then(|s| s.open_api_v3_schema.as_mut()) {
            root.title = None;
        }
    }
    crd
}

/// Like [`crd`], for a kind with an `anyOf`, from which kube's rendering would drop the types.
pub(crate) fn crd_with_unions<K: CustomResourceExt + JsonSchema>() -> CustomResourceDefinition {
    let mut crd = crd::<K>();
    for version in &mut crd.spec.versions {
        let root = serde_json::from_value(structural::<K>());
        version.schema.get_or_insert_default().open_api_v3_schema =
            root.expect("the crate's own types have structural schemas");
    }
    crd
}
