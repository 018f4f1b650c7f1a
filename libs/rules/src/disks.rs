//! The rules for choosing disks, and for cleaning them.

use rackwright_proto::hardware::v1::{CleaningRules, DiskHints, EraseMethod};

use crate::violation::{Rule, Violations};

/// Why `hints` cannot name a disk to spare, if so.
pub fn check_spared_disk(hints: &DiskHints) -> Result<(), String> {
    if *hints == DiskHints::default() {
        return Err("must have at least one hint".into());
    }
    check_device_name(&hints.device_name).map_err(|message| format!("its device name {message}"))
}

pub(crate) fn check_device_name(name: &str) -> Result<(), &'static str> {
    let device = name.strip_prefix("/dev/disk/by-path/").or_else(|| name.strip_prefix("/dev/"));
    if !name.is_empty() && device.is_none_or(|device| device.contains('/')) {
        return Err("must be /dev/NAME or /dev/disk/by-path/NAME");
    }
    Ok(())
}

pub(crate) fn check_cleaning(rules: &CleaningRules, found: &mut Violations) {
    found.check_enum::<EraseMethod>("spec.cleaning.erase", rules.erase);
    for (index, hints) in rules.spared_disks.iter().enumerate() {
        if let Err(message) = check_spared_disk(hints) {
            let field = format!("spec.cleaning.spared_disks[{index}]");
            found.add(Rule::SparedDiskInvalid, field, message);
        }
    }
}
