//! `Debug` for the messages that hold secrets: only the fields named here are shown.

use std::fmt;

use crate::{
    agent, chart, firmware, hardware, image, inventory, machine, maintenance, network, rollout,
};

macro_rules! debug_only {
    ($($module:ident::$message:ident { $($field:ident),* })*) => {$(
        impl fmt::Debug for $module::v1::$message {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($message))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        }
    )*};
}

debug_only! {
    agent::BootConfig { namespace, name, inventory_url }
    agent::CheckInRequest { namespace, name, report }
    agent::Download { size_bytes, blake3 }
    chart::Dependency { chart }
    chart::MissingDependency { name }
    chart::ModuleSpec { chart, namespace, watches }
    chart::ReleaseSpec { chart, namespace, node_selector, dependencies, management_state }
    chart::Repository { name }
    firmware::AssignmentSpec { rollout, updates, may_have_begun }
    firmware::BiosIntentSpec {}
    firmware::Update { component, version }
    hardware::BiosReading { registry_id, pending, job_running, complaints }
    image::BootMediumSpec { config, architecture, legacy_boot, network_identity }
    image::BootMediumStatus { base_url, expire_time, first_fetch_time, size_bytes }
    image::ConfigDriveSpec {}
    image::OsImageSpec { checksum_type, format }
    image::Ramdisk {}
    inventory::Secret { metadata, version, rotation }
    machine::ClusterSpec { cluster_name, resource_group, location, vnet_name, vnet_group, handling }
    machine::LoginSpec {}
    machine::VirtualMachineSpec { cluster_name, resource_group, size, image, load_balancer, handling }
    maintenance::ClusterSpec {}
    network::IssueNodeTokenResponse {}
    network::ReportNodeRequest { node, report }
    network::WatchOrdersRequest { node }
    rollout::ModelFirmware { model, vendor, updates }
    rollout::RolloutSpec { selector, firmware, sriov_policies, charts, reboot, strategy, paused }
}
