//! `AssignmentService`.

use std::collections::HashSet;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::assignment_service_server::AssignmentService;
use rackwright_proto::network::v1::*;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::Result;

use crate::record::AssignmentRecord;

pub struct AssignmentApi {
    pub verbs: Verbs<Assignments>,
}

resource_service! {
    impl AssignmentService, for AssignmentApi;
    fields: assignment, assignments;
    apply_assignment(ApplyAssignmentRequest) -> ApplyAssignmentResponse;
    delete_assignment(DeleteAssignmentRequest) -> DeleteAssignmentResponse;
    get_assignment(GetAssignmentRequest) -> GetAssignmentResponse;
    list_assignments(ListAssignmentsRequest) -> ListAssignmentsResponse;
    watch_assignments(WatchAssignmentsRequest) -> WatchAssignmentsStream<WatchAssignmentsResponse>;
}

pub struct Assignments;

impl View for Assignments {
    type Record = AssignmentRecord;
    type Message = Assignment;

    fn view(&self, assignment: &AssignmentRecord, _: Reader) -> Assignment {
        Assignment {
            metadata: None,
            spec: Some(assignment.spec.0.clone()),
            status: Some(assignment.status.0.clone()),
        }
    }
}

impl Kind for Assignments {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Assignment,
        current: Option<&AssignmentRecord>,
        _: SystemTime,
    ) -> Result<AssignmentRecord> {
        let spec = Proto(sent.spec.clone().unwrap_or_default());
        if metadata.namespace != DEFAULT_NAMESPACE {
            return Err(status::invalid(
                "metadata.namespace",
                "must be empty, since nodes have none",
            ));
        }
        if metadata.origin() != Origin::Direct {
            return Err(status::invalid("metadata.origin", "must be direct"));
        }
        if spec.rollout.is_empty() {
            return Err(status::invalid("spec.rollout", "is required"));
        }
        let mut names = HashSet::new();
        for (index, policy) in spec.policies.iter().enumerate() {
            let field = format!("spec.policies[{index}]");
            if policy.name.is_empty() || policy.digest.is_empty() {
                return Err(status::invalid(&field, "needs a name and a digest"));
            }
            if !names.insert(&policy.name) {
                return Err(status::invalid(&field, "names a policy for the second time"));
            }
        }
        let unchanged = current.filter(|current| current.spec == spec);
        let status = unchanged.map(|current| current.status.clone()).unwrap_or_default();
        Ok(AssignmentRecord { metadata: Proto(metadata), spec, status })
    }

    fn same_spec(a: &AssignmentRecord, b: &AssignmentRecord) -> bool {
        a.spec == b.spec
    }
}
