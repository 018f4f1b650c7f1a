//! The inventory. On the way to a resource, whatever its schema would refuse is left out, so that
//! no BMC can make a status impossible to write.

use rackwright_proto::hardware::v1 as api;

use super::{each, fit, non_default, tidy_mac};
use crate::metal3::hardware::MAX_VLAN_ID;
use crate::metal3::{Bios, Cpu, Disk, Hardware, Lldp, Nic, SystemFirmware, SystemVendor, Vlan};

fn vlan_id(id: u32) -> Option<i32> {
    i32::try_from(id).ok().filter(|id| *id <= MAX_VLAN_ID)
}

impl From<&Hardware> for api::Hardware {
    fn from(hardware: &Hardware) -> Self {
        Self {
            hostname: hardware.hostname.clone(),
            system_vendor: non_default((&hardware.system_vendor).into()),
            bios: non_default((&hardware.firmware.bios).into()),
            ram_mebibytes: fit(hardware.ram_mebibytes),
            cpu: non_default((&hardware.cpu).into()),
            nics: each(&hardware.nics),
            disks: each(&hardware.storage),
            // Metal3's schema has no place for them.
            gpus: Vec::new(),
        }
    }
}

impl From<&api::Hardware> for Hardware {
    fn from(hardware: &api::Hardware) -> Self {
        Self {
            hostname: hardware.hostname.clone(),
            system_vendor: hardware.system_vendor.as_ref().map(Into::into).unwrap_or_default(),
            firmware: SystemFirmware {
                bios: hardware.bios.as_ref().map(Into::into).unwrap_or_default(),
            },
            ram_mebibytes: fit(hardware.ram_mebibytes),
            cpu: hardware.cpu.as_ref().map(Into::into).unwrap_or_default(),
            nics: each(&hardware.nics),
            storage: each(&hardware.disks),
        }
    }
}

impl From<&SystemVendor> for api::SystemVendor {
    fn from(vendor: &SystemVendor) -> Self {
        Self {
            manufacturer: vendor.manufacturer.clone(),
            product_name: vendor.product_name.clone(),
            serial_number: vendor.serial_number.clone(),
        }
    }
}

impl From<&api::SystemVendor> for SystemVendor {
    fn from(vendor: &api::SystemVendor) -> Self {
        Self {
            manufacturer: vendor.manufacturer.clone(),
            product_name: vendor.product_name.clone(),
            serial_number: vendor.serial_number.clone(),
        }
    }
}

impl From<&Bios> for api::Bios {
    fn from(bios: &Bios) -> Self {
        Self { vendor: bios.vendor.clone(), version: bios.version.clone(), date: bios.date.clone() }
    }
}

impl From<&api::Bios> for Bios {
    fn from(bios: &api::Bios) -> Self {
        Self { vendor: bios.vendor.clone(), version: bios.version.clone(), date: bios.date.clone() }
    }
}

impl From<&Cpu> for api::Cpu {
    fn from(cpu: &Cpu) -> Self {
        Self {
            arch: cpu.arch.clone(),
            model: cpu.model.clone(),
            flags: cpu.flags.clone(),
            clock_megahertz: cpu.clock_megahertz,
            count: fit(cpu.count),
            ..Self::default()
        }
    }
}

impl From<&api::Cpu> for Cpu {
    fn from(cpu: &api::Cpu) -> Self {
        Self {
            arch: cpu.arch.clone(),
            model: cpu.model.clone(),
            flags: cpu.flags.clone(),
            clock_megahertz: if cpu.clock_megahertz.is_finite() {
                cpu.clock_megahertz
            } else {
                0.0
            },
            count: fit(cpu.count),
        }
    }
}

impl From<&Nic> for api::Nic {
    fn from(nic: &Nic) -> Self {
        let vlan = |vlan: &Vlan| api::Vlan { id: fit(vlan.id), name: vlan.name.clone() };
        Self {
            name: nic.name.clone(),
            model: nic.model.clone(),
            ip: nic.ip.clone(),
            pxe: nic.pxe,
            pci_address: nic.pci_address.clone(),
            mac: tidy_mac(&nic.mac),
            speed_gbps: fit(nic.speed_gbps),
            vlans: nic.vlans.iter().map(vlan).collect(),
            vlan_id: fit(nic.vlan_id),
            lldp: non_default((&nic.lldp).into()),
        }
    }
}

impl From<&api::Nic> for Nic {
    fn from(nic: &api::Nic) -> Self {
        let mac = tidy_mac(&nic.mac);
        let vlan = |vlan: &api::Vlan| Some(Vlan { id: vlan_id(vlan.id)?, name: vlan.name.clone() });
        Self {
            name: nic.name.clone(),
            model: nic.model.clone(),
            ip: nic.ip.clone(),
            pxe: nic.pxe,
            pci_address: nic.pci_address.clone(),
            mac: if rackwright_rules::contains_mac(&mac) { mac } else { String::new() },
            speed_gbps: fit(nic.speed_gbps),
            vlans: nic.vlans.iter().filter_map(vlan).collect(),
            vlan_id: vlan_id(nic.vlan_id).unwrap_or_default(),
            lldp: nic.lldp.as_ref().map(Into::into).unwrap_or_default(),
        }
    }
}

impl From<&Lldp> for api::Lldp {
    fn from(lldp: &Lldp) -> Self {
        Self {
            switch_id: lldp.switch_id.clone(),
            port_id: lldp.port_id.clone(),
            switch_system_name: lldp.switch_system_name.clone(),
        }
    }
}

impl From<&api::Lldp> for Lldp {
    fn from(lldp: &api::Lldp) -> Self {
        Self {
            switch_id: lldp.switch_id.clone(),
            port_id: lldp.port_id.clone(),
            switch_system_name: lldp.switch_system_name.clone(),
        }
    }
}

impl From<&Disk> for api::Disk {
    fn from(disk: &Disk) -> Self {
        Self {
            name: disk.name.clone(),
            alternate_names: disk.alternate_names.clone(),
            rotational: disk.rotational,
            vendor: disk.vendor.clone(),
            model: disk.model.clone(),
            serial_number: disk.serial_number.clone(),
            wwn: disk.wwn.clone(),
            wwn_vendor_extension: disk.wwn_vendor_extension.clone(),
            wwn_with_extension: disk.wwn_with_extension.clone(),
            hctl: disk.hctl.clone(),
            r#type: disk.type_.number(),
            size_bytes: fit(disk.size_bytes),
        }
    }
}

impl From<&api::Disk> for Disk {
    fn from(disk: &api::Disk) -> Self {
        Self {
            name: disk.name.clone(),
            alternate_names: disk.alternate_names.clone(),
            rotational: disk.rotational,
            vendor: disk.vendor.clone(),
            model: disk.model.clone(),
            serial_number: disk.serial_number.clone(),
            wwn: disk.wwn.clone(),
            wwn_vendor_extension: disk.wwn_vendor_extension.clone(),
            wwn_with_extension: disk.wwn_with_extension.clone(),
            hctl: disk.hctl.clone(),
            type_: disk.r#type().into(),
            size_bytes: fit(disk.size_bytes),
        }
    }
}
