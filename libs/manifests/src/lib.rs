//! Custom resources: their types and CRDs, reading them from manifests, admission, and conversion
//! to and from the API.
//!
//! Each API group is a module that lists its kinds. The reader knows only those lists.

mod claim;
mod error;
pub mod hci;
pub mod kubernetes;
mod manifest;
pub mod metal3;
pub mod nvidia;
pub mod rackwright;
mod read;
pub mod repairman;
mod schema;
pub mod sriov;
pub mod sro;
#[cfg(test)]
mod tests;
mod typo;
mod word;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use claim::LEASE_ANNOTATION;
pub use error::{Error, Errors, Problem};
pub use manifest::{Document, Manifest, ObjectName};
pub use read::{MAX_DEPTH, MAX_FILE_BYTES, Options, read, read_bytes};
pub use word::{Spelling, Word};

/// The CRDs of every kind that Rackwright serves, and the others of the operators that it replaces.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [
        metal3::crds(),
        repairman::crds(),
        nvidia::crds(),
        rackwright::crds(),
        sriov::crds(),
        sro::crds(),
        hci::crds(),
    ]
    .concat()
}
