//! Claims: who wants to disrupt what, and why it has to wait.

use std::rc::Rc;

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::WireDuration;
use rackwright_proto::maintenance::v1::{Claim, ClaimState, Drain};
use rackwright_proto::meta::v1::Metadata;
use serde_json::{Value, json};

use super::target_cells;
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{plain_word, with_detail, word_for};
use crate::kinds::{Kind, Object, metadata_of, plain_metadata};
use crate::output::{Progress, Sheet, time};

const STATES: [(ClaimState, &str); 8] = [
    (ClaimState::Queued, "queued"),
    (ClaimState::Waiting, "waiting"),
    (ClaimState::Working, "working"),
    (ClaimState::Verifying, "verifying"),
    (ClaimState::Done, "done"),
    (ClaimState::Failed, "failed"),
    (ClaimState::Denied, "denied"),
    (ClaimState::Expired, "expired"),
];

pub static CLAIM: Kind = Kind {
    name: "claim.rackwright.io",
    aliases: &["claim", "claims"],
    group: "rackwright.io",
    service: Role::Maintenance,
    columns: &[
        Always("NODE"),
        Always("HOST"),
        Always("OWNER"),
        Wide("REBOOT"),
        Wide("REASON"),
        Wide("WINDOW"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "verifying".into() } else { String::new() },
    states: || STATES.map(|(_, word)| word).into(),
    conditions: &[],
    verbs: &Service::<Claim>(|claim| Some(Rc::new(claim))),
};

impl Object for Claim {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        let spec = self.spec.clone().unwrap_or_default();
        let status = self.status.clone().unwrap_or_default();
        let target = spec.target.clone().unwrap_or_default();
        Ok(json!({
            "apiVersion": "rackwright.io/v1",
            "kind": "Claim",
            "metadata": plain_metadata(metadata_of(self)),
            "spec": {
                "owner": spec.owner,
                "node": target.node.map(|it| json!({ "cluster": it.cluster, "name": it.name })),
                "host": target.host.map(|it| json!({ "namespace": it.namespace, "name": it.name })),
                "reason": spec.reason,
                "drain": spec.drain.as_ref().map(drain),
                "reboot": spec.reboot,
                "timing": plain_word(spec.timing().as_str_name(), "TIMING_"),
                "exclusive": spec.exclusive,
                "passive": spec.passive,
                "lease": span(spec.lease),
                "expectedOwners": spec.expected_owners,
                "noChange": spec.no_change,
            },
            "status": {
                "state": self.state(),
                "message": status.message,
                "window": status.window,
                "reboots": status.reboots,
                "expireTime": time(status.expire_time),
                "approvedBy": status.approved_by,
                "emergencyUntil": time(status.emergency_until),
            },
        }))
    }

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let status = self.status.clone().unwrap_or_default();
        let [node, host] = target_cells(spec.target.as_ref());
        let (reboot, state) = (spec.reboot.to_string(), self.state().into());
        vec![node, host, spec.owner, reboot, spec.reason, status.window, state, status.message]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let manifest = self.manifest()?;
        sheet.tree("Spec", &manifest["spec"]).tree("Status", &manifest["status"]);
        Ok(())
    }

    fn state(&self) -> &'static str {
        self.status.as_ref().map_or("", |status| word_for(&STATES, status.state()))
    }

    fn progress(&self) -> Progress {
        let state = Some(self.state()).filter(|state| !state.is_empty()).unwrap_or("filed");
        let message = self.status.as_ref().map_or("", |status| &status.message);
        Progress { words: with_detail(state, message), percent: None }
    }
}

fn drain(drain: &Drain) -> Value {
    let options = drain.options.unwrap_or_default();
    json!({
        "mode": plain_word(drain.mode().as_str_name(), "DRAIN_MODE_"),
        "podSelector": drain.pod_selector,
        "resourceNamePatterns": drain.resource_name_patterns,
        "force": options.force,
        "deleteEmptyDirData": options.delete_empty_dir_data,
        "timeout": span(options.timeout),
        "gracePeriod": span(options.grace_period),
        "skipWaitForDelete": span(options.skip_wait_for_delete),
        "waitForPods": drain.wait_for_pods.as_ref().map(|wait| {
            json!({ "podSelector": wait.pod_selector, "timeout": span(wait.timeout) })
        }),
    })
}

fn span(duration: Option<WireDuration>) -> Option<String> {
    duration.map(|duration| duration.to_string())
}
