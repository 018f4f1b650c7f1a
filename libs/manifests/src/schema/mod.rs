//! Structural schemas. One schema, generated from a type, is both its CRD and the check of its
//! manifests.

mod check;
mod generate;

pub(crate) use check::{Schema, Strictness};
pub use generate::Stored;
pub(crate) use generate::{crd, crd_with_unions, declared, resource, structural};

/// An integer whose schema names no `format`.
pub type Int = isize;

/// A field that is left out when it has its default is optional in the schema. Others are required.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Gives a type its [`Schema`], built on first use.
pub(crate) trait Checked {
    fn schema() -> &'static Schema;
}

macro_rules! checked {
    ($type:ty) => {
        impl $crate::schema::Checked for $type {
            fn schema() -> &'static $crate::schema::Schema {
                static SCHEMA: std::sync::LazyLock<$crate::schema::Schema> =
                    std::sync::LazyLock::new($crate::schema::Schema::of::<$type>);
                &SCHEMA
            }
        }
    };
}

/// Completes what `#[derive(CustomResource)]` makes: gives the resource its schema, and reads an
/// object with no spec, which the CRD allows, as one with the default spec.
///
/// The spec needs `#[serde(remote = "Self")]`, which leaves serde's two traits to this macro.
macro_rules! custom_resource {
    ($resource:ident, $description:literal, $spec:ty $(, $status:ty)?) => {
        $crate::schema::checked!($resource);

        impl JsonSchema for $resource {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($resource).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                use $crate::schema::{resource, structural};
                let spec = ("spec", structural::<$spec>());
                resource($description, [spec $(, ("status", structural::<$status>()))?])
            }
        }

        impl Serialize for $spec {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $spec {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                type Spec = $spec;
                #[derive(Deserialize)]
                struct Present(#[serde(with = "Spec")] Spec);
                let present = Option::<Present>::deserialize(deserializer)?;
                Ok(present.map(|present| present.0).unwrap_or_default())
            }
        }
    };
}

pub(crate) use {checked, custom_resource};
