//! Installed memory.

use std::fs;
use std::path::Path;

use crate::init::sysfs;

const MEMORY_DEVICE: u8 = 17;

/// From the firmware's list of modules if it has one: the kernel counts only what it may use.
pub fn mebibytes(root: &Path) -> u64 {
    let table = fs::read(root.join("sys/firmware/dmi/tables/DMI")).unwrap_or_default();
    let modules = structures(&table).filter(|structure| structure[0] == MEMORY_DEVICE);
    match modules.filter_map(module_mebibytes).sum() {
        0 => usable_kibibytes(root).unwrap_or(0) / 1024,
        installed => installed,
    }
}

/// The fixed part of each SMBIOS structure. Strings follow it, up to two zeros.
fn structures(mut table: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = table.get(1).filter(|&&length| length >= 4)?;
        let (structure, rest) = table.split_at_checked(usize::from(*length))?;
        table = &rest[rest.windows(2).position(|pair| pair == [0, 0])? + 2..];
        Some(structure)
    })
}

fn module_mebibytes(module: &[u8]) -> Option<u64> {
    match u16::from_le_bytes(*module.get(0x0c..)?.first_chunk()?) {
        // In KiB, as only a firmware's flash chip is, or unknown.
        0x8000.. => None,
        0x7fff => Some(u32::from_le_bytes(*module.get(0x1c..)?.first_chunk()?).into()),
        size => Some(size.into()),
    }
}

fn usable_kibibytes(root: &Path) -> Option<u64> {
    let text = sysfs::text(root.join("proc/meminfo"));
    text.lines()
        .find_map(|line| line.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok())
}
