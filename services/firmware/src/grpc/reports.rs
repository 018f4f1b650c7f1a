//! `FirmwareReportService`, `BiosReportService` and `BiosSchemaService`.

use std::sync::Arc;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::firmware::v1::bios_report_service_server::BiosReportService;
use rackwright_proto::firmware::v1::bios_schema_service_server::BiosSchemaService;
use rackwright_proto::firmware::v1::firmware_report_service_server::FirmwareReportService;
use rackwright_proto::firmware::v1::*;
use rackwright_rules::shown_value;
use rackwright_store::api::{Reader, Verbs, View};
use rackwright_store::resource_service;
use tonic::{Request, Response, Result};

use crate::State;
use crate::record::FirmwareRecord;
use crate::schema::SchemaRecord;

pub struct FirmwareReportApi {
    pub verbs: Verbs<FirmwareReports>,
    pub state: Arc<State>,
}

resource_service! {
    impl FirmwareReportService, for FirmwareReportApi;
    fields: firmware_report, firmware_reports;
    get_firmware_report(GetFirmwareReportRequest) -> GetFirmwareReportResponse;
    list_firmware_reports(ListFirmwareReportsRequest) -> ListFirmwareReportsResponse;
    watch_firmware_reports(WatchFirmwareReportsRequest) -> WatchFirmwareReportsStream<WatchFirmwareReportsResponse>;

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        if request.get_ref().store_id != self.state.firmware.store().id() {
            return Err(status::unmet("store_id", "the intents were sent to another store"));
        }
        self.state.synced.report(self.state.store(), &self.state.waker).await;
        Ok(Response::new(ReportSyncResponse {}))
    }
}

pub struct FirmwareReports;

impl View for FirmwareReports {
    type Record = FirmwareRecord;
    type Message = FirmwareReport;

    fn view(&self, record: &FirmwareRecord, _: Reader) -> FirmwareReport {
        let (server, shown) = (record.server.as_ref(), &record.shown);
        FirmwareReport {
            metadata: None,
            vendor: server.map(|server| server.vendor.clone()).unwrap_or_default(),
            model: server.map(|server| server.model.clone()).unwrap_or_default(),
            registered: server.is_some(),
            can_update: server.is_some_and(|server| server.can_update),
            unreachable: shown.unreachable.clone(),
            log: Some(shown.log.0.clone()),
            verdict: Some(shown.updates.0.clone()),
            drifted_settings: shown.drift.len() as u32,
            activity: shown.activity.clone(),
            deadline: shown.deadline.map(Into::into),
            failure: record.failure().unwrap_or_default(),
            update_time: shown.log_time.map(Into::into),
        }
    }

    fn conceal(report: &mut FirmwareReport) {
        report.log.iter_mut().for_each(|log| super::secrets::hide_credentials(&mut log.updates));
    }
}

pub struct BiosReportApi {
    pub verbs: Verbs<BiosReports>,
}

resource_service! {
    impl BiosReportService, for BiosReportApi;
    fields: bios_report, bios_reports;
    get_bios_report(GetBiosReportRequest) -> GetBiosReportResponse;
    list_bios_reports(ListBiosReportsRequest) -> ListBiosReportsResponse;
    watch_bios_reports(WatchBiosReportsRequest) -> WatchBiosReportsStream<WatchBiosReportsResponse>;
}

pub struct BiosReports;

impl View for BiosReports {
    type Record = FirmwareRecord;
    type Message = BiosReport;

    fn view(&self, record: &FirmwareRecord, _: Reader) -> BiosReport {
        let values = record.bios().into_iter().flat_map(|bios| bios.values.iter());
        BiosReport {
            metadata: None,
            registered: record.server.is_some(),
            settings: values
                .map(|(name, value)| (name.into(), shown_value(name, value).into()))
                .collect(),
            schema: record.bios().map(|bios| bios.description.schema.clone()).unwrap_or_default(),
            verdict: Some(record.shown.settings.0.clone()),
            drift: record
                .shown
                .drift
                .iter()
                .map(|drift| Drift {
                    name: drift.name.clone(),
                    current: shown_value(&drift.name, &drift.current).into(),
                    wanted: shown_value(&drift.name, &drift.wanted).into(),
                })
                .collect(),
            update_time: record.shown.settings_time.map(Into::into),
        }
    }
}

pub struct BiosSchemaApi {
    pub verbs: Verbs<BiosSchemas>,
}

resource_service! {
    impl BiosSchemaService, for BiosSchemaApi;
    fields: bios_schema, bios_schemas;
    get_bios_schema(GetBiosSchemaRequest) -> GetBiosSchemaResponse;
    list_bios_schemas(ListBiosSchemasRequest) -> ListBiosSchemasResponse;
    watch_bios_schemas(WatchBiosSchemasRequest) -> WatchBiosSchemasStream<WatchBiosSchemasResponse>;
}

pub struct BiosSchemas;

impl View for BiosSchemas {
    type Record = SchemaRecord;
    type Message = BiosSchema;

    fn view(&self, record: &SchemaRecord, _: Reader) -> BiosSchema {
        record.schema.0.clone()
    }
}
