//! `RolloutService`. It validates and records; none of its methods calls another service.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_mesh::{Api, Caller, Role, status};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::rollout::v1::rollout_service_server::{RolloutService, RolloutServiceServer};
use rackwright_proto::rollout::v1::*;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result};

use crate::record::RolloutRecord;
use crate::{State, intent};

const LONGEST_TEXT: usize = 1024;

pub fn api(state: &Arc<State>, stop: &CancellationToken) -> Api {
    let verbs = Verbs::new(Rollouts, state.rollouts.clone(), stop.clone());
    let service = RolloutServiceServer::new(RolloutApi { verbs, state: state.clone() });
    Api::default().with(service)
}

struct RolloutApi {
    verbs: Verbs<Rollouts>,
    state: Arc<State>,
}

resource_service! {
    impl RolloutService, for RolloutApi;
    fields: rollout, rollouts;
    apply_rollout(ApplyRolloutRequest) -> ApplyRolloutResponse;
    delete_rollout(DeleteRolloutRequest) -> DeleteRolloutResponse;
    get_rollout(GetRolloutRequest) -> GetRolloutResponse;
    list_rollouts(ListRolloutsRequest) -> ListRolloutsResponse;
    watch_rollouts(WatchRolloutsRequest) -> WatchRolloutsStream<WatchRolloutsResponse>;

    async fn steer_rollout(&self, request: Request<SteerRolloutRequest>) -> Result<Response<SteerRolloutResponse>> {
        let (reason, order) = (signed_reason(&request)?, request.get_ref());
        let steer = |record: &mut RolloutRecord| intent::steer(record, order.order(), &order.order_id, &reason);
        let rollout = self.verbs.edit(&Key::new("", &order.name), steer).await?;
        Ok(Response::new(SteerRolloutResponse { rollout: Some(rollout) }))
    }

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        if request.get_ref().store_id != self.state.rollouts.store().id() {
            return Err(status::unmet("store_id", "the rollouts were sent to another store"));
        }
        if !self.state.synced.swap(true, Ordering::AcqRel) {
            self.state.waker.wake_all();
        }
        Ok(Response::new(ReportSyncResponse {}))
    }
}

/// Checks an order, and tells who gave it and why.
fn signed_reason(request: &Request<SteerRolloutRequest>) -> Result<String> {
    let (caller, SteerRolloutRequest { order_id, reason, actor, .. }) =
        (Caller::of(request), request.get_ref());
    caller.require(Role::Admin)?;
    if order_id.is_empty() {
        return Err(status::invalid("order_id", "is required"));
    }
    for (field, text) in [("order_id", order_id), ("reason", reason), ("actor", actor)] {
        if text.len() > LONGEST_TEXT {
            return Err(status::invalid(field, "is over the limit of 1024 bytes"));
        }
    }
    let role = if caller == Caller::Local { "local" } else { Role::Admin.name() };
    let who = if actor.is_empty() { role.into() } else { format!("{actor} ({role})") };
    Ok(if reason.is_empty() { who } else { format!("{who}: {reason}") })
}

struct Rollouts;

impl View for Rollouts {
    type Record = RolloutRecord;
    type Message = Rollout;

    fn view(&self, record: &RolloutRecord, reader: Reader) -> Rollout {
        let mut spec = record.spec.0.clone();
        if reader == Reader::Anyone {
            hide_secrets(&mut spec);
        }
        Rollout { metadata: None, spec: Some(spec), status: Some(record.status()) }
    }
}

fn hide_secrets(spec: &mut RolloutSpec) {
    let by_model = spec.firmware.iter_mut().flat_map(|model| &mut model.bios_settings);
    for (name, value) in spec.bios_settings.iter_mut().chain(by_model) {
        *value = rackwright_rules::shown_value(name, value).to_owned();
    }
    for update in spec.firmware.iter_mut().flat_map(|model| &mut model.updates) {
        for url in [&mut update.url, &mut update.checksum] {
            *url = rackwright_rules::without_credentials(url);
        }
    }
}

impl Kind for Rollouts {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Rollout,
        current: Option<&RolloutRecord>,
        now: SystemTime,
    ) -> Result<RolloutRecord> {
        intent::admit(metadata, sent, current, now)
    }

    fn same_spec(a: &RolloutRecord, b: &RolloutRecord) -> bool {
        a.spec == b.spec
    }

    const FINALIZED: bool = true;
}

#[cfg(test)]
mod tests {
    use rackwright_proto::firmware::v1::Update;

    use super::*;

    #[test]
    fn secrets_are_hidden_from_readers() {
        let (url, checksum) = ("https://ada:pw@127.0.0.1/bios?token=1".into(), "ab12".into());
        let model = ModelFirmware {
            updates: vec![Update { url, checksum, ..Update::default() }],
            bios_settings: [("ChapSecret".into(), "pw".into()), ("Turbo".into(), "on".into())]
                .into(),
            ..ModelFirmware::default()
        };
        let mut record = RolloutRecord::default();
        record.spec.firmware.push(model);
        let shown = Rollouts.view(&record, Reader::Anyone).spec.unwrap().firmware.remove(0);
        assert_eq!(Vec::from_iter(shown.bios_settings.into_values()), ["(hidden)", "on"]);
        let Update { url, checksum, .. } = &shown.updates[0];
        assert_eq!([url, checksum], ["https://127.0.0.1/bios", "ab12"]);
    }
}
