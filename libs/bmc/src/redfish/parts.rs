//! Turns processors, network ports and drives into the API's hardware types.

use std::collections::HashSet;
use std::net::IpAddr;

use rackwright_proto::hardware::v1::{Cpu, Disk, DiskType, Gpu, Nic};
use serde_json::Value;

use super::quirks;
use super::resource::{Json, Resource};

pub fn cpu(processors: &[Resource], summary: &Value) -> Cpu {
    let is_cpu = |part: &&Resource| {
        part["ProcessorType"].is("CPU") || part["ProcessorType"].text().is_none()
    };
    let cpus: Vec<&Resource> = processors.iter().filter(is_cpu).collect();
    let sum = |key: &str| cpus.iter().filter_map(|cpu| cpu[key].positive()).sum::<f64>() as u32;
    let summarised = |key: &str| summary[key].positive().unwrap_or_default() as u32;
    // The summary fills in for processors that say nothing or could not be read.
    let incomplete = summarised("Count") as usize > cpus.len();
    let total = |key: &str, summary_key: &str| match sum(key) {
        sum if sum == 0 || incomplete => sum.max(summarised(summary_key)),
        sum => sum,
    };
    let cores = total("TotalCores", "CoreCount");
    let model = cpus.iter().map(|cpu| &cpu["Model"]).find(|model| model.text().is_some());
    let model = model.unwrap_or(&summary["Model"]).label();
    let speeds = cpus
        .iter()
        .filter_map(|cpu| cpu["MaxSpeedMHz"].positive().or(cpu["OperatingSpeedMHz"].positive()));
    let keys = ["InstructionSet", "ProcessorArchitecture", "Manufacturer"];
    let clues = keys.iter().flat_map(|key| cpus.iter().filter_map(|cpu| cpu[*key].text()));
    let arch = clues.chain([model.as_str()]).chain(summary["Model"].text()).find_map(architecture);
    Cpu {
        arch: arch.unwrap_or_default().to_owned(),
        clock_megahertz: speeds.fold(0.0, f64::max),
        count: total("TotalThreads", "LogicalProcessorCount").max(cores),
        sockets: if cpus.is_empty() { summarised("Count") } else { cpus.len() as u32 },
        cores,
        model,
        flags: Vec::new(),
    }
}

fn architecture(clue: &str) -> Option<&'static str> {
    let clue = clue.to_ascii_lowercase();
    clue.split(|c: char| !c.is_alphanumeric()).find_map(|word| match word {
        "x86" | "intel" | "xeon" | "amd" | "epyc" => Some("x86_64"),
        "arm" | "armv8" | "armv9" | "aarch64" | "ampere" | "grace" | "neoverse" => Some("aarch64"),
        _ => None,
    })
}

/// None for a processor of another kind.
pub fn gpu(processor: &Resource) -> Option<Gpu> {
    let kind = &processor["ProcessorType"];
    let first_of =
        |values: [&Value; 2]| values.iter().map(|it| it.label()).find(|it| !it.is_empty());
    let banks = processor["ProcessorMemory"].items().iter();
    let banks = banks.filter(|bank| !bank["MemoryType"].label().contains("Cache"));
    let memory = processor["MemorySummary"]["TotalMemorySizeMiB"]
        .positive()
        .unwrap_or_else(|| banks.filter_map(|bank| bank["CapacityMiB"].positive()).sum());
    (kind.is("GPU") || kind.is("Accelerator")).then(|| Gpu {
        vendor: first_of([&processor["Manufacturer"], &processor["ProcessorId"]["VendorId"]])
            .unwrap_or_default(),
        model: first_of([&processor["Model"], &processor["PartNumber"]]).unwrap_or_default(),
        pci_address: String::new(),
        memory_mebibytes: memory as u64,
    })
}

/// Reads `EthernetInterface`s or `NetworkDeviceFunction`s. A dual-stack port appears twice.
pub fn nics(ports: &[Resource]) -> Vec<Nic> {
    let (mut nics, mut seen) = (Vec::new(), HashSet::new());
    for port in ports.iter().filter(|port| !quirks::is_link_to_bmc(port)) {
        let places = [&**port, &port["Ethernet"]];
        let written = places
            .into_iter()
            .flat_map(|place| [&place["MACAddress"], &place["PermanentMACAddress"]]);
        let Some(mac) = written.filter_map(Json::text).find_map(mac) else { continue };
        if !seen.insert(mac.clone()) {
            continue;
        }
        let nic = Nic {
            name: Value::from(port.id()).label(),
            mac,
            speed_gbps: (port["SpeedMbps"].positive().unwrap_or_default() / 1000.0) as u32,
            ..Nic::default()
        };
        let mut ips: Vec<String> = ["IPv4Addresses", "IPv6Addresses"]
            .iter()
            .filter_map(|family| port[*family].items().iter().find_map(ip))
            .collect();
        if ips.is_empty() {
            ips.push(String::new());
        }
        nics.extend(ips.into_iter().map(|ip| Nic { ip, ..nic.clone() }));
    }
    nics
}

/// In lower case with colons, unless it is malformed or a placeholder.
fn mac(text: &str) -> Option<String> {
    let digits: Vec<char> =
        text.chars().filter(|c| !":-.".contains(*c)).map(|c| c.to_ascii_lowercase()).collect();
    let placeholder = ['0', 'f'].iter().any(|filler| digits.iter().all(|digit| digit == filler));
    let valid = digits.len() == 12 && digits.iter().all(char::is_ascii_hexdigit) && !placeholder;
    valid.then(|| digits.chunks(2).map(String::from_iter).collect::<Vec<_>>().join(":"))
}

fn ip(entry: &Value) -> Option<String> {
    let address: IpAddr = entry["Address"].text()?.parse().ok()?;
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    (!address.is_unspecified() && !link_local).then(|| address.to_string())
}

/// Reads a `Drive` or a `SimpleStorage` device. One without a size is an empty bay.
pub fn disk(drive: &Value) -> Option<Disk> {
    let capacity = &drive["CapacityBytes"];
    let size_bytes = capacity.positive().map(|bytes| capacity.as_u64().unwrap_or(bytes as u64))?;
    let (medium, protocol) = (&drive["MediaType"], &drive["Protocol"]);
    let kind = if medium.is("HDD") || medium.is("SMR") {
        DiskType::Hdd
    } else if protocol.is("NVMe") || protocol.is("PCIe") {
        DiskType::Nvme
    } else if medium.is("SSD") {
        DiskType::Ssd
    } else if drive["RotationSpeedRPM"].positive().is_some() {
        DiskType::Hdd
    } else {
        DiskType::Unspecified
    };
    let name = if drive["Name"].text().is_some() { &drive["Name"] } else { &drive["Id"] };
    Some(Disk {
        name: name.label(),
        rotational: kind == DiskType::Hdd,
        r#type: kind.into(),
        size_bytes,
        vendor: drive["Manufacturer"].label(),
        model: drive["Model"].label(),
        serial_number: drive["SerialNumber"].label(),
        ..world_wide_name(drive)
    })
}

/// A disk with only its names, spelled as Linux does, so that they serve as root device hints.
fn world_wide_name(drive: &Value) -> Disk {
    let digits = |format: &str| {
        let identifiers = drive["Identifiers"].items().iter();
        identifiers.filter(|it| it["DurableNameFormat"].is(format)).find_map(|it| {
            let name = it["DurableName"].text()?.to_ascii_lowercase().replace([':', '-'], "");
            let name = ["0x", "naa.", "eui."]
                .iter()
                .fold(&*name, |name, prefix| name.trim_start_matches(prefix));
            let valid = matches!(name.len(), 16 | 32)
                && name.bytes().all(|digit| digit.is_ascii_hexdigit())
                && name.bytes().any(|digit| digit != b'0');
            valid.then(|| name.to_owned())
        })
    };
    let Some(naa) = digits("NAA") else {
        let eui = digits("NGUID").or_else(|| digits("EUI"));
        return Disk {
            wwn: eui.map(|eui| format!("eui.{eui}")).unwrap_or_default(),
            ..Disk::default()
        };
    };
    let (name, extension) = naa.split_at(16);
    Disk {
        wwn: format!("0x{name}"),
        wwn_with_extension: format!("0x{naa}"),
        wwn_vendor_extension: if extension.is_empty() {
            String::new()
        } else {
            format!("0x{extension}")
        },
        ..Disk::default()
    }
}
