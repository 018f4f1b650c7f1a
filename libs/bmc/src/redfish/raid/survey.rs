//! Reads the RAID controllers. Unlike inspection it leaves nothing out: a volume that could not be
//! read would pass for free space.

use rackwright_proto::hardware::v1::DiskType;
use serde_json::Value;

use super::level::{LEVELS, Level};
use crate::error::Error;
use crate::redfish::collection::Member;
use crate::redfish::parts;
use crate::redfish::quirks::Quirk;
use crate::redfish::resource::{Json, Resource};
use crate::redfish::system::System;

#[derive(Debug, Default)]
pub struct Controller {
    pub id: String,
    pub name: String,
    pub volumes_path: String,
    /// None if the BMC does not say.
    pub raid_types: Option<Vec<String>>,
    pub apply_time: ApplyTime,
    pub drives: Vec<Drive>,
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ApplyTime {
    #[default]
    Unstated,
    Immediate,
    /// The only one on offer.
    OnReset,
}

#[derive(Debug, Default)]
pub struct Drive {
    pub id: String,
    pub name: String,
    pub path: String,
    pub size_bytes: u64,
    pub rotational: Option<bool>,
    pub protocol: String,
    pub role: Role,
}

/// What a drive is, apart from being in RAID volumes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Available,
    /// The host sees it as it is, and may keep data on it.
    PlainDisk,
    /// Either of these: most BMCs show a plain disk just as they show an unused drive.
    Unexplained,
    /// With the reason.
    Unavailable(&'static str),
}

#[derive(Debug, Default)]
pub struct Volume {
    pub id: String,
    pub path: String,
    /// None for a level that no layout can ask for, such as a triple mirror.
    pub level: Option<&'static Level>,
    pub size_bytes: u64,
    /// Indices of the controller's drives, in ascending order.
    pub drives: Vec<usize>,
}

impl System {
    pub(super) async fn raid_controllers(
        &self,
        system: &Resource,
    ) -> Result<Vec<Controller>, Error> {
        let Some(list) = system["Storage"].link() else { return Ok(Vec::new()) };
        let members = match self.account().members(list).await {
            Err(error) if error.is_absence() => Vec::new(),
            members => members?,
        };
        let mut controllers = Vec::new();
        for storage in self.load_all(members).await? {
            controllers.extend(self.raid_controller(system, &storage).await?);
        }
        // Plans must not change with the order in which a BMC happens to list things.
        controllers.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(controllers)
    }

    async fn raid_controller(
        &self,
        system: &Resource,
        storage: &Resource,
    ) -> Result<Option<Controller>, Error> {
        let Some(volumes_path) = storage["Volumes"].link() else { return Ok(None) };
        let raid_types = self.raid_types(storage).await?;
        if raid_types.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let account = self.account();
        let collection = match account.get(volumes_path).await {
            Err(error) if error.is_absence() && raid_types.is_none() => return Ok(None),
            collection => collection?,
        };
        let apply_time = apply_time(&collection);
        let volumes = self.load_all(account.all_pages(collection).await?).await?;
        let shows_raid = storage.id().starts_with("RAID") || volumes.iter().any(states_raid_type);
        if raid_types.is_none() && !shows_raid {
            return Ok(None);
        }

        let drives = match storage["Drives"].link() {
            Some(list) => account.members(list).await?,
            None => storage["Drives"].items().iter().filter_map(Member::new).collect(),
        };
        let mut drives = self.load_all(drives).await?;
        drives.retain(|drive| drive.is_present());
        drives.sort_by_cached_key(|drive| (drive.id().len(), drive.id().to_owned()));
        let raid_volumes = volumes.iter().filter(|volume| is_raid(volume));
        let explains_all = self.quirks(system).await?.has(Quirk::ListsPlainDisks)
            && volumes.iter().all(|volume| drives.iter().any(|drive| is_on(volume, drive)));
        Ok(Some(Controller {
            id: storage.id().to_owned(),
            name: storage["Name"].label(),
            volumes_path: volumes_path.to_owned(),
            raid_types,
            apply_time,
            volumes: raid_volumes.map(|it| volume(it, &drives)).collect(),
            drives: drives.iter().map(|it| drive(it, &volumes, explains_all)).collect(),
        }))
    }

    async fn raid_types(&self, storage: &Resource) -> Result<Option<Vec<String>>, Error> {
        let listed = |controller: &Value| {
            let types = controller.get("SupportedRAIDTypes").filter(|types| types.is_array())?;
            Some(types.texts().filter(|it| *it != "None").map(str::to_owned).collect())
        };
        let inline = storage["StorageControllers"].items().iter().find_map(listed);
        let Some(list) = storage["Controllers"].link().filter(|_| inline.is_none()) else {
            return Ok(inline);
        };
        Ok(self.account().contents(list).await?.iter().find_map(|it| listed(it)))
    }

    async fn load_all(&self, members: Vec<Member>) -> Result<Vec<Resource>, Error> {
        let mut all = Vec::new();
        for member in members {
            all.push(match member {
                Member::Expanded(resource) => resource,
                Member::Link(link) => self.account().get(&link).await?,
            });
        }
        Ok(all)
    }
}

fn apply_time(volumes: &Resource) -> ApplyTime {
    let offered = volumes["@Redfish.OperationApplyTimeSupport"]["SupportedValues"].items();
    let known = [("Immediate", ApplyTime::Immediate), ("OnReset", ApplyTime::OnReset)];
    let best = known.into_iter().find(|(name, _)| offered.iter().any(|it| it.is(name)));
    best.map_or(ApplyTime::Unstated, |(_, time)| time)
}

/// Dell shows each plain disk as a volume.
fn is_plain_disk(volume: &Resource) -> bool {
    volume["VolumeType"].is("RawDevice") || volume["RAIDType"].is("None")
}

fn states_raid_type(volume: &Resource) -> bool {
    !is_plain_disk(volume) && volume["RAIDType"].text().is_some()
}

fn is_raid(volume: &Resource) -> bool {
    let is_typed = LEVELS.iter().any(|level| volume["VolumeType"].is(level.volume_type));
    states_raid_type(volume) || is_typed && !is_plain_disk(volume)
}

/// Either may be the one that links to the other.
fn is_on(volume: &Resource, drive: &Resource) -> bool {
    let lists = |links: &Value, other: &Resource| {
        links.links().any(|link| link.trim_end_matches('/') == other.path.trim_end_matches('/'))
    };
    lists(&volume["Links"]["Drives"], drive) || lists(&drive["Links"]["Volumes"], volume)
}

fn volume(resource: &Resource, drives: &[Resource]) -> Volume {
    let level = LEVELS.iter().find(|level| match states_raid_type(resource) {
        true => resource["RAIDType"].is(level.raid_type),
        false => resource["VolumeType"].is(level.volume_type),
    });
    let holds = |drive: &Resource| is_on(resource, drive) && !is_spare(drive);
    Volume {
        id: Value::from(resource.id()).label(),
        path: resource.path.clone(),
        level,
        size_bytes: resource["CapacityBytes"].positive().unwrap_or_default() as u64,
        drives: (0..drives.len()).filter(|index| holds(&drives[*index])).collect(),
    }
}

fn is_spare(drive: &Resource) -> bool {
    drive["HotspareType"].text().is_some_and(|kind| kind != "None")
}

/// With `explains_all`, a drive that is in none of `volumes` is known to be unused.
fn drive(resource: &Resource, volumes: &[Resource], explains_all: bool) -> Drive {
    let disk = parts::disk(resource);
    let status = &resource["Status"];
    let is_out = ["Disabled", "UnavailableOffline"].iter().any(|state| status["State"].is(state));
    let other_volume = volumes.iter().find(|it| !is_raid(it) && is_on(it, resource));
    let role = match other_volume {
        _ if disk.is_none() => Role::Unavailable("has no known size"),
        _ if is_spare(resource) => Role::Unavailable("is a hot spare"),
        _ if is_out || status["Health"].is("Critical") => Role::Unavailable("has failed"),
        Some(volume) if is_plain_disk(volume) => Role::PlainDisk,
        Some(_) => Role::Unavailable("holds a volume that is not RAID"),
        None if explains_all || volumes.iter().any(|it| is_on(it, resource)) => Role::Available,
        None => Role::Unexplained,
    };
    let disk = disk.unwrap_or_default();
    Drive {
        id: Value::from(resource.id()).label(),
        name: resource["Name"].label(),
        path: resource.path.clone(),
        size_bytes: disk.size_bytes,
        rotational: (disk.r#type() != DiskType::Unspecified).then_some(disk.rotational),
        protocol: resource["Protocol"].label(),
        role,
    }
}
