//! Finds disks by hints.

use anyhow::{Context, Result, ensure};
use rackwright_proto::hardware::v1::{Disk, DiskHints};

use crate::disk::{GIB, device_name, show_size};

const SMALLEST_DEFAULT_DISK: u64 = 4 * GIB;

/// The root disk.
pub fn choose<'a>(hints: &DiskHints, disks: &'a [Disk]) -> Result<&'a Disk> {
    if is_empty(hints) {
        return disks
            .iter()
            .filter(|disk| disk.size_bytes >= SMALLEST_DEFAULT_DISK)
            .min_by_key(|disk| (disk.size_bytes, device_name(disk)))
            .with_context(|| {
                format!("there are no root device hints and no disk of 4 GiB; {}", list(disks))
            });
    }
    Ok(matching("the root device hints", hints, disks)?[0])
}

/// Every disk that matches, of which there is at least one. `what` names the hints in the error.
pub fn matching<'a>(what: &str, hints: &DiskHints, disks: &'a [Disk]) -> Result<Vec<&'a Disk>> {
    let set = set_hints(hints);
    let found: Vec<_> =
        disks.iter().filter(|disk| set.iter().all(|hint| (hint.accepts)(disk))).collect();
    ensure!(!found.is_empty(), "no disk matches {what} ({}); {}", show(hints), list(disks));
    Ok(found)
}

pub fn is_empty(hints: &DiskHints) -> bool {
    set_hints(hints).is_empty()
}

pub fn show(hints: &DiskHints) -> String {
    set_hints(hints).into_iter().map(|hint| hint.text).collect::<Vec<_>>().join(", ")
}

struct Hint<'a> {
    /// As it is spelt in a manifest.
    text: String,
    accepts: Box<dyn Fn(&Disk) -> bool + 'a>,
}

fn set_hints(hints: &DiskHints) -> Vec<Hint<'_>> {
    type Test = fn(&Disk, &str) -> bool;
    let texts: [(&str, &str, Test); 8] = [
        ("deviceName", &hints.device_name, |disk, hint| {
            equals(&disk.name, hint) || disk.alternate_names.iter().any(|name| equals(name, hint))
        }),
        ("hctl", &hints.hctl, |disk, hint| equals(&disk.hctl, hint)),
        ("model", &hints.model, |disk, hint| contains(&disk.model, hint)),
        ("vendor", &hints.vendor, |disk, hint| contains(&disk.vendor, hint)),
        ("serialNumber", &hints.serial_number, |disk, hint| equals(&disk.serial_number, hint)),
        ("wwn", &hints.wwn, |disk, hint| equals(&disk.wwn, hint)),
        ("wwnWithExtension", &hints.wwn_with_extension, |disk, hint| {
            equals(&disk.wwn_with_extension, hint)
        }),
        ("wwnVendorExtension", &hints.wwn_vendor_extension, |disk, hint| {
            equals(&disk.wwn_vendor_extension, hint)
        }),
    ];
    let mut set = Vec::new();
    let mut add = |text, accepts| set.push(Hint { text, accepts });
    for (name, value, test) in texts.into_iter().filter(|(_, value, _)| !value.is_empty()) {
        add(format!("{name} {value:?}"), Box::new(move |disk: &Disk| test(disk, value)));
    }
    if let least @ 1.. = hints.min_size_gibibytes {
        let accepts = move |disk: &Disk| disk.size_bytes / GIB >= least;
        add(format!("minSizeGigabytes {least}"), Box::new(accepts));
    }
    if let Some(spins) = hints.rotational {
        add(format!("rotational {spins}"), Box::new(move |disk: &Disk| disk.rotational == spins));
    }
    set
}

fn equals(value: &str, hint: &str) -> bool {
    value.eq_ignore_ascii_case(hint)
}

fn contains(value: &str, hint: &str) -> bool {
    value.to_ascii_lowercase().contains(&hint.to_ascii_lowercase())
}

fn list(disks: &[Disk]) -> String {
    if disks.is_empty() {
        return "found no disks".into();
    }
    format!("found {}", disks.iter().map(describe).collect::<Vec<_>>().join("; "))
}

fn describe(disk: &Disk) -> String {
    let device = device_name(disk);
    let mut facts = vec![show_size(disk.size_bytes), format!("rotational {}", disk.rotational)];
    let link = if disk.name == device { "" } else { &disk.name };
    for (name, value) in [
        ("link", link),
        ("vendor", &disk.vendor),
        ("model", &disk.model),
        ("serialNumber", &disk.serial_number),
        ("wwn", &disk.wwn),
        ("wwnVendorExtension", &disk.wwn_vendor_extension),
        ("hctl", &disk.hctl),
    ] {
        if !value.is_empty() {
            facts.push(format!("{name} {value:?}"));
        }
    }
    format!("{device} ({})", facts.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disks() -> Vec<Disk> {
        let plain =
            |name: &str, size_bytes| Disk { name: name.into(), size_bytes, ..Disk::default() };
        let link = "/dev/disk/by-path/pci-0000:18:00.0-scsi-0:2:0:0";
        vec![
            Disk { rotational: true, ..plain("/dev/sdd", 100 * GIB) },
            Disk {
                alternate_names: vec!["/dev/sdb".into(), link.into()],
                vendor: "DELL".into(),
                model: "PERC H740P".into(),
                serial_number: "00a1B2".into(),
                wwn: "0x6d0946606d2a".into(),
                wwn_vendor_extension: "0x2a5c".into(),
                wwn_with_extension: "0x6d0946606d2a2a5c".into(),
                hctl: "0:2:0:0".into(),
                ..plain(link, 500 * GIB)
            },
            plain("/dev/sdc", 100 * GIB),
            plain("/dev/sda", 4 * GIB - 1),
        ]
    }

    fn chosen(edit: fn(&mut DiskHints)) -> Result<String> {
        let mut hints = DiskHints::default();
        edit(&mut hints);
        choose(&hints, &disks()).map(|disk| device_name(disk).to_owned())
    }

    #[test]
    fn each_hint_selects_a_disk() {
        let edits: [fn(&mut DiskHints); 12] = [
            |hints| hints.device_name = "/dev/sdb".into(),
            |hints| hints.device_name = "/dev/disk/by-path/PCI-0000:18:00.0-scsi-0:2:0:0".into(),
            |hints| hints.hctl = "0:2:0:0".into(),
            |hints| hints.model = "h740".into(),
            |hints| hints.vendor = "el".into(),
            |hints| hints.serial_number = "00A1b2".into(),
            |hints| hints.wwn = "0x6D0946606D2A".into(),
            |hints| hints.wwn_with_extension = "0x6d0946606d2a2a5c".into(),
            |hints| hints.wwn_vendor_extension = "0x2a5c".into(),
            |hints| hints.min_size_gibibytes = 101,
            |hints| hints.min_size_gibibytes = 500,
            |hints| hints.rotational = Some(false),
        ];
        for edit in edits {
            assert_eq!(chosen(edit).unwrap(), "/dev/sdb");
        }
    }

    #[test]
    fn the_first_match_wins_but_without_hints_the_smallest_does() {
        assert_eq!(chosen(|hints| hints.min_size_gibibytes = 1).unwrap(), "/dev/sdd");
        assert_eq!(chosen(|_| {}).unwrap(), "/dev/sdc");
        assert!(choose(&DiskHints::default(), &disks()[3..]).is_err());
    }

    #[test]
    fn near_misses_match_nothing() {
        assert!(chosen(|hints| hints.serial_number = "00a1".into()).is_err());
        assert!(chosen(|hints| hints.device_name = "/dev/sd".into()).is_err());
        assert!(chosen(|hints| hints.min_size_gibibytes = u64::MAX).is_err());
    }

    #[test]
    fn all_hints_must_match_and_the_error_lists_them_with_the_disks() {
        let error = chosen(|hints| (hints.vendor, hints.rotational) = ("dell".into(), Some(true)));
        let error = error.unwrap_err().to_string();
        for part in [r#"(vendor "dell", rotational true)"#, "/dev/sdd (100.0 GiB", "PERC H740P"] {
            assert!(error.contains(part), "{error}");
        }
    }
}
