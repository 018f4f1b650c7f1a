//! The status of a host.

use rackwright_proto::inventory::v1 as api;

use super::{conditions, fit, non_default};
use crate::kubernetes::{clip_message, time};
use crate::metal3::{
    BareMetalHostStatus, CredentialsStatus, CustomDeploy, Interval, OperationHistory, Provisioning,
};

/// The status to write in place of `previous`. It is valid under the CRD whatever text it holds,
/// and equals `previous` if there is nothing new to write.
///
/// It keeps others' conditions, and the firmware record, which the API does not carry. A
/// `previous` in an unknown state is kept whole.
pub fn status_from_proto(
    status: &api::HostStatus,
    previous: Option<&BareMetalHostStatus>,
) -> BareMetalHostStatus {
    let blank = BareMetalHostStatus::default();
    let previous = previous.unwrap_or(&blank);
    if previous.provisioning.state.known().is_none() {
        return previous.clone();
    }
    BareMetalHostStatus {
        operational_status: status.operational_status().into(),
        error_type: status.error_type().into(),
        error_message: clip_message(&status.error_message),
        error_count: fit(status.error_count),
        powered_on: status.powered_on,
        provisioning: Provisioning {
            state: status.state().into(),
            id: status.provisioning_id.clone(),
            image: status.image.as_ref().map(Into::into).unwrap_or_default(),
            custom_deploy: CustomDeploy { method: status.custom_deploy_method.clone() },
            root_device_hints: status.root_device_hints.as_ref().map(Into::into),
            boot_mode: status.boot_mode().into(),
            raid: status.raid.as_ref().map(Into::into),
            firmware: previous.provisioning.firmware.clone(),
        },
        hardware_profile: status.hardware_profile.clone(),
        hardware: status.hardware.as_ref().map(Into::into),
        tried_credentials: status.tried_credentials.as_ref().map(Into::into).unwrap_or_default(),
        good_credentials: status.good_credentials.as_ref().map(Into::into).unwrap_or_default(),
        operation_history: status.history.as_ref().map(Into::into).unwrap_or_default(),
        last_updated: status.update_time.and_then(time::from_proto),
        conditions: conditions::update(status, &previous.conditions),
    }
}

impl From<&BareMetalHostStatus> for api::HostStatus {
    fn from(status: &BareMetalHostStatus) -> Self {
        let provisioning = &status.provisioning;
        Self {
            state: provisioning.state.number(),
            operational_status: status.operational_status.number(),
            error_type: status.error_type.number(),
            error_message: status.error_message.clone(),
            error_count: fit(status.error_count),
            powered_on: status.powered_on,
            health: conditions::health(&status.conditions).into(),
            hardware: status.hardware.as_ref().map(Into::into),
            hardware_profile: status.hardware_profile.clone(),
            provisioning_id: provisioning.id.clone(),
            image: non_default((&provisioning.image).into()),
            root_device_hints: provisioning.root_device_hints.as_ref().map(Into::into),
            raid: provisioning.raid.as_ref().map(Into::into),
            boot_mode: provisioning.boot_mode.number(),
            custom_deploy_method: provisioning.custom_deploy.method.clone(),
            tried_credentials: non_default((&status.tried_credentials).into()),
            good_credentials: non_default((&status.good_credentials).into()),
            history: non_default((&status.operation_history).into()),
            update_time: status.last_updated.as_ref().map(time::to_proto),
            observed_generation: conditions::observed_generation(&status.conditions),
            ..Self::default()
        }
    }
}

impl From<&CredentialsStatus> for api::CredentialsVersion {
    fn from(used: &CredentialsStatus) -> Self {
        Self {
            secret: used.credentials.as_ref().map(Into::into),
            version: used.credentials_version.clone(),
        }
    }
}

impl From<&api::CredentialsVersion> for CredentialsStatus {
    fn from(used: &api::CredentialsVersion) -> Self {
        Self {
            credentials: used.secret.as_ref().map(Into::into),
            credentials_version: used.version.clone(),
        }
    }
}

impl From<&OperationHistory> for api::OperationHistory {
    fn from(history: &OperationHistory) -> Self {
        Self {
            register: non_default((&history.register).into()),
            inspect: non_default((&history.inspect).into()),
            provision: non_default((&history.provision).into()),
            deprovision: non_default((&history.deprovision).into()),
        }
    }
}

impl From<&api::OperationHistory> for OperationHistory {
    fn from(history: &api::OperationHistory) -> Self {
        Self {
            register: history.register.as_ref().map(Into::into).unwrap_or_default(),
            inspect: history.inspect.as_ref().map(Into::into).unwrap_or_default(),
            provision: history.provision.as_ref().map(Into::into).unwrap_or_default(),
            deprovision: history.deprovision.as_ref().map(Into::into).unwrap_or_default(),
        }
    }
}

impl From<&Interval> for api::Interval {
    fn from(interval: &Interval) -> Self {
        Self {
            start_time: interval.start.as_ref().map(time::to_proto),
            end_time: interval.end.as_ref().map(time::to_proto),
        }
    }
}

impl From<&api::Interval> for Interval {
    fn from(interval: &api::Interval) -> Self {
        Self {
            start: interval.start_time.and_then(time::from_proto),
            end: interval.end_time.and_then(time::from_proto),
        }
    }
}
