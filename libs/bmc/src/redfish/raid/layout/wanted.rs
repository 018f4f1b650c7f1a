//! One volume of a layout, checked and put in the controllers' terms.

use rackwright_proto::hardware::v1::{HardwareRaid, HardwareRaidVolume};

use super::Existing;
use crate::redfish::raid::level::{LEVELS, Level};
use crate::redfish::raid::survey::{Controller, Drive, Volume};

const MAX_VOLUMES: usize = 256;
/// Controllers round sizes to whole stripes.
const ROUNDING_BYTES: u64 = 16 << 20;

pub struct Wanted<'a> {
    /// Such as `volume "root"`.
    pub title: String,
    pub name: &'a str,
    pub level: &'static Level,
    pub size_bytes: Option<u64>,
    pub rotational: Option<bool>,
    pub count: Option<usize>,
    /// Those that could hold it. Just one if it names its drives.
    pub controllers: Vec<&'a Controller>,
    /// Indices of the drives that it names, in ascending order.
    pub drives: Vec<usize>,
}

impl<'a> Wanted<'a> {
    pub fn all(
        layout: &'a HardwareRaid,
        controllers: &'a [Controller],
    ) -> Result<Vec<Self>, String> {
        if layout.volumes.len() > MAX_VOLUMES {
            return Err(format!("it has more than {MAX_VOLUMES} volumes"));
        }
        let mut all: Vec<Self> = Vec::new();
        for (number, volume) in (1..).zip(&layout.volumes) {
            let title = match volume.name.as_str() {
                "" => format!("volume {number}"),
                name if all.iter().any(|other| other.name == name) => {
                    return Err(format!("two volumes are named {name:?}"));
                }
                name => format!("volume {name:?}"),
            };
            let wanted = Self::new(title.clone(), volume, controllers);
            all.push(wanted.map_err(|why| format!("{title}: {why}"))?);
        }
        Ok(all)
    }

    fn new(
        title: String,
        volume: &'a HardwareRaidVolume,
        controllers: &'a [Controller],
    ) -> Result<Self, String> {
        let level = LEVELS.iter().find(|level| level.name == volume.level);
        let level = level.ok_or_else(|| format!("Redfish has no RAID level {:?}", volume.level))?;
        let named = Some(volume.physical_disks.len()).filter(|count| *count > 0);
        let stated = volume.number_of_physical_disks.filter(|it| *it > 0).map(|it| it as usize);
        if let Some((named, stated)) = named.zip(stated).filter(|(named, stated)| named != stated) {
            return Err(format!(
                "numberOfPhysicalDisks is {stated}, and physicalDisks has {named}"
            ));
        }
        let count = named.or(stated);
        if let Some(count) = count.filter(|count| !level.takes(*count)) {
            let needed = level.describe_drives();
            return Err(format!("RAID {} takes {needed} drives, not {count}", level.name));
        }
        let controllers = able_controllers(volume, level, controllers)?;
        if named.is_some() && controllers.len() > 1 {
            return Err("physicalDisks needs a controller, since there are several".to_owned());
        }
        let drives = volume.physical_disks.iter().map(|name| drive_named(controllers[0], name));
        let mut drives = drives.collect::<Result<Vec<_>, _>>()?;
        drives.sort_unstable();
        if drives.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err("physicalDisks names a drive twice".to_owned());
        }
        let size_bytes = volume.size_gibibytes.filter(|it| *it > 0);
        Ok(Self {
            title,
            name: &volume.name,
            level,
            size_bytes: size_bytes.map(|gibibytes| gibibytes.saturating_mul(1 << 30)),
            rotational: volume.rotational,
            count,
            controllers,
            drives,
        })
    }

    pub fn suits(&self, drive: &Drive) -> bool {
        self.rotational.is_none() || self.rotational == drive.rotational
    }

    /// Names are not compared: not every controller keeps them, and none is worth losing data for.
    pub fn is_met_by(&self, (controller, volume): Existing) -> bool {
        let has_size = match self.size_bytes {
            Some(bytes) => volume.size_bytes.abs_diff(bytes) <= bytes / 100 + ROUNDING_BYTES,
            None => fills_its_drives(controller, volume),
        };
        has_size
            && volume.level == Some(self.level)
            && self.controllers.iter().any(|it| it.id == controller.id)
            && self.count.is_none_or(|count| count == volume.drives.len())
            && (self.drives.is_empty() || self.drives == volume.drives)
            && volume.drives.iter().all(|index| self.suits(&controller.drives[*index]))
    }
}

/// How much of each of its drives a volume takes.
pub fn share_of(volume: &Volume) -> u64 {
    let of_level = |level: &Level| level.bytes_per_drive(volume.size_bytes, volume.drives.len());
    volume.level.map_or(volume.size_bytes, of_level)
}

/// Together with the volumes that share them, but for the little that controllers hold back.
fn fills_its_drives(controller: &Controller, volume: &Volume) -> bool {
    let sharing = controller.volumes.iter().filter(|other| other.drives == volume.drives);
    let used = sharing.map(share_of).fold(0, u64::saturating_add);
    let smallest = volume.drives.iter().map(|index| controller.drives[*index].size_bytes).min();
    smallest.is_some_and(|size| used >= size - size / 20)
}

/// At least one.
fn able_controllers<'a>(
    volume: &HardwareRaidVolume,
    level: &Level,
    all: &'a [Controller],
) -> Result<Vec<&'a Controller>, String> {
    if all.is_empty() {
        let hint = "some show one only while the server is on";
        return Err(format!("the BMC shows no RAID controller; {hint}"));
    }
    let name = &volume.controller;
    let is_meant = |it: &&Controller| name.is_empty() || it.id == *name || it.name == *name;
    let mut able: Vec<_> = all.iter().filter(is_meant).collect();
    if able.is_empty() {
        let ids: Vec<_> = all.iter().map(|it| it.id.as_str()).collect();
        return Err(format!("there is no RAID controller {name:?}, only {}", ids.join(", ")));
    }
    let ids = able.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(" or ");
    able.retain(|it| {
        it.raid_types.as_ref().is_none_or(|all| all.iter().any(|it| it == level.raid_type))
    });
    if able.is_empty() {
        return Err(format!("RAID {} is not offered by {ids}", level.name));
    }
    Ok(able)
}

fn drive_named(controller: &Controller, name: &str) -> Result<usize, String> {
    let Controller { id, drives, .. } = controller;
    if let Some(index) = drives.iter().position(|drive| drive.id == name) {
        return Ok(index);
    }
    let ids = drives.iter().map(|drive| drive.id.as_str()).collect::<Vec<_>>().join(", ");
    match (0..drives.len()).filter(|index| drives[*index].name == name).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        [] => Err(format!("{id} has no drive {name:?}, only: {ids}")),
        _ => Err(format!("{id} has several drives named {name:?}; use their IDs: {ids}")),
    }
}
