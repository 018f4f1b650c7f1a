//! Hosts, shown as BareMetalHosts.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use rackwright_manifests::Spelling;
use rackwright_manifests::metal3::{host_from_proto, keys, status_from_proto};
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{
    Activity, ErrorType, Health, Host, HostSpec, HostState, HostStatus, OperationalStatus, Step,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Key;
use serde_json::Value;

use super::Column::{Always, Wide};
use super::data_image::describe_data_image;
use super::disks::{describe_cleaning, describe_raid};
use super::firmware::{FIRMWARE, Standing};
use super::verbs::Service;
use super::words::UNSEEN;
use super::{Item, Kind, Object, describe_hardware, downcast, metadata_of};
use crate::client::{Query, Server};
use crate::output::{Progress, Sheet, age, time};

pub static HOST: Kind = Kind {
    name: "baremetalhost.metal3.io",
    aliases: &["host", "hosts", "bmh", "bmhost", "baremetalhost", "baremetalhosts"],
    group: "metal3.io",
    service: Role::Inventory,
    columns: &[
        Wide("STATUS"),
        Always("STATE"),
        Always("CONSUMER"),
        Wide("BMC"),
        Always("ONLINE"),
        Wide("POWER"),
        Always("ERROR"),
        Wide("STEP"),
    ],
    widest: |title| match title {
        "STATUS" => longest::<OperationalStatus>(),
        "STATE" => longest::<HostState>(),
        "ERROR" => longest::<ErrorType>(),
        "STEP" => Progress { words: longest::<Step>(), percent: Some(100) }.to_string(),
        _ => String::new(),
    },
    states: || {
        let written = HostState::WORDS.iter().filter(|(word, state)| state.spelling() == *word);
        written.map(|(word, _)| *word).collect()
    },
    conditions: &[
        keys::MANAGEABLE_CONDITION,
        keys::AVAILABLE_CONDITION,
        keys::PROVISIONED_CONDITION,
        keys::READY_CONDITION,
        keys::PROGRESSING_CONDITION,
        keys::HEALTHY_CONDITION,
    ],
    verbs: &Service::<Host>(|host| Some(Rc::new(host))),
};

fn longest<T: Spelling>() -> String {
    T::WORDS.iter().map(|(word, _)| *word).max_by_key(|word| word.len()).unwrap_or_default().into()
}

/// The Secrets that `host` refers to.
pub fn secrets_of(host: &Host) -> Vec<Key> {
    let spec = spec(host);
    let data = [&spec.user_data, &spec.network_data, &spec.meta_data];
    (data.into_iter().flatten().map(|secret| &secret.name))
        .chain(spec.bmc.iter().flat_map(|bmc| [&bmc.credentials_name, &bmc.ca_secret_name]))
        .chain([&spec.preprovisioning_network_data_name])
        .map(|name| Key::new(&metadata_of(host).namespace, name))
        .collect()
}

fn spec(host: &Host) -> &HostSpec {
    static BLANK: LazyLock<HostSpec> = LazyLock::new(HostSpec::default);
    host.spec.as_ref().unwrap_or(&BLANK)
}

fn status(host: &Host) -> &HostStatus {
    static BLANK: LazyLock<HostStatus> = LazyLock::new(HostStatus::default);
    host.status.as_ref().unwrap_or(&BLANK)
}

impl Object for Host {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(host_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (spec, status) = (spec(self), status(self));
        let step = status.activity.as_ref().map(|activity| Progress {
            words: activity.step().spelling().into(),
            percent: activity.percent,
        });
        vec![
            status.operational_status().spelling().into(),
            self.state().into(),
            spec.consumer.as_ref().map(|consumer| consumer.name.clone()).unwrap_or_default(),
            spec.bmc.as_ref().map(|bmc| bmc.address.clone()).unwrap_or_default(),
            spec.online.to_string(),
            power(status).into(),
            status.error_type().spelling().into(),
            step.unwrap_or_default().to_string(),
        ]
    }

    fn footnotes(&self) -> Vec<String> {
        let (name, status) = (&metadata_of(self).name, status(self));
        let is_serviced = status.operational_status() == OperationalStatus::Servicing;
        let servicing = is_serviced.then(|| match &status.activity {
            Some(activity) => format!("{name} is being serviced: {}", activity_words(activity)),
            None => format!("{name} is being serviced"),
        });
        let warnings = status.warnings.iter().map(|warning| format!("warning: {name}: {warning}"));
        servicing.into_iter().chain(warnings).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        describe(self, None, sheet)
    }

    fn state(&self) -> &'static str {
        status(self).state().spelling()
    }

    fn is_current(&self) -> bool {
        status(self).observed_generation >= metadata_of(self).generation
    }

    fn progress(&self) -> Progress {
        let (spec, status) = (spec(self), status(self));
        let state = Some(self.state()).filter(|state| !state.is_empty()).unwrap_or("new");
        let idle = match status.state() {
            _ if spec.paused => "it is paused",
            _ if !self.is_current() => UNSEEN,
            _ if spec.detach.is_some() => "it is detached",
            HostState::Unmanaged => "it has no BMC",
            HostState::Available
                if spec.image.is_none() && spec.custom_deploy_method.is_empty() =>
            {
                "it has no image"
            }
            HostState::Available if !spec.online => "it is not online",
            _ => "nothing is under way",
        };
        let activity = status.activity.as_ref().filter(|_| !spec.paused);
        let mut words = format!("{state}: {}", activity.map_or(idle, activity_words));
        if !status.error_message.is_empty() {
            words += &format!("; {}: {}", status.error_type().spelling(), status.error_message);
        }
        Progress { words, percent: activity.and_then(|activity| activity.percent) }
    }
}

/// A host, and what the firmware service says of it.
struct WithFirmware {
    host: Host,
    firmware: Item,
}

/// Makes hosts describe their firmware too. They stay as they are where the server does not tell,
/// as one that runs only inventory does not.
pub async fn with_firmware(server: &Server, hosts: Vec<Item>) -> Vec<Item> {
    let keys: Vec<_> = hosts.iter().map(|host| host.key()).collect();
    let fleet = FIRMWARE.list(server, &Query::covering(&keys)).await.unwrap_or_default();
    let mut fleet: HashMap<_, _> = fleet.into_iter().map(|item| (item.key(), item)).collect();
    let join = |item: Item| match downcast::<Host>(&*item).zip(fleet.remove(&item.key())) {
        Some((host, firmware)) => Rc::new(WithFirmware { host: host.clone(), firmware }) as Item,
        None => item,
    };
    hosts.into_iter().map(join).collect()
}

impl Object for WithFirmware {
    fn metadata(&self) -> &Metadata {
        metadata_of(&self.host)
    }

    fn manifest(&self) -> Result<Value> {
        self.host.manifest()
    }

    fn cells(&self) -> Vec<String> {
        self.host.cells()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        describe(&self.host, downcast(&*self.firmware), sheet)
    }
}

fn describe(host: &Host, firmware: Option<&Standing>, sheet: &mut Sheet) -> Result<()> {
    let status = status(host);
    sheet.tree("Spec", &host.manifest()?["spec"]);
    sheet.section("Status", |sheet| describe_status(status, sheet));
    if let Some(hardware) = &status.hardware {
        sheet.section("Hardware", |sheet| describe_hardware(hardware, sheet));
    }
    if let Some(raid) = &status.raid {
        describe_raid(raid, sheet);
    }
    if let Some(cleaning) = &status.last_cleaning {
        describe_cleaning(cleaning, sheet);
    }
    describe_data_image(host, sheet);
    if let Some(firmware) = firmware {
        sheet.section("Firmware", |sheet| firmware.summarise(sheet));
    }
    let conditions = status_from_proto(status, None).conditions.into_iter();
    sheet.table(
        "Conditions",
        ["TYPE", "STATUS", "REASON"],
        conditions.map(|it| [it.type_, it.status.as_str().into(), it.reason]),
    );
    sheet.table(
        "Events",
        ["AGE", "REASON", "MESSAGE"],
        status.events.iter().map(|it| [age(it.time), it.reason.clone(), it.message.clone()]),
    );
    Ok(())
}

fn activity_words(activity: &Activity) -> &str {
    if activity.message.is_empty() { activity.step().spelling() } else { &activity.message }
}

/// Empty until the BMC has answered, for unknown is not off.
fn power(status: &HostStatus) -> &'static str {
    match status.state() {
        _ if status.powered_on => "on",
        HostState::Unspecified | HostState::Unmanaged | HostState::Registering => "",
        _ => "off",
    }
}

fn describe_status(status: &HostStatus, sheet: &mut Sheet) {
    let health = match status.health() {
        Health::Unspecified => "",
        Health::Ok => "OK",
        Health::Warning => "warning",
        Health::Critical => "critical",
    };
    sheet.field("State", status.state().spelling());
    sheet.field("Operational status", status.operational_status().spelling());
    sheet.field("Power", power(status)).field("Health", health);
    sheet.field("Image", status.image.as_ref().map_or("", |image| &image.url));
    if status.provisioning_fail_count > 0 {
        sheet.field("Failed deploys", status.provisioning_fail_count);
    }
    sheet.field("Updated", time(status.update_time));
    if let Some(activity) = &status.activity {
        sheet.section("Step", |sheet| {
            let words = activity_words(activity).into();
            sheet.field("Name", activity.step().spelling());
            sheet.field("Progress", Progress { words, percent: activity.percent });
            sheet.field("Since", time(activity.start_time));
            sheet.field("Deadline", time(activity.deadline));
        });
    }
    if !status.error_message.is_empty() {
        sheet.section("Error", |sheet| {
            sheet.field("Type", status.error_type().spelling());
            sheet.field("Message", &status.error_message).field("Count", status.error_count);
        });
    }
    sheet.list("Warnings", &status.warnings);
    let history = status.history.unwrap_or_default();
    let operations = [
        ("register", history.register),
        ("inspect", history.inspect),
        ("provision", history.provision),
        ("deprovision", history.deprovision),
    ];
    let rows = operations.into_iter().filter_map(|(operation, interval)| {
        Some([operation.into(), time(interval?.start_time), time(interval?.end_time)])
    });
    sheet.table("History", ["OPERATION", "START", "END"], rows);
}

#[cfg(test)]
mod tests {
    use rackwright_proto::hardware::v1::{
        Disk, EraseMethod, Erasure, Gpu, Hardware, Raid, SoftwareRaid, SoftwareRaidVolume,
    };
    use rackwright_proto::inventory::v1::{Cleaning, DataImageStatus};

    use super::*;

    #[test]
    fn a_description_tells_what_a_custom_resource_has_no_place_for() {
        let erasure = |name: &str, method: EraseMethod, skip_reason: &str| Erasure {
            disk: Some(Disk { name: name.into(), ..Disk::default() }),
            method: method.into(),
            skip_reason: skip_reason.into(),
        };
        let erasures = vec![
            erasure("/dev/sda", EraseMethod::Overwrite, ""),
            erasure("/dev/sdb", EraseMethod::Unspecified, "spared"),
        ];
        let gpu = Gpu { vendor: "Acme".into(), model: "G1".into(), ..Gpu::default() };
        let volumes = vec![SoftwareRaidVolume { level: "1".into(), ..Default::default() }];
        let attached_url = "http://192.0.2.1/data.iso".into();
        let status = HostStatus {
            hardware: Some(Hardware { gpus: vec![gpu], ..Hardware::default() }),
            raid: Some(Raid { hardware: None, software: Some(SoftwareRaid { volumes }) }),
            last_cleaning: Some(Cleaning { end_time: None, erasures }),
            data_image: Some(DataImageStatus { attached_url, ..DataImageStatus::default() }),
            provisioning_fail_count: 2,
            ..HostStatus::default()
        };
        let host = Host { metadata: Some(Metadata::default()), spec: None, status: Some(status) };
        let text = crate::kinds::describe(&host).unwrap();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for part in [
            "Failed deploys: 2",
            "GPUs: VENDOR MODEL MEMORY PCI Acme G1",
            "RAID: KIND LEVEL SIZE NAME software 1 all",
            "/dev/sda erased: overwrite /dev/sdb not erased: spared",
            "Data image: State: detaching",
            "Attached: http://192.0.2.1/data.iso",
        ] {
            assert!(text.contains(part), "{part:?} is not in: {text}");
        }
    }
}
