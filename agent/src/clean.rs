//! Erases partition tables and signatures. The data between them stays.

use std::ops::Range;

use anyhow::Result;
use rackwright_proto::hardware::v1::Disk;

use crate::Machine;
use crate::disk::{GIB, Geometry, MIB, OpenDisk};
use crate::job::Job;
use crate::table::gpt::Gpt;
use crate::table::mbr::Mbr;

/// Covers partition tables, file systems, LVM, LUKS, and RAID superblocks 1.1 and 1.2.
const START_LENGTH: u64 = MIB;
/// Covers the backup GPT, ZFS labels, RAID superblocks 0.9 and 1.0, and firmware RAID.
const END_LENGTH: u64 = 2 * MIB;
/// Signatures further in: VMFS, the second LUKS2 header, and the copies of Ceph's label.
const OUTLIERS: [u64; 7] = [MIB, 2 * MIB, 4 * MIB, GIB, 10 * GIB, 100 * GIB, 1000 * GIB];
const OUTLIER_LENGTH: u64 = 4096;

pub fn clean(machine: &dyn Machine, disks: &[Disk], job: &Job) -> Result<()> {
    for (done, disk) in open_all(machine, disks.iter(), job)?.iter_mut().enumerate() {
        job.set_percent((100 * done / disks.len()) as u32);
        erase(disk, job)?;
    }
    Ok(())
}

/// All before any is erased, so that one that cannot be opened leaves the others as they were.
pub fn open_all<'a>(
    machine: &dyn Machine,
    disks: impl Iterator<Item = &'a Disk>,
    job: &'a Job,
) -> Result<Vec<OpenDisk<'a>>> {
    disks.map(|disk| OpenDisk::open(machine, disk, job)).collect()
}

pub fn erase(disk: &mut OpenDisk<'_>, job: &Job) -> Result<()> {
    job.announce(&format!("cleaning {}", disk.name));
    let size = disk.geometry.size;
    // The tables go last, so that cleaning can be cut short and still find everything next time.
    for areas in [areas_in_tables(disk)?, vec![Range { start: 0, end: size }]] {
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

/// What any table on the disk points to, even a backup whose primary is gone.
fn areas_in_tables(disk: &mut OpenDisk<'_>) -> Result<Vec<Range<u64>>> {
    let Geometry { size, sector_size } = disk.geometry;
    let mbr = Mbr::read(disk, 0)?;
    let mut areas: Vec<_> =
        mbr.partitions(disk, sector_size)?.into_iter().map(|it| it.area).collect();
    areas.extend(mbr.containers(sector_size));
    for sector in [1, (size / sector_size).saturating_sub(1)] {
        let Some(gpt) = Gpt::read(disk, sector, sector_size)? else { continue };
        let partitions = gpt.partitions().into_iter().map(|partition| partition.area);
        // The backup is in the middle of a disk that was written from a smaller image.
        for area in partitions.chain((sector == 1).then(|| gpt.other_header())) {
            if !areas.contains(&area) {
                areas.push(area);
            }
        }
    }
    Ok(areas)
}
