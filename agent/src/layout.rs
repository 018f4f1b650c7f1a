//! Plans the changes that fit an image to its disk and add the config drive. Writes nothing.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use crate::config_drive::{self, LABEL, PARTITION_SIZE};
use crate::disk::{Geometry, MIB, ReadAt, show_size};
use crate::table::gpt::Gpt;
use crate::table::mbr::Mbr;
use crate::table::{Partition, Patch, Role};

/// What to write over the image, in order, once it is on the disk.
pub fn plan(
    image: &mut dyn ReadAt,
    image_size: u64,
    disk: Geometry,
    config_drive: Option<&[u8]>,
) -> Result<Vec<Patch>> {
    let (mbr, mut gpt) = read_table(image, image_size, disk.sector_size)?;
    let (partitions, usable_end) = match &gpt {
        Some(gpt) => (gpt.partitions(), gpt.usable_end(disk)),
        None => (mbr.partitions(image, disk.sector_size)?, disk.size),
    };
    let last_end = partitions.iter().map(|partition| partition.area.end).max();
    let mut used_end = last_end.context("the image's partition table is empty")?;
    if gpt.is_none() {
        used_end = used_end.max(mbr.end(disk.sector_size));
    }
    ensure!(
        used_end <= image_size,
        "the image is cut short: it has {image_size} bytes, but its partitions need {used_end}"
    );
    ensure!(used_end <= usable_end, "the disk has no room for the backup GPT after the image");

    let mut patches = Vec::new();
    let old_backup = gpt.as_ref().map(Gpt::other_header);
    let old_backup = old_backup.filter(|old| old.start >= used_end && old.end <= image_size);
    patches.extend(old_backup.map(Patch::zeros));

    if let Some(drive) = config_drive {
        let area = match find_config_partition(image, &partitions)? {
            Some(area) => area,
            None => {
                let end = if gpt.is_some() { usable_end } else { Mbr::usable_end(disk) };
                let area = new_config_partition(used_end..end)?;
                match &mut gpt {
                    Some(gpt) => gpt.add(&area, Role::Data, LABEL),
                    None => mbr.add(&area, disk.sector_size).map(|entry| patches.push(entry)),
                }
                .context("cannot add a partition for the config drive")?;
                area
            }
        };
        patches.extend(fill(area, drive)?);
    }
    if let Some(gpt) = gpt {
        patches.extend(gpt.patches(disk)?);
        patches.extend(mbr.protect(disk));
    }
    Ok(patches)
}

/// Where the image has the partition that UEFI boots from.
pub fn efi_partition(image: &mut dyn ReadAt, size: u64, sector_size: u64) -> Result<Range<u64>> {
    let partitions = match read_table(image, size, sector_size)? {
        (_, Some(gpt)) => gpt.partitions(),
        (mbr, None) => mbr.partitions(image, sector_size)?,
    };
    let found = partitions.into_iter().find(|it| it.is_efi_system && !it.area.is_empty());
    let area = found.context("the image has no EFI system partition")?.area;
    ensure!(area.end <= size, "the image is cut short within its EFI system partition");
    Ok(area)
}

fn read_table(image: &mut dyn ReadAt, size: u64, sector_size: u64) -> Result<(Mbr, Option<Gpt>)> {
    let mismatch = |made_for: u64| {
        format!("the image is made for {made_for}-byte sectors, but the disk's have {sector_size}")
    };
    let mbr = Mbr::read(image, 0)?;
    if !mbr.is_empty() && !mbr.announces_gpt() {
        // An MBR does not record its sector size, but too large a one overshoots the image.
        ensure!(mbr.end(sector_size) <= size || mbr.end(512) > size, mismatch(512));
        return Ok((mbr, None));
    }
    if let Some(gpt) = Gpt::read(image, 1, sector_size)? {
        return Ok((mbr, Some(gpt)));
    }
    for other in [512, 4096] {
        ensure!(Gpt::read(image, 1, other)?.is_none(), mismatch(other));
    }
    ensure!(mbr.is_empty(), "the image's GPT is damaged");
    bail!("the image has no partition table, so it is not a whole-disk image")
}

fn find_config_partition(
    image: &mut dyn ReadAt,
    partitions: &[Partition],
) -> Result<Option<Range<u64>>> {
    let mut found = None;
    for Partition { area, name, .. } in partitions.iter().filter(|it| !it.area.is_empty()) {
        if name.eq_ignore_ascii_case(LABEL) || config_drive::is_labelled(image, area)? {
            ensure!(found.is_none(), "the image has more than one {LABEL} partition");
            found = Some(area.clone());
        }
    }
    Ok(found)
}

/// At the far end, so that the image's last partition can grow into the rest.
fn new_config_partition(free: Range<u64>) -> Result<Range<u64>> {
    let start = free.end.saturating_sub(PARTITION_SIZE) / MIB * MIB;
    ensure!(
        start >= free.start,
        "the disk has no room for the config drive: it needs {} after the image's last \
         partition, and has {}",
        show_size(PARTITION_SIZE + free.end % MIB),
        show_size(free.end.saturating_sub(free.start)),
    );
    Ok(start..start + PARTITION_SIZE)
}

/// Puts the drive in a partition, with zeros over any signature that was at either end.
fn fill(area: Range<u64>, drive: &[u8]) -> Result<[Patch; 2]> {
    let (needed, room) = (drive.len() as u64, area.end - area.start);
    ensure!(
        needed <= room,
        "the config drive ({}) is larger than the {LABEL} partition ({})",
        show_size(needed),
        show_size(room),
    );
    let mut bytes = drive.to_vec();
    bytes.resize(needed.max(MIB).min(room) as usize, 0);
    Ok([Patch::zeros(area.end - MIB.min(room)..area.end), Patch { offset: area.start, bytes }])
}
