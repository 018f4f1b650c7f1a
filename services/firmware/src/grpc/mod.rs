//! The RPCs. They validate and record; none of them touches hardware.

mod assignments;
mod intents;
mod preview;
mod reports;
mod secrets;

use std::sync::Arc;

use rackwright_mesh::Api;
use rackwright_proto::firmware::v1::assignment_service_server::AssignmentServiceServer;
use rackwright_proto::firmware::v1::bios_intent_service_server::BiosIntentServiceServer;
use rackwright_proto::firmware::v1::bios_report_service_server::BiosReportServiceServer;
use rackwright_proto::firmware::v1::bios_schema_service_server::BiosSchemaServiceServer;
use rackwright_proto::firmware::v1::firmware_report_service_server::FirmwareReportServiceServer;
use rackwright_proto::firmware::v1::preview_service_server::PreviewServiceServer;
use rackwright_proto::firmware::v1::update_intent_service_server::UpdateIntentServiceServer;
use rackwright_proto::firmware::v1::update_policy_service_server::UpdatePolicyServiceServer;
use rackwright_store::api::Verbs;
use tokio_util::sync::CancellationToken;

use self::assignments::*;
use self::intents::*;
use self::preview::PreviewApi;
use self::reports::*;
use crate::{Options, State};

pub fn api(state: &Arc<State>, options: Options, stop: &CancellationToken) -> Api {
    let assignments =
        Verbs::new(Assignments(state.firmware.clone()), state.assignments.clone(), stop.clone());
    let settings =
        Verbs::new(BiosIntents(state.firmware.clone()), state.bios_intents.clone(), stop.clone());
    let updates = Verbs::new(UpdateIntents, state.update_intents.clone(), stop.clone());
    let policies = Verbs::new(Policies, state.policies.clone(), stop.clone());
    let firmware = Verbs::new(FirmwareReports, state.firmware.clone(), stop.clone());
    let bios = Verbs::new(BiosReports, state.firmware.clone(), stop.clone());
    let schemas = Verbs::new(BiosSchemas, state.schemas.records.clone(), stop.clone());
    let firmware = FirmwareReportApi { verbs: firmware, state: state.clone() };
    Api::default()
        .with(BiosIntentServiceServer::new(BiosIntentApi { verbs: settings }))
        .with(UpdateIntentServiceServer::new(UpdateIntentApi { verbs: updates }))
        .with(UpdatePolicyServiceServer::new(PolicyApi { verbs: policies }))
        .with(FirmwareReportServiceServer::new(firmware))
        .with(BiosReportServiceServer::new(BiosReportApi { verbs: bios }))
        .with(BiosSchemaServiceServer::new(BiosSchemaApi { verbs: schemas }))
        .with(AssignmentServiceServer::new(AssignmentApi { verbs: assignments }))
        .with(PreviewServiceServer::new(PreviewApi { state: state.clone(), options }))
}
