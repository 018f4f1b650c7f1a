//! The BIOS resource, its settings object and its attribute registry.

use hyper::StatusCode;
use hyper::header::ACCEPT_ENCODING;
use serde_json::{Map, Value, json};

use super::Refusal;
use super::order::Order;
use super::resources::{Tree, collection, link, resource, tagged};
use super::task::Task;
use crate::http::{Request, header};
use crate::{Running, Server, Vendor};

const APPLY_TIME: &str = "@Redfish.SettingsApplyTime";

/// The names under which a vendor's BMC has these resources.
pub(super) struct Layout {
    pub bios: &'static str,
    pub settings: &'static str,
    /// What the BIOS calls its registry, and what `Registries` does. They need not agree.
    registry_names: (&'static str, &'static str),
    registry_path: &'static str,
}

pub(super) fn layout(vendor: Vendor) -> Layout {
    let name = "BiosAttributeRegistry.1.0.0";
    let usual = Layout {
        bios: "Bios",
        settings: "Settings",
        registry_names: (name, name),
        registry_path: "/redfish/v1/schemas/registries/BiosAttributeRegistry.1.0.0.json",
    };
    match vendor {
        Vendor::Generic => usual,
        Vendor::Dell | Vendor::DellIdrac10 => Layout {
            registry_names: ("BiosAttributeRegistry.v1_0_3", "BiosAttributeRegistry.v1_0_0"),
            ..usual
        },
        Vendor::Hpe => Layout {
            bios: "bios",
            settings: "settings",
            registry_names: ("BiosAttributeRegistryU30.v1_2_0", "BiosAttributeRegistryU30.v1_2_0"),
            registry_path: "/redfish/v1/registrystore/registries/en/biosattributeregistryu30.v1_2_0",
        },
        Vendor::Lenovo => Layout { settings: "Pending", ..usual },
        Vendor::Supermicro => Layout {
            settings: "SD",
            registry_names: ("BiosAttributeRegistry.v1_0_0", "BiosAttributeRegistry"),
            registry_path: "/registries/BiosAttributeRegistry.1.0.0.json",
            ..usual
        },
    }
}

fn takes_apply_time(vendor: Vendor) -> bool {
    !matches!(vendor, Vendor::Hpe | Vendor::Supermicro)
}

impl Tree<'_> {
    pub fn bios(&self, path: &str) -> Value {
        let (vendor, settings) = (self.server.vendor(), &self.state.settings);
        let mut values = self.values_in_effect();
        if self.state.tasks.settings_job().is_some_and(Task::is_applying) {
            values.extend(settings.pending.clone());
        }
        let mut messages: Vec<_> = settings.complaints.iter().map(Refusal::message).collect();
        if messages.is_empty() && vendor == Vendor::Hpe {
            messages.push(json!({"MessageId": "Base.1.0.Success"}));
        }
        let mut annotation = json!({
            "SettingsObject": link(format!("{path}/{}", layout(vendor).settings)),
            "Messages": messages,
        });
        if takes_apply_time(vendor) {
            annotation["SupportedApplyTimes"] = json!(["OnReset"]);
        }
        let mut body = self.with_attributes(path, values);
        body["@Redfish.Settings"] = annotation;
        body["Links"] = json!({
            "ActiveSoftwareImage": link("/redfish/v1/UpdateService/FirmwareInventory/BIOS"),
        });
        body
    }

    pub fn pending_bios(&self, path: &str) -> Value {
        let is_full_copy = matches!(self.server.vendor(), Vendor::Hpe | Vendor::Lenovo);
        let mut values = if is_full_copy { self.values_in_effect() } else { Map::new() };
        values.extend(self.state.settings.pending.clone());
        tagged(self.with_attributes(path, values))
    }

    /// What lies at `part` below `Registries`.
    pub fn registries(&self, path: &str, part: &[&str]) -> Option<Value> {
        let Layout { registry_names: (_, name), registry_path, .. } = layout(self.server.vendor());
        match *part {
            [] => Some(collection(path, "MessageRegistryFile", [name])),
            [id] if id == name => {
                let location = json!({"Language": "en", "Uri": registry_path});
                let body = json!({"Registry": name, "Languages": ["en"], "Location": [location]});
                Some(resource(path, "MessageRegistryFile.v1_1_3", body))
            }
            _ => None,
        }
    }

    /// Adds to a system how far its boot has come, where the vendor's BMC tells.
    pub fn add_boot_progress(&self, system: &mut Value) {
        let phase = |off, testing, tested, running| match self.state.running {
            Running::Nothing => off,
            _ if self.state.in_self_test => testing,
            Running::Firmware | Running::Halted => tested,
            Running::Agent | Running::LiveIso | Running::OperatingSystem => running,
        };
        let (testing, tested) =
            ("MemoryInitializationStarted", "SystemHardwareInitializationComplete");
        match self.server.vendor() {
            Vendor::Dell => {}
            Vendor::Lenovo => {
                let (off, booting) = ("SystemPowerOff_StateUnknown", "BootingOSOrInUndetectedOS");
                let state = phase(off, "SystemRunningInUEFI", booting, "OSBooted");
                system["Oem"] = json!({"Lenovo": {"SystemStatus": state}});
            }
            Vendor::Hpe => {
                let state = phase("PowerOff", "InPost", "InPostDiscoveryComplete", "FinishedPost");
                system["Oem"] = json!({"Hpe": {"PostState": state}});
            }
            vendor => {
                let running = if vendor == Vendor::Supermicro { tested } else { "OSRunning" };
                let state = phase("None", testing, tested, running);
                system["BootProgress"] = json!({"LastState": state});
            }
        }
    }

    fn values_in_effect(&self) -> Map<String, Value> {
        let mut values = self.server.site().bios.defaults.clone();
        values.extend(self.state.settings.changed.clone());
        values
    }

    fn with_attributes(&self, path: &str, values: Map<String, Value>) -> Value {
        let (registry, _) = layout(self.server.vendor()).registry_names;
        let mut body = resource(path, "Bios.v1_2_0", json!({"AttributeRegistry": registry}));
        body["Attributes"] = values.into();
        body
    }
}

/// The attribute registry, if that is what is at `path`.
pub(super) fn registry(
    server: &Server,
    path: &str,
    request: &Request,
) -> Result<Option<Value>, Refusal> {
    let vendor = server.vendor();
    let Layout { registry_names: (name, _), registry_path, .. } = layout(vendor);
    if path != registry_path {
        return Ok(None);
    }
    if vendor == Vendor::Hpe && header(request, ACCEPT_ENCODING) == Some("identity") {
        let text = "The registry is not kept in that encoding.";
        return Err(Refusal::base(StatusCode::NOT_ACCEPTABLE, "HeaderInvalid", text));
    }
    server.update(|state| state.counts.registry_fetches += 1);
    let entries = json!({"Attributes": server.site().bios.registry_entries()});
    let body = json!({"Id": name, "Language": "en", "RegistryEntries": entries});
    Ok(Some(resource(path, "AttributeRegistry.v1_3_6", body)))
}

/// Reads a PATCH of the settings object. One bad value refuses all.
pub(super) fn patch(server: &Server, body: &Map<String, Value>) -> Result<Order, Refusal> {
    server.record_bios_patch(body);
    let is_known = |name: &str| {
        name == "Attributes" || (name == APPLY_TIME && takes_apply_time(server.vendor()))
    };
    if let Some(name) = body.keys().find(|name| !is_known(name)) {
        return Err(Refusal::unknown_property(name));
    }
    let apply_time = body.get(APPLY_TIME).map(|annotation| &annotation["ApplyTime"]);
    if let Some(time) = apply_time.filter(|time| *time != "OnReset") {
        return Err(Refusal::bad_value("ApplyTime", time));
    }
    let values = match body.get("Attributes") {
        Some(Value::Object(values)) => values.clone(),
        Some(other) => return Err(Refusal::bad_value("Attributes", other)),
        // An apply time alone commits what is already pending.
        None if apply_time.is_some() => Map::new(),
        None => return Err(Refusal::missing_property("Attributes")),
    };
    values.iter().try_for_each(|(name, value)| server.site().bios.check(name, value))?;
    Ok(Order::SetBios { values, on_reset: apply_time.is_some() })
}
