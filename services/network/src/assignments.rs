//! Keeps each assignment's status. The node's plan works it out, together with the layout.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_store::reconcile::{Controller, Next, Plan};
use rackwright_store::{Key, Proto};

use crate::State;
use crate::plan::release::{mismatch, told};
use crate::record::{AssignmentRecord, NodeRecord};
use crate::rulebook::Rulebook;

pub struct AssignmentController(pub Arc<State>);

impl Controller for AssignmentController {
    type Record = AssignmentRecord;
    type Step = Infallible;
    type Outcome = ();
    type Memory = ();

    fn plan(
        &self,
        assignment: &AssignmentRecord,
        (): &(),
        _: Option<&()>,
        _: SystemTime,
    ) -> Plan<AssignmentRecord, Infallible> {
        let rulebook = self.0.rulebook.borrow().clone();
        let node = self.0.nodes.get(&Key::of(&assignment.metadata));
        let status = status(assignment, node.as_ref().map(|it| &it.record), &rulebook);
        let record = AssignmentRecord { status: Proto(status), ..assignment.clone() };
        Plan { record, next: Next::Rest(None) }
    }

    async fn execute(&self, _: &AssignmentRecord, step: &Infallible, (): &mut ()) {
        match *step {}
    }

    fn name(step: &Infallible) -> &'static str {
        match *step {}
    }
}

/// A node and its assignment have the same key, and each is planned again when the other changes.
pub async fn follow(state: Arc<State>) {
    tokio::join!(
        state.waker.follow(&state.assignments),
        state.assignment_waker.follow(&state.nodes)
    );
}

pub fn status(
    assignment: &AssignmentRecord,
    node: Option<&NodeRecord>,
    rulebook: &Rulebook,
) -> AssignmentStatus {
    if let Some(node) = node {
        let release = node.release().filter(|release| release.is_of(assignment));
        return release.map(|release| release.status.0.clone()).unwrap_or_default();
    }
    let status = match mismatch(assignment, rulebook) {
        _ if rulebook.awaits_gateway() => {
            told(AssignmentState::Unspecified, "waiting for the gateway")
        }
        Some(cause) if rulebook.synced => told(AssignmentState::Refused, &cause),
        // After the loss of the store, nothing tells yet that there is a gateway to wait for.
        Some(cause) => told(AssignmentState::Unspecified, &cause),
        None => told(AssignmentState::Done, "the node's NICs are not managed"),
    };
    AssignmentStatus { observed_generation: assignment.metadata.generation, ..status }
}
