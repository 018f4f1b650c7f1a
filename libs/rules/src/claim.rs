//! What makes a maintenance claim valid.

use std::time::Duration;

use rackwright_proto::maintenance::v1::{ClaimSpec, Drain, DrainMode, DrainOptions, Timing};
use rackwright_proto::{Selector, WireDuration};

use crate::{Rule, Violation};

const LONGEST_TEXT: usize = 1024;
const MOST_ITEMS: usize = 32;
const LONGEST_DURATION: Duration = Duration::from_hours(24 * 3650);

pub fn check_claim(spec: &ClaimSpec) -> Vec<Violation> {
    let target = spec.target.clone().unwrap_or_default();
    let names: Vec<_> = target
        .node
        .map(|node| node.name)
        .into_iter()
        .chain(target.host.map(|host| host.name))
        .collect();
    let broken = [
        (spec.owner.trim().is_empty(), "owner", "is required"),
        (spec.owner.len() > LONGEST_TEXT, "owner", "is over the limit of 1024 bytes"),
        (spec.reason.len() > LONGEST_TEXT, "reason", "is over the limit of 1024 bytes"),
        (
            !matches!(&names[..], [name] if (1..=253).contains(&name.len())),
            "target",
            "must name one node or one host",
        ),
        (Timing::try_from(spec.timing).is_err(), "timing", "is not a known value"),
        (
            spec.timing() == Timing::Never && !spec.reboot,
            "timing",
            "leaves nothing to do without a reboot",
        ),
        (spec.passive && spec.exclusive, "passive", "never gets a window if it is also exclusive"),
        (spec.lease.is_some_and(|lease| lease.seconds < 1), "lease", "must be at least a second"),
        (spec.expected_owners.len() > MOST_ITEMS, "expected_owners", "is over the limit of 32"),
    ];
    let broken = broken.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken
        .map(|(_, field, cause)| invalid(format!("spec.{field}"), cause))
        .chain(check_duration("spec.lease".into(), spec.lease))
        .chain(spec.drain.iter().flat_map(check_drain))
        .collect()
}

fn check_drain(drain: &Drain) -> Vec<Violation> {
    let mut violations = Vec::new();
    if DrainMode::try_from(drain.mode).is_err() {
        violations.push(invalid("spec.drain.mode".into(), "is not a known value"));
    }
    let wait = drain.wait_for_pods.clone().unwrap_or_default();
    for (field, selector) in
        [("pod_selector", &drain.pod_selector), ("wait_for_pods.pod_selector", &wait.pod_selector)]
    {
        violations.extend(
            selector
                .parse::<Selector>()
                .err()
                .map(|cause| invalid(format!("spec.drain.{field}"), cause)),
        );
    }
    for (index, pattern) in drain.resource_name_patterns.iter().enumerate().take(MOST_ITEMS + 1) {
        let field = format!("spec.drain.resource_name_patterns[{index}]");
        if index == MOST_ITEMS || pattern.len() > LONGEST_TEXT {
            violations.push(invalid(field, "is over the limit of 32 patterns of 1024 bytes"));
        } else if regex::Regex::new(pattern).is_err() {
            violations.push(invalid(field, format!("{pattern:?} is not a regular expression")));
        }
    }
    violations.extend(check_duration("spec.drain.wait_for_pods.timeout".into(), wait.timeout));
    violations.extend(
        drain.options.iter().flat_map(|options| check_drain_options("spec.drain.options", options)),
    );
    violations
}

pub(crate) fn check_drain_options(path: &str, options: &DrainOptions) -> Vec<Violation> {
    [
        ("timeout", options.timeout),
        ("grace_period", options.grace_period),
        ("skip_wait_for_delete", options.skip_wait_for_delete),
    ]
    .into_iter()
    .filter_map(|(field, duration)| check_duration(format!("{path}.{field}"), duration))
    .collect()
}

fn check_duration(field: String, duration: Option<WireDuration>) -> Option<Violation> {
    let valid = Duration::try_from(duration?).is_ok_and(|duration| duration <= LONGEST_DURATION);
    (!valid).then(|| invalid(field, "must be from zero to ten years"))
}

fn invalid(field: String, cause: impl Into<String>) -> Violation {
    Violation::new(Rule::InvalidValue, field, cause)
}
