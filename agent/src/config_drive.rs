//! The config drive: fetching it, recognising one, and making it readable on any disk.

use std::io::{Cursor, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fatfs::{Dir, FileSystem, FormatVolumeOptions, FsOptions, ReadWriteSeek};
use rackwright_proto::agent::v1::Deploy;

use crate::disk::{MIB, ReadAt, show_size};
use crate::download::RemoteFile;
use crate::job::Job;

pub const LABEL: &str = "config-2";
/// The size of a partition that is made for the drive.
pub const PARTITION_SIZE: u64 = 64 * MIB;

const ISO_BLOCK: usize = 2048;
const ISO_DESCRIPTORS: usize = 16 * ISO_BLOCK;
const DEEPEST_DIRECTORY: usize = 8;

/// Returns the verified drive, as a file system that mounts from a disk with such sectors.
pub fn of(order: &Deploy, sector_size: u64, job: &Arc<Job>) -> Result<Option<Vec<u8>>> {
    let Some(download) = &order.config_drive else { return Ok(None) };
    fetch(&mut RemoteFile::new("config drive", download, job)?, sector_size).map(Some)
}

fn fetch(file: &mut RemoteFile, sector_size: u64) -> Result<Vec<u8>> {
    let (size, limit) = (show_size(file.size), show_size(PARTITION_SIZE));
    ensure!(file.size <= PARTITION_SIZE, "the config drive ({size}) is larger than {limit}");
    let iso = file.read_at(0, file.size)?;
    file.verify(blake3::hash(&iso))?;
    if sector_size <= ISO_BLOCK as u64 {
        return Ok(iso);
    }
    // Linux cannot mount ISO 9660 from a device whose sectors are larger than its blocks.
    to_fat(&iso, sector_size)
        .with_context(|| format!("cannot rebuild the config drive for {sector_size}-byte sectors"))
}

/// Tells whether a partition holds a file system with the config drive's label.
pub fn is_labelled(source: &mut dyn ReadAt, partition: &Range<u64>) -> Result<bool> {
    // The offset and value of a magic number, then the offset and length of the label.
    const PLACES: [(usize, &[u8], usize, usize); 5] = [
        (ISO_DESCRIPTORS + 1, b"CD001", ISO_DESCRIPTORS + 40, 32),
        (54, b"FAT", 43, 11),
        (82, b"FAT32", 71, 11),
        (1080, &[0x53, 0xef], 1144, 16), // ext2, ext3 and ext4
        (0, b"XFSB", 108, 12),
    ];
    let length = ((ISO_DESCRIPTORS + ISO_BLOCK) as u64).min(partition.end - partition.start);
    let start = source.read_at(partition.start, length)?;
    let field =
        |offset: usize, length: usize| start.get(offset..offset + length).unwrap_or_default();
    Ok(PLACES.into_iter().any(|(magic_offset, magic, offset, length)| {
        let label = field(offset, length).split(|&byte| byte == 0).next().unwrap_or_default();
        field(magic_offset, magic.len()) == magic
            && label.trim_ascii_end().eq_ignore_ascii_case(LABEL.as_bytes())
    }))
}

fn to_fat(iso: &[u8], sector_size: u64) -> Result<Vec<u8>> {
    let descriptors = iso.get(ISO_DESCRIPTORS..).unwrap_or_default().chunks_exact(ISO_BLOCK);
    let joliet = descriptors
        .take_while(|descriptor| &descriptor[1..6] == b"CD001")
        .find(|descriptor| descriptor[0] == 2 && descriptor[88..].starts_with(b"%/"))
        .context("it has no Joliet directory")?;

    // Twice the room, since an ISO can give one file's blocks two names.
    let mut volume = vec![0; (2 * iso.len() as u64 + 1).next_multiple_of(MIB) as usize];
    let options = FormatVolumeOptions::new()
        .bytes_per_sector(u16::try_from(sector_size)?)
        .bytes_per_cluster(u32::try_from(sector_size)?)
        .volume_label(*b"config-2   ");
    fatfs::format_volume(Cursor::new(&mut volume), options)?;
    let fat = FileSystem::new(Cursor::new(&mut volume), FsOptions::new())?;
    copy_directory(iso, &joliet[156..], &fat.root_dir(), DEEPEST_DIRECTORY)?;
    fat.unmount()?;
    volume.chunks_exact_mut(sector_size as usize).for_each(mend_dot_entries);
    Ok(volume)
}

/// A directory must begin with `.` and `..`, but fatfs puts a long name before each.
fn mend_dot_entries(cluster: &mut [u8]) {
    const DELETED: u8 = 0xe5;
    let [first, second, third, fourth, ..] = cluster.as_chunks_mut::<32>().0 else { return };
    if second.starts_with(b".          \x10") && fourth.starts_with(b"..         \x10") {
        (*first, *second) = (*second, *fourth);
        (third[0], fourth[0]) = (DELETED, DELETED);
    }
}

/// Copies what a Joliet directory record points to.
fn copy_directory<T: ReadWriteSeek>(
    iso: &[u8],
    record: &[u8],
    target: &Dir<'_, T>,
    levels_left: usize,
) -> Result<()> {
    ensure!(levels_left > 0, "its directories are nested too deeply");
    for mut block in content(iso, record)?.chunks(ISO_BLOCK) {
        while let Some(&length @ 34..) = block.first() {
            let (record, rest) = block.split_at_checked(length.into()).context("it is damaged")?;
            block = rest;
            let name = record.get(33..33 + usize::from(record[32])).context("it is damaged")?;
            let units = name.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit));
            let name = String::from_utf16(&units.collect::<Vec<_>>())?;
            match name.trim_end_matches(";1").trim_end_matches('.') {
                "" => {} // The directory itself, or its parent.
                name if record[25] & 2 != 0 => {
                    copy_directory(iso, record, &target.create_dir(name)?, levels_left - 1)?;
                }
                name => target.create_file(name)?.write_all(content(iso, record)?)?,
            }
        }
    }
    Ok(())
}

fn content<'a>(iso: &'a [u8], record: &[u8]) -> Result<&'a [u8]> {
    let number = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| record[at + byte]));
    let start = number(2) as usize * ISO_BLOCK;
    iso.get(start..start + number(10) as usize).context("it is cut short")
}
