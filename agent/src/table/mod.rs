//! Partition tables. Their content comes from outside, so every number in them is suspect.

pub mod gpt;
pub mod mbr;

use std::ops::Range;

use anyhow::Result;

use self::gpt::Gpt;
use self::mbr::Mbr;
use crate::disk::{Geometry, ReadAt};

/// Bytes to put at an offset of the disk.
pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Patch {
    pub fn zeros(area: Range<u64>) -> Self {
        Self { offset: area.start, bytes: vec![0; (area.end - area.start) as usize] }
    }
}

pub struct Partition {
    /// In bytes.
    pub area: Range<u64>,
    /// Empty in an MBR.
    pub name: String,
    pub is_efi_system: bool,
}

/// What a new partition is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Data,
    EfiSystem,
    Raid,
}

/// What any table on the disk points to, even a backup whose primary is gone.
pub fn areas(disk: &mut dyn ReadAt, geometry: Geometry) -> Result<Vec<Range<u64>>> {
    let Geometry { size, sector_size } = geometry;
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
