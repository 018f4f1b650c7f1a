//! The disks that must never be written.

use anyhow::{Result, ensure};
use rackwright_proto::hardware::v1::{Disk, DiskHints};

use crate::disk::device_name;
use crate::hints;

pub struct Spared<'a> {
    pub disks: Vec<&'a Disk>,
}

impl<'a> Spared<'a> {
    /// Every disk that any hint matches, under each name that it has.
    pub fn find(all_hints: &[DiskHints], disks: &'a [Disk]) -> Result<Self> {
        let mut matched = Vec::new();
        for hint in all_hints {
            ensure!(!hints::is_empty(hint), "a hint for a spared disk is empty");
            let found = hints::matching("the hints for a spared disk", hint, disks)?;
            ensure!(
                outlasts_a_boot(hint, &found, disks),
                "a spared disk is named by ({}), which can be another disk at the next boot: \
                 name it by serialNumber, wwn or a link in /dev/disk/by-path",
                hints::show(hint),
            );
            matched.extend(found);
        }
        let is_spared = |disk: &&Disk| matched.iter().any(|other| may_be_one_disk(disk, other));
        Ok(Self { disks: disks.iter().filter(is_spared).collect() })
    }

    pub fn includes(&self, disk: &Disk) -> bool {
        self.disks.contains(&disk)
    }

    /// Refuses a spared disk in a role, such as "the root disk".
    pub fn forbid(&self, disk: &Disk, role: &str) -> Result<()> {
        ensure!(!self.includes(disk), "{} would be {role}, but is spared", device_name(disk));
        Ok(())
    }
}

/// Kernel names and SCSI host numbers follow the order in which devices happened to answer. They
/// are harmless only next to a lasting name that would find the same disks without them.
fn outlasts_a_boot(hint: &DiskHints, found: &[&Disk], disks: &[Disk]) -> bool {
    let mut lasting = DiskHints { hctl: String::new(), ..hint.clone() };
    if !hint.device_name.to_ascii_lowercase().starts_with("/dev/disk/by-path/") {
        lasting.device_name.clear();
    }
    let DiskHints { device_name, serial_number, wwn, wwn_with_extension, .. } = &lasting;
    let is_named = [device_name, serial_number, wwn, wwn_with_extension] != [""; 4];
    let was_found = |disk: &&Disk| found.iter().any(|other| may_be_one_disk(disk, other));
    lasting == *hint
        || (is_named
            && hints::matching("", &lasting, disks).is_ok_and(|it| it.iter().all(was_found)))
}

/// Tells whether two entries of the inventory may be paths to the same medium.
pub fn may_be_one_disk(a: &Disk, b: &Disk) -> bool {
    // The namespaces of an NVMe drive share its serial number, and differ only in this name.
    if !a.wwn.is_empty() && !b.wwn.is_empty() {
        return (&a.wwn, &a.wwn_vendor_extension) == (&b.wwn, &b.wwn_vendor_extension);
    }
    a == b || (share_a_drive(a, b) && a.size_bytes == b.size_bytes)
}

pub fn share_a_drive(a: &Disk, b: &Disk) -> bool {
    !a.serial_number.is_empty() && a.serial_number == b.serial_number
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spared(hint: DiskHints) -> Result<String> {
        let disks = [
            ("sda", "A", "0x5a", "1:0:0:0"),
            ("sdb", "B", "0x5b", "1:0:1:0"),
            ("sdc", "B", "0x5b", "2:0:1:0"),
            ("sdd", "D", "", ""),
            ("sde", "D", "", ""),
            ("nvme0n1", "N", "eui.1", ""),
            ("nvme0n2", "N", "eui.2", ""),
            ("vda", "", "", ""),
            ("vdb", "", "", ""),
        ];
        let disks = disks.map(|(name, serial, wwn, hctl)| Disk {
            name: format!("/dev/disk/by-path/to-{name}"),
            alternate_names: vec![format!("/dev/{name}")],
            model: name[..2].into(),
            serial_number: serial.into(),
            wwn: wwn.into(),
            hctl: hctl.into(),
            ..Disk::default()
        });
        let names = Spared::find(&[hint], &disks)?.disks.into_iter().map(device_name);
        Ok(names.collect::<Vec<_>>().join(" ").replace("/dev/", ""))
    }

    fn named(name: &str) -> DiskHints {
        DiskHints { device_name: name.into(), ..DiskHints::default() }
    }

    #[test]
    fn every_match_is_spared_on_all_its_paths() {
        for (hint, expected) in [
            (named("/dev/disk/by-path/to-sdc"), "sdb sdc"),
            (named("/dev/disk/by-path/to-sdd"), "sdd sde"),
            (named("/dev/disk/by-path/to-nvme0n2"), "nvme0n2"),
            (named("/dev/disk/by-path/to-vda"), "vda"),
            (DiskHints { serial_number: "n".into(), ..named("") }, "nvme0n1 nvme0n2"),
            (DiskHints { model: "vd".into(), ..named("") }, "vda vdb"),
            (DiskHints { serial_number: "A".into(), ..named("/dev/sda") }, "sda"),
        ] {
            assert_eq!(spared(hint).unwrap(), expected);
        }
    }

    #[test]
    fn a_hint_that_may_miss_its_disk_is_refused() {
        for (hint, cause) in [
            (named(""), "is empty"),
            (named("/dev/sda"), "another disk at the next boot"),
            (DiskHints { model: "sd".into(), ..named("/dev/sda") }, "at the next boot"),
            (DiskHints { serial_number: "N".into(), ..named("/dev/nvme0n2") }, "at the next boot"),
            (DiskHints { hctl: "1:0:0:0".into(), ..named("") }, "at the next boot"),
            (DiskHints { serial_number: "B".into(), ..named("/dev/sda") }, "no disk matches"),
        ] {
            let error = spared(hint).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
