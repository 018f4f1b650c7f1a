//! The `sro.openshift.io` API group: driver stacks that come as Helm charts.

mod chart;
mod dependency;
mod document;
mod driver_container;
mod module;
mod module_convert;
mod object;
mod preflight;
mod release;
mod release_convert;
mod release_status;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rackwright_proto::chart::v1::OwnerKind;
use rackwright_proto::meta::v1::Origin;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use chart::{Chart, Repository, Values};
pub use dependency::missing_dependency;
pub use driver_container::*;
pub use module::*;
pub use module_convert::{module_from_proto, module_status, module_to_proto};
pub use object::{Object, resource_field};
pub use preflight::*;
pub use release::*;
pub use release_convert::{release_from_proto, release_to_proto};
pub use release_status::release_status;

use crate::manifest::{Group, Kind, decode};
use crate::schema::{Checked, crd};
use crate::{Manifest, Problem};

pub const API_VERSION: &str = "sro.openshift.io/v1beta1";
/// Holds a SpecialResource until its labels are off the nodes.
pub const FINALIZER: &str = "sro.openshift.io/finalizer";
/// What release 4.9 of the special resource operator called [`FINALIZER`].
pub const OLD_FINALIZER: &str = "finalizer.sro.openshift.io";

pub(crate) const GROUP: Group = Group {
    name: "sro.openshift.io",
    api_version: API_VERSION,
    handled: &[
        Kind {
            name: "SpecialResource",
            namespaced: false,
            schema: SpecialResource::schema,
            decode: |value| read(value, Object::Release),
        },
        Kind {
            name: "SpecialResourceModule",
            namespaced: false,
            schema: SpecialResourceModule::schema,
            decode: |value| read(value, Object::Module),
        },
        Kind {
            name: "PreflightValidation",
            namespaced: false,
            schema: PreflightValidation::schema,
            decode: |value| read(value, Object::Preflight),
        },
    ],
    not_handled: &[],
};

fn read<T: DeserializeOwned>(value: Value, wrap: fn(T) -> Object) -> Result<Manifest, Problem> {
    decode(value).map(|object| Manifest::Sro(Box::new(wrap(object))))
}

/// Reads an object from an API server. The problem names the field, and quotes no value.
pub fn parse<K: DeserializeOwned>(object: Value) -> Result<K, Problem> {
    decode(object)
}

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![crd::<SpecialResource>(), crd::<SpecialResourceModule>(), crd::<PreflightValidation>()]
}

fn owner_kind<K: kube::Resource<DynamicType = ()>>(origin: Origin) -> Option<OwnerKind> {
    (origin == Origin::Kubernetes)
        .then(|| OwnerKind { api_version: API_VERSION.into(), kind: K::kind(&()).into() })
}
