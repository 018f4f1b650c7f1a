//! Azure Stack HCI objects to and from the machine API. They are handled as JSON, so that the same
//! code serves every version.

mod draft;
mod keys;
mod objects;
mod recall;
mod specs;
mod statuses;
#[cfg(test)]
mod tests;
mod wording;

pub use draft::{Draft, Obstacle, condition, holds};
pub use keys::*;
pub use objects::*;
pub use recall::*;
pub use specs::*;
pub use wording::{respell, vm_reason};

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1Alpha3,
    V1Beta1,
    V1Beta2,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V1Beta2, Self::V1Beta1, Self::V1Alpha3];

    pub fn name(self) -> &'static str {
        match self {
            Self::V1Alpha3 => "v1alpha3",
            Self::V1Beta1 => "v1beta1",
            Self::V1Beta2 => "v1beta2",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.name() == name)
    }

    pub fn provider_id(self, machine: &str) -> String {
        match self {
            Self::V1Alpha3 => format!("azurestackhci:////{machine}"),
            _ => format!("moc://{machine}"),
        }
    }
}

/// What is not a string counts as empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What is not a list counts as empty.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
