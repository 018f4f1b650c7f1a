//! Lays software RAID volumes out on disks. Touches none.
//!
//! The layout is Ironic's, which people's images are built for: each disk has a GPT with one
//! partition for each of its volumes. In front of them, but numbered last, is a mirror of the
//! image's EFI system partition, which firmware could not find inside a volume.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use rackwright_proto::hardware::v1::{Disk, SoftwareRaid, SoftwareRaidVolume};

use super::arrays::{Array, ArrayKind, DATA_OFFSET};
use crate::disk::{GIB, MIB, device_name, show_size};
use crate::hints;
use crate::spared::{Spared, may_be_one_disk};
use crate::table::Role;

/// Room for the GPT at either end of a disk, and for a superblock at the end of a partition.
const MARGIN: u64 = MIB;
const SMALLEST_PARTITION: u64 = 2 * DATA_OFFSET;

/// The volumes that are asked for, each with its disks.
pub struct Volumes<'a>(Vec<Volume<'a>>);

struct Volume<'a> {
    level: Level,
    /// What it takes of each disk. `None` is all that is left.
    share: Option<u64>,
    disks: Vec<&'a Disk>,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Stripe,
    Mirror,
    StripedMirrors,
}

/// A disk's partitions, in the order of their numbers.
type Table = Vec<(Role, Range<u64>)>;

pub struct Layout<'a> {
    pub tables: Vec<(&'a Disk, Table)>,
    /// The root volume comes first, and the EFI system partition last.
    pub arrays: Vec<Array<'a>>,
    pub root_size: u64,
}

impl<'a> Volumes<'a> {
    pub fn choose(raid: &SoftwareRaid, disks: &'a [Disk], spared: &Spared<'_>) -> Result<Self> {
        let count = raid.volumes.len();
        ensure!(matches!(count, 1 | 2), "software RAID has one or two volumes, not {count}");
        let volumes = (1..).zip(&raid.volumes).map(|(number, volume)| {
            Volume::choose(volume, disks, spared)
                .with_context(|| format!("cannot build software RAID volume {number}"))
        });
        let volumes = volumes.collect::<Result<Vec<_>>>()?;
        ensure!(
            volumes[0].level == Level::Mirror,
            "the first software RAID volume must be level 1"
        );
        if let [first, second] = &volumes[..]
            && (first.share, second.share) == (None, None)
            && let Some(disk) = first.disks.iter().find(|disk| second.disks.contains(disk))
        {
            bail!("both software RAID volumes ask for all of {}", device_name(disk));
        }
        Ok(Self(volumes))
    }

    pub fn includes(&self, disk: &Disk) -> bool {
        self.0.iter().any(|volume| volume.disks.contains(&disk))
    }

    pub fn lay_out(&self, efi_size: u64) -> Result<Layout<'a>> {
        let efi_size = efi_size.next_multiple_of(MIB);
        let efi_area = MARGIN..MARGIN + efi_size + MARGIN;
        let mut layout = Layout { tables: Vec::new(), arrays: Vec::new(), root_size: 0 };
        // A volume that takes what is left goes behind one that does not.
        let mut volumes: Vec<_> = self.0.iter().enumerate().collect();
        volumes.sort_by_key(|(_, volume)| volume.share.is_none());
        for (number, volume) in volumes {
            let (mut members, mut smallest) = (Vec::new(), u64::MAX);
            for &disk in &volume.disks {
                let table = layout.table_of(disk);
                let area = next_area(disk, table, volume.share, efi_area.end)
                    .with_context(|| format!("software RAID volume {} does not fit", number + 1))?;
                smallest = smallest.min(area.end - area.start);
                table.push((Role::Raid, area));
                members.push((disk, table.len()));
            }
            let mirror_size = smallest - DATA_OFFSET - MARGIN;
            if number == 0 {
                layout.root_size = mirror_size;
            }
            let kind = match volume.level {
                Level::Stripe => ArrayKind::Stripe,
                Level::Mirror => ArrayKind::Mirror(mirror_size),
                Level::StripedMirrors => ArrayKind::StripedMirrors,
            };
            layout.arrays.push(Array { number, name: format!("md{number}"), kind, members });
        }
        layout.arrays.sort_by_key(|array| array.number);

        let members = self.0[0].disks.iter().map(|&disk| {
            let table = layout.table_of(disk);
            table.push((Role::EfiSystem, efi_area.clone()));
            (disk, table.len())
        });
        let (members, kind) = (members.collect(), ArrayKind::BootMirror(efi_size));
        layout.arrays.push(Array { number: self.0.len(), name: "esp".into(), kind, members });
        Ok(layout)
    }
}

impl<'a> Layout<'a> {
    fn table_of(&mut self, disk: &'a Disk) -> &mut Table {
        let position = self.tables.iter().position(|(own, _)| *own == disk).unwrap_or_else(|| {
            self.tables.push((disk, Vec::new()));
            self.tables.len() - 1
        });
        &mut self.tables[position].1
    }
}

/// The first partition pays for what lies before it, so that shares that add up to a disk fit it.
fn next_area(
    disk: &Disk,
    table: &[(Role, Range<u64>)],
    share: Option<u64>,
    first_start: u64,
) -> Result<Range<u64>> {
    let taken = table.last().map_or(0, |(_, area)| area.end);
    let usable_end = disk.size_bytes.saturating_sub(MARGIN) / MIB * MIB;
    let wanted_end = share.map_or(disk.size_bytes, |share| taken.saturating_add(share));
    let start = taken.max(first_start);
    let needed = wanted_end.max(start + SMALLEST_PARTITION + MARGIN);
    ensure!(
        needed <= disk.size_bytes,
        "{} would need {}, and has {}",
        device_name(disk),
        show_size(needed),
        show_size(disk.size_bytes),
    );
    ensure!(
        start + SMALLEST_PARTITION <= wanted_end,
        "the image's EFI system partition leaves nothing of it"
    );
    Ok(start..wanted_end.min(usable_end))
}

impl<'a> Volume<'a> {
    fn choose(wanted: &SoftwareRaidVolume, disks: &'a [Disk], spared: &Spared<'_>) -> Result<Self> {
        let level = match wanted.level.as_str() {
            "0" => Level::Stripe,
            "1" => Level::Mirror,
            "1+0" => Level::StripedMirrors,
            other => bail!("its level is {other:?}, and not 0, 1 or 1+0"),
        };
        // Two paths to one disk must never pass for two disks.
        let first_path =
            |disk: &'a Disk| disks.iter().find(|it| may_be_one_disk(it, disk)).unwrap_or(disk);
        let mut members = Vec::new();
        for hint in &wanted.physical_disks {
            let matching = hints::matching("the hints for one of its disks", hint, disks)?;
            let member = matching.into_iter().map(first_path).find(|it| !members.contains(it));
            let member = member.with_context(|| {
                format!("every disk that matches ({}) is in it already", hints::show(hint))
            })?;
            spared.forbid(member, "one of its disks")?;
            members.push(member);
        }
        if wanted.physical_disks.is_empty() {
            members.extend(disks.iter().filter(|&it| first_path(it) == it && !spared.includes(it)));
        }
        ensure!(members.len() >= 2, "it needs at least two disks, and has {}", members.len());
        let share = wanted.size_gibibytes.filter(|&size| size > 0);
        Ok(Self { level, share: share.map(|size| size.saturating_mul(GIB)), disks: members })
    }
}
