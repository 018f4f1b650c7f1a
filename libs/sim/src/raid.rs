//! A RAID controller's volumes. They hold no data, and the host does not see them.

use hyper::StatusCode;

use crate::redfish::{Progress, Purpose, Refusal};
use crate::server::State;
use crate::{Drive, Server};

pub(crate) const RAID_TYPES: [&str; 7] =
    ["RAID0", "RAID1", "RAID5", "RAID6", "RAID10", "RAID50", "RAID60"];

/// A volume of a server's RAID controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    /// Counts from 1, so a volume that was made again has another.
    pub id: u64,
    pub name: String,
    /// Such as `RAID1`.
    pub raid_type: &'static str,
    pub size_bytes: u64,
    /// Indices of [`crate::Shape::raid_drives`], in ascending order.
    pub drives: Vec<usize>,
}

pub(crate) enum VolumeChange {
    /// Its ID is yet to be given, and a size of 0 means all the space.
    Create(Volume),
    Delete(u64),
}

#[derive(Default)]
pub(crate) struct Raid {
    pub volumes: Vec<Volume>,
    /// Checked, and waiting for the next boot.
    pub pending: Option<VolumeChange>,
    last_id: u64,
}

impl Volume {
    /// How many of its drives hold data. None if the level does not go with their number.
    fn data_drives(&self) -> Option<u64> {
        let count = self.drives.len() as u64;
        let is_even = count.is_multiple_of(2);
        match self.raid_type {
            "RAID0" if count >= 1 => Some(count),
            "RAID1" if count == 2 => Some(1),
            "RAID5" if count >= 3 => Some(count - 1),
            "RAID6" if count >= 4 => Some(count - 2),
            "RAID10" if count >= 4 && is_even => Some(count / 2),
            "RAID50" if count >= 6 && is_even => Some(count - 2),
            "RAID60" if count >= 8 && is_even => Some(count - 4),
            _ => None,
        }
    }
}

impl Raid {
    pub fn apply_pending(&mut self) {
        match self.pending.take() {
            Some(VolumeChange::Create(volume)) => {
                self.last_id += 1;
                self.volumes.push(Volume { id: self.last_id, ..volume });
            }
            Some(VolumeChange::Delete(id)) => self.volumes.retain(|volume| volume.id != id),
            None => {}
        }
    }

    /// Refuses a volume that does not fit, and sizes one that is to take all the space.
    fn fit(&self, volume: &mut Volume, drives: &[Drive]) -> Result<(), Refusal> {
        let refuse =
            |text| Refusal::bad_request("PropertyValueIncorrect", text).about("Links/Drives");
        let data_drives =
            volume.data_drives().ok_or_else(|| refuse("The level needs other drives."))?;
        let members = || volume.drives.iter().map(|index| drives[*index]);
        if members().any(|it| it.rotational) && members().any(|it| !it.rotational) {
            return Err(refuse("Spinning and flash drives cannot be mixed."));
        }
        let mut room =
            members().map(|it| it.size_bytes).min().unwrap_or(0).saturating_mul(data_drives);
        for other in &self.volumes {
            if (&other.drives, other.raid_type) == (&volume.drives, volume.raid_type) {
                room -= other.size_bytes;
            } else if other.drives.iter().any(|index| volume.drives.contains(index)) {
                return Err(refuse("A drive is part of another array."));
            }
        }
        if volume.size_bytes == 0 {
            volume.size_bytes = room;
        }
        match (1..=room).contains(&volume.size_bytes) {
            true => Ok(()),
            false => Err(refuse("The drives have too little space.")),
        }
    }
}

impl Server {
    /// The volumes of its RAID controller.
    pub fn volumes(&self) -> Vec<Volume> {
        self.state().raid.volumes.clone()
    }

    /// Returns the ID of a task, if the change waits for a boot.
    pub(crate) fn change_volumes(
        &self,
        state: &mut State,
        mut change: VolumeChange,
    ) -> Result<Option<u64>, Refusal> {
        let options = &self.site().options;
        if state.raid.pending.is_some() {
            let text = "The controller has a change that waits for a boot.";
            return Err(Refusal::base(StatusCode::CONFLICT, "ResourceInUse", text));
        }
        if let VolumeChange::Create(volume) = &mut change {
            state.raid.fit(volume, &options.shape.raid_drives)?;
        }
        state.raid.pending = Some(change);
        if !options.raid_on_reset {
            state.raid.apply_pending();
            return Ok(None);
        }
        Ok(Some(state.tasks.start(options.vendor, Purpose::Volumes, Progress::Scheduled).id))
    }
}
