//! Joins the plan and the link to maintenance to the reconcile loop.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Plan};

use crate::State;
use crate::plan::{self, Call, Facts, Step};
use crate::record::NodeRecord;

pub struct NodeController {
    pub state: Arc<State>,
    pub started: SystemTime,
}

impl Controller for NodeController {
    type Record = NodeRecord;
    type Step = Step;
    type Outcome = ();
    type Memory = Vec<Call>;

    fn plan(
        &self,
        node: &NodeRecord,
        calls: &Vec<Call>,
        _: Option<&()>,
        now: SystemTime,
    ) -> Plan<NodeRecord, Step> {
        let (state, key) = (&self.state, node.key());
        let rulebook = state.rulebook.borrow().clone();
        let assignment = state.assignments.get(&key);
        let facts = Facts {
            now,
            started: self.started,
            rulebook: &rulebook,
            resource_prefix: &state.options.resource_prefix,
            agent: state.agents.presence(&key),
            has_reported: state.agents.has_reported(&key),
            assignment: assignment.as_ref().map(|stored| &stored.record),
            claim: state.maintenance.claim(&key),
            restarter: state.maintenance.restarter(&key),
            calls,
        };
        plan::plan(node, &facts)
    }

    async fn execute(&self, node: &NodeRecord, step: &Step, calls: &mut Vec<Call>) {
        let result = self.state.maintenance.execute(&node.key(), step.clone()).await;
        let failure = result.err().map(|failure| status::describe(&failure));
        Call::note(calls, step, failure, SystemTime::now());
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    fn saved(&self, before: &NodeRecord, after: &NodeRecord) {
        if (&before.layout_id, &before.grant) != (&after.layout_id, &after.grant) {
            self.state.agents.orders_changed(&after.key());
        }
    }

    /// Maintenance ends the claims of a node that is gone, and a restarter without a node does nothing.
    async fn retire(&self, node: &Key, _: Vec<Call>) {
        self.state.agents.disconnect(node);
        if self.state.maintenance.restarter(node).present().is_some() {
            let _ = self.state.maintenance.execute(node, Step::WithdrawRestarts).await;
        }
    }
}
