//! `OperatorConfigService`.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, Security, status};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::operator_config_service_server::OperatorConfigService;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, Proto, resource_service};
use tonic::{Request, Response, Result};

use super::{objections, outside_namespace, refuse_if_direct};
use crate::State;
use crate::record::ConfigRecord;

pub struct ConfigApi {
    pub verbs: Verbs<Configs>,
    pub settings: GetSettingsResponse,
    pub security: Security,
}

resource_service! {
    impl OperatorConfigService, for ConfigApi;
    fields: operator_config, operator_configs;
    apply_operator_config(ApplyOperatorConfigRequest) -> ApplyOperatorConfigResponse;
    delete_operator_config(DeleteOperatorConfigRequest) -> DeleteOperatorConfigResponse;
    get_operator_config(GetOperatorConfigRequest) -> GetOperatorConfigResponse;
    list_operator_configs(ListOperatorConfigsRequest) -> ListOperatorConfigsResponse;
    watch_operator_configs(WatchOperatorConfigsRequest) -> WatchOperatorConfigsStream<WatchOperatorConfigsResponse>;

    async fn review_operator_config(&self, request: Request<ReviewOperatorConfigRequest>) -> Result<Response<ReviewOperatorConfigResponse>> {
        let config = request.into_inner().operator_config.ok_or_else(|| status::invalid("operator_config", "is required"))?;
        let spec = config.spec.unwrap_or_default();
        let objections = self.verbs.kind().review(&config.metadata.unwrap_or_default(), &spec);
        let warning = spec.disable_drain.then(|| "with disableDrain, pods lose their virtual functions, and nodes reboot under them".into());
        Ok(Response::new(ReviewOperatorConfigResponse { objections, warnings: warning.into_iter().collect() }))
    }

    async fn get_settings(&self, _: Request<GetSettingsRequest>) -> Result<Response<GetSettingsResponse>> {
        Ok(Response::new(GetSettingsResponse { ca_pem: self.security.ca_pem(), ..self.settings.clone() }))
    }

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        let (ReportSyncRequest { store_id, signing_keys }, state) = (request.into_inner(), &self.verbs.kind().0);
        if store_id != self.settings.store_id {
            return Err(status::unmet("store_id", "the resources were sent to another store"));
        }
        *state.signing_keys.write() = signing_keys;
        state.synced.send_if_modified(|synced| !std::mem::replace(synced, true));
        Ok(Response::new(ReportSyncResponse {}))
    }
}

pub struct Configs(pub Arc<State>);

impl View for Configs {
    type Record = ConfigRecord;
    type Message = OperatorConfig;

    fn view(&self, config: &ConfigRecord, _: Reader) -> OperatorConfig {
        OperatorConfig {
            metadata: None,
            spec: Some(config.spec.0.clone()),
            status: config.status.as_deref().cloned(),
        }
    }
}

impl Kind for Configs {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &OperatorConfig,
        current: Option<&ConfigRecord>,
        _: SystemTime,
    ) -> Result<ConfigRecord> {
        let spec = Proto(sent.spec.clone().unwrap_or_default());
        refuse_if_direct(&metadata, || self.review(&metadata, &spec))?;
        Ok(ConfigRecord {
            metadata: Proto(metadata),
            spec,
            status: current.and_then(|it| it.status.clone()),
        })
    }

    fn same_spec(a: &ConfigRecord, b: &ConfigRecord) -> bool {
        a.spec == b.spec
    }
}

impl Configs {
    fn review(&self, metadata: &Metadata, spec: &OperatorConfigSpec) -> Vec<Objection> {
        let mut found = objections(sriov::check_config(&metadata.name, spec));
        found.extend(outside_namespace(metadata, &self.0));
        let drains_now =
            self.0.configs.get(&Key::of(metadata)).is_none_or(|it| !it.record.spec.disable_drain);
        if spec.disable_drain && drains_now {
            let busy = self
                .0
                .nodes
                .scan(Unbounded, 1, |it| it.record.sync_state() == SyncState::InProgress);
            found.extend(busy.first().map(|node| Objection {
                field: "spec.disable_drain".into(),
                message: format!("cannot be set while node {} is being configured", node.key.name),
            }));
        }
        found
    }
}
