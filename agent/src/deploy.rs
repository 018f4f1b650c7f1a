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

use crate::claim::{Claimed, claim};
use crate::disk::{Geometry, OpenDisk, show_size};
use crate::erase::metadata;
use crate::job::Job;
use crate::spared::Spared;
use crate::table::Patch;
use crate::write::Image;
use crate::{Machine, clean, config_drive, hints, layout, raid};

const WRITING_PERCENT: Range<u64> = 2..75;
const VERIFYING_PERCENT: Range<u64> = 75..99;

pub fn deploy(order: &Deploy, machine: &dyn Machine, disks: &[Disk], job: &Arc<Job>) -> Result<()> {
    if let Some(raid) = order.software_raid.as_ref().filter(|raid| !raid.volumes.is_empty()) {
        return raid::deploy(order, raid, machine, disks, job);
    }
    let mut site = Site::claim(order, machine, disks, job)?;
    let OpenDisk { name, geometry, .. } = site.root.open;
    let mut payload = Payload::fetch(order, geometry.sector_size, job)?;
    payload.check(name, geometry)?;

    if order.clean_first {
        site.clean(job)?;
    } else {
        // The end too, where an old backup GPT or RAID superblock would contradict the image.
        metadata::zero_ends(&mut site.root.open, 0..geometry.size)?;
        site.root.open.sync()?;
    }
    payload.install(&mut site.root.open, job)
}

/// The disks of a deploy without RAID.
pub struct Site<'a> {
    pub root: Claimed<'a>,
    pub spared: Spared<'a>,
    /// Empty unless they are to be cleaned.
    others: Vec<Claimed<'a>>,
}

impl<'a> Site<'a> {
    pub fn claim(
        order: &Deploy,
        machine: &dyn Machine,
        disks: &'a [Disk],
        job: &'a Job,
    ) -> Result<Self> {
        let spared = Spared::find(&order.spared_disks, disks)?;
        let root = hints::choose(&order.root_device_hints.clone().unwrap_or_default(), disks)?;
        spared.forbid(root, "the root disk")?;
        let others = disks
            .iter()
            .filter(|&disk| order.clean_first && disk != root && !spared.includes(disk));
        let mut others = claim(machine, others.chain([root]), &spared, job)?;
        Ok(Self { root: others.pop().context("the root disk is gone")?, spared, others })
    }

    pub fn clean(&mut self, job: &Job) -> Result<()> {
        clean::record_spared(&self.spared, job);
        let mut disks = self.others.iter_mut().chain([&mut self.root]);
        disks.try_for_each(|disk| clean::erase_metadata(disk, job))
    }
}

/// What a deploy writes.
pub struct Payload {
    pub image: Image,
    config_drive: Option<Vec<u8>>,
}

impl Payload {
    pub fn fetch(order: &Deploy, sector_size: u64, job: &Arc<Job>) -> Result<Self> {
        job.announce("checking the image");
        let image = Image::open(order.image.as_ref().context("the task names no image")?, job)?;
        Ok(Self { image, config_drive: config_drive::of(order, sector_size, job)? })
    }

    /// Refuses what would not work on such a disk. Touches none.
    pub fn check(&mut self, name: &str, geometry: Geometry) -> Result<()> {
        let size = self.image.size;
        ensure_fits(size, name, geometry)?;
        layout::plan(&mut self.image, size, geometry, self.config_drive.as_deref())
            .with_context(|| format!("cannot deploy to {name}"))?;
        Ok(())
    }

    pub fn install(&mut self, root: &mut OpenDisk<'_>, job: &Job) -> Result<()> {
        let Self { image, config_drive } = self;
        let OpenDisk { name, geometry, .. } = *root;
        image.write(root, WRITING_PERCENT)?;
        image.read_back(root, VERIFYING_PERCENT)?;
        job.announce(&format!("finishing {name}"));
        // Planned again, because only now are the bytes that the plan rests on verified.
        let patches = layout::plan(
            &mut image.written_on(root),
            image.size,
            geometry,
            config_drive.as_deref(),
        )
        .with_context(|| format!("cannot deploy to {name}"))?;
        finish(root, image.head().to_vec(), &patches)
    }
}

pub fn ensure_fits(image_size: u64, name: &str, geometry: Geometry) -> Result<()> {
    ensure!(
        image_size <= geometry.size,
        "the image ({}) is larger than {name} ({})",
        show_size(image_size),
        show_size(geometry.size),
    );
    Ok(())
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
