//! Between a HostFirmwareSettings and the API.

use std::time::{SystemTime, UNIX_EPOCH};

use rackwright_proto::firmware::v1::{
    BiosIntent, BiosIntentSpec, BiosReport, Drift, FirmwareReport,
};
use rackwright_proto::hardware::v1::BiosAttribute;
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::{check_bios_intent, check_setting, names_a_password};

use super::verdict::{self, Reasons};
use super::{
    FirmwareSchema, HostFirmwareSettings, HostFirmwareSettingsSpec, HostFirmwareSettingsStatus,
    SchemaReference, SettingValue, named_after,
};
use crate::Problem;
use crate::kubernetes::{metadata_from_proto, metadata_rules, metadata_to_proto, time};
use crate::metal3::keys::{CONFIGURATION_ERROR_REASON, SUCCESS_REASON};
use crate::typo::suggestion;

const REASONS: Reasons =
    Reasons { change: SUCCESS_REASON, valid: SUCCESS_REASON, invalid: CONFIGURATION_ERROR_REASON };
const DRIFTS_NAMED: usize = 20;

/// A password keeps its name, so that it can be refused, and loses its value. The annotations go
/// too, because tools copy the spec into them.
pub fn settings_to_proto(object: &HostFirmwareSettings, origin: Origin) -> BiosIntent {
    let mut metadata = metadata_to_proto(&object.metadata, origin);
    metadata.annotations.clear();
    BiosIntent { metadata: Some(metadata), spec: Some(spec_to_proto(&object.spec)) }
}

fn spec_to_proto(spec: &HostFirmwareSettingsSpec) -> BiosIntentSpec {
    let settings = spec.settings.iter().map(|(name, value)| {
        (name.clone(), if names_a_password(name) { String::new() } else { value.to_text() })
    });
    BiosIntentSpec { settings: settings.collect() }
}

/// The manifest of a host that has an intent, a report or both.
pub fn settings_from_proto(
    intent: Option<&BiosIntent>,
    report: Option<&BiosReport>,
    firmware: Option<&FirmwareReport>,
) -> HostFirmwareSettings {
    let wanted = intent.and_then(|intent| intent.spec.clone()).unwrap_or_default().settings;
    let settings = wanted.into_iter().map(|(name, value)| (name, SettingValue::Text(value)));
    let mut object = HostFirmwareSettings {
        metadata: match intent.and_then(|intent| intent.metadata.clone()) {
            Some(metadata) => metadata_from_proto(metadata),
            None => named_after(report.and_then(|report| report.metadata.as_ref())),
        },
        spec: HostFirmwareSettingsSpec { settings: settings.collect() },
        status: None,
    };
    object.status = report.filter(|report| report.registered).map(|report| {
        let changed = report.update_time.and_then(|time| time.try_into().ok());
        settings_status(&object, report, firmware, changed.unwrap_or(UNIX_EPOCH))
    });
    object
}

/// The next status of `object`, which equals its present one if there is nothing new to write.
///
/// The conditions change only if the report's verdict is about this very object. `firmware`, of the
/// same host, tells what is being done about a difference.
pub fn settings_status(
    object: &HostFirmwareSettings,
    report: &BiosReport,
    firmware: Option<&FirmwareReport>,
    now: SystemTime,
) -> HostFirmwareSettingsStatus {
    let mut status = object.status.clone().unwrap_or_default();
    if !report.registered {
        return status;
    }
    status.settings.clone_from(&report.settings);
    status.last_updated = report.update_time.and_then(time::from_proto);
    status.schema = (!report.schema.is_empty()).then(|| SchemaReference {
        namespace: report.metadata.as_ref().map(|it| it.namespace.clone()).unwrap_or_default(),
        name: report.schema.clone(),
    });
    if let Some(verdict) = verdict::about(&object.metadata, report.verdict.as_ref()) {
        let mut said = Vec::new();
        if verdict.change_detected {
            said.extend(drifted(&report.drift));
            said.extend(firmware.and_then(verdict::progress).map(String::from));
        }
        status.conditions =
            verdict::conditions(&status.conditions, verdict, REASONS, said.join("; "), now);
    }
    status
}

fn drifted(drift: &[Drift]) -> Option<String> {
    let names = Vec::from_iter(drift.iter().take(DRIFTS_NAMED).map(|drift| &*drift.name));
    let more = match drift.len() - names.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!names.is_empty()).then(|| format!("not as wanted: {}{more}", names.join(", ")))
}

pub(crate) fn setting_path(name: &str) -> String {
    format!("spec.settings[{}]", name.escape_debug())
}

/// What is wrong whatever the BIOS.
pub(crate) fn settings_rules(object: &HostFirmwareSettings) -> Vec<Problem> {
    let spec = spec_to_proto(&object.spec);
    let mut problems = metadata_rules(&object.metadata);
    problems.extend(check_bios_intent(&spec).into_iter().map(|v| Problem::new(v.field, v.message)));
    problems.extend(spec.settings.iter().filter_map(|(name, value)| {
        let refusal = check_setting(name, value, &BiosAttribute::default()).err()?;
        Some(Problem::new(setting_path(name), refusal))
    }));
    problems
}

/// What the BIOS that `schema` describes would not take. As in Metal3, settings that are all in
/// effect are valid.
pub(crate) fn settings_rules_under(
    object: &HostFirmwareSettings,
    schema: &FirmwareSchema,
) -> Vec<Problem> {
    let wanted = spec_to_proto(&object.spec).settings;
    let current = |name: &String| object.status.as_ref()?.settings.get(name);
    if wanted.iter().all(|(name, value)| current(name) == Some(value)) {
        return Vec::new();
    }
    let described = &schema.spec.schema;
    let refusals = wanted.iter().filter_map(|(name, value)| {
        let refusal = match described.get(name) {
            Some(setting) => check_setting(name, value, &setting.into()).err()?,
            None if current(name).is_some() => return None,
            None => {
                let hint = suggestion(name, described.keys().map(String::as_str));
                format!("this BIOS has no such setting{hint}")
            }
        };
        Some(Problem::new(setting_path(name), refusal))
    });
    refusals.collect()
}
