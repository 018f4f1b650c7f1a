//! Maintenance policies, read into what the scheduler works with.

use std::str::FromStr;

use rackwright_proto::Selector;
use rackwright_proto::maintenance::v1::PolicySpec;

use crate::{Amount, Hours, Rule, Violation, claim};

/// A policy with its texts parsed. What could not be parsed is unset, and listed in `violations`.
pub struct Policy {
    pub selector: Option<Selector>,
    pub max_unavailable: Option<Amount>,
    pub topology: Vec<Topology>,
    pub max_unavailable_control_plane: Option<Amount>,
    pub hours: Option<Hours>,
    pub violations: Vec<Violation>,
}

pub struct Topology {
    pub label: String,
    pub max_unavailable: Option<Amount>,
    pub max_domains: Option<Amount>,
}

pub fn read_policy(spec: &PolicySpec) -> Policy {
    let mut violations = Vec::new();
    let mut refuse = |field: &str, cause: String| {
        violations.push(Violation::new(Rule::InvalidValue, format!("spec.{field}"), cause))
    };
    let selector = spec.selector.parse().map_err(|cause| refuse("selector", cause)).ok();
    let hours = spec.hours.as_ref().and_then(|hours| {
        Hours::parse(hours).map_err(|(field, cause)| refuse(&format!("hours.{field}"), cause)).ok()
    });
    for (index, limit) in spec.topology.iter().enumerate() {
        if !Selector::is_label(&limit.label) {
            refuse(
                &format!("topology[{index}].label"),
                format!("{:?} is not a label key", limit.label),
            );
        } else if limit.max_unavailable.is_empty() && limit.max_domains == 0 {
            refuse(&format!("topology[{index}]"), "sets no limit".into());
        }
    }
    let mut amount = |field: &str, text: &str| {
        (!text.is_empty())
            .then(|| Amount::from_str(text).map_err(|cause| refuse(field, cause)).ok())
            .flatten()
    };
    let max_unavailable = amount("max_unavailable", &spec.max_unavailable);
    let max_unavailable_control_plane =
        amount("max_unavailable_control_plane", &spec.max_unavailable_control_plane);
    let topology = spec.topology.iter().enumerate().map(|(index, limit)| Topology {
        label: limit.label.clone(),
        max_unavailable: amount(
            &format!("topology[{index}].max_unavailable"),
            &limit.max_unavailable,
        ),
        max_domains: (limit.max_domains > 0).then_some(Amount::Count(limit.max_domains as usize)),
    });
    let topology = topology.collect();
    violations.extend(
        spec.drain.iter().flat_map(|options| claim::check_drain_options("spec.drain", options)),
    );
    Policy { selector, max_unavailable, topology, max_unavailable_control_plane, hours, violations }
}
