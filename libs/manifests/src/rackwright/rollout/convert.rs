//! Between a Rollout and the API. One that cannot be read opens no window.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use rackwright_proto::firmware::v1::Update;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::rollout::v1 as api;
use rackwright_rules::check_rollout;

use super::{
    BiosValue, ComponentUpdate, ModelFirmware, Rollout, RolloutSpec, RolloutStatus, Strategy,
    rollout_status,
};
use crate::Problem;
use crate::error::{camel_case, once_per_field};
use crate::kubernetes::{
    LabelSelector, cluster_metadata_from_proto, duration, metadata_rules, metadata_to_proto,
};
use crate::rackwright::policy_convert::{UNREADABLE, amount_from_text, amount_to_text};

const SELECTOR_FIELD: &str = "spec.selector";
const CANARY_SELECTOR_FIELD: &str = "spec.strategy.canarySelector";

/// From Kubernetes the status goes along, and a spec that breaks a rule is sent as unreadable: were
/// it refused, the rollout would go on under the spec that its author meant to replace.
pub fn rollout_to_proto(rollout: &Rollout, origin: Origin) -> api::Rollout {
    let metadata = Some(metadata_to_proto(&rollout.metadata, origin));
    let spec = Some(spec_to_proto(&rollout.spec));
    if origin != Origin::Kubernetes {
        return api::Rollout { metadata, spec, status: None };
    }
    match &Vec::from_iter(spec_rules(&rollout.spec).iter().map(Problem::to_string))[..] {
        [] => api::Rollout { metadata, spec, status: rollout.status.as_ref().map(Into::into) },
        problems => unreadable_rollout(rollout, problems.join("; ")),
    }
}

/// What stands in for an object whose spec cannot be used. It can still be paused and aborted.
pub fn unreadable_rollout(rollout: &Rollout, unreadable: String) -> api::Rollout {
    let RolloutSpec { paused, aborted, .. } = rollout.spec;
    api::Rollout {
        metadata: Some(metadata_to_proto(&rollout.metadata, Origin::Kubernetes)),
        spec: Some(api::RolloutSpec { paused, aborted, unreadable, ..Default::default() }),
        status: rollout.status.as_ref().map(Into::into),
    }
}

fn spec_to_proto(spec: &RolloutSpec) -> api::RolloutSpec {
    let texts = |settings: &BTreeMap<String, BiosValue>| {
        settings.iter().map(|(name, value)| (name.clone(), value.to_text())).collect()
    };
    let update = |ComponentUpdate { component, url, checksum, version }| Update {
        component,
        url,
        checksum,
        version,
    };
    let firmware = spec.firmware.iter().map(|firmware| api::ModelFirmware {
        model: firmware.model.clone(),
        vendor: firmware.vendor.clone(),
        updates: firmware.updates.iter().cloned().map(update).collect(),
        bios_settings: texts(&firmware.bios_settings),
    });
    let selector = |selector| selector_text(selector, "").unwrap_or_else(|_| UNREADABLE.into());
    let strategy = &spec.strategy;
    api::RolloutSpec {
        selector: selector(spec.selector.as_ref()),
        namespaces: spec.namespaces.clone(),
        firmware: firmware.collect(),
        bios_settings: texts(&spec.bios_settings),
        sriov_policies: spec.sriov_policies.clone(),
        charts: spec.charts.clone(),
        reboot: spec.reboot,
        strategy: Some(api::Strategy {
            canaries: strategy.canaries.and_then(|count| count.try_into().ok()),
            canary_selector: selector(strategy.canary_selector.as_ref()),
            wave_size: amount_to_text(strategy.wave_size.as_ref()),
            soak: duration::to_proto(strategy.soak.as_deref()),
            max_failures: amount_to_text(strategy.max_failures.as_ref()),
            health_timeout: duration::to_proto(strategy.health_timeout.as_deref()),
        }),
        paused: spec.paused,
        aborted: spec.aborted,
        unreadable: String::new(),
    }
}

fn selector_text(selector: Option<&LabelSelector>, field: &str) -> Result<String, Problem> {
    selector.map_or(Ok(String::new()), |selector| selector.to_text(field))
}

/// The API does not tell when a condition changed, so each dates from the rollout's last milestone.
pub fn rollout_from_proto(rollout: &api::Rollout) -> Rollout {
    let metadata = rollout.metadata.clone().unwrap_or_default();
    let status = rollout.status.as_ref().map(|status| {
        let since = status.end_time.or(status.start_time).or(metadata.create_time);
        let since = since.and_then(|time| time.try_into().ok()).unwrap_or(UNIX_EPOCH);
        rollout_status(status, &RolloutStatus::default(), since)
    });
    Rollout {
        metadata: cluster_metadata_from_proto(metadata),
        spec: spec_from_proto(rollout.spec.clone().unwrap_or_default()),
        status,
    }
}

fn spec_from_proto(spec: api::RolloutSpec) -> RolloutSpec {
    let values = |settings: BTreeMap<String, String>| {
        settings.into_iter().map(|(name, text)| (name, BiosValue::Text(text))).collect()
    };
    let update = |Update { component, url, checksum, version }| ComponentUpdate {
        component,
        url,
        checksum,
        version,
    };
    let firmware = spec.firmware.into_iter().map(|firmware| ModelFirmware {
        model: firmware.model,
        vendor: firmware.vendor,
        updates: firmware.updates.into_iter().map(update).collect(),
        bios_settings: values(firmware.bios_settings),
    });
    let selector = |text: &str| (!text.is_empty()).then(|| LabelSelector::from_text(text));
    let strategy = spec.strategy.unwrap_or_default();
    RolloutSpec {
        selector: selector(&spec.selector),
        namespaces: spec.namespaces,
        firmware: firmware.collect(),
        bios_settings: values(spec.bios_settings),
        sriov_policies: spec.sriov_policies,
        charts: spec.charts,
        reboot: spec.reboot,
        strategy: Strategy {
            canaries: strategy.canaries.map(|count| count.try_into().unwrap_or(i32::MAX)),
            canary_selector: selector(&strategy.canary_selector),
            wave_size: amount_from_text(strategy.wave_size),
            soak: duration::from_proto(strategy.soak),
            max_failures: amount_from_text(strategy.max_failures),
            health_timeout: duration::from_proto(strategy.health_timeout),
        },
        paused: spec.paused,
        aborted: spec.aborted,
    }
}

pub(crate) fn rollout_rules(rollout: &Rollout) -> Vec<Problem> {
    [metadata_rules(&rollout.metadata), spec_rules(&rollout.spec)].concat()
}

fn spec_rules(spec: &RolloutSpec) -> Vec<Problem> {
    let Strategy { canary_selector, soak, health_timeout, .. } = &spec.strategy;
    let mut problems = Vec::new();
    let mut readable = spec.clone();
    (readable.selector, readable.strategy.canary_selector) = (None, None);
    problems.extend(selector_text(spec.selector.as_ref(), SELECTOR_FIELD).err());
    problems.extend(selector_text(canary_selector.as_ref(), CANARY_SELECTOR_FIELD).err());
    for (field, text) in [("soak", soak), ("healthTimeout", health_timeout)] {
        let cause = text.as_ref().and_then(|text| duration::parse(text).err());
        problems.extend(cause.map(|cause| Problem::new(format!("spec.strategy.{field}"), cause)));
    }
    let violations = check_rollout(&spec_to_proto(&readable)).into_iter();
    let respelt = violations.map(|it| Problem::new(rollout_field(&it.field), it.message));
    once_per_field(problems, respelt.collect())
}

/// Such as `spec.biosSettings[Sys_Profile]` for `spec.bios_settings[Sys_Profile]`.
pub fn rollout_field(api_field: &str) -> String {
    let spell = |part: &str| {
        let (name, key) = part.split_at(part.find('[').unwrap_or(part.len()));
        camel_case(name) + key
    };
    api_field.split_inclusive(']').map(spell).collect()
}
