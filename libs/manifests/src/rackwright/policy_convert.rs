//! Between a MaintenancePolicy and the API. What cannot be read never loosens a limit.

use std::time::SystemTime;

use rackwright_proto::maintenance::v1 as api;
use rackwright_proto::meta::v1::Origin;

use super::{
    Amount, Approval, Hours, MaintenancePolicy, MaintenancePolicySpec, MaintenancePolicyStatus,
    Period, TopologyLimit,
};
use crate::error::{camel_case, once_per_field};
use crate::kubernetes::{
    LabelSelector, Verdict, cluster_metadata_from_proto, duration, merge_conditions,
    metadata_rules, metadata_to_proto, time,
};
use crate::{Problem, Word};

const SELECTOR_FIELD: &str = "spec.selector";

/// No selector or amount begins like this, so the service finds the policy invalid.
pub(super) const UNREADABLE: &str = "<unreadable>";

pub fn policy_to_proto(policy: &MaintenancePolicy, origin: Origin) -> api::Policy {
    api::Policy {
        metadata: Some(metadata_to_proto(&policy.metadata, origin)),
        spec: Some(spec_to_proto(&policy.spec)),
        status: None,
    }
}

fn spec_to_proto(spec: &MaintenancePolicySpec) -> api::PolicySpec {
    let topology = spec.topology.iter().map(|limit| api::TopologyLimit {
        label: limit.label.clone(),
        max_unavailable: amount_to_text(limit.max_unavailable.as_ref()),
        max_domains: limit.max_domains.map_or(0, |most| most.max(1).try_into().unwrap_or(u32::MAX)),
    });
    let period = |Period { days, start, end }| api::WeeklyPeriod { days, start, end };
    api::PolicySpec {
        selector: selector_text(spec).unwrap_or_else(|_| UNREADABLE.into()),
        max_unavailable: amount_to_text(spec.max_unavailable.as_ref()),
        topology: topology.collect(),
        max_unavailable_control_plane: amount_to_text(spec.max_unavailable_control_plane.as_ref()),
        hours: spec.hours.clone().map(|Hours { time_zone, periods }| api::Hours {
            time_zone,
            periods: periods.into_iter().map(period).collect(),
        }),
        manual_approval: spec.approval.known() != Some(Approval::Automatic),
        paused: spec.paused,
        drain: spec.drain.as_ref().map(Into::into),
        own_node_in_turn: spec.own_node_last == Some(false),
    }
}

fn selector_text(spec: &MaintenancePolicySpec) -> Result<String, Problem> {
    spec.selector.as_ref().map_or(Ok(String::new()), |selector| selector.to_text(SELECTOR_FIELD))
}

pub(super) fn amount_to_text(amount: Option<&Amount>) -> String {
    match amount {
        None => String::new(),
        Some(Amount::Count(count)) => count.to_string(),
        // To the API, empty means no limit.
        Some(Amount::Text(text)) if text.is_empty() => " ".into(),
        Some(Amount::Text(text)) => text.clone(),
    }
}

pub(super) fn amount_from_text(text: String) -> Option<Amount> {
    (!text.is_empty()).then(|| text.parse().map_or(Amount::Text(text), Amount::Count))
}

/// The API does not tell when a policy became valid, so its condition dates from its creation.
pub fn policy_from_proto(policy: &api::Policy) -> MaintenancePolicy {
    let metadata = policy.metadata.clone().unwrap_or_default();
    let created = metadata.create_time.and_then(|time| time.try_into().ok());
    let mut manifest = MaintenancePolicy {
        metadata: cluster_metadata_from_proto(metadata),
        spec: spec_from_proto(policy.spec.clone().unwrap_or_default()),
        status: None,
    };
    let since = created.unwrap_or(SystemTime::UNIX_EPOCH);
    manifest.status =
        policy.status.as_ref().map(|it| policy_status_from_proto(&manifest, it, since));
    manifest
}

fn spec_from_proto(spec: api::PolicySpec) -> MaintenancePolicySpec {
    let topology = spec.topology.into_iter().map(|limit| TopologyLimit {
        label: limit.label,
        max_unavailable: amount_from_text(limit.max_unavailable),
        max_domains: (limit.max_domains > 0).then_some(limit.max_domains.into()),
    });
    let period = |api::WeeklyPeriod { days, start, end }| Period { days, start, end };
    MaintenancePolicySpec {
        selector: (!spec.selector.is_empty()).then(|| LabelSelector::from_text(&spec.selector)),
        max_unavailable: amount_from_text(spec.max_unavailable),
        max_unavailable_control_plane: amount_from_text(spec.max_unavailable_control_plane),
        topology: topology.collect(),
        hours: spec.hours.map(|api::Hours { time_zone, periods }| Hours {
            time_zone,
            periods: periods.into_iter().map(period).collect(),
        }),
        approval: if spec.manual_approval { Approval::Manual.into() } else { Word::default() },
        paused: spec.paused,
        drain: spec.drain.as_ref().map(Into::into),
        own_node_last: spec.own_node_in_turn.then_some(false),
    }
}

/// The next status of `policy`. What is wrong with it is told in the manifest's spelling.
pub fn policy_status_from_proto(
    policy: &MaintenancePolicy,
    status: &api::PolicyStatus,
    now: SystemTime,
) -> MaintenancePolicyStatus {
    let fault = status.invalid.then(|| {
        let problems = Vec::from_iter(spec_rules(&policy.spec).iter().map(Problem::to_string));
        if problems.is_empty() { status.closed_because.clone() } else { problems.join("; ") }
    });
    MaintenancePolicyStatus {
        observed_generation: status.observed_generation,
        nodes: status.nodes.into(),
        max_unavailable: status.max_unavailable.map(Into::into),
        unavailable: status.unavailable.into(),
        unavailable_nodes: status.unavailable_nodes.clone(),
        closed_because: fault.clone().unwrap_or_else(|| status.closed_because.clone()),
        conditions: merge_conditions(
            policy.status.as_ref().map_or(&[], |previous| &previous.conditions),
            [Verdict::validity("InvalidSpec", fault)],
            status.observed_generation,
            &time::at(now),
        ),
    }
}

pub(crate) fn policy_rules(policy: &MaintenancePolicy) -> Vec<Problem> {
    [metadata_rules(&policy.metadata), spec_rules(&policy.spec)].concat()
}

fn spec_rules(spec: &MaintenancePolicySpec) -> Vec<Problem> {
    let mut problems = Vec::from_iter(selector_text(spec).err());
    let drain = spec.drain.clone().unwrap_or_default();
    for (field, text) in [
        ("timeout", drain.timeout),
        ("gracePeriod", drain.grace_period),
        ("skipWaitForDelete", drain.skip_wait_for_delete),
    ] {
        let cause = text.and_then(|text| duration::parse(&text).err());
        problems.extend(cause.map(|cause| Problem::new(format!("spec.drain.{field}"), cause)));
    }
    let rest = api::PolicySpec { selector: String::new(), ..spec_to_proto(spec) };
    let violations = rackwright_rules::read_policy(&rest).violations.into_iter();
    let respelt = violations.map(|it| Problem::new(camel_case(&it.field), it.message));
    once_per_field(problems, respelt.collect())
}
