//! The generated messages, clients and servers.

use std::fmt;

#[allow(unused_qualifications, clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use generated::moc::cloudagent::{compute, group, network, security, storage};
pub use generated::moc::common::admin;
pub use generated::moc::{
    Error, ErrorCode, Operation, ProvisionState, Provisioning, Status, Tag, Tags, Version,
};

impl Tags {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.key == key).map(|tag| tag.value.as_str())
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Tags {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let tag = |(key, value): (&str, &str)| Tag { key: key.into(), value: value.into() };
        Self { tags: pairs.into_iter().map(tag).collect() }
    }
}

impl fmt::Debug for compute::Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guest").field("computer_name", &self.computer_name).finish_non_exhaustive()
    }
}

impl fmt::Debug for security::Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("name", &self.name).finish_non_exhaustive()
    }
}
