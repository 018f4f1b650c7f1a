//! The resources of one BMC, made from its state when they are asked for.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::query::MAX_EXPAND_LEVELS;
use super::session::SESSIONS_PATH;
use super::task::Task;
use super::{ROOT_PATH, segments};
use crate::server::State;
use crate::vendor::Slot;
use crate::{Component, RackOptions, Server, Vendor};

pub(super) struct Tree<'a> {
    pub server: &'a Server,
    pub state: &'a State,
}

pub(super) fn root(options: &RackOptions) -> Value {
    let below = |name| link(format!("{ROOT_PATH}/{name}"));
    let mut root = json!({
        "@odata.id": ROOT_PATH,
        "@odata.type": "#ServiceRoot.v1_15_0.ServiceRoot",
        "Id": "RootService",
        "Name": "Root Service",
        "RedfishVersion": "1.17.0",
        "Vendor": options.vendor.brand(),
        "ProtocolFeaturesSupported": {"TopSkipQuery": true},
        "Systems": below("Systems"),
        "Managers": below("Managers"),
        "Chassis": below("Chassis"),
        "AccountService": below("AccountService"),
        "EventService": below("EventService"),
        "Registries": below("Registries"),
        "SessionService": below("SessionService"),
        "Tasks": below("TaskService"),
        "UpdateService": below("UpdateService"),
        "Links": {"Sessions": link(SESSIONS_PATH)},
    });
    if options.expand {
        root["ProtocolFeaturesSupported"]["ExpandQuery"] = json!({
            "ExpandAll": true,
            "Links": true,
            "NoLinks": true,
            "Levels": true,
            "MaxLevels": MAX_EXPAND_LEVELS,
        });
    }
    root
}

impl Tree<'_> {
    pub fn get(&self, path: &str) -> Option<Value> {
        let Self { server, state } = *self;
        let (identity, vendor) = (server.identity(), server.vendor());
        let below = |name| link(format!("{path}/{name}"));
        Some(match segments(server, path)?[..] {
            ["Systems"] => collection(path, "ComputerSystem", identity.member_of("Systems")),
            ["Managers"] => collection(path, "Manager", identity.member_of("Managers")),
            ["Chassis"] => collection(path, "Chassis", identity.member_of("Chassis")),
            [owner, _, "VirtualMedia"] if vendor.has_media_under(owner) => {
                collection(path, "VirtualMedia", vendor.slots().iter().map(|slot| slot.id))
            }
            [owner, _, "VirtualMedia", id] if vendor.has_media_under(owner) => {
                self.slot(path, vendor.slots().iter().find(|slot| slot.id == id)?)
            }
            ["Systems", _, ref part @ ..] => self.system_part(path, part)?,
            ["Managers", _] => self.manager(path),
            ["Managers", _, "Oem", "Dell", "Jobs"] if vendor.is_dell() => {
                collection(path, "DellJob", state.tasks.jobs().map(Task::name))
            }
            ["Managers", _, "Oem", "Dell", "Jobs", id] => {
                let job = state.tasks.jobs().find(|job| job.name() == id)?;
                resource(path, "DellJob.v1_2_0", job.job())
            }
            ["Managers", _, "LogServices", ref part @ ..] => self.log_part(path, part)?,
            ["AccountService", ref part @ ..] => self.account_part(path, part)?,
            ["EventService", ref part @ ..] => self.event_part(path, part)?,
            ["Chassis", _] => self.chassis(path),
            ["Chassis", _, "NetworkAdapters", ref part @ ..] => self.adapter_part(path, part)?,
            ["Registries", ref part @ ..] => self.registries(path, part)?,
            ["SessionService"] => {
                let timeout = server.site().options.session_timeout.as_secs();
                let body = json!({"SessionTimeout": timeout, "Sessions": below("Sessions")});
                resource(path, "SessionService.v1_1_8", body)
            }
            ["SessionService", "Sessions"] => {
                collection(path, "Session", state.sessions.open().map(|session| session.id))
            }
            ["SessionService", "Sessions", _] => {
                state.sessions.open().find(|s| s.path() == path)?.resource(&server.username())
            }
            ["TaskService"] => {
                resource(path, "TaskService.v1_2_0", json!({"Tasks": below("Tasks")}))
            }
            ["TaskService", "Tasks"] => {
                collection(path, "Task", state.tasks.iter().map(Task::name))
            }
            ["TaskService", "Tasks", id] => state.tasks.get(id)?.resource(),
            ["UpdateService", ref part @ ..] => self.update_part(path, part)?,
            _ => return None,
        })
    }

    fn manager(&self, path: &str) -> Value {
        let identity = self.server.identity();
        let mut reset = action(path, "Manager.Reset");
        reset["ResetType@Redfish.AllowableValues"] = json!(["GracefulRestart"]);
        let mut body = json!({
            "ManagerType": "BMC",
            "FirmwareVersion": self.state.versions.running(Component::Bmc),
            "LogServices": link(format!("{path}/LogServices")),
            "Actions": {"#Manager.Reset": reset},
            "Status": healthy(),
            "Links": {
                "ManagerForServers": [link(identity.path_in("Systems"))],
                "ManagerForChassis": [link(identity.path_in("Chassis"))],
            },
        });
        if self.server.vendor().is_dell() {
            body["Links"]["Oem"] = json!({"Dell": {"Jobs": link(format!("{path}/Oem/Dell/Jobs"))}});
        }
        if self.server.vendor().has_media_under("Managers") {
            body["VirtualMedia"] = link(format!("{path}/VirtualMedia"));
        }
        resource(path, "Manager.v1_17_0", body)
    }

    fn chassis(&self, path: &str) -> Value {
        let (identity, vendor) = (self.server.identity(), self.server.vendor());
        let body = json!({
            "ChassisType": "RackMount",
            "NetworkAdapters": link(format!("{path}/NetworkAdapters")),
            "Manufacturer": vendor.manufacturer(),
            "Model": vendor.model(),
            "SerialNumber": identity.serial(),
            "PowerState": self.state.supply.power,
            "Status": healthy(),
            "Links": {
                "ComputerSystems": [link(identity.path_in("Systems"))],
                "ManagedBy": [link(identity.path_in("Managers"))],
            },
        });
        resource(path, "Chassis.v1_22_0", body)
    }

    fn slot(&self, path: &str, slot: &Slot) -> Value {
        let (vendor, media) = (self.server.vendor(), slot.tray.map(|it| self.state.media_in(it)));
        let inserted = media.and_then(|media| media.inserted.as_ref());
        let stale =
            media.and_then(|it| it.previous.as_ref()).filter(|_| vendor == Vendor::Supermicro);
        let mut body = json!({
            "MediaTypes": slot.media_types,
            "Image": inserted.or(stale),
            "Inserted": inserted.is_some(),
            "WriteProtected": true,
            "ConnectedVia": if inserted.is_some() { "URI" } else { "NotConnected" },
        });
        let actions: &[_] = match vendor {
            Vendor::Lenovo => &[],
            Vendor::Supermicro if inserted.is_none() => &["VirtualMedia.InsertMedia"],
            _ => &["VirtualMedia.InsertMedia", "VirtualMedia.EjectMedia"],
        };
        for name in actions {
            body["Actions"][format!("#{name}")] = action(path, name);
        }
        tagged(resource(path, "VirtualMedia.v1_6_0", body))
    }
}

/// `properties`, after those that every resource has. `schema` is such as `Drive.v1_15_0`.
pub(super) fn resource(path: &str, schema: &str, properties: Value) -> Value {
    let kind = schema.split('.').next().unwrap_or(schema);
    let mut body = json!({
        "@odata.id": path,
        "@odata.type": format!("#{schema}.{kind}"),
        "Id": path.rsplit('/').next(),
        "Name": kind,
    });
    if let (Value::Object(body), Value::Object(properties)) = (&mut body, properties) {
        body.extend(properties);
    }
    body
}

pub(super) fn collection(
    path: &str,
    kind: &str,
    ids: impl IntoIterator<Item = impl std::fmt::Display>,
) -> Value {
    let members: Vec<_> = ids.into_iter().map(|id| link(format!("{path}/{id}"))).collect();
    json!({
        "@odata.id": path,
        "@odata.type": format!("#{kind}Collection.{kind}Collection"),
        "Name": format!("{kind} Collection"),
        "Members@odata.count": members.len(),
        "Members": members,
    })
}

/// Adds an ETag, which changes whenever the resource does.
pub(super) fn tagged(mut body: Value) -> Value {
    let mut hasher = DefaultHasher::new();
    body.hash(&mut hasher);
    body["@odata.etag"] = format!("W/\"{:016x}\"", hasher.finish()).into();
    body
}

pub(super) fn link(path: impl Into<String>) -> Value {
    json!({"@odata.id": path.into()})
}

pub(super) fn action(path: &str, name: &str) -> Value {
    json!({"target": format!("{path}/Actions/{name}")})
}

pub(super) fn healthy() -> Value {
    json!({"State": "Enabled", "Health": "OK"})
}
