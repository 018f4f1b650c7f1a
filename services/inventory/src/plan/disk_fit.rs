//! What the inventory rules out. The agent has the last word on disks, so whatever the inventory
//! leaves open passes here.

use bytesize::ByteSize;
use rackwright_proto::hardware::v1::{Disk, DiskHints, SoftwareRaidVolume};

use super::raid::software_of;
use crate::record::HostRecord;

const GIB: u64 = 1 << 30;
const SMALLEST_DEFAULT_DISK: u64 = 4 * GIB;

/// Whether the agent would find that a disk meets a hint.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    Maybe,
    Yes,
}

/// Disks as an operating system saw them.
struct Disks<'a> {
    all: &'a [Disk],
    spared: &'a [DiskHints],
}

impl HostRecord {
    /// Fails with why a cleaning, and then a deploy of an image of this size if there is to be one,
    /// cannot work.
    pub(super) fn check_disks(&self, image_size: Option<u64>) -> Result<(), String> {
        let all = self.status.hardware.as_ref().map_or(&[][..], |hardware| &hardware.disks);
        if all.is_empty() || all.iter().any(|disk| disk.size_bytes == 0) {
            return Ok(());
        }
        // The deploy will find other disks than these.
        let image_size = image_size.filter(|_| self.pending_hardware_raid().is_none());
        if !all.iter().all(|disk| disk.name.starts_with("/dev/")) {
            // A BMC lists drives, which a controller may join, split and rename.
            let total = all.iter().fold(0, |sum, disk| disk.size_bytes.saturating_add(sum));
            return require_room(image_size.unwrap_or(0), total, "all drives together");
        }
        let disks = Disks { all, spared: self.spared_disks() };
        if self.inventory_may_predate_raid() || self.was_installed_beyond(&disks) {
            return Ok(());
        }
        if image_size.is_some() || self.wants_cleaning() {
            disks.check_spared()?;
        }
        let Some(size) = image_size else { return Ok(()) };
        let Some(raid) = software_of(self.spec.raid.as_ref()) else {
            let room = disks.root_room(&self.root_device_hints().unwrap_or_default())?;
            return require_room(size, room, "the root disk");
        };
        for (number, volume) in (1..).zip(&raid.volumes) {
            let name = format!("software RAID volume {number}");
            let room = disks.volume_room(volume).map_err(|why| format!("{name} {why}"))?;
            if number == 1 {
                require_room(size, room, &name)?;
            }
        }
        Ok(())
    }

    /// baremetal-operator does not inspect a host again after it has built volumes.
    fn inventory_may_predate_raid(&self) -> bool {
        self.status.raid.as_ref().is_some_and(|raid| raid.hardware.is_some())
            && !(self.work.inspected_since_raid && self.wants_inspection())
    }

    /// Whether the present system went to a disk that the inventory lacks, which shows it stale.
    fn was_installed_beyond(&self, disks: &Disks) -> bool {
        let deploy = self.status.history.and_then(|history| history.provision);
        let used_hints = deploy.is_some_and(|deploy| deploy.end_time.is_some())
            && !self.runs_live_iso()
            && software_of(self.status.raid.as_ref()).is_none();
        let hints = self.status.root_device_hints.as_ref();
        used_hints && hints.is_some_and(|hints| disks.meant_by(hints).is_empty())
    }
}

impl Disks<'_> {
    fn meant_by(&self, hints: &DiskHints) -> Vec<&Disk> {
        self.all.iter().filter(|disk| compare(hints, disk) != Match::No).collect()
    }

    fn sparing(&self, disk: &Disk) -> Match {
        self.spared.iter().map(|hints| compare(hints, disk)).max().unwrap_or(Match::No)
    }

    fn largest_unspared(&self, disks: Vec<&Disk>) -> Option<u64> {
        let unspared = disks.into_iter().filter(|disk| self.sparing(disk) != Match::Yes);
        unspared.map(|disk| disk.size_bytes).max()
    }

    fn check_spared(&self) -> Result<(), String> {
        match (1..).zip(self.spared).find(|(_, hints)| self.meant_by(hints).is_empty()) {
            Some((number, _)) => {
                Err(format!("no disk matches entry {number} of the spared disks; {}", self.list()))
            }
            None => Ok(()),
        }
    }

    /// The size of the largest disk that could become the root disk.
    fn root_room(&self, hints: &DiskHints) -> Result<u64, String> {
        let mut meant = self.meant_by(hints);
        if meant.is_empty() {
            return Err(format!("no disk matches the root device hints; {}", self.list()));
        }
        if *hints == DiskHints::default() {
            let sizes = meant.iter().map(|disk| disk.size_bytes);
            let smallest = (sizes.filter(|size| *size >= SMALLEST_DEFAULT_DISK).min())
                .ok_or("there is no disk of 4 GiB, which it takes without root device hints")?;
            meant.retain(|disk| disk.size_bytes == smallest);
        }
        self.largest_unspared(meant).ok_or_else(|| "the root disk is spared".into())
    }

    /// The most that the volume could take of each of its disks.
    fn volume_room(&self, volume: &SoftwareRaidVolume) -> Result<u64, String> {
        let wanted = &volume.physical_disks;
        let may_join = |disk: &&Disk| {
            self.sparing(disk) != Match::Yes
                && (wanted.is_empty() || wanted.iter().any(|it| compare(it, disk) != Match::No))
        };
        let (found, needed) = (self.all.iter().filter(may_join).count(), wanted.len().max(2));
        if found < needed {
            return Err(format!("needs {needed} disks, and can have {found}; {}", self.list()));
        }
        let mut sizes = Vec::new();
        for (number, hints) in (1..).zip(wanted) {
            let size = self.largest_unspared(self.meant_by(hints));
            sizes.push(size.ok_or_else(|| format!("has no disk for its entry {number}"))?);
        }
        if wanted.is_empty() {
            let members = self.all.iter().filter(|disk| self.sparing(disk) == Match::No);
            sizes.extend(members.map(|disk| disk.size_bytes));
        }
        let room = sizes.into_iter().min().unwrap_or(u64::MAX);
        match volume.size_gibibytes().saturating_mul(GIB) {
            0 => Ok(room),
            share if share <= room => Ok(share),
            share => Err(format!("takes {} of a disk of {}", ByteSize(share), ByteSize(room))),
        }
    }

    fn list(&self) -> String {
        let describe = |disk: &Disk| {
            let name = disk.alternate_names.first().unwrap_or(&disk.name);
            format!("{name} ({})", ByteSize(disk.size_bytes))
        };
        format!("it has {}", self.all.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}

fn require_room(image: u64, room: u64, place: &str) -> Result<(), String> {
    if image <= room {
        return Ok(());
    }
    Err(format!("the image ({}) is larger than {place} ({})", ByteSize(image), ByteSize(room)))
}

/// Another program's inventory may lack a name that the agent sees, or have it cut short.
fn compare(hints: &DiskHints, disk: &Disk) -> Match {
    let texts = [
        (&hints.hctl, &disk.hctl),
        (&hints.serial_number, &disk.serial_number),
        (&hints.wwn, &disk.wwn),
        (&hints.wwn_with_extension, &disk.wwn_with_extension),
        (&hints.wwn_vendor_extension, &disk.wwn_vendor_extension),
    ];
    let texts = texts.map(|(hint, value)| {
        judge(hint.is_empty() || hint.eq_ignore_ascii_case(value), value.is_empty())
    });
    let parts = [(&hints.model, &disk.model), (&hints.vendor, &disk.vendor)].map(|pair| {
        let [hint, value] = [pair.0, pair.1].map(|it| it.to_ascii_lowercase());
        judge(value.contains(&hint), may_be_part_of(&hint, &value))
    });
    let facts = disk.size_bytes / GIB >= hints.min_size_gibibytes
        && hints.rotational.is_none_or(|spins| spins == disk.rotational);
    let all = texts.into_iter().chain(parts).chain([compare_name(&hints.device_name, disk)]);
    all.fold(judge(facts, false), Match::min)
}

/// SCSI cuts a model to 16 characters, and udev spells its spaces as underscores.
fn may_be_part_of(hint: &str, value: &str) -> bool {
    value.is_empty()
        || matches!(value.len(), 15 | 16) && hint.contains(value)
        || value.replace('_', " ").contains(hint)
}

fn compare_name(hint: &str, disk: &Disk) -> Match {
    let is_link = |name: &str| name.starts_with("/dev/disk/");
    let names = || disk.alternate_names.iter().chain([&disk.name]);
    judge(
        hint.is_empty() || names().any(|name| name.eq_ignore_ascii_case(hint)),
        !names().any(|name| is_link(name) == is_link(hint)),
    )
}

fn judge(is_met: bool, is_open: bool) -> Match {
    match (is_met, is_open) {
        (true, _) => Match::Yes,
        (false, true) => Match::Maybe,
        (false, false) => Match::No,
    }
}
