//! The inventory of a host, shown as its HardwareData.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::Spelling;
use rackwright_manifests::metal3::hardware_data_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::inventory::v1::Host;
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::Column::{Always, Wide};
use super::verbs::{Service, WithDelete, refuse};
use super::{Kind, Object, metadata_of};
use crate::output::{Sheet, size};

pub static HARDWARE_DATA: Kind = Kind {
    name: "hardwaredata.metal3.io",
    aliases: &["hardwaredata", "hd"],
    group: "metal3.io",
    service: Role::Inventory,
    columns: &[
        Wide("VENDOR"),
        Always("MODEL"),
        Wide("SERIAL"),
        Always("CPUS"),
        Always("MEMORY"),
        Always("NICS"),
        Always("DISKS"),
    ],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &WithDelete {
        from: Service::<Host>(|host| {
            let hardware = host.status.as_ref()?.hardware.clone()?;
            Some(Rc::new(HardwareData { host, hardware }))
        }),
        delete: |_, _, _| {
            refuse("it goes when its host is deleted; until then, apply another to replace it")
        },
    },
};

struct HardwareData {
    host: Host,
    hardware: Hardware,
}

impl Object for HardwareData {
    fn metadata(&self) -> &Metadata {
        metadata_of(&self.host)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(hardware_data_from_proto(&self.host))?)
    }

    fn cells(&self) -> Vec<String> {
        let hardware = &self.hardware;
        let system = hardware.system_vendor.clone().unwrap_or_default();
        // A port is listed once for each of its addresses.
        let ports = hardware.nics.chunk_by(|a, b| (&a.name, &a.mac) == (&b.name, &b.mac));
        vec![
            system.manufacturer,
            system.product_name,
            system.serial_number,
            reported(hardware.cpu.as_ref().map_or(0, |cpu| cpu.count), ""),
            memory(hardware),
            ports.count().to_string(),
            hardware.disks.len().to_string(),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.section("Hardware", |sheet| describe_hardware(&self.hardware, sheet));
        Ok(())
    }
}

pub fn describe_hardware(hardware: &Hardware, sheet: &mut Sheet) {
    let system = hardware.system_vendor.clone().unwrap_or_default();
    let bios = hardware.bios.clone().unwrap_or_default();
    let cpu = hardware.cpu.clone().unwrap_or_default();
    sheet.field("System", listed([system.manufacturer, system.product_name]));
    sheet.field("Serial number", system.serial_number).field("Hostname", &hardware.hostname);
    sheet.field("BIOS", listed([bios.vendor, bios.version, bios.date]));
    let (sockets, threads) = (reported(cpu.sockets, " sockets"), reported(cpu.count, " threads"));
    sheet.field("CPU", listed([cpu.model, cpu.arch, sockets, threads]));
    sheet.field("Memory", memory(hardware));
    let nics = hardware.nics.iter().cloned();
    sheet.table(
        "NICs",
        ["NAME", "MAC", "IP", "SPEED"],
        nics.map(|nic| [nic.name, nic.mac, nic.ip, reported(nic.speed_gbps, " Gb/s")]),
    );
    let disks = hardware.disks.iter().cloned().map(|disk| {
        let technology = disk.r#type().spelling().into();
        [disk.name, technology, size(disk.size_bytes), disk.model, disk.serial_number, disk.wwn]
    });
    sheet.table("Disks", ["NAME", "TYPE", "SIZE", "MODEL", "SERIAL", "WWN"], disks);
    let gpus = hardware.gpus.iter().cloned().map(|gpu| {
        [gpu.vendor, gpu.model, size(gpu.memory_mebibytes.saturating_mul(1 << 20)), gpu.pci_address]
    });
    sheet.table("GPUs", ["VENDOR", "MODEL", "MEMORY", "PCI"], gpus);
}

fn memory(hardware: &Hardware) -> String {
    size(hardware.ram_mebibytes.saturating_mul(1 << 20))
}

/// Zero means that the number was not reported.
fn reported(number: u32, unit: &str) -> String {
    if number == 0 { String::new() } else { format!("{number}{unit}") }
}

fn listed(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
