//! Erases partition tables and signatures. The data between them stays.

use std::ops::Range;

use anyhow::Result;

use crate::disk::{GIB, Geometry, MIB, OpenDisk};
use crate::table;

/// Covers partition tables, file systems, LVM, LUKS, and RAID superblocks 1.1 and 1.2.
const START_LENGTH: u64 = MIB;
/// Covers the backup GPT, ZFS labels, RAID superblocks 0.9 and 1.0, and firmware RAID.
const END_LENGTH: u64 = 2 * MIB;
/// Signatures further in: VMFS, the second LUKS2 header, and the copies of Ceph's label.
const OUTLIERS: [u64; 7] = [MIB, 2 * MIB, 4 * MIB, GIB, 10 * GIB, 100 * GIB, 1000 * GIB];
const OUTLIER_LENGTH: u64 = 4096;

pub fn erase(disk: &mut OpenDisk<'_>) -> Result<()> {
    let geometry @ Geometry { size, .. } = disk.geometry;
    // The tables go last, so that cleaning can be cut short and still find everything next time.
    for areas in [table::areas(disk, geometry)?, vec![Range { start: 0, end: size }]] {
        for area in areas.into_iter().filter(|area| area.start < area.end.min(size)) {
            let area = area.start..area.end.min(size);
            for offset in OUTLIERS.map(|outlier| area.start + outlier) {
                disk.zero(offset..area.end.min(offset + OUTLIER_LENGTH))?;
            }
            zero_ends(disk, area)?;
        }
        disk.sync()?;
    }
    Ok(())
}

pub fn zero_ends(disk: &mut OpenDisk<'_>, area: Range<u64>) -> Result<()> {
    let start_ends = area.end.min(area.start + START_LENGTH);
    disk.zero(area.end.saturating_sub(END_LENGTH).max(start_ends)..area.end)?;
    disk.zero(area.start..start_ends)
}
