//! The kinds of cluster-api-provider-azurestackhci.
//!
//! The types here declare the schemas. The objects themselves are handled as JSON, so that one piece
//! of code serves all three versions.

mod convert;
mod crds;
mod kinds;
pub mod mirror;
mod object;
pub mod parts;
pub mod spec;
pub mod status;
pub mod v1alpha3;
pub mod v1beta1;
pub mod v1beta2;

pub use convert::convert;
pub use crds::{CONVERTED_KINDS, PROVIDER, PROVIDER_LABEL, crds, v1alpha3_crds};
pub use kinds::Kind;
pub(crate) use kinds::find;
pub use object::Object;

use mirror::INFRASTRUCTURE_GROUP as GROUP;
