//! A plan for programs. Every field is always there.

use rackwright_proto::rollout::v1::{HostPlan, PlanSummary};
use serde::Serialize;

use super::Forecast;
use crate::commands::apply::Verdict;

#[derive(Serialize)]
pub struct Document<'a> {
    summary: Summary<'a>,
    objects: &'a [Verdict],
    hosts: Vec<Host<'a>>,
}

#[derive(Serialize)]
struct Summary<'a> {
    changed: u32,
    unchanged: u32,
    blocked: u32,
    drains: u32,
    reboots: u32,
    wipes: u32,
    rounds: u32,
    /// As protobuf spells it in JSON, such as "90s".
    duration: Option<String>,
    samples: u32,
    problems: &'a [String],
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Host<'a> {
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    cluster: Option<&'a str>,
    node: Option<&'a str>,
    differences: Vec<Difference<'a>>,
    consequences: Vec<Consequence<'a>>,
    drains: bool,
    reboots: bool,
    wipes: bool,
    rollout: &'a str,
    wave: u32,
    round: u32,
    limited_by: &'a str,
    obstacles: &'a [String],
    problems: &'a [String],
    notes: &'a [String],
}

#[derive(Serialize)]
struct Difference<'a> {
    subject: &'a str,
    current: &'a str,
    wanted: &'a str,
}

#[derive(Serialize)]
struct Consequence<'a> {
    message: &'a str,
    disrupts: bool,
    erases: bool,
}

impl<'a> Document<'a> {
    pub(super) fn of(forecast: &'a Forecast) -> Self {
        Self {
            summary: Summary::of(&forecast.summary),
            objects: &forecast.objects,
            hosts: forecast.hosts.iter().map(Host::of).collect(),
        }
    }
}

impl<'a> Summary<'a> {
    fn of(summary: &'a PlanSummary) -> Self {
        Self {
            changed: summary.changed,
            unchanged: summary.unchanged,
            blocked: summary.blocked,
            drains: summary.drains,
            reboots: summary.reboots,
            wipes: summary.wipes,
            rounds: summary.rounds,
            duration: summary.duration.map(|it| format!("{}s", it.seconds)),
            samples: summary.samples,
            problems: &summary.problems,
            notes: &summary.notes,
        }
    }
}

impl<'a> Host<'a> {
    fn of(plan: &'a HostPlan) -> Self {
        let host = plan.target.as_ref().and_then(|target| target.host.as_ref());
        let node = plan.target.as_ref().and_then(|target| target.node.as_ref());
        let differences = plan.differences.iter().map(|it| Difference {
            subject: &it.subject,
            current: &it.current,
            wanted: &it.wanted,
        });
        let consequences = plan.consequences.iter().map(|it| Consequence {
            message: &it.message,
            disrupts: it.disrupts,
            erases: it.erases,
        });
        Self {
            namespace: host.map(|it| &*it.namespace),
            name: host.map(|it| &*it.name),
            cluster: node.map(|it| &*it.cluster),
            node: node.map(|it| &*it.name),
            differences: differences.collect(),
            consequences: consequences.collect(),
            drains: plan.drains,
            reboots: plan.reboots,
            wipes: plan.wipes,
            rollout: &plan.rollout,
            wave: plan.wave,
            round: plan.round,
            limited_by: &plan.limited_by,
            obstacles: &plan.obstacles,
            problems: &plan.problems,
            notes: &plan.notes,
        }
    }
}
