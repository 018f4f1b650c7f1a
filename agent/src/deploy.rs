//! Writes an operating system.
//!
//! Everything that can be checked is checked before the first write. From then on the disk's
//! first MiB, the *head*, stays zero until all the rest has been read back, so a disk whose
//! deploy was cut short has no boot sector and no partition table.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rackwright_proto::agent::v1::Deploy;
use rackwright_proto::hardware::v1::Disk;
use ring::digest::{self, SHA256};

use crate::disk::{MIB, OpenDisk, ReadAt, pieces, show_size};
use crate::download::{RemoteFile, Stream};
use crate::job::Job;
use crate::table::Patch;
use crate::{Machine, clean, config_drive, hints, layout};

const HEAD_SIZE: u64 = MIB;
/// Keeps the progress honest, and bounds what is still in flight when a task is stopped.
const SYNC_EVERY: u64 = 256 * MIB;
const WRITING_PERCENT: Range<u64> = 2..75;
const VERIFYING_PERCENT: Range<u64> = 75..99;

pub fn deploy(order: &Deploy, machine: &dyn Machine, disks: &[Disk], job: &Arc<Job>) -> Result<()> {
    let image = order.image.as_ref().context("the task names no image")?;
    let mut image = RemoteFile::new("image", image, job)?;
    let chosen = hints::choose(&order.root_device_hints.clone().unwrap_or_default(), disks)?;
    let mut root = OpenDisk::open(machine, chosen, job)?;
    let (size, geometry) = (image.size, root.geometry);
    ensure!(
        size <= geometry.size,
        "the image ({}) is larger than {} ({})",
        show_size(size),
        root.name,
        show_size(geometry.size),
    );

    job.announce("checking the image");
    let drive = order.config_drive.as_ref().map(|drive| {
        config_drive::fetch(&mut RemoteFile::new("config drive", drive, job)?, geometry.sector_size)
    });
    let drive = drive.transpose()?;
    let mut stream = image.stream(0..size);
    let head = stream.take(HEAD_SIZE.min(size))?;
    let name = root.name;
    let plan = |rest: &mut dyn ReadAt| {
        layout::plan(&mut WithHead { head: &head, rest }, size, geometry, drive.as_deref())
            .with_context(|| format!("cannot deploy to {name}"))
    };
    plan(&mut image)?;

    if order.clean_first {
        let others = disks.iter().filter(|disk| !std::ptr::eq(*disk, chosen));
        let mut others = clean::open_all(machine, others, job)?;
        others.iter_mut().chain([&mut root]).try_for_each(|disk| clean::erase(disk, job))?;
    } else {
        // The end too, where an old backup GPT or RAID superblock would contradict the image.
        clean::zero_ends(&mut root, 0..geometry.size)?;
        root.sync()?;
    }

    image.verify(write_body(&mut root, &head, &mut stream, size, job)?)?;
    image
        .verify(read_back(&mut root, &head, size, job)?)
        .with_context(|| format!("{name} does not read back what was written"))?;

    job.announce(&format!("finishing {name}"));
    // Planned again, because only now are the bytes that the plan rests on verified.
    let patches = plan(&mut root)?;
    finish(&mut root, head, &patches)
}

/// Writes all but the head, and returns the digest of the whole image as it arrived.
fn write_body(
    root: &mut OpenDisk<'_>,
    head: &[u8],
    stream: &mut Stream,
    size: u64,
    job: &Job,
) -> Result<digest::Digest> {
    let message = format!("writing {}", root.name);
    let digest = hash_pieces(head, size, (job, &message, WRITING_PERCENT), |offset, length| {
        let piece = stream.take(length)?;
        root.write_at(offset, &piece)?;
        if offset.is_multiple_of(SYNC_EVERY) {
            root.sync()?;
        }
        Ok(piece)
    })?;
    root.sync()?;
    Ok(digest)
}

fn read_back(root: &mut OpenDisk<'_>, head: &[u8], size: u64, job: &Job) -> Result<digest::Digest> {
    let message = format!("verifying {}", root.name);
    hash_pieces(head, size, (job, &message, VERIFYING_PERCENT), |at, length| {
        root.read_at(at, length)
    })
}

fn hash_pieces(
    head: &[u8],
    size: u64,
    (job, message, percent): (&Job, &str, Range<u64>),
    mut piece_at: impl FnMut(u64, u64) -> Result<Vec<u8>>,
) -> Result<digest::Digest> {
    let mut hash = digest::Context::new(&SHA256);
    hash.update(head);
    for (offset, length) in pieces(head.len() as u64..size) {
        hash.update(&piece_at(offset, length)?);
        job.announce(message);
        job.set_percent((percent.start + (percent.end - percent.start) * offset / size) as u32);
    }
    Ok(hash.finish())
}

/// Applies the patches and writes the head, whose first sector makes the disk bootable.
fn finish(root: &mut OpenDisk<'_>, mut head: Vec<u8>, patches: &[Patch]) -> Result<()> {
    for Patch { offset, bytes } in patches {
        let covered = head.get_mut(*offset as usize..).unwrap_or_default();
        let (inside, beyond) = bytes.split_at(covered.len().min(bytes.len()));
        covered[..inside.len()].copy_from_slice(inside);
        if !beyond.is_empty() {
            root.write_verified(offset + inside.len() as u64, beyond)?;
        }
    }
    let (boot_sector, rest) = head.split_at(head.len().min(root.geometry.sector_size as usize));
    root.write_verified(boot_sector.len() as u64, rest)?;
    root.write_verified(0, boot_sector)
}

/// An image whose head is in memory, and whose rest is on a server or a disk.
struct WithHead<'a> {
    head: &'a [u8],
    rest: &'a mut dyn ReadAt,
}

impl ReadAt for WithHead<'_> {
    fn read_at(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let held = self.head.get(offset as usize..).unwrap_or_default();
        let mut bytes = held[..held.len().min(length as usize)].to_vec();
        let taken = bytes.len() as u64;
        if taken < length {
            bytes.extend(self.rest.read_at(offset + taken, length - taken)?);
        }
        Ok(bytes)
    }
}
