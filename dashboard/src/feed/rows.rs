//! What the page is told of each resource. `assets/feed.js` has the same shapes as types.

use std::collections::BTreeMap;
use std::sync::Arc;

use rackwright_mesh::status::cut;
use rackwright_proto::inventory::v1::{Health, Host, HostState, HostStatus, OperationalStatus};
use rackwright_proto::maintenance::v1::{Policy, Window, WindowPhase};
use rackwright_proto::rollout::v1::{HostPhase, HostProgress, Rollout, RolloutSpec};
use rackwright_store::Key;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::wording::{host_path, node_name, path, seconds, words};

const LONGEST_NOTE: usize = 300;
/// A rollout is sent whole with each change, so it names only so many of its hosts.
const MOST_HOSTS_NAMED: usize = 50;

/// Kept as JSON text, which is small, and is written once for all readers.
#[derive(Clone)]
pub struct Row(Arc<RawValue>);

impl Row {
    fn new(value: &Value) -> Self {
        Self(to_raw_value(value).unwrap_or_default().into())
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// An array, since there are many.
impl From<Host> for Row {
    fn from(host: Host) -> Self {
        let status = host.status.unwrap_or_default();
        let (tone, state) = (tone(&status), words(status.state().as_str_name(), "HOST_STATE_"));
        let note = match status.activity.as_ref().map(|it| it.message.as_str()) {
            _ if !status.error_message.is_empty() => &status.error_message,
            _ if status.health() == Health::Critical => "its BMC reports critical health",
            Some(activity) => activity,
            None if status.operational_status() == OperationalStatus::Detached => "detached",
            None => "",
        };
        let note = cut(note.into(), LONGEST_NOTE);
        let system = status.hardware.and_then(|it| it.system_vendor).unwrap_or_default();
        let labels = host.metadata.unwrap_or_default().labels;
        Self::new(&json!([tone, state, status.powered_on, note, system.product_name, labels]))
    }
}

/// Which colour and shape a host gets, unless it is in a window.
fn tone(status: &HostStatus) -> &'static str {
    match (status.operational_status(), status.state()) {
        (OperationalStatus::Error, _) => "failed",
        _ if status.health() == Health::Critical => "failed",
        (OperationalStatus::Detached, _) | (_, HostState::Unmanaged) => "unmanaged",
        (OperationalStatus::Servicing, _) => "maintenance",
        (_, HostState::Available) => "available",
        (_, HostState::Provisioned | HostState::ExternallyProvisioned) if status.powered_on => {
            "running"
        }
        (_, HostState::Provisioned | HostState::ExternallyProvisioned) => "off",
        _ => "working",
    }
}

impl From<Window> for Row {
    fn from(window: Window) -> Self {
        let target = window.spec.and_then(|spec| spec.target).unwrap_or_default();
        let status = window.status.unwrap_or_default();
        let claims = status.participants.iter().filter_map(|it| it.spec.as_ref());
        Self::new(&json!({
            "host": target.host.as_ref().map(host_path),
            "node": target.node.as_ref().map(node_name),
            "open": !matches!(status.phase(), WindowPhase::Released | WindowPhase::Done),
            "phase": words(status.phase().as_str_name(), "WINDOW_PHASE_"),
            "message": status.message,
            "owners": claims.map(|claim| &claim.owner).collect::<Vec<_>>(),
        }))
    }
}

impl From<Policy> for Row {
    fn from(policy: Policy) -> Self {
        let (spec, status) = (policy.spec.unwrap_or_default(), policy.status.unwrap_or_default());
        let mut rules = Vec::new();
        for limit in &spec.topology {
            if !limit.max_unavailable.is_empty() {
                rules.push(format!("{} per {}", limit.max_unavailable, limit.label));
            }
            if limit.max_domains > 0 {
                rules.push(format!("{} {} at a time", limit.max_domains, limit.label));
            }
        }
        rules.extend(spec.manual_approval.then(|| "manual approval".into()));
        Self::new(&json!({
            "nodes": status.nodes, "used": status.unavailable, "limit": status.max_unavailable,
            "closed": status.closed_because, "rules": rules,
        }))
    }
}

impl From<Rollout> for Row {
    fn from(rollout: Rollout) -> Self {
        let (spec, status) = (rollout.spec.unwrap_or_default(), rollout.status.unwrap_or_default());
        let phase = |host: &HostProgress| words(host.phase().as_str_name(), "HOST_PHASE_");
        let mut tallies = BTreeMap::<u32, BTreeMap<String, u32>>::new();
        for host in status.hosts.iter().filter(|host| host.wave > 0) {
            *tallies.entry(host.wave).or_default().entry(phase(host)).or_default() += 1;
        }
        let notable =
            [HostPhase::Failed, HostPhase::Working, HostPhase::Blocked, HostPhase::Released]
                .into_iter()
                .flat_map(|wanted| status.hosts.iter().filter(move |host| host.phase() == wanted));
        let named = notable.take(MOST_HOSTS_NAMED).map(|host| {
            json!({
                "host": path(&Key::new(&host.namespace, &host.name)), "phase": phase(host),
                "wave": host.wave, "message": host.message,
            })
        });
        let counts = status.counts.unwrap_or_default();
        Self::new(&json!({
            "phase": words(status.phase().as_str_name(), "PHASE_"),
            "message": status.message, "problems": status.problems, "order": status.order_reason,
            "changes": changes(&spec), "selector": spec.selector,
            "wave": status.wave, "waves": status.waves, "tallies": tallies,
            "counts": {
                "done": counts.done, "skipped": counts.skipped, "working": counts.working,
                "released": counts.released, "failed": counts.failed, "blocked": counts.blocked,
                "pending": counts.pending,
            },
            "hosts": named.collect::<Vec<_>>(),
            "started": seconds(status.start_time), "ended": seconds(status.end_time),
            "soakUntil": seconds(status.soak_until),
        }))
    }
}

/// Leaves out URLs and the values of settings, which may be secret.
fn changes(spec: &RolloutSpec) -> Vec<String> {
    let updates = spec.firmware.iter().flat_map(|model| &model.updates);
    let by_model = spec.firmware.iter().flat_map(|model| model.bios_settings.keys());
    let mut changes: Vec<_> = (updates.map(|it| format!("{} {}", it.component, it.version)))
        .chain(spec.bios_settings.keys().chain(by_model).map(|name| format!("BIOS {name}")))
        .chain(spec.sriov_policies.iter().map(|name| format!("SR-IOV {name}")))
        .chain(spec.charts.iter().map(|name| format!("chart {name}")))
        .chain(spec.reboot.then(|| "reboot".into()))
        .collect();
    changes.sort();
    changes.dedup();
    changes
}
