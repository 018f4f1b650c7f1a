//! The computer system and its parts.

use serde_json::{Value, json};

use super::bios::layout;
use super::order::{BOOT_MODES, RESET_TYPES};
use super::resources::{Tree, action, collection, healthy, link, resource, tagged};
use crate::Vendor;
use crate::boot::BootOverride;
use crate::identity::{
    CORES_PER_CPU, CPU_MEGAHERTZ, CPU_MODEL, MEBIBYTES_PER_CPU, NIC_GBPS, THREADS_PER_CPU,
};

/// A port number that no NIC has.
const MANAGER_LINK_PORT: usize = 0xff;

impl Tree<'_> {
    /// What lies at `part` below the system.
    pub fn system_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let (identity, vendor) = (self.server.identity(), self.server.vendor());
        let shape = &self.server.site().options.shape;
        let names = layout(vendor);
        Some(match *part {
            [] => self.system(path),
            [bios] if bios == names.bios => self.bios(path),
            [bios, id] if (bios, id) == (names.bios, names.settings) => self.pending_bios(path),
            ["Settings"] if vendor == Vendor::DellIdrac10 => {
                let boot = self.boot(self.state.pending_boot.unwrap_or(self.state.boot));
                tagged(resource(path, "ComputerSystem.v1_20_0", json!({"Boot": boot})))
            }
            ["ResetActionInfo"] if vendor.lists_resets_in_action_info() => {
                let body = json!({"Parameters": [{
                    "Name": "ResetType",
                    "Required": true,
                    "DataType": "String",
                    "AllowableValues": RESET_TYPES.map(|(name, _)| name),
                }]});
                resource(path, "ActionInfo.v1_3_0", body)
            }
            ["SecureBoot"] => {
                let body = json!({"SecureBootEnable": self.state.secure_boot});
                tagged(resource(path, "SecureBoot.v1_1_0", body))
            }
            ["Processors"] => {
                collection(path, "Processor", ids("CPU", shape.cpus).chain(ids("GPU", shape.gpus)))
            }
            ["Processors", id] if position(id, "GPU", shape.gpus).is_some() => gpu(path),
            ["Processors", id] => position(id, "CPU", shape.cpus).map(|_| processor(path))?,
            ["Memory"] => collection(path, "Memory", ids("DIMM", shape.cpus)),
            ["Memory", id] => position(id, "DIMM", shape.cpus).map(|_| dimm(path))?,
            ["EthernetInterfaces"] => {
                let to_manager = vendor.lists_manager_link().then(|| "ToManager".to_owned());
                let ids = to_manager.into_iter().chain(ids("NIC", shape.nics));
                collection(path, "EthernetInterface", ids)
            }
            ["EthernetInterfaces", "ToManager"] if vendor.lists_manager_link() => {
                nic(path, &identity.mac(MANAGER_LINK_PORT))
            }
            ["EthernetInterfaces", id] => {
                nic(path, &identity.mac(position(id, "NIC", shape.nics)?))
            }
            ["Storage", ref part @ ..] => self.storage_part(path, part)?,
            _ => return None,
        })
    }

    fn system(&self, path: &str) -> Value {
        let (identity, vendor) = (self.server.identity(), self.server.vendor());
        let cpus = self.server.site().options.shape.cpus as u32;
        let below = |name| link(format!("{path}/{name}"));
        let mut reset = action(path, "ComputerSystem.Reset");
        if vendor.lists_resets_in_action_info() {
            reset["@Redfish.ActionInfo"] = format!("{path}/ResetActionInfo").into();
        } else {
            reset["ResetType@Redfish.AllowableValues"] = json!(RESET_TYPES.map(|(name, _)| name));
        }
        let mut body = json!({
            "SystemType": "Physical",
            "Manufacturer": vendor.manufacturer(),
            "Model": vendor.model(),
            "SerialNumber": identity.serial(),
            "UUID": identity.uuid(),
            "HostName": identity.name(),
            "BiosVersion": self.state.bios_version(),
            "PowerState": self.state.supply.power,
            "Status": {"State": "Enabled", "Health": self.state.events.health},
            "Boot": self.boot(self.state.boot),
            "ProcessorSummary": {
                "Count": cpus,
                "CoreCount": cpus * CORES_PER_CPU,
                "LogicalProcessorCount": cpus * THREADS_PER_CPU,
                "Model": CPU_MODEL,
            },
            "MemorySummary": {"TotalSystemMemoryGiB": u64::from(cpus) * MEBIBYTES_PER_CPU / 1024},
            "Bios": below(layout(vendor).bios),
            "Processors": below("Processors"),
            "Memory": below("Memory"),
            "EthernetInterfaces": below("EthernetInterfaces"),
            "Storage": below("Storage"),
            "SecureBoot": below("SecureBoot"),
            "Links": {
                "ManagedBy": [link(identity.path_in("Managers"))],
                "Chassis": [link(identity.path_in("Chassis"))],
            },
            "Actions": {"#ComputerSystem.Reset": reset},
        });
        self.add_boot_progress(&mut body);
        if vendor.has_media_under("Systems") {
            body["VirtualMedia"] = below("VirtualMedia");
        }
        if vendor == Vendor::DellIdrac10 {
            body["@Redfish.Settings"] = json!({"SettingsObject": below("Settings")});
        }
        tagged(resource(path, "ComputerSystem.v1_20_0", body))
    }

    fn boot(&self, boot: BootOverride) -> Value {
        let vendor = self.server.vendor();
        json!({
            "BootSourceOverrideTarget": boot.target,
            "BootSourceOverrideTarget@Redfish.AllowableValues": vendor.boot_targets(),
            "BootSourceOverrideEnabled": boot.enabled,
            "BootSourceOverrideEnabled@Redfish.AllowableValues": vendor.override_durations(),
            "BootSourceOverrideMode": boot.mode,
            "BootSourceOverrideMode@Redfish.AllowableValues": BOOT_MODES,
            "HttpBootUri": self.state.http_boot_uri,
        })
    }
}

fn processor(path: &str) -> Value {
    let body = json!({
        "ProcessorType": "CPU",
        "ProcessorArchitecture": "x86",
        "InstructionSet": "x86-64",
        "Model": CPU_MODEL,
        "MaxSpeedMHz": CPU_MEGAHERTZ,
        "TotalCores": CORES_PER_CPU,
        "TotalThreads": THREADS_PER_CPU,
        "Status": healthy(),
    });
    resource(path, "Processor.v1_17_0", body)
}

fn gpu(path: &str) -> Value {
    let body = json!({
        "ProcessorType": "GPU",
        "Manufacturer": "NVIDIA Corporation",
        "Model": "Simulated GPU",
        "TotalCores": null,
        "MemorySummary": {"TotalMemorySizeMiB": 80 << 10},
        "Status": healthy(),
    });
    resource(path, "Processor.v1_17_0", body)
}

fn dimm(path: &str) -> Value {
    let body = json!({"MemoryType": "DRAM", "CapacityMiB": MEBIBYTES_PER_CPU, "Status": healthy()});
    resource(path, "Memory.v1_17_0", body)
}

fn nic(path: &str, mac: &str) -> Value {
    // Most BMCs write MACs in upper case, and Linux never does.
    let mac = mac.to_uppercase();
    let body = json!({
        "MACAddress": mac,
        "PermanentMACAddress": mac,
        "SpeedMbps": NIC_GBPS * 1000,
        "LinkStatus": "LinkUp",
        "Status": healthy(),
    });
    resource(path, "EthernetInterface.v1_9_0", body)
}

pub(super) fn ids(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{prefix}.{number}"))
}

pub(super) fn position(id: &str, prefix: &str, count: usize) -> Option<usize> {
    ids(prefix, count).position(|own| own == id)
}
