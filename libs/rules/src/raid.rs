//! The rules for a RAID layout.

use rackwright_proto::hardware::v1::{HardwareRaidVolume, Raid, SoftwareRaidVolume};

use crate::violation::{Rule, Violations};

const HARDWARE_LEVELS: &[&str] = &["0", "1", "2", "5", "6", "1+0", "5+0", "6+0"];
const SOFTWARE_LEVELS: &[&str] = &["0", "1", "1+0"];
const MAX_NAME_CHARS: usize = 64;
const MAX_SOFTWARE_VOLUMES: usize = 2;

pub(crate) fn hardware_volumes(raid: &Raid) -> &[HardwareRaidVolume] {
    raid.hardware.as_ref().map_or(&[], |hardware| &hardware.volumes)
}

pub(crate) fn check(raid: &Raid, found: &mut Violations) {
    let hardware = hardware_volumes(raid);
    let software = raid.software.as_ref().map_or(&[][..], |software| &software.volumes);
    if !hardware.is_empty() && !software.is_empty() {
        let message = "may have hardware volumes or software volumes, but not both";
        found.add(Rule::RaidBothKinds, "spec.raid", message);
    }
    if software.len() > MAX_SOFTWARE_VOLUMES {
        let message = format!("may have at most {MAX_SOFTWARE_VOLUMES} entries");
        found.add(Rule::RaidLimit, "spec.raid.software.volumes", message);
    }
    for (index, volume) in hardware.iter().enumerate() {
        check_hardware_volume(volume, &format!("spec.raid.hardware.volumes[{index}]"), found);
    }
    for (index, volume) in software.iter().enumerate() {
        check_software_volume(volume, &format!("spec.raid.software.volumes[{index}]"), found);
    }
}

fn check_hardware_volume(volume: &HardwareRaidVolume, at: &str, found: &mut Violations) {
    check_level(&volume.level, HARDWARE_LEVELS, at, found);
    if volume.name.chars().count() > MAX_NAME_CHARS {
        let message = format!("may have at most {MAX_NAME_CHARS} characters");
        found.add(Rule::RaidLimit, format!("{at}.name"), message);
    }
    let named = volume.physical_disks.len();
    if named > 0 && volume.controller.is_empty() {
        let message = "is required when physical disks are named";
        found.add(Rule::RaidControllerMissing, format!("{at}.controller"), message);
    }
    let field = format!("{at}.number_of_physical_disks");
    match volume.number_of_physical_disks {
        Some(0) => found.add(Rule::RaidDiskCount, field, "must be at least 1"),
        Some(count) if named > 0 && usize::try_from(count) != Ok(named) => {
            let message = format!("is {count}, but the list of physical disks has {named}");
            found.add(Rule::RaidDiskCount, field, message);
        }
        _ => {}
    }
}

fn check_software_volume(volume: &SoftwareRaidVolume, at: &str, found: &mut Violations) {
    check_level(&volume.level, SOFTWARE_LEVELS, at, found);
    if volume.physical_disks.len() == 1 {
        let message = "must have at least 2 entries";
        found.add(Rule::RaidDiskCount, format!("{at}.physical_disks"), message);
    }
}

fn check_level(level: &str, allowed: &[&str], at: &str, found: &mut Violations) {
    if !allowed.contains(&level) {
        let message = format!("must be one of {}", allowed.join(", "));
        found.add(Rule::RaidLevelInvalid, format!("{at}.level"), message);
    }
}
