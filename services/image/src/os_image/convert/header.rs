//! Refuses images that name other files. qemu-img would open those on this machine, and copy them
//! into the disk that it makes.

use super::LARGEST_DISK;
use crate::os_image::failure::Failure;
use crate::os_image::sniff::Format;

const QCOW2_DATA_FILE: u64 = 1 << 2;
/// Dirty, corrupt, data file, compression type and extended L2 entries.
const QCOW2_KNOWN_FEATURES: u64 = 0b1_1111;
/// Where QEMU looks for a parent, whatever the header says.
const VMDK_DESCRIPTOR: std::ops::Range<usize> = 512..21 * 512;

pub fn check(format: Format, head: &[u8]) -> Result<(), Failure> {
    let disk_size = match format {
        Format::Raw => return Ok(()),
        _ if head.len() < 512 => Err("is cut short"),
        Format::Qcow2 => qcow2(head),
        Format::Vdi => vdi(head),
        Format::Vmdk => vmdk(head),
    };
    match disk_size.map_err(|flaw| Failure::Flawed(format, flaw))? {
        ..=LARGEST_DISK => Ok(()),
        _ => Err(Failure::TooLarge),
    }
}

/// Each of these returns the size of the disk.
fn qcow2(head: &[u8]) -> Result<u64, &'static str> {
    let number = |at: usize, length: usize| big_endian(head[at..at + length].iter());
    let incompatible_features = match number(4, 4) {
        2 => 0,
        3 => number(72, 8),
        _ => return Err("is of an unknown version"),
    };
    if number(8, 8) != 0 {
        Err("has a backing file")
    } else if incompatible_features & QCOW2_DATA_FILE != 0 {
        Err("has an external data file")
    } else if incompatible_features & !QCOW2_KNOWN_FEATURES != 0 {
        Err("uses unknown features")
    } else if number(32, 4) != 0 {
        Err("is encrypted")
    } else {
        Ok(number(24, 8))
    }
}

fn vdi(head: &[u8]) -> Result<u64, &'static str> {
    const DYNAMIC: u64 = 1;
    const STATIC: u64 = 2;
    match little_endian(&head[0x4c..0x50]) {
        DYNAMIC | STATIC => Ok(little_endian(&head[0x170..0x178])),
        _ => Err("holds only the changes to another image"),
    }
}

fn vmdk(head: &[u8]) -> Result<u64, &'static str> {
    let descriptor = &head[VMDK_DESCRIPTOR.start..VMDK_DESCRIPTOR.end.min(head.len())];
    let descriptor = String::from_utf8_lossy(descriptor).to_ascii_lowercase();
    let kind = descriptor.lines().find_map(|line| line.trim().strip_prefix("createtype"));
    let kind = kind.unwrap_or_default().trim_matches([' ', '=', '"']);
    // Without sectors of its own, it stands for the files that its descriptor lists.
    let sectors = little_endian(&head[12..20]);
    let stands_alone = sectors > 0
        && matches!(kind, "monolithicsparse" | "streamoptimized")
        && !descriptor.contains("parentfilenamehint");
    stands_alone.then_some(sectors.saturating_mul(512)).ok_or("refers to other files")
}

fn big_endian<'a>(bytes: impl Iterator<Item = &'a u8>) -> u64 {
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn little_endian(bytes: &[u8]) -> u64 {
    big_endian(bytes.iter().rev())
}
