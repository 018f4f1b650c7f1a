//! `AssignmentService`.

use std::collections::HashSet;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::chart::v1::assignment_service_server::AssignmentService;
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tonic::Result;

use crate::assignment::AssignmentRecord;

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

    fn view(&self, it: &AssignmentRecord, _: Reader) -> Assignment {
        let (spec, status) = (Some(it.spec.0.clone()), Some(it.status.0.clone()));
        Assignment { metadata: None, spec, status }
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
        check(&metadata, &spec)?;
        // Another spec begins anew.
        let kept = current.filter(|it| it.spec == spec).cloned().unwrap_or_default();
        Ok(AssignmentRecord { metadata: Proto(metadata), spec, ..kept })
    }

    fn same_spec(a: &AssignmentRecord, b: &AssignmentRecord) -> bool {
        a.spec == b.spec
    }
}

fn check(metadata: &Metadata, spec: &AssignmentSpec) -> Result<()> {
    let mut violations = Vec::new();
    let mut require = |is_met: bool, field: &str, cause: &str| {
        violations.extend((!is_met).then(|| (field.to_owned(), cause.to_owned())));
    };
    require(metadata.namespace == DEFAULT_NAMESPACE, "metadata.namespace", "must be empty");
    require(metadata.origin() == Origin::Direct, "metadata.origin", "must be direct");
    require(!spec.rollout.is_empty(), "spec.rollout", "is required");
    require(!spec.releases.is_empty(), "spec.releases", "must name a release");
    let mut seen = HashSet::new();
    for (index, held) in spec.releases.iter().enumerate() {
        let [name, digest] = ["name", "digest"].map(|it| format!("spec.releases[{index}].{it}"));
        require(!held.name.is_empty(), &name, "is required");
        require(seen.insert(&held.name), &name, "is named twice");
        require(!held.digest.is_empty(), &digest, "is required");
    }
    if violations.is_empty() { Ok(()) } else { Err(status::invalid_fields(violations)) }
}
