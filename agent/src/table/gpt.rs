//! The GUID partition table.

use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use gptman::{GPTHeader, GPTPartitionEntry};
use uuid::{Uuid, uuid};

use super::{Partition, Patch, Role};
use crate::disk::{Geometry, MIB, ReadAt};

const ENTRY_SIZE: u32 = 128;
/// Far above the usual 128, and bounds what a damaged header can make us read.
const MOST_ENTRIES: u32 = 8192;
const LINUX_DATA: Uuid = uuid!("0fc63daf-8483-4772-8e79-3d69d8477de4");
const LINUX_RAID: Uuid = uuid!("a19d880f-05fc-4d3b-a006-743f0f84911e");
const EFI_SYSTEM: Uuid = uuid!("c12a7328-f81f-11d2-ba4b-00a0c93ec93b");

pub struct Gpt {
    header: GPTHeader,
    entries: Vec<GPTPartitionEntry>,
    sector_size: u64,
}

impl Gpt {
    /// A table without partitions. [`Self::patches`] fits it to a disk.
    pub fn blank(sector_size: u64) -> Self {
        const ENTRIES: u32 = 128;
        let header = GPTHeader {
            signature: *b"EFI PART",
            revision: [0, 0, 1, 0],
            header_size: 92,
            crc32_checksum: 0,
            reserved: [0; 4],
            primary_lba: 1,
            backup_lba: 0,
            first_usable_lba: MIB / sector_size,
            last_usable_lba: 0,
            disk_guid: Uuid::new_v4().to_bytes_le(),
            partition_entry_lba: 2,
            number_of_partition_entries: ENTRIES,
            size_of_partition_entry: ENTRY_SIZE,
            partition_entry_array_crc32: 0,
        };
        Self { header, entries: vec![GPTPartitionEntry::empty(); ENTRIES as usize], sector_size }
    }

    /// Reads the copy whose header is in the given sector, if there is an intact one.
    pub fn read(source: &mut dyn ReadAt, sector: u64, sector_size: u64) -> Result<Option<Self>> {
        let raw = source.read_at(sector.saturating_mul(sector_size), sector_size)?;
        let Ok(header) = GPTHeader::read_from(&mut Cursor::new(raw)) else { return Ok(None) };
        let count = header.number_of_partition_entries;
        if header.size_of_partition_entry != ENTRY_SIZE || count > MOST_ENTRIES {
            return Ok(None);
        }
        let offset = header.partition_entry_lba.saturating_mul(sector_size);
        let mut array = source.read_at(offset, u64::from(count * ENTRY_SIZE))?;
        // For each entry, gptman reads as many bytes as its type has in memory, which is more.
        array.extend([0; size_of::<GPTPartitionEntry>()]);
        let from_start = GPTHeader { partition_entry_lba: 0, ..header.clone() };
        let entries = from_start.read_partitions(&mut Cursor::new(array), sector_size).ok();
        Ok(entries.map(|entries| Self { header, entries, sector_size }))
    }

    pub fn partitions(&self) -> Vec<Partition> {
        let partition = |entry: &GPTPartitionEntry| Partition {
            area: self.area(entry.starting_lba, entry.ending_lba),
            name: entry.partition_name.to_string(),
            is_efi_system: entry.partition_type_guid == EFI_SYSTEM.to_bytes_le(),
        };
        self.entries.iter().filter(|entry| entry.is_used()).map(partition).collect()
    }

    fn area(&self, first: u64, last: u64) -> Range<u64> {
        let offset = |sector: u64| sector.saturating_mul(self.sector_size);
        offset(first)..offset(last.saturating_add(1))
    }

    /// Where the header of the other copy is said to be.
    pub fn other_header(&self) -> Range<u64> {
        self.area(self.header.backup_lba, self.header.backup_lba)
    }

    /// Where partitions must end, to leave room for the backup at the end of the disk.
    pub fn usable_end(&self, disk: Geometry) -> u64 {
        let array = (self.entries.len() as u64 * u64::from(ENTRY_SIZE)).div_ceil(self.sector_size);
        (disk.size / self.sector_size).saturating_sub(array + 1) * self.sector_size
    }

    pub fn add(&mut self, area: &Range<u64>, role: Role, name: &str) -> Result<()> {
        let kind = match role {
            Role::Data => LINUX_DATA,
            Role::EfiSystem => EFI_SYSTEM,
            Role::Raid => LINUX_RAID,
        };
        // After the last one, so that numbers follow the order on disk where they can.
        let last_used = self.entries.iter().rposition(GPTPartitionEntry::is_used);
        let slot = (last_used.unwrap_or(0)..self.entries.len())
            .chain(0..self.entries.len())
            .find(|&slot| self.entries[slot].is_unused())
            .context("every entry of the image's GPT is in use")?;
        self.entries[slot] = GPTPartitionEntry {
            partition_type_guid: kind.to_bytes_le(),
            unique_partition_guid: Uuid::new_v4().to_bytes_le(),
            starting_lba: area.start / self.sector_size,
            ending_lba: area.end / self.sector_size - 1,
            attribute_bits: 0,
            partition_name: name.into(),
        };
        Ok(())
    }

    /// Both copies of the table, stretched over the disk.
    pub fn patches(&self, disk: Geometry) -> Result<Vec<Patch>> {
        let last = disk.size / self.sector_size - 1;
        let backup_array = self.usable_end(disk) / self.sector_size;
        let primary = GPTHeader {
            primary_lba: 1,
            backup_lba: last,
            last_usable_lba: backup_array - 1,
            ..self.header.clone()
        };
        let backup = GPTHeader {
            primary_lba: last,
            backup_lba: 1,
            partition_entry_lba: backup_array,
            ..primary.clone()
        };
        let mut recorder = Recorder::default();
        for mut header in [backup, primary] {
            header.write_into(&mut recorder, self.sector_size, &self.entries)?;
        }
        for Patch { bytes, .. } in &mut recorder.patches {
            bytes.resize(bytes.len().next_multiple_of(self.sector_size as usize), 0);
        }
        Ok(recorder.patches)
    }
}

/// Collects what would be written to a disk.
#[derive(Default)]
struct Recorder {
    position: u64,
    patches: Vec<Patch>,
}

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.patches.last_mut() {
            Some(last) if last.offset + last.bytes.len() as u64 == self.position => {
                last.bytes.extend_from_slice(bytes);
            }
            _ => self.patches.push(Patch { offset: self.position, bytes: bytes.into() }),
        }
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Recorder {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(position) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.position = position;
        Ok(position)
    }
}
