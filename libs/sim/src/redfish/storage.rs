//! The SATA drives, and the RAID controller with its drives and volumes.

use serde_json::{Map, Value, json};

use super::Refusal;
use super::order::Order;
use super::resources::{Tree, collection, healthy, link, resource};
use super::system::{ids, position};
use crate::raid::{RAID_TYPES, Volume, VolumeChange};
use crate::{Drive, Server, Vendor};

pub(super) const CONTROLLER: &str = "RAID.1";
const APPLY_TIME: &str = "@Redfish.OperationApplyTime";
/// Keeps the serial numbers of its drives apart from those of the SATA ones.
const FIRST_RAID_BAY: usize = 0x80;

impl Tree<'_> {
    /// What lies at `part` below the system's `Storage`.
    pub fn storage_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let shape = &self.server.site().options.shape;
        let has_raid = !shape.raid_drives.is_empty();
        Some(match *part {
            [] => collection(
                path,
                "Storage",
                ["SATA"].into_iter().chain(has_raid.then_some(CONTROLLER)),
            ),
            ["SATA"] => {
                let drives = ids("Disk", shape.drives.len());
                let drives: Vec<_> = drives.map(|id| link(format!("{path}/Drives/{id}"))).collect();
                resource(path, "Storage.v1_14_0", json!({"Drives": drives, "Status": healthy()}))
            }
            ["SATA", "Drives", id] => {
                let bay = position(id, "Disk", shape.drives.len())?;
                self.drive(path, id, bay, shape.drives[bay])
            }
            [CONTROLLER, ref part @ ..] if has_raid => self.raid_part(path, part)?,
            _ => return None,
        })
    }

    fn raid_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let Self { server, state } = *self;
        let drives = &server.site().options.shape.raid_drives;
        let links = |bays: &mut dyn Iterator<Item = usize>| -> Value {
            bays.map(|bay| link(drive_path(server, bay))).collect()
        };
        Some(match *part {
            [] => {
                let body = json!({
                    "Name": "RAID Controller",
                    "StorageControllers": [{"MemberId": "0", "SupportedRAIDTypes": RAID_TYPES}],
                    "Drives": links(&mut (0..drives.len())),
                    "Volumes": link(format!("{path}/Volumes")),
                    "Status": healthy(),
                });
                resource(path, "Storage.v1_14_0", body)
            }
            ["Drives", id] => {
                let bay = bay_at(server, path)?;
                self.drive(path, id, FIRST_RAID_BAY + bay, drives[bay])
            }
            ["Volumes"] => {
                let mut body =
                    collection(path, "Volume", state.raid.volumes.iter().map(|it| it.id));
                body["@Redfish.OperationApplyTimeSupport"] =
                    json!({"SupportedValues": [apply_time(server)]});
                body
            }
            ["Volumes", id] => {
                let volume = state.raid.volumes.iter().find(|it| it.id.to_string() == id)?;
                let mut body = json!({
                    "RAIDType": volume.raid_type,
                    "CapacityBytes": volume.size_bytes,
                    "Links": {"Drives": links(&mut volume.drives.iter().copied())},
                    "Status": healthy(),
                });
                body[name_property(server)] = volume.name.as_str().into();
                resource(path, "Volume.v1_9_0", body)
            }
            _ => return None,
        })
    }

    fn drive(&self, path: &str, id: &str, bay: usize, drive: Drive) -> Value {
        let disk = self.server.identity().disk(bay, drive);
        let body = json!({
            "Name": id,
            "Manufacturer": disk.vendor,
            "Model": disk.model,
            "SerialNumber": disk.serial_number,
            "CapacityBytes": disk.size_bytes,
            "MediaType": if disk.rotational { "HDD" } else { "SSD" },
            "Protocol": "SATA",
            "Identifiers": [{
                "DurableNameFormat": "NAA",
                "DurableName": disk.wwn.trim_start_matches("0x"),
            }],
            "Status": healthy(),
        });
        resource(path, "Drive.v1_15_0", body)
    }
}

pub(super) fn create_volume(server: &Server, body: &Map<String, Value>) -> Result<Order, Refusal> {
    let known = ["RAIDType", "CapacityBytes", "Links", name_property(server), APPLY_TIME];
    if let Some(name) = body.keys().find(|name| !known.contains(&name.as_str())) {
        return Err(Refusal::unknown_property(name));
    }
    if let Some(time) = body.get(APPLY_TIME).filter(|time| *time != apply_time(server)) {
        return Err(Refusal::bad_value(APPLY_TIME, time));
    }
    let level = body.get("RAIDType").ok_or_else(|| Refusal::missing_property("RAIDType"))?;
    let raid_type = RAID_TYPES.into_iter().find(|it| level == it);
    let size_bytes = body.get("CapacityBytes").map_or(Ok(0), |size| {
        size.as_u64().filter(|it| *it > 0).ok_or_else(|| Refusal::bad_value("CapacityBytes", size))
    })?;
    let links = body.get("Links").and_then(|links| links["Drives"].as_array());
    let mut drives = Vec::new();
    for drive in links.ok_or_else(|| Refusal::missing_property("Links/Drives"))? {
        let bay = drive["@odata.id"].as_str().and_then(|path| bay_at(server, path));
        let bay = bay.filter(|bay| !drives.contains(bay));
        drives.push(bay.ok_or_else(|| Refusal::bad_value("Links/Drives", drive))?);
    }
    drives.sort_unstable();
    Ok(Order::ChangeVolumes(VolumeChange::Create(Volume {
        id: 0,
        name: body.get(name_property(server)).and_then(Value::as_str).unwrap_or("Volume").into(),
        raid_type: raid_type.ok_or_else(|| Refusal::bad_value("RAIDType", level))?,
        size_bytes,
        drives,
    })))
}

fn apply_time(server: &Server) -> &'static str {
    if server.site().options.raid_on_reset { "OnReset" } else { "Immediate" }
}

fn name_property(server: &Server) -> &'static str {
    if server.vendor() == Vendor::Hpe { "DisplayName" } else { "Name" }
}

fn drive_path(server: &Server, bay: usize) -> String {
    format!("{}/Storage/{CONTROLLER}/Drives/Disk.{bay}", server.system_path())
}

fn bay_at(server: &Server, path: &str) -> Option<usize> {
    let bays = server.site().options.shape.raid_drives.len();
    (0..bays).find(|bay| drive_path(server, *bay) == path.trim_end_matches('/'))
}
