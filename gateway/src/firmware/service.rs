//! The gateway's calls to firmware.

use rackwright_proto::firmware::v1::bios_intent_service_client::BiosIntentServiceClient;
use rackwright_proto::firmware::v1::bios_report_service_client::BiosReportServiceClient;
use rackwright_proto::firmware::v1::bios_schema_service_client::BiosSchemaServiceClient;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::firmware::v1::update_intent_service_client::UpdateIntentServiceClient;
use rackwright_proto::firmware::v1::update_policy_service_client::UpdatePolicyServiceClient;
use rackwright_proto::firmware::v1::*;

use crate::channel::Channel;
use crate::error::Result;
use crate::verbs::verbs;

verbs! {
    BiosIntent, bios_intent, BiosIntentServiceClient,
    get_bios_intent(GetBiosIntentRequest), watch_bios_intents(WatchBiosIntentsRequest),
    apply_bios_intent(ApplyBiosIntentRequest), delete_bios_intent(DeleteBiosIntentRequest)
}
verbs! {
    UpdateIntent, update_intent, UpdateIntentServiceClient,
    get_update_intent(GetUpdateIntentRequest), watch_update_intents(WatchUpdateIntentsRequest),
    apply_update_intent(ApplyUpdateIntentRequest), delete_update_intent(DeleteUpdateIntentRequest)
}
verbs! {
    UpdatePolicy, update_policy, UpdatePolicyServiceClient,
    get_update_policy(GetUpdatePolicyRequest), watch_update_policies(WatchUpdatePoliciesRequest),
    apply_update_policy(ApplyUpdatePolicyRequest), delete_update_policy(DeleteUpdatePolicyRequest)
}
verbs! {
    BiosReport, bios_report, BiosReportServiceClient,
    get_bios_report(GetBiosReportRequest), watch_bios_reports(WatchBiosReportsRequest)
}
verbs! {
    FirmwareReport, firmware_report, FirmwareReportServiceClient,
    get_firmware_report(GetFirmwareReportRequest), watch_firmware_reports(WatchFirmwareReportsRequest)
}
verbs! {
    BiosSchema, bios_schema, BiosSchemaServiceClient,
    get_bios_schema(GetBiosSchemaRequest), watch_bios_schemas(WatchBiosSchemasRequest)
}

pub async fn report_sync(service: &Channel, store_id: &str) -> Result<()> {
    let request = ReportSyncRequest { store_id: store_id.into() };
    FirmwareReportServiceClient::new(service.clone()).report_sync(request).await?;
    Ok(())
}
