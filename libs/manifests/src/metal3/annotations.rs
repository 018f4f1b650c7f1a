//! The annotations that steer a host.
//!
//! Admission reads them strictly. Conversion cannot count on admission, since a cluster may run
//! without the webhook, so it takes the safe side of whatever it cannot read.

use std::collections::BTreeMap;

use kube::ResourceExt;
use rackwright_proto::inventory::v1::{self as api, InspectionMode};
use rackwright_proto::meta::v1::Origin;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::keys::{
    DELETE_FOR_MOVE_ANNOTATION, DETACHED_ANNOTATION, ERASE_ANNOTATION, HARDWARE_DETAILS_ANNOTATION,
    INSPECT_ANNOTATION, PAUSED_ANNOTATION, RACKWRIGHT_ANNOTATION_PREFIX, REBOOT_ANNOTATION,
    SPARE_DISKS_ANNOTATION, STATUS_ANNOTATION,
};
use super::settings::Setting;
use super::{BareMetalHost, Hardware, HardwareData, host_to_proto};
use crate::Problem;
use crate::kubernetes::is_qualified_name;
use crate::manifest::decode;
use crate::schema::{Checked, Strictness};

/// What an annotation is about, going by its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    Paused,
    Detached,
    Reboot,
    Hold,
    Inspect,
    HardwareDetails,
    Status,
    Setting(Setting),
    /// Under Rackwright's prefix, but unknown to this version.
    Reserved,
    /// A slip of the pen in a key that may have been meant to keep the host's disks safe.
    Misspelt(&'static str),
    Other,
}

impl Topic {
    pub fn of(key: &str) -> Self {
        if let Some(setting) = Setting::ALL.into_iter().find(|setting| setting.key() == key) {
            return Self::Setting(setting);
        }
        match key {
            PAUSED_ANNOTATION | DELETE_FOR_MOVE_ANNOTATION => Self::Paused,
            DETACHED_ANNOTATION => Self::Detached,
            REBOOT_ANNOTATION => Self::Reboot,
            INSPECT_ANNOTATION => Self::Inspect,
            HARDWARE_DETAILS_ANNOTATION => Self::HardwareDetails,
            STATUS_ANNOTATION => Self::Status,
            _ if key.split_once('/').is_some_and(|(to, _)| to == REBOOT_ANNOTATION) => Self::Hold,
            _ => match meant_by(key) {
                Some(meant) => Self::Misspelt(meant),
                None if key.starts_with(RACKWRIGHT_ANNOTATION_PREFIX) => Self::Reserved,
                None => Self::Other,
            },
        }
    }

    /// Why no value is right for this key.
    pub fn objection(self) -> Option<String> {
        match self {
            Self::Reserved => Some("is not a setting of this version of Rackwright".into()),
            Self::Misspelt(meant) => Some(format!("unknown annotation; did you mean {meant:?}?")),
            _ => None,
        }
    }
}

/// The key that `key` is a misspelling of, among those that must not be missed.
fn meant_by(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase();
    let resembles = |one: &str, other: &str| {
        one.len().abs_diff(other.len()) <= 2 && strsim::osa_distance(one, other) <= 2
    };
    // The name is near enough, but the prefix only begins as ours does, is Metal3's, or is forgotten.
    let strayed = |known: &str| {
        let (prefix, name) = key.split_once('/').unwrap_or(("", &key));
        let known_name = known.rsplit('/').next().unwrap_or(known);
        let guards_disks = [SPARE_DISKS_ANNOTATION, ERASE_ANNOTATION, DETACHED_ANNOTATION];
        let borrowed = prefix.is_empty() || prefix.ends_with("metal3.io");
        (name == known_name || known == SPARE_DISKS_ANNOTATION && resembles(name, known_name))
            && (prefix.starts_with("rackw") || borrowed && guards_disks.contains(&known))
    };
    let mut keys =
        [PAUSED_ANNOTATION, DETACHED_ANNOTATION].into_iter().chain(Setting::ALL.map(Setting::key));
    keys.find(|known| resembles(&key, known) || strayed(known))
}

/// Whether `clusterctl move` has copied the host to another cluster and is deleting it here. Such a
/// host is to be forgotten, with no hardware touched.
pub fn is_being_moved(host: &BareMetalHost) -> bool {
    host.annotations().contains_key(DELETE_FOR_MOVE_ANNOTATION)
}

/// The annotations of `host` that are spent and should be removed, given its `status` in inventory.
///
/// Those that supply a status or an inventory are spent only once `host.status` records it.
pub fn consumed_annotations(
    host: &BareMetalHost,
    hardware_data: Option<&HardwareData>,
    status: &api::HostStatus,
) -> Vec<String> {
    let spec = host_to_proto(host, hardware_data, Origin::Kubernetes).spec.unwrap_or_default();
    let recorded = host.status.as_ref().filter(|recorded| recorded.last_updated.is_some());
    let hardware = recorded.and_then(|recorded| recorded.hardware.as_ref());
    let supplied = spec.supplied_hardware.as_ref().map(Hardware::from);
    let is_spent = |key: &String, value: &str| match Topic::of(key) {
        _ if spec.paused => false,
        Topic::Reboot => status.completed_reboots.contains(key),
        Topic::Inspect => value.is_empty() && status.taken_inspection_order_id == *key,
        Topic::Status => recorded.is_some(),
        Topic::HardwareDetails => {
            let replaces = spec.inspection_mode() == InspectionMode::Disabled && supplied.is_some();
            hardware.is_some()
                && (!replaces || hardware == supplied.as_ref())
                && parse_typed::<Hardware>(value, Strictness::Types).is_ok()
        }
        _ => false,
    };
    let spent = host.annotations().iter().filter(|(key, value)| is_spent(key, value));
    spent.map(|(key, _)| key.clone()).collect()
}

/// Moves `annotations` into the fields of `spec`. What stays is what those fields cannot hold.
pub(super) fn take(annotations: &mut BTreeMap<String, String>, spec: &mut api::HostSpec) {
    annotations.retain(|key, value| {
        let topic = Topic::of(key);
        match take_one(topic, key, value, spec) {
            Err(cause) => {
                spec.unreadable_settings.push(format!("annotation {key}: {cause}"));
                true
            }
            // The value of a pause says whose it is.
            Ok(()) if topic == Topic::Paused => key != PAUSED_ANNOTATION || !value.is_empty(),
            Ok(()) => topic == Topic::Other,
        }
    });
}

fn take_one(topic: Topic, key: &str, value: &str, spec: &mut api::HostSpec) -> Result<(), String> {
    match topic {
        Topic::Paused => spec.paused = true,
        Topic::Detached => {
            let parsed = parse_detach(value);
            let cautious = api::Detach { delay_deletion: true, force: false };
            spec.detach = Some(*parsed.as_ref().unwrap_or(&cautious));
            parsed?;
        }
        Topic::Reboot | Topic::Hold => {
            let how = parse_reboot(value).unwrap_or_default();
            spec.reboots.push(api::Reboot { id: key.into(), hold: topic == Topic::Hold, ..how });
        }
        Topic::Inspect => match parse_inspect(value)? {
            Inspect::Again => spec.inspection_order_id = key.into(),
            Inspect::Disabled => spec.set_inspection_mode(InspectionMode::Disabled),
        },
        Topic::HardwareDetails => {
            let hardware = parse_typed::<Hardware>(value, Strictness::Types).map_err(join)?;
            spec.supplied_hardware = hardware.as_ref().map(Into::into);
        }
        Topic::Setting(setting) => setting.take(value, spec).inspect_err(|_| {
            // Whoever names a certificate does not want the password sent to just anybody.
            if let (Setting::CaSecret | Setting::Certificate, Some(bmc)) = (setting, &mut spec.bmc)
            {
                bmc.disable_certificate_verification = false;
            }
        })?,
        _ => return topic.objection().map_or(Ok(()), Err),
    }
    Ok(())
}

/// The reverse of [`take`], less the orders that the host has carried out.
pub(super) fn restore(host: &api::Host, annotations: &mut BTreeMap<String, String>) {
    let (Some(spec), status) = (&host.spec, host.status.as_ref()) else { return };
    // Over gRPC an annotation means nothing, so it must not come to mean something here.
    annotations.retain(|key, value| match Topic::of(key) {
        Topic::Other => true,
        Topic::Paused => spec.paused,
        Topic::Detached if spec.detach.is_none() => false,
        topic => take_one(topic, key, value, &mut api::HostSpec::default()).is_err(),
    });
    let mut add = |key: String, value: String| {
        annotations.entry(key).or_insert(value);
    };
    if spec.paused {
        add(PAUSED_ANNOTATION.into(), String::new());
    }
    for setting in Setting::ALL {
        if let Some(value) = setting.restore(spec) {
            add(setting.key().into(), value);
        }
    }
    if let Some(detach) = spec.detach {
        let delay = detach.delay_deletion.then_some(("deleteAction", "delay"));
        add(DETACHED_ANNOTATION.into(), arguments(delay, detach.force));
    }
    for reboot in &spec.reboots {
        let value = arguments(reboot.hard.then_some(("mode", "hard")), reboot.force);
        if reboot.hold {
            add(hold_key(&reboot.id), value);
        } else if status.is_none_or(|status| !status.completed_reboots.contains(&reboot.id)) {
            add(REBOOT_ANNOTATION.into(), value);
        }
    }
    if spec.inspection_order_id != status.map_or("", |status| &status.taken_inspection_order_id)
        && !spec.inspection_order_id.is_empty()
    {
        add(INSPECT_ANNOTATION.into(), String::new());
    }
    let direct = host.metadata.as_ref().is_none_or(|meta| meta.origin() != Origin::Kubernetes);
    if let Some(hardware) = &spec.supplied_hardware
        && direct
        && spec.inspection_mode() == InspectionMode::Disabled
    {
        add(HARDWARE_DETAILS_ANNOTATION.into(), json!(Hardware::from(hardware)).to_string());
    }
}

fn arguments(choice: Option<(&str, &str)>, force: bool) -> String {
    let choice = choice.map(|(name, word)| (name.into(), word.into()));
    let arguments: Map<_, _> =
        choice.into_iter().chain(force.then(|| ("force".into(), true.into()))).collect();
    if arguments.is_empty() { String::new() } else { Value::Object(arguments).to_string() }
}

/// The key for a hold, whose ID can be any text if it was made over gRPC.
fn hold_key(id: &str) -> String {
    let key =
        if Topic::of(id) == Topic::Hold { id.into() } else { format!("{REBOOT_ANNOTATION}/{id}") };
    if is_qualified_name(&key) {
        return key;
    }
    let plain: String = id.chars().filter(char::is_ascii_alphanumeric).take(58).collect();
    format!("{REBOOT_ANNOTATION}/hold{plain}")
}

pub(super) enum Inspect {
    Again,
    Disabled,
}

pub(super) fn parse_inspect(value: &str) -> Result<Inspect, String> {
    match value {
        "" => Ok(Inspect::Again),
        "disabled" => Ok(Inspect::Disabled),
        _ => Err("must be empty or \"disabled\"".into()),
    }
}

pub(super) fn parse_reboot(value: &str) -> Result<api::Reboot, String> {
    let arguments = parse_object(value)?;
    let hard = match &arguments["mode"] {
        mode if mode.is_null() || mode == "" || mode == "soft" => false,
        mode if mode == "hard" => true,
        _ => return Err("mode must be \"hard\" or \"soft\"".into()),
    };
    Ok(api::Reboot { hard, force: parse_force(&arguments)?, ..api::Reboot::default() })
}

/// Any text detaches a host, but text that sets out to be JSON has to be right.
fn parse_detach(value: &str) -> Result<api::Detach, String> {
    if !value.trim_start().starts_with('{') {
        return Ok(api::Detach::default());
    }
    let arguments = parse_object(value)?;
    let mut keys = arguments.as_object().into_iter().flat_map(Map::keys);
    if keys.any(|key| key != "deleteAction" && key != "force") {
        return Err("may have only the keys deleteAction and force".into());
    }
    let delay_deletion = match &arguments["deleteAction"] {
        action if action.is_null() || action == "" || action == "delete" => false,
        action if action == "delay" => true,
        _ => return Err("deleteAction must be \"delay\" or \"delete\"".into()),
    };
    Ok(api::Detach { delay_deletion, force: parse_force(&arguments)? })
}

fn parse_force(arguments: &Value) -> Result<bool, String> {
    match arguments["force"] {
        Value::Null => Ok(false),
        Value::Bool(force) => Ok(force),
        _ => Err("force must be true or false".into()),
    }
}

/// A JSON object, or null for an empty value.
fn parse_object(value: &str) -> Result<Value, String> {
    if value.is_empty() {
        return Ok(Value::Null);
    }
    match serde_json::from_str(value) {
        Ok(value @ (Value::Object(_) | Value::Null)) => Ok(value),
        Ok(_) => Err("must be empty or a JSON object".into()),
        Err(error) => Err(format!("must be empty or a JSON object: {error}")),
    }
}

/// The JSON of a `T`, or `None` for an empty value. Problems name fields within the JSON.
pub(super) fn parse_typed<T: Checked + DeserializeOwned>(
    value: &str,
    strictness: Strictness,
) -> Result<Option<T>, Vec<Problem>> {
    let mut value = parse_object(value).map_err(|message| vec![Problem::new("", message)])?;
    if value.is_null() {
        return Ok(None);
    }
    let problems = T::schema().conform(&mut value, strictness);
    if problems.is_empty() { decode(value).map_err(|problem| vec![problem]) } else { Err(problems) }
}

pub(super) fn join(problems: Vec<Problem>) -> String {
    problems.iter().take(3).map(Problem::to_string).collect::<Vec<_>>().join("; ")
}
