//! The disks. Whatever is listed here gets erased by cleaning, unless it is spared.

use std::path::Path;
use std::{fs, io};

use rackwright_proto::hardware::v1::{Disk, DiskType};

use super::by_path;
use crate::init::sysfs;

pub fn read(root: &Path) -> io::Result<Vec<Disk>> {
    let directory = root.join("sys/block");
    Ok(sysfs::names(&directory)?.iter().filter_map(|name| disk(&directory.join(name))).collect())
}

fn disk(block: &Path) -> Option<Disk> {
    // Loop, zram, md and dm devices have no hardware behind them.
    let device = fs::canonicalize(block.join("device")).ok()?;
    // In units of 512 bytes, whatever the sector size.
    let size_bytes = sysfs::number::<u64>(block.join("size"))?.checked_mul(512)?;
    if size_bytes == 0 || !is_writable_disk(block, &device) {
        return None;
    }
    let kernel_name = sysfs::base_name(block);
    let links = by_path::links(block, &device);
    let mut alternate_names = vec![format!("/dev/{kernel_name}")];
    alternate_names.extend(links.iter().map(|link| format!("/dev/disk/by-path/{link}")));
    let rotational = sysfs::text(block.join("queue/rotational")) == "1";
    let kind = match rotational {
        true => DiskType::Hdd,
        false if kernel_name.starts_with("nvme") => DiskType::Nvme,
        false => DiskType::Ssd,
    };
    let is_scsi = sysfs::subsystem(&device) == "scsi";
    Some(Disk {
        name: alternate_names.get(1).or(alternate_names.first())?.clone(),
        alternate_names,
        rotational,
        r#type: kind.into(),
        size_bytes,
        vendor: sysfs::text(device.join("vendor")),
        model: ata_model(&device).unwrap_or_else(|| sysfs::text(device.join("model"))),
        serial_number: serial_number(block, &device),
        hctl: if is_scsi { sysfs::base_name(&device).into() } else { String::new() },
        ..world_wide_names(block, &device)
    })
}

fn is_writable_disk(block: &Path, device: &Path) -> bool {
    let is_set = |name| sysfs::text(block.join(name)) == "1";
    let on_usb = device.ancestors().any(|parent| sysfs::subsystem(parent) == "usb");
    let maker = ["vendor", "model"].map(|name| sysfs::text(device.join(name))).concat();
    // BMCs attach their media by USB, and not all of them mark these as removable.
    let is_virtual_medium = on_usb && maker.to_lowercase().contains("virtual");
    // A disk in an external or hot-plug SATA bay is marked removable, but is no medium.
    let is_medium = is_set("removable") && by_path::ata_port(device).is_none();
    let is_optical = sysfs::base_name(block).starts_with("sr");
    // Unless the kernel says "writable", it is not. The paths to an NVMe namespace are hidden.
    sysfs::text(block.join("ro")) == "0"
        && !(is_set("hidden") || is_virtual_medium || is_medium || is_optical)
}

/// SCSI cuts a SATA disk's model to 16 characters. Page 0x89 has all 40, in swapped pairs.
fn ata_model(device: &Path) -> Option<String> {
    let page = fs::read(device.join("vpd_pg89")).ok()?;
    let pairs = page.get(114..154)?.chunks_exact(2);
    let model = sysfs::trimmed(&pairs.flat_map(|pair| [pair[1], pair[0]]).collect::<Vec<_>>());
    (!model.is_empty()).then_some(model)
}

fn serial_number(block: &Path, device: &Path) -> String {
    let scsi_page = fs::read(device.join("vpd_pg80")).unwrap_or_default();
    let scsi = sysfs::trimmed(scsi_page.get(4..).unwrap_or_default());
    let candidates = [scsi, sysfs::text(device.join("serial")), sysfs::text(block.join("serial"))];
    candidates.into_iter().find(|serial| !serial.is_empty()).unwrap_or_default()
}

/// As udev spells them, since that is where people copy their hints from.
fn world_wide_names(block: &Path, device: &Path) -> Disk {
    let scsi = sysfs::text(device.join("wwid"));
    let Some((name, extension)) = scsi.strip_prefix("naa.").and_then(|id| id.split_at_checked(16))
    else {
        return Disk { wwn: sysfs::text(block.join("wwid")), ..Disk::default() };
    };
    Disk {
        wwn: format!("0x{name}"),
        wwn_with_extension: format!("0x{name}{extension}"),
        wwn_vendor_extension: if extension.is_empty() {
            String::new()
        } else {
            format!("0x{extension}")
        },
        ..Disk::default()
    }
}
