//! `HostService`.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::inventory::v1::host_service_server::HostService;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::{Kind, Verbs};
use rackwright_store::{Key, Proto, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result};
use uuid::Uuid;

use super::admit::Hosts;
use crate::record::HostRecord;
use crate::{State, Timing, plan, rivals};

/// An order that is sent again is recognised until this many others have followed it.
const ORDERS_KEPT: usize = 32;
const LONGEST_ORDER_ID: usize = 128;
const LONGEST_TEXT: usize = 2000;

pub struct HostApi {
    verbs: Verbs<Hosts>,
    state: Arc<State>,
    timing: Timing,
}

impl HostApi {
    pub fn new(state: Arc<State>, timing: Timing, stop: CancellationToken) -> Self {
        let hosts = Hosts { heard: state.heard.clone(), waker: state.waker.clone() };
        Self { verbs: Verbs::new(hosts, state.hosts.clone(), stop), state, timing }
    }

    fn preview(&self, sent: &Host) -> Result<Vec<Consequence>> {
        let claimed =
            sent.metadata.as_ref().ok_or_else(|| status::invalid("metadata", "is required"))?;
        let (key, now) = (Key::of(claimed), SystemTime::now());
        let stored = self.state.hosts.get(&key);
        let current = stored.as_ref().map(|stored| &stored.record);
        let current = current.filter(|it| claimed.uid.is_empty() || claimed.uid == it.metadata.uid);
        let known = current.map_or(claimed, |current| &current.metadata);
        let metadata = Metadata {
            namespace: key.namespace,
            uid: if known.uid.is_empty() { Uuid::new_v4().to_string() } else { known.uid.clone() },
            create_time: known.create_time.or(Some(now.into())),
            delete_time: claimed.delete_time.or(known.delete_time),
            ..claimed.clone()
        };
        // Kubernetes would ignore a status in a manifest. Taking it could hide a wipe.
        let is_manifest_for_kubernetes = claimed.origin() != Origin::Kubernetes
            && current.is_some_and(HostRecord::is_from_kubernetes);
        let mut sent = sent.clone();
        sent.status.take_if(|_| is_manifest_for_kubernetes);
        let host = self.verbs.kind().admit(metadata, &sent, current, now)?;
        let rival = rivals::find(&self.state.hosts, &host);
        Ok(plan::preview(host, rival, self.timing, now))
    }
}

resource_service! {
    impl HostService, for HostApi;
    fields: host, hosts;
    apply_host(ApplyHostRequest) -> ApplyHostResponse;
    delete_host(DeleteHostRequest) -> DeleteHostResponse;
    get_host(GetHostRequest) -> GetHostResponse;
    list_hosts(ListHostsRequest) -> ListHostsResponse;
    watch_hosts(WatchHostsRequest) -> WatchHostsStream<WatchHostsResponse>;

    async fn power_host(&self, request: Request<PowerHostRequest>) -> Result<Response<PowerHostResponse>> {
        let order = request.get_ref();
        let key = Key::new(&order.namespace, &order.name);
        let host = self.verbs.edit(&key, |host| match order.action() {
            PowerAction::On => set_online(host, true),
            PowerAction::Off => set_online(host, false),
            PowerAction::Reboot => order_reboot(host, &order.order_id, order.hard),
            PowerAction::Unspecified => Err(status::invalid("action", "is required")),
        });
        Ok(Response::new(PowerHostResponse { host: Some(host.await?) }))
    }

    async fn retry_host(&self, request: Request<RetryHostRequest>) -> Result<Response<RetryHostResponse>> {
        let order = request.get_ref();
        let key = Key::new(&order.namespace, &order.name);
        let host = self.verbs.edit(&key, |host| order_retry(host, &order.order_id)).await?;
        Ok(Response::new(RetryHostResponse { host: Some(host) }))
    }

    async fn answer_gate(&self, request: Request<AnswerGateRequest>) -> Result<Response<AnswerGateResponse>> {
        let AnswerGateRequest { namespace, name, uid, keeper, answer } = request.get_ref();
        let role = self.state.keepers.iter().find(|role| role.name() == keeper);
        let role = role.ok_or_else(|| status::invalid("keeper", "keeps no gate here; see --gates"))?;
        Caller::of(&request).require(*role)?;
        let answer = answer.as_ref().ok_or_else(|| status::invalid("answer", "is required"))?;
        self.verbs.edit(&Key::new(namespace, name), |host| take_answer(host, uid, keeper, answer)).await?;
        Ok(Response::new(AnswerGateResponse {}))
    }

    async fn preview_host(&self, request: Request<PreviewHostRequest>) -> Result<Response<PreviewHostResponse>> {
        let host = request.get_ref().host.as_ref().ok_or_else(|| status::invalid("host", "is required"))?;
        Ok(Response::new(PreviewHostResponse { consequences: self.preview(host)? }))
    }

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        if request.get_ref().store_id != self.state.hosts.store().id() {
            return Err(status::unmet("store_id", "the hosts were sent to another store"));
        }
        self.state.heard.synced.report(self.state.hosts.store(), &self.state.waker).await;
        Ok(Response::new(ReportSyncResponse {}))
    }
}

fn set_online(host: &mut HostRecord, online: bool) -> Result<()> {
    if host.is_from_kubernetes() {
        return Err(status::unmet(
            "metadata.origin",
            format!("{} comes from Kubernetes; set spec.online there", host.key()),
        ));
    }
    require_managed(host)?;
    if !online && host.spec.disable_power_off {
        return Err(status::unmet(
            "spec.disable_power_off",
            format!("{} may not be powered off", host.key()),
        ));
    }
    if host.spec.online != online {
        host.spec.online = online;
        host.metadata.generation += 1;
        host.inbox.edition += 1;
    }
    Ok(())
}

fn order_reboot(host: &mut HostRecord, id: &str, hard: bool) -> Result<()> {
    use HostState::{Available, ExternallyProvisioned, Provisioned};
    check_order_id(id)?;
    if host.reboots().any(|reboot| reboot.id == id) {
        return Ok(());
    }
    require_managed(host)?;
    if !matches!(host.status.state(), Available | Provisioned | ExternallyProvisioned) {
        let cause =
            format!("{} can be rebooted only once it is available or provisioned", host.key());
        return Err(status::unmet("status.state", cause));
    }
    remember(
        &mut host.inbox.reboots,
        Proto(Reboot { id: id.into(), hold: false, hard, force: true }),
    );
    host.inbox.edition += 1;
    Ok(())
}

fn order_retry(host: &mut HostRecord, id: &str) -> Result<()> {
    check_order_id(id)?;
    if !host.inbox.retries.iter().any(|known| known == id) {
        remember(&mut host.inbox.retries, id.into());
        (host.inbox.awaits_retry, host.inbox.restored) = (false, false);
        host.inbox.edition += 1;
    }
    Ok(())
}

fn take_answer(host: &mut HostRecord, uid: &str, keeper: &str, answer: &GateAnswer) -> Result<()> {
    if host.metadata.uid != uid {
        return Err(status::unmet("uid", format!("{} is another host now", host.key())));
    }
    if answer.hold && (answer.deadline.is_none() || answer.passage_id.is_empty()) {
        return Err(status::invalid("answer.hold", "needs a deadline and a passage ID"));
    }
    if [&answer.activity, &answer.failure, &answer.warning].iter().any(|it| it.len() > LONGEST_TEXT)
    {
        return Err(status::invalid("answer", "holds a text of over 2,000 bytes"));
    }
    host.inbox.answers.insert(keeper.into(), Proto(answer.clone()).into());
    Ok(())
}

/// An order to a host that is left alone would be carried out at some surprising later time.
fn require_managed(host: &HostRecord) -> Result<()> {
    match (host.spec.paused, host.spec.detach) {
        (true, _) => Err(status::unmet("spec.paused", format!("{} is paused", host.key()))),
        (_, Some(_)) => Err(status::unmet("spec.detach", format!("{} is detached", host.key()))),
        _ => Ok(()),
    }
}

pub(super) fn check_order_id(id: &str) -> Result<()> {
    if (1..=LONGEST_ORDER_ID).contains(&id.len()) {
        Ok(())
    } else {
        Err(status::invalid("order_id", format!("must be 1 to {LONGEST_ORDER_ID} bytes")))
    }
}

pub(super) fn remember<T>(orders: &mut Vec<T>, order: T) {
    orders.push(order);
    orders.drain(..orders.len().saturating_sub(ORDERS_KEPT));
}
