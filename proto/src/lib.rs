//! Rackwright's gRPC API: generated types, clients and servers.

mod claim;
mod redact;
mod selector;

#[allow(unused_qualifications, clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use generated::rackwright::{
    agent, change, chart, firmware, hardware, image, inventory, machine, maintenance, meta,
    network, rollout,
};
pub use prost_types::{Duration as WireDuration, Timestamp};

pub use crate::claim::{claim_name, owner_for_rollout, rollout_of_owner};
pub use crate::selector::Selector;

/// The encoded descriptors of every file, with their comments, for server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest gRPC message that any part accepts.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The namespace of a resource that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// Where a boot medium puts the encoded [`agent::v1::BootConfig`], from the initramfs root.
pub const BOOT_CONFIG_PATH: &str = "rackwright-boot-config.pb";

/// A message that is a resource: it has metadata, and the five verbs apply to it.
pub trait Named: prost::Message + Default + Clone + 'static {
    fn metadata(&self) -> Option<&meta::v1::Metadata>;
    fn metadata_mut(&mut self) -> &mut meta::v1::Metadata;
}

macro_rules! named {
    ($($message:ty),*) => {$(
        impl Named for $message {
            fn metadata(&self) -> Option<&meta::v1::Metadata> {
                self.metadata.as_ref()
            }

            fn metadata_mut(&mut self) -> &mut meta::v1::Metadata {
                self.metadata.get_or_insert_default()
            }
        }
    )*};
}

named!(
    chart::v1::Assignment,
    chart::v1::Module,
    chart::v1::Preflight,
    chart::v1::Release,
    firmware::v1::Assignment,
    firmware::v1::BiosIntent,
    firmware::v1::BiosReport,
    firmware::v1::BiosSchema,
    firmware::v1::FirmwareReport,
    firmware::v1::UpdateIntent,
    firmware::v1::UpdatePolicy,
    image::v1::BootMedium,
    image::v1::ConfigDrive,
    image::v1::OsImage,
    inventory::v1::Host,
    inventory::v1::Secret,
    inventory::v1::Subscription,
    machine::v1::Cluster,
    machine::v1::LoadBalancer,
    machine::v1::Login,
    machine::v1::VirtualMachine,
    maintenance::v1::Claim,
    maintenance::v1::Cluster,
    maintenance::v1::Entry,
    maintenance::v1::Limit,
    maintenance::v1::Node,
    maintenance::v1::Policy,
    maintenance::v1::Pool,
    maintenance::v1::Restarter,
    maintenance::v1::Server,
    maintenance::v1::Window,
    network::v1::Assignment,
    network::v1::Network,
    network::v1::Node,
    network::v1::NodePolicy,
    network::v1::OperatorConfig,
    rollout::v1::Rollout
);
