//! FAT12 and FAT16, with long names.
//!
//! The `fatfs` crate does not tell where it puts a file, and gives `.` and `..` long names, which
//! `fsck.fat` takes for damage.

use std::iter;

use super::{File, Layout, Node, directories, put};

const SECTOR: u32 = 512;
const SECTORS_PER_TRACK: u32 = 32;
/// Just the boot sector, as the specification advises for FAT12 and FAT16.
const RESERVED_SECTORS: u32 = 1;
const ENTRY: usize = 32;
const ROOT_ENTRIES: u32 = 512;
const ROOT_SECTORS: u32 = ROOT_ENTRIES * ENTRY as u32 / SECTOR;
const FIRST_CLUSTER: u32 = 2;
const FIXED_DISK: u8 = 0xf8;
const END_OF_CHAIN: u16 = 0xffff;
/// 1 January 2000.
const DATE: u16 = (20 << 9) | (1 << 5) | 1;

/// The number of clusters decides the width of the table, at 4085 and 65525. Drivers differ on the
/// exact numbers, so these stay clear of them.
const MOST_FOR_FAT12: u32 = 4000;
const FEWEST_FOR_FAT16: u32 = 4160;
const MOST_FOR_FAT16: u32 = 65_000;

/// `None` if the files need more than FAT16 holds, which is nearly 2 GiB.
pub fn layout(files: &[File]) -> Option<Layout> {
    let tree = directories(files);
    let subdirectories = tree.len() as u32 - 1;
    let geometry = Geometry::fitting(files, subdirectories)?;

    let mut table = vec![0xff00 | u16::from(FIXED_DISK), END_OF_CHAIN];
    table.extend(iter::repeat_n(END_OF_CHAIN, subdirectories as usize));
    let mut first_clusters = Vec::new();
    for file in files {
        let first = table.len() as u32;
        let end = first + geometry.clusters_for(file);
        table.extend((first + 1..end).map(|next| next as u16).chain([END_OF_CHAIN]));
        first_clusters.push(first);
    }

    let mut head = vec![0; geometry.offset_of(FIRST_CLUSTER + subdirectories) as usize];
    put(&mut head, 0, &geometry.boot_sector());
    let table = geometry.pack(table);
    for copy in 0..2 {
        let sector = RESERVED_SECTORS + copy * geometry.table_sectors();
        put(&mut head, (sector * SECTOR) as usize, &table);
    }

    // The root has an area of its own, and goes by the number 0.
    let cluster_of = |index: usize| if index == 0 { 0 } else { FIRST_CLUSTER + index as u32 - 1 };
    let entry = |name: [u8; 11], node| match node {
        Node::Directory(index) => short_entry(name, 0x10, cluster_of(index), 0),
        Node::File(index) => short_entry(name, 0x20, first_clusters[index], files[index].size),
    };
    for (index, directory) in tree.iter().enumerate() {
        let mut entries = Vec::new();
        let mut offset = (geometry.first_data_sector() - ROOT_SECTORS) * SECTOR;
        if index > 0 {
            offset = geometry.offset_of(cluster_of(index));
            entries.push(entry(*b".          ", Node::Directory(index)));
            entries.push(entry(*b"..         ", Node::Directory(directory.parent)));
        }
        for (ordinal, (name, &node)) in (1..).zip(&directory.children) {
            let short = short_name(name, ordinal);
            entries.extend(long_entries(name, short));
            entries.push(entry(short, node));
        }
        put(&mut head, offset as usize, entries.as_flattened());
    }
    let offsets = first_clusters.into_iter().map(|first| geometry.offset_of(first).into());
    Some(Layout { head, offsets: offsets.collect(), size: (geometry.sectors() * SECTOR).into() })
}

struct Geometry {
    sectors_per_cluster: u32,
    clusters: u32,
}

impl Geometry {
    fn fitting(files: &[File], subdirectories: u32) -> Option<Self> {
        [4, 8, 16, 32, 64].into_iter().find_map(|sectors_per_cluster| {
            let empty = Self { sectors_per_cluster, clusters: 0 };
            let used = subdirectories + files.iter().map(|f| empty.clusters_for(f)).sum::<u32>();
            let clusters = match used {
                few @ ..=MOST_FOR_FAT12 => few,
                many => many.max(FEWEST_FOR_FAT16),
            };
            (clusters <= MOST_FOR_FAT16).then_some(Self { clusters, ..empty })
        })
    }

    /// The file must not be empty.
    fn clusters_for(&self, file: &File) -> u32 {
        file.size.div_ceil(self.sectors_per_cluster * SECTOR)
    }

    fn table_bits(&self) -> u32 {
        if self.clusters <= MOST_FOR_FAT12 { 12 } else { 16 }
    }

    /// With room for the clusters that fill up the last track.
    fn table_sectors(&self) -> u32 {
        let spare = SECTORS_PER_TRACK / self.sectors_per_cluster;
        ((FIRST_CLUSTER + self.clusters + spare) * self.table_bits()).div_ceil(8 * SECTOR)
    }

    fn first_data_sector(&self) -> u32 {
        RESERVED_SECTORS + 2 * self.table_sectors() + ROOT_SECTORS
    }

    /// Whole tracks, which mtools insists on.
    fn sectors(&self) -> u32 {
        let used = self.first_data_sector() + self.clusters * self.sectors_per_cluster;
        used.next_multiple_of(SECTORS_PER_TRACK)
    }

    fn offset_of(&self, cluster: u32) -> u32 {
        (self.first_data_sector() + (cluster - FIRST_CLUSTER) * self.sectors_per_cluster) * SECTOR
    }

    fn pack(&self, mut table: Vec<u16>) -> Vec<u8> {
        if self.table_bits() == 16 {
            return table.into_iter().flat_map(u16::to_le_bytes).collect();
        }
        table.resize(table.len().next_multiple_of(2), 0);
        let pairs = table.as_chunks().0.iter().flat_map(|&[first, second]| {
            let pair = u32::from(first & 0xfff) | (u32::from(second) << 12);
            pair.to_le_bytes().into_iter().take(3)
        });
        pairs.collect()
    }

    fn boot_sector(&self) -> [u8; SECTOR as usize] {
        let word = |number: u32| (number as u16).to_le_bytes();
        let mut sector = [0; SECTOR as usize];
        put(&mut sector, 0, b"\xeb\x3c\x90MSWIN4.1");
        put(&mut sector, 11, &word(SECTOR));
        sector[13] = self.sectors_per_cluster as u8;
        put(&mut sector, 14, &word(RESERVED_SECTORS));
        sector[16] = 2; // tables
        put(&mut sector, 17, &word(ROOT_ENTRIES));
        match u16::try_from(self.sectors()) {
            Ok(sectors) => put(&mut sector, 19, &sectors.to_le_bytes()),
            Err(_) => put(&mut sector, 32, &self.sectors().to_le_bytes()),
        }
        sector[21] = FIXED_DISK;
        put(&mut sector, 22, &word(self.table_sectors()));
        put(&mut sector, 24, &word(SECTORS_PER_TRACK));
        put(&mut sector, 26, &word(64)); // heads
        put(&mut sector, 36, b"\x80\0\x29RACKNO NAME    "); // drive, signature, serial, label
        put(&mut sector, 54, format!("FAT{}   ", self.table_bits()).as_bytes());
        put(&mut sector, 510, &[0x55, 0xaa]);
        sector
    }
}

/// The name itself if it fits in 8.3, else an alias that `ordinal` makes unique.
fn short_name(name: &str, ordinal: usize) -> [u8; 11] {
    let name = name.to_ascii_uppercase();
    let (base, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let padded = if base.len() <= 8 && extension.len() <= 3 {
        format!("{base:8}{extension:3}")
    } else {
        format!("{:8}{extension:3.3}", format!("{base:.6}~{ordinal}"))
    };
    let mut short = [0; 11];
    short.copy_from_slice(padded.as_bytes());
    short
}

fn short_entry(name: [u8; 11], attributes: u8, cluster: u32, size: u32) -> [u8; ENTRY] {
    let mut entry = [0; ENTRY];
    put(&mut entry, 0, &name);
    entry[11] = attributes;
    for created_read_written in [16, 18, 24] {
        put(&mut entry, created_read_written, &DATE.to_le_bytes());
    }
    put(&mut entry, 26, &(cluster as u16).to_le_bytes());
    put(&mut entry, 28, &size.to_le_bytes());
    entry
}

/// Each holds 13 characters, and the last part of the name comes first.
fn long_entries(name: &str, short: [u8; 11]) -> Vec<[u8; ENTRY]> {
    let checksum = short.into_iter().fold(0_u8, |sum, byte| sum.rotate_right(1).wrapping_add(byte));
    let count = name.len().div_ceil(13) as u8;
    let mut characters = name.encode_utf16().chain([0]).chain(iter::repeat(0xffff));
    let entries = (1..=count).map(|number| {
        let text: Vec<_> = characters.by_ref().take(13).flat_map(u16::to_le_bytes).collect();
        let mut entry = [0; ENTRY];
        entry[0] = if number == count { 0x40 | number } else { number };
        put(&mut entry, 1, &text[..10]);
        put(&mut entry, 11, &[0x0f, 0, checksum]);
        put(&mut entry, 14, &text[10..22]);
        put(&mut entry, 28, &text[22..]);
        entry
    });
    let mut entries: Vec<_> = entries.collect();
    entries.reverse();
    entries
}
