//! Between a HostFirmwareComponents and the API. Its status is the record that keeps an image from
//! being flashed twice, so it converts both ways without loss.

use std::time::{SystemTime, UNIX_EPOCH};

use kube::ResourceExt;
use rackwright_proto::firmware::v1::{
    Component, FirmwareReport, Update, UpdateIntent, UpdateIntentSpec, UpdateLog,
};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::check_update_intent;

use super::verdict::{self, Reasons};
use super::{
    ComponentStatus, FirmwareUpdate, HostFirmwareComponents, HostFirmwareComponentsSpec,
    HostFirmwareComponentsStatus, annotations, named_after,
};
use crate::Problem;
use crate::kubernetes::{
    annotation_path, metadata_from_proto, metadata_rules, metadata_to_proto, time,
};
use crate::metal3::keys::{
    CHANGE_DETECTED_CONDITION, FIRMWARE_CHECKSUMS_ANNOTATION, FLASHING_REASON,
    INVALID_COMPONENT_REASON, OK_REASON,
};

/// The whole of `object` for `ApplyUpdateIntent`, with its status as `recorded`.
pub fn components_to_proto(object: &HostFirmwareComponents, origin: Origin) -> UpdateIntent {
    let mut metadata = metadata_to_proto(&object.metadata, origin);
    let mut updates: Vec<Update> = object.spec.updates.iter().map(Into::into).collect();
    let unreadable_settings = annotations::take(&mut metadata.annotations, &mut updates)
        .into_iter()
        .map(|(key, cause)| format!("annotation {key}: {cause}"))
        .collect();
    UpdateIntent {
        metadata: Some(metadata),
        spec: Some(UpdateIntentSpec { updates, unreadable_settings }),
        recorded: object.status.as_ref().map(Into::into),
    }
}

/// The manifest of a host that has an intent, a report or both.
pub fn components_from_proto(
    intent: Option<&UpdateIntent>,
    report: Option<&FirmwareReport>,
) -> HostFirmwareComponents {
    let mut updates = intent.and_then(|intent| intent.spec.clone()).unwrap_or_default().updates;
    let metadata = match intent.and_then(|intent| intent.metadata.clone()) {
        Some(mut metadata) => {
            annotations::restore(&mut updates, &mut metadata.annotations);
            metadata_from_proto(metadata)
        }
        None => named_after(report.and_then(|report| report.metadata.as_ref())),
    };
    let spec = HostFirmwareComponentsSpec { updates: updates.iter().map(Into::into).collect() };
    let mut object = HostFirmwareComponents { metadata, spec, status: None };
    object.status = report.filter(|report| report.registered).map(|report| {
        let changed = report.update_time.and_then(|time| time.try_into().ok());
        components_status(&object, report, changed.unwrap_or(UNIX_EPOCH))
    });
    object
}

/// The next status of `object`, which equals its present one if there is nothing new to write.
///
/// A report whose verdict is not about this very object has not seen its record, and only fills in
/// the versions of a status that has none.
pub fn components_status(
    object: &HostFirmwareComponents,
    report: &FirmwareReport,
    now: SystemTime,
) -> HostFirmwareComponentsStatus {
    let mut status = object.status.clone().unwrap_or_default();
    let Some(log) = report.log.as_ref().filter(|_| report.registered) else { return status };
    let verdict = verdict::about(&object.metadata, report.verdict.as_ref());
    if verdict.is_some() || (status.updates.is_empty() && status.components.is_empty()) {
        status.components = log.components.iter().map(Into::into).collect();
        status.last_updated = report.update_time.and_then(time::from_proto);
    }
    if let Some(verdict) = verdict {
        status.updates = log.updates.iter().map(Into::into).collect();
        let change = if log.flashing { FLASHING_REASON } else { OK_REASON };
        let reasons = Reasons { change, valid: OK_REASON, invalid: INVALID_COMPONENT_REASON };
        let said = verdict::progress(report).filter(|_| verdict.change_detected || log.flashing);
        let said = said.unwrap_or_default().into();
        status.conditions = verdict::conditions(&status.conditions, verdict, reasons, said, now);
    }
    status
}

pub(crate) fn components_rules(object: &HostFirmwareComponents) -> Vec<Problem> {
    let mut updates: Vec<Update> = object.spec.updates.iter().map(Into::into).collect();
    let unreadable = annotations::take(&mut object.annotations().clone(), &mut updates);
    let mut problems = metadata_rules(&object.metadata);
    problems
        .extend(unreadable.into_iter().map(|(key, why)| Problem::new(annotation_path(&key), why)));
    for violation in check_update_intent(&UpdateIntentSpec { updates, ..Default::default() }) {
        problems.push(match violation.field.strip_suffix(".checksum") {
            Some(update) => Problem::new(
                annotation_path(FIRMWARE_CHECKSUMS_ANNOTATION),
                format!("the checksum for {update} {}", violation.message),
            ),
            None => Problem::new(violation.field, violation.message),
        });
    }
    problems
}

impl From<&HostFirmwareComponentsStatus> for UpdateLog {
    fn from(status: &HostFirmwareComponentsStatus) -> Self {
        let mut conditions = status.conditions.iter();
        Self {
            updates: status.updates.iter().map(Into::into).collect(),
            components: status.components.iter().map(Into::into).collect(),
            flashing: conditions
                .any(|it| it.type_ == CHANGE_DETECTED_CONDITION && it.reason == FLASHING_REASON),
        }
    }
}

impl From<&FirmwareUpdate> for Update {
    fn from(update: &FirmwareUpdate) -> Self {
        Self { component: update.component.clone(), url: update.url.clone(), ..Self::default() }
    }
}

impl From<&Update> for FirmwareUpdate {
    fn from(update: &Update) -> Self {
        Self { component: update.component.clone(), url: update.url.clone() }
    }
}

impl From<&ComponentStatus> for Component {
    fn from(part: &ComponentStatus) -> Self {
        Self {
            component: part.component.clone(),
            initial_version: part.initial_version.clone(),
            current_version: part.current_version.clone(),
            last_version_flashed: part.last_version_flashed.clone(),
            update_time: part.updated_at.as_ref().map(time::to_proto),
        }
    }
}

impl From<&Component> for ComponentStatus {
    fn from(part: &Component) -> Self {
        Self {
            component: part.component.clone(),
            initial_version: part.initial_version.clone(),
            current_version: part.current_version.clone(),
            last_version_flashed: part.last_version_flashed.clone(),
            updated_at: part.update_time.and_then(time::from_proto),
        }
    }
}
