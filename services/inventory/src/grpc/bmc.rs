//! `BmcService`: the only way in which another service reaches a BMC.

use std::sync::Arc;

use rackwright_bmc::{self as bmc, Connector, ErrorKind, RedfishAddress, System};
use rackwright_mesh::status;
use rackwright_proto::hardware::v1::FirmwareReading;
use rackwright_proto::inventory::v1::bmc_service_client::BmcServiceClient;
use rackwright_proto::inventory::v1::bmc_service_server::BmcService;
use rackwright_proto::inventory::v1::*;
use rackwright_store::{Edit, Key};
use tonic::{Request, Response, Result, Status};

use super::delivery::Couriers;
use super::forward::{Peers, forward};
use crate::State;
use crate::record::HostRecord;
use crate::secrets::Secrets;

#[derive(Clone)]
pub struct BmcApi {
    pub state: Arc<State>,
    pub connector: Connector,
    pub couriers: Couriers,
    pub peers: Peers,
}

#[tonic::async_trait]
impl BmcService for BmcApi {
    async fn read_firmware(
        &self,
        request: Request<ReadFirmwareRequest>,
    ) -> Result<Response<ReadFirmwareResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::read_firmware(request)
        );
        let ReadFirmwareRequest { host, with_pending } = request.into_inner();
        let host = self.host(&required(host)?)?;
        // No settings and no updates, which lets the host pass the gate whatever is wanted of it.
        let reading = if host.is_ipmi() {
            FirmwareReading::default()
        } else {
            self.system(&host)?.firmware(with_pending).await.map_err(bmc_failure)?
        };
        Ok(Response::new(ReadFirmwareResponse { reading: Some(reading) }))
    }

    async fn read_bios_registry(
        &self,
        request: Request<ReadBiosRegistryRequest>,
    ) -> Result<Response<ReadBiosRegistryResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::read_bios_registry(request)
        );
        let system = self.system(&self.host(&required(request.into_inner().host)?)?)?;
        let attributes = system.bios_registry().await.map_err(bmc_failure)?;
        Ok(Response::new(ReadBiosRegistryResponse { attributes }))
    }

    async fn stage_bios(
        &self,
        request: Request<StageBiosRequest>,
    ) -> Result<Response<StageBiosResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::stage_bios(request)
        );
        let StageBiosRequest { host, changes } = request.into_inner();
        let host = self.host(&required(host)?)?;
        self.require_hold(&host)?;
        self.system(&host)?.stage_bios(&changes).await.map_err(bmc_failure)?;
        Ok(Response::new(StageBiosResponse {}))
    }

    async fn start_update(
        &self,
        request: Request<StartUpdateRequest>,
    ) -> Result<Response<StartUpdateResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::start_update(request)
        );
        self.deliver(request.into_inner()).await.map(Response::new)
    }

    async fn read_update_task(
        &self,
        request: Request<ReadUpdateTaskRequest>,
    ) -> Result<Response<ReadUpdateTaskResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::read_update_task(request)
        );
        let ReadUpdateTaskRequest { host, task } = request.into_inner();
        let system = self.system(&self.host(&required(host)?)?)?;
        let task = system.update_task(&task).await.map_err(bmc_failure)?;
        Ok(Response::new(ReadUpdateTaskResponse { task: Some(task) }))
    }

    async fn restart_bmc(
        &self,
        request: Request<RestartBmcRequest>,
    ) -> Result<Response<RestartBmcResponse>> {
        forward!(
            self.peers,
            &named(request.get_ref().host.as_ref())?,
            BmcServiceClient::restart_bmc(request)
        );
        let RestartBmcRequest { host, order_id } = request.into_inner();
        let target = required(host)?;
        let system = self.system(&self.host(&target)?)?;
        let mut is_first = false;
        self.edit(&target, |host| {
            self.require_hold(host)?;
            is_first = host.inbox.bmc_restarted_for != order_id;
            host.inbox.bmc_restarted_for.clone_from(&order_id);
            Ok(())
        })
        .await?;
        if is_first && let Err(error) = system.restart_bmc().await {
            if !error.outcome_unknown() {
                self.edit(&target, |host| {
                    host.inbox.bmc_restarted_for.clear();
                    Ok(())
                })
                .await?;
            }
            return Err(bmc_failure(error));
        }
        Ok(Response::new(RestartBmcResponse {}))
    }
}

impl BmcApi {
    pub(super) fn host(&self, target: &BmcTarget) -> Result<HostRecord> {
        let stored = self.state.hosts.get(&key_of(target));
        same_host(target, stored.as_ref().map(|stored| &stored.record)).cloned()
    }

    pub(super) async fn edit(
        &self,
        target: &BmcTarget,
        mut change: impl FnMut(&mut HostRecord) -> Result<()>,
    ) -> Result<()> {
        let decide = |host: Option<&HostRecord>| {
            let mut host = same_host(target, host)?.clone();
            change(&mut host).map(|()| Edit::Put(host))
        };
        self.state.hosts.update(&key_of(target), decide).await.map(drop)
    }

    /// The system that the host was registered as. It shares the host's session and queue.
    pub(super) fn system(&self, host: &HostRecord) -> Result<System> {
        if host.spec.paused || host.spec.detach.is_some() && host.held_for().is_none() {
            return Err(Status::aborted("the host is paused or detached"));
        }
        if host.is_ipmi() {
            return Err(Status::unimplemented("IPMI cannot change firmware; that takes Redfish"));
        }
        let secrets = Secrets::of(host, &self.state.secrets);
        let access = secrets.access(host).map_err(|error| Status::aborted(error.to_string()))?;
        // Credentials that the BMC has not accepted could lock the account.
        let verified = host.work.verified.as_ref() == Some(&access.stamp);
        let Some((endpoint, path)) = host.system().filter(|_| verified) else {
            return Err(Status::aborted("the BMC has not accepted the host's credentials"));
        };
        let address = RedfishAddress { endpoint, system_path: Some(path) };
        let trust = secrets.trust(host).map_err(Status::aborted)?;
        Ok(self.state.connector_for(&self.connector, &host.key()).system(
            &address,
            access.credentials,
            trust,
        ))
    }

    pub(super) fn require_hold(&self, host: &HostRecord) -> Result<()> {
        let is_current = !host.is_from_kubernetes() || self.state.heard.is_current(host);
        match host.user_order() {
            Some(order) => Err(Status::aborted(format!("nothing is written while {order}"))),
            None if is_current && host.held_for().is_some() => Ok(()),
            None => Err(Status::aborted("the host is not held at a gate")),
        }
    }
}

fn named(target: Option<&BmcTarget>) -> Result<Key> {
    required(target).map(key_of)
}

pub(super) fn required<T>(target: Option<T>) -> Result<T> {
    target.ok_or_else(|| status::invalid("host", "is required"))
}

pub(super) fn key_of(target: &BmcTarget) -> Key {
    Key::new(&target.namespace, &target.name)
}

fn same_host<'a>(target: &BmcTarget, host: Option<&'a HostRecord>) -> Result<&'a HostRecord> {
    host.filter(|host| host.metadata.uid == target.uid)
        .ok_or_else(|| status::not_found("host", key_of(target)))
}

/// Never UNAVAILABLE, which callers would answer by sending the call again at once.
pub(super) fn bmc_failure(error: bmc::Error) -> Status {
    let message = error.to_string();
    match error.kind() {
        _ if error.outcome_unknown() => Status::unknown(message),
        ErrorKind::Busy => Status::aborted(message),
        ErrorKind::AwaitsBoot => Status::failed_precondition(message),
        ErrorKind::Refused => Status::invalid_argument(message),
        ErrorKind::Unsupported => Status::unimplemented(message),
        _ => Status::unknown(message),
    }
}
