//! Deploys onto software RAID.
//!
//! The image goes whole into the first volume. Its EFI system partition then moves to a mirror in
//! front of the volumes, first MiB last: until then no disk boots.

pub mod arrays;
pub mod plan;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rackwright_proto::agent::v1::Deploy;
use rackwright_proto::hardware::v1::{Disk, SoftwareRaid};

use self::arrays::Arrays;
use self::plan::{Layout, Volumes};
use crate::claim::{Claimed, claim};
use crate::deploy::Payload;
use crate::disk::{Geometry, MIB, OpenDisk, ReadAt, pieces};
use crate::erase::metadata;
use crate::job::Job;
use crate::spared::Spared;
use crate::table::Role;
use crate::table::gpt::Gpt;
use crate::table::mbr::Mbr;
use crate::{Machine, clean, layout};

const ROOT_NAME: &str = "the first software RAID volume";

pub fn deploy(
    order: &Deploy,
    raid: &SoftwareRaid,
    machine: &dyn Machine,
    disks: &[Disk],
    job: &Arc<Job>,
) -> Result<()> {
    ensure!(
        !order.legacy_boot,
        "software RAID needs UEFI: a legacy boot loader cannot be moved out of the image"
    );
    let spared = Spared::find(&order.spared_disks, disks)?;
    let volumes = Volumes::choose(raid, disks, &spared)?;
    let is_written =
        |disk: &&Disk| volumes.includes(disk) || (order.clean_first && !spared.includes(disk));
    let mut claimed = claim(machine, disks.iter().filter(is_written), &spared, job)?;
    let sector_size = common_sector_size(&claimed, &volumes)?;

    let mut payload = Payload::fetch(order, sector_size, job)?;
    let image_size = payload.image.size;
    let efi = layout::efi_partition(&mut payload.image, image_size, sector_size)
        .context("cannot deploy to software RAID")?;
    let layout = volumes.lay_out(efi.end - efi.start)?;
    payload.check(ROOT_NAME, Geometry { size: layout.root_size, sector_size })?;
    let arrays = machine.arrays().context("this machine has no software RAID")?;

    clean::record_spared(&spared, job);
    claimed.iter_mut().try_for_each(|disk| clean::erase_metadata(disk, job))?;
    job.announce("building software RAID");
    for Claimed { disk, mut open, .. } in claimed {
        if let Some((_, partitions)) = layout.tables.iter().find(|(own, _)| *own == disk) {
            partition(&mut open, partitions)?;
        }
    }
    let filled = fill(arrays, &layout, &mut payload, efi, job);
    // Stopped arrays are marked clean, which matters as the host is about to lose power.
    let members: Vec<_> = layout.tables.iter().map(|(disk, _)| *disk).collect();
    filled.and(arrays.stop(&members).context("cannot stop the new RAID arrays"))
}

fn common_sector_size(claimed: &[Claimed<'_>], volumes: &Volumes<'_>) -> Result<u64> {
    let mut members = claimed.iter().filter(|it| volumes.includes(it.disk)).map(|it| &it.open);
    let first = members.next().context("software RAID has no disks")?;
    let sector_size = first.geometry.sector_size;
    if let Some(other) = members.find(|it| it.geometry.sector_size != sector_size) {
        bail!(
            "{} and {} differ in sector size, so they cannot be in one RAID",
            first.name,
            other.name
        );
    }
    Ok(sector_size)
}

fn partition(disk: &mut OpenDisk<'_>, partitions: &[(Role, Range<u64>)]) -> Result<()> {
    let mut table = Gpt::blank(disk.geometry.sector_size);
    for (role, area) in partitions {
        // What an earlier table left here would be found again through the new one.
        metadata::zero_ends(disk, area.clone())?;
        table.add(area, *role, "")?;
    }
    let mut patches = table.patches(disk.geometry)?;
    patches.extend(Mbr::default().protect(disk.geometry));
    patches.iter().try_for_each(|patch| disk.write_verified(patch.offset, &patch.bytes))
}

fn fill(
    arrays: &dyn Arrays,
    layout: &Layout<'_>,
    payload: &mut Payload,
    efi: Range<u64>,
    job: &Job,
) -> Result<()> {
    arrays.create(&layout.arrays).context("cannot create the RAID arrays")?;
    let names: Vec<_> = layout.arrays.iter().map(|array| array.device()).collect();
    let mut volumes = Vec::new();
    for (array, name) in layout.arrays.iter().zip(&names) {
        let mut volume = OpenDisk::new(name, arrays.open(array), job)?;
        // The same layout as before would bring the last tenant's file systems back.
        metadata::erase(&mut volume)?;
        volumes.push(volume);
    }
    let [root, .., mirror] = &mut volumes[..] else { bail!("the layout lacks a volume") };
    payload.install(root, job)?;
    job.announce("moving the EFI system partition");
    move_partition(root, efi, mirror)
}

/// Block by block, so that the file system keeps the ID and label by which the image mounts it.
fn move_partition(from: &mut OpenDisk<'_>, area: Range<u64>, to: &mut OpenDisk<'_>) -> Result<()> {
    let size = area.end - area.start;
    let head = from.read_at(area.start, size.min(MIB))?;
    for (offset, length) in pieces(head.len() as u64..size) {
        to.write_verified(offset, &from.read_at(area.start + offset, length)?)?;
    }
    // Or the system might mount, and update, the copy that firmware never reads.
    from.write_verified(area.start, &vec![0; head.len()])?;
    to.write_verified(0, &head)
}
