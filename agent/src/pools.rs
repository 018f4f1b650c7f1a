//! Recognises the RAID arrays and LVM volume groups that a disk is part of.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;

use crate::disk::{Geometry, OpenDisk, ReadAt};
use crate::table;

const MD_MAGIC: [u8; 4] = 0xa92b_4efc_u32.to_le_bytes();
const LVM_METADATA_MAGIC: &[u8] = b" LVM2 x[5A%r0N*>";
/// One page in, and pages have 64 KiB under some arm64 kernels.
const LVM_METADATA_OFFSETS: [u64; 2] = [4096, 65_536];

/// Each is named as in "RAID array 0f1e…", the same on all its members.
pub fn of(disk: &mut OpenDisk<'_>) -> Result<BTreeSet<String>> {
    let mut pools = BTreeSet::new();
    let geometry @ Geometry { size, .. } = disk.geometry;
    let mut areas = table::areas(disk, geometry)?;
    areas.push(0..size);
    for area in areas.into_iter().filter(|area| area.start < area.end.min(size)) {
        let area = area.start..area.end.min(size);
        pools.extend(arrays(disk, &area)?.into_iter().map(|id| format!("RAID array {id}")));
        for offset in LVM_METADATA_OFFSETS {
            let group = volume_group(disk, area.start + offset)?;
            pools.extend(group.map(|id| format!("LVM volume group {id}")));
        }
    }
    Ok(pools)
}

fn arrays(disk: &mut dyn ReadAt, area: &Range<u64>) -> Result<Vec<String>> {
    let from_end =
        |unit: u64, back: u64| ((area.end - area.start) / unit * unit).saturating_sub(back);
    let mut ids = Vec::new();
    // Where versions 1.1, 1.2, 1.0 and 0.90 keep their superblock.
    for offset in [0, 4096, from_end(4096, 8192), from_end(65_536, 65_536)] {
        let block = disk.read_at(area.start + offset, 64)?;
        match (block.starts_with(&MD_MAGIC), block[4]) {
            (true, 0) => ids.push(hex::encode([&block[20..24], &block[52..64]].concat())),
            (true, _) => ids.push(hex::encode(&block[16..32])),
            (false, _) => {}
        }
    }
    Ok(ids)
}

fn volume_group(disk: &mut dyn ReadAt, header_at: u64) -> Result<Option<String>> {
    let header = disk.read_at(header_at, 48)?;
    if !header[4..].starts_with(LVM_METADATA_MAGIC) {
        return Ok(None);
    }
    let text_at = u64::from_le_bytes(std::array::from_fn(|byte| header[40 + byte]));
    // The group's description begins with its name and then its ID.
    let text = disk.read_at(header_at.saturating_add(text_at), 512)?;
    let text = String::from_utf8_lossy(&text);
    let id = text.split_once("id = \"").and_then(|(_, rest)| rest.split_once('"'));
    Ok(id.map(|(id, _)| id.escape_default().to_string()))
}
