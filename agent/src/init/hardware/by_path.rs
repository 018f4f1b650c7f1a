//! The names that udev would give a disk under /dev/disk/by-path.

use std::fs;
use std::path::{Path, PathBuf};

use crate::init::sysfs::{self, base_name, numbered, subsystem};

/// The disk's link, then any older spelling that udev also makes. Empty on an unknown transport.
pub fn links(block: &Path, device: &Path) -> Vec<String> {
    let Some(link) = link(block, device) else { return Vec::new() };
    let port_only = link.strip_suffix(".0").filter(|_| is_first_on_ata_port(device));
    let port_only = port_only.map(str::to_owned);
    [link].into_iter().chain(port_only).collect()
}

fn is_first_on_ata_port(device: &Path) -> bool {
    ata_port(device).is_some() && base_name(device).ends_with(":0:0:0")
}

fn link(block: &Path, device: &Path) -> Option<String> {
    let device = match subsystem(device).as_str() {
        "nvme-subsystem" => first_nvme_controller(device)?,
        _ => device.to_owned(),
    };
    // From the disk outwards. Only the nearest device of each run counts, so bridges and hubs drop out.
    let mut parts = Vec::new();
    let mut inner = String::new();
    for parent in device.ancestors() {
        let (bus, name) = (subsystem(parent), base_name(parent));
        if bus != inner {
            match bus.as_str() {
                "pci" => parts.push(format!("pci-{name}")),
                "nvme" => parts.push(format!("nvme-{}", sysfs::number::<u32>(block.join("nsid"))?)),
                "usb" => parts.push(format!("usb-0:{}", name.split_once('-')?.1)),
                "scsi" if parent == device => parts.push(scsi_part(parent)?),
                "vmbus" => return None,
                _ => {}
            }
        }
        inner = bus;
    }
    parts.reverse();
    parts.first()?.starts_with("pci-").then(|| parts.join("-"))
}

/// With native multipath, a namespace hangs off a subsystem that lists its controllers.
fn first_nvme_controller(subsystem: &Path) -> Option<PathBuf> {
    let names = sysfs::names(subsystem).ok()?;
    let controller = names.iter().find(|name| numbered(name, "nvme").is_some())?;
    fs::canonicalize(subsystem.join(controller)).ok()
}

pub fn ata_port(device: &Path) -> Option<&Path> {
    device.ancestors().find(|parent| numbered(base_name(parent), "ata").is_some())
}

fn scsi_part(device: &Path) -> Option<String> {
    let address: Option<Vec<u64>> =
        base_name(device).split(':').map(|it| it.parse().ok()).collect();
    let [host, channel, target, lun] = address?[..] else { return None };
    let above = |prefix| device.ancestors().find(|parent| base_name(parent).starts_with(prefix));
    let lun_part = match lun {
        ..256 => format!("lun-{lun}"),
        _ => format!("lun-0x{:04x}{:04x}00000000", lun & 0xffff, (lun >> 16) & 0xffff),
    };
    if let Some(remote_port) = above("rport-") {
        let name = class_attribute(remote_port, "fc_remote_ports", "port_name")?;
        return Some(format!("fc-{name}-{lun_part}"));
    }
    if let Some(end_device) = above("end_device-") {
        return Some(format!("sas-{}-{lun_part}", sas_part(end_device)?));
    }
    if let Some(port) = ata_port(device) {
        let port = class_attribute(port, "ata_port", "port_no")?;
        return Some(match channel {
            0 => format!("ata-{port}.{target}"),
            _ => format!("ata-{port}.{channel}.0"),
        });
    }
    // Hosts are numbered across the machine, but the link counts from the controller's first.
    let siblings = sysfs::names(above("host")?.parent()?).ok()?;
    let first = siblings.iter().filter_map(|name| numbered(name, "host")).min()?;
    Some(format!("scsi-{}:{channel}:{target}:{lun}", host.checked_sub(first.into())?))
}

fn sas_part(end_device: &Path) -> Option<String> {
    let port = end_device.parent()?;
    if class_attribute(port, "sas_port", "num_phys")? != "1" {
        return class_attribute(end_device, "sas_device", "sas_address");
    }
    let phy = class_attribute(end_device, "sas_device", "phy_identifier")?;
    Some(match class_attribute(port.parent()?, "sas_device", "sas_address") {
        Some(expander) => format!("exp{expander}-phy{phy}"),
        None => format!("phy{phy}"),
    })
}

/// Transport classes keep a device's attributes in DEVICE/CLASS/DEVICE.
fn class_attribute(device: &Path, class: &str, name: &str) -> Option<String> {
    let value = sysfs::text(device.join(class).join(base_name(device)).join(name));
    (!value.is_empty()).then_some(value)
}
