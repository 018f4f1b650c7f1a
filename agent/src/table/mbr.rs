//! The master boot record, and its chain of logical partitions.

use std::ops::Range;

use anyhow::{Context, Result};

use super::{Partition, Patch};
use crate::disk::{Geometry, ReadAt};

const ENTRIES_OFFSET: usize = 446;
const ENTRY_SIZE: usize = 16;
const SIGNATURE: [u8; 2] = [0x55, 0xaa];
const EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];
const LINUX: u8 = 0x83;
const PROTECTIVE: u8 = 0xee;
const EFI_SYSTEM: u8 = 0xef;
/// Ends a chain that loops. Linux itself looks no further.
const MOST_LOGICAL_PARTITIONS: usize = 256;

#[derive(Clone, Copy, Default)]
struct Entry {
    status: u8,
    kind: u8,
    start: u32,
    sectors: u32,
}

impl Entry {
    fn area(&self, base: u64, sector_size: u64) -> Range<u64> {
        let start = base + u64::from(self.start) * sector_size;
        start..start + u64::from(self.sectors) * sector_size
    }

    fn patch(&self, slot: usize) -> Patch {
        // The cylinder, head and sector values that mean "see the block address".
        let first = if self.kind == PROTECTIVE { [0, 2, 0] } else { [0xfe, 0xff, 0xff] };
        let last = if self.kind == PROTECTIVE { [0xff; 3] } else { first };
        let (start, sectors) = (self.start.to_le_bytes(), self.sectors.to_le_bytes());
        let bytes = [&[self.status][..], &first, &[self.kind], &last, &start, &sectors].concat();
        Patch { offset: (ENTRIES_OFFSET + slot * ENTRY_SIZE) as u64, bytes }
    }
}

#[derive(Default)]
pub struct Mbr([Entry; 4]);

impl Mbr {
    /// Reads the record at an offset. It is empty if the sector holds something else.
    pub fn read(source: &mut dyn ReadAt, offset: u64) -> Result<Self> {
        let sector = source.read_at(offset, 512)?;
        let entries: [Entry; 4] = std::array::from_fn(|slot| {
            let raw = &sector[ENTRIES_OFFSET + slot * ENTRY_SIZE..];
            let number = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| raw[at + byte]));
            Entry { status: raw[0], kind: raw[4], start: number(8), sectors: number(12) }
        });
        // The boot sector of a file system has the signature too, but code where the entries go.
        let plausible = entries.iter().all(|entry| matches!(entry.status, 0 | 0x80));
        Ok(if plausible && sector.ends_with(&SIGNATURE) { Self(entries) } else { Self::default() })
    }

    fn used(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(|entry| entry.sectors > 0)
    }

    pub fn is_empty(&self) -> bool {
        self.used().next().is_none()
    }

    pub fn announces_gpt(&self) -> bool {
        self.used().any(|entry| entry.kind == PROTECTIVE)
    }

    /// Where the last primary or extended partition ends.
    pub fn end(&self, sector_size: u64) -> u64 {
        self.used().map(|entry| entry.area(0, sector_size).end).max().unwrap_or(0)
    }

    /// The extended partitions, which hold the logical ones.
    pub fn containers(&self, sector_size: u64) -> impl Iterator<Item = Range<u64>> {
        let extended = self.used().filter(|entry| EXTENDED.contains(&entry.kind));
        extended.map(move |entry| entry.area(0, sector_size))
    }

    /// The primary and logical partitions.
    pub fn partitions(&self, source: &mut dyn ReadAt, sector_size: u64) -> Result<Vec<Partition>> {
        let mut partitions: Vec<_> = self.own_partitions(0, sector_size).collect();
        for container in self.containers(sector_size) {
            let mut offset = container.start;
            for _ in 0..MOST_LOGICAL_PARTITIONS {
                let link = Self::read(source, offset)?;
                partitions.extend(link.own_partitions(offset, sector_size));
                let Some(next) = link.containers(sector_size).next() else { break };
                offset = container.start + next.start;
            }
        }
        Ok(partitions)
    }

    fn own_partitions(&self, base: u64, sector_size: u64) -> impl Iterator<Item = Partition> {
        self.used().filter(|entry| entry.kind != PROTECTIVE && !EXTENDED.contains(&entry.kind)).map(
            move |entry| Partition {
                area: entry.area(base, sector_size),
                name: String::new(),
                is_efi_system: entry.kind == EFI_SYSTEM,
            },
        )
    }

    /// How far into a disk an MBR reaches: 2 TiB, with 512-byte sectors.
    pub fn usable_end(disk: Geometry) -> u64 {
        disk.size.min(u64::from(u32::MAX) * disk.sector_size)
    }

    pub fn add(&self, area: &Range<u64>, sector_size: u64) -> Result<Patch> {
        let slot = self.0.iter().position(|entry| entry.sectors == 0);
        let slot = slot.context("all four entries of the image's MBR are in use")?;
        let start = u32::try_from(area.start / sector_size)?;
        let sectors = u32::try_from((area.end - area.start) / sector_size)?;
        Ok(Entry { status: 0, kind: LINUX, start, sectors }.patch(slot))
    }

    /// Makes the record protect a GPT that fills the disk. A hybrid record is left as it is.
    pub fn protect(&self, disk: Geometry) -> Vec<Patch> {
        if self.used().count() > 1 {
            return Vec::new();
        }
        let slot = self.0.iter().position(|entry| entry.sectors > 0).unwrap_or(0);
        let sectors = u32::try_from(disk.size / disk.sector_size - 1).unwrap_or(u32::MAX);
        let entry = Entry { status: self.0[slot].status, kind: PROTECTIVE, start: 1, sectors };
        vec![entry.patch(slot), Patch { offset: 510, bytes: SIGNATURE.into() }]
    }
}
