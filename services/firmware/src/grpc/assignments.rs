//! `AssignmentService`.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::firmware::v1::assignment_service_server::AssignmentService;
use rackwright_proto::firmware::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Collection, Key, resource_service};
use tonic::Result;

use super::secrets::{drop_passwords, hide_credentials, hide_secrets};
use crate::assignment::{AssignmentRecord, violations};
use crate::record::FirmwareRecord;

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

pub struct Assignments(pub Collection<FirmwareRecord>);

impl View for Assignments {
    type Record = AssignmentRecord;
    type Message = Assignment;

    fn view(&self, record: &AssignmentRecord, _: Reader) -> Assignment {
        let mut spec = record.spec.0.clone();
        hide_secrets(&self.0, &Key::of(&record.metadata), &mut spec.settings);
        hide_credentials(&mut spec.updates);
        Assignment { metadata: None, spec: Some(spec), status: Some(record.status.0.clone()) }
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
        let mut spec = sent.spec.clone().ok_or_else(|| status::invalid("spec", "is required"))?;
        drop_passwords(&self.0, &Key::of(&metadata), &mut spec.settings);
        let mut violations = violations(&spec);
        for (field, value) in [("spec.rollout", &spec.rollout), ("spec.host_uid", &spec.host_uid)] {
            violations.extend(value.is_empty().then(|| (field.into(), "is required".into())));
        }
        if !violations.is_empty() {
            return Err(status::invalid_fields(violations));
        }
        Ok(AssignmentRecord::following(current, metadata, spec))
    }

    fn same_spec(a: &AssignmentRecord, b: &AssignmentRecord) -> bool {
        a.spec == b.spec
    }
}
