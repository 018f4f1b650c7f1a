//! A virtual machine and its NIC, as the agent is asked for them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rackwright_moc::wire::compute::*;
use rackwright_moc::wire::network::{IpConfiguration, NetworkInterface};
use rackwright_proto::machine::v1::VirtualMachineSpec;
use rackwright_rules::machine::{decode_key, image_name, size_number};

use crate::ledger::{Dealings, Item, Part};

pub fn nic(spec: &VirtualMachineSpec, agent: &Dealings) -> Item {
    let address = |primary: bool, in_pools: bool| IpConfiguration {
        network: agent.place.vnet.clone(),
        primary,
        backend_pools: if in_pools { spec.backend_pools.clone() } else { Vec::new() },
        ..IpConfiguration::default()
    };
    let mut ip_configurations: Vec<_> =
        spec.ip_configurations.iter().map(|it| address(it.primary, it.primary)).collect();
    if ip_configurations.is_empty() {
        ip_configurations.push(address(false, true));
    }
    let tags = agent.tags(&[]);
    Item::Nic(NetworkInterface { ip_configurations, tags, ..agent.place.named(Part::Nic) })
}

/// `spec` has passed its checks.
pub fn machine(spec: &VirtualMachineSpec, uid: &str, agent: &Dealings) -> Item {
    let place = &agent.place;
    let reference = |name: &String| {
        (!name.is_empty()).then(|| Reference { group: place.group.clone(), name: name.clone() })
    };
    let gpu = Gpu { assignment: GpuAssignment::Default.into() };
    let purpose =
        if spec.load_balancer.is_empty() { Purpose::Tenant } else { Purpose::LoadBalancer };
    Item::vm(VirtualMachine {
        storage: Some(Storage {
            os_disk: Some(Name { name: place.name_of(Part::Disk) }),
            image: spec.image.as_ref().and_then(image_name).unwrap_or_default(),
            container: spec.storage_container.clone(),
        }),
        guest: Some(guest(spec, uid)),
        network: Some(Attachments { interfaces: vec![Name { name: place.name_of(Part::Nic) }] }),
        purpose: purpose.into(),
        hardware: Some(Hardware {
            size: size_number(&spec.size).unwrap_or_default(),
            gpus: vec![gpu; spec.gpu_count as usize],
        }),
        security: Some(Defaults {}),
        guest_agent: Some(Defaults {}),
        availability_set: reference(&spec.availability_set),
        placement_group: reference(&spec.placement_group),
        tags: agent.tags(&[]),
        ..place.named(Part::Vm)
    })
}

fn guest(spec: &VirtualMachineSpec, uid: &str) -> Guest {
    let is_windows = spec.image.as_ref().is_some_and(|it| it.os_type.starts_with("Windows"));
    let (letter, user, system) = match is_windows {
        true => ('w', "Administrator", System::Windows),
        false => ('l', "clouduser", System::Linux),
    };
    let keys = spec.ssh_public_keys.iter().filter_map(|key| decode_key(key).ok());
    Guest {
        // Windows allows 15 characters.
        computer_name: format!("moc-{letter}{}", super::suffix(uid, 10)),
        administrator: Some(User { name: user.into() }),
        custom_data: BASE64_STANDARD.encode(&spec.bootstrap_data),
        public_keys: keys.filter(|it| !it.is_empty()).map(|line| PublicKey { line }).collect(),
        system: system.into(),
        linux: (!is_windows).then_some(LinuxSettings { disable_password_authentication: true }),
        windows: is_windows.then_some(WindowsSettings { remote_desktop: Some(Defaults {}) }),
    }
}
