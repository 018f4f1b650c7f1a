//! `OperatorService`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_bmc::Connector;
use rackwright_mesh::status;
use rackwright_proto::hardware::v1::LogEntry;
use rackwright_proto::inventory::v1::operator_service_client::OperatorServiceClient;
use rackwright_proto::inventory::v1::operator_service_server::OperatorService;
use rackwright_proto::inventory::v1::*;
use rackwright_rules::password;
use rackwright_store::{Edit, Key};
use serde::{Deserialize, Serialize};
use tonic::{Request, Response, Result, Status};
use tracing::Instrument;

use super::bmc::bmc_failure;
use super::forward::{Peers, forward};
use super::hosts::{check_order_id, remember};
use crate::reach::{BmcId, Login, Obstacle};
use crate::record::HostRecord;
use crate::secrets::{SecretRecord, Secrets};
use crate::{State, rotation};

const USUAL_LINES: usize = 200;
const MOST_LINES: usize = 2000;
/// After this the agent's log is returned alone.
const BMC_LOG_PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct OperatorApi {
    pub state: Arc<State>,
    pub connector: Connector,
    pub peers: Peers,
}

/// The latest restarts of a host's BMC that users ordered. Each is saved before it is sent.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BmcResets {
    orders: Vec<String>,
    pub last: Option<SystemTime>,
}

#[tonic::async_trait]
impl OperatorService for OperatorApi {
    async fn rotate_bmc_password(
        &self,
        request: Request<RotateBmcPasswordRequest>,
    ) -> Result<Response<RotateBmcPasswordResponse>> {
        let RotateBmcPasswordRequest { namespace, name, order_id } = request.into_inner();
        check_order_id(&order_id)?;
        let host = self.host(&Key::new(&namespace, &name))?;
        let access = Secrets::of(&host, &self.state.secrets).access(&host);
        let access = access.map_err(|error| status::unmet("spec.bmc", error.to_string()))?;
        let secret_name = access.version.secret.unwrap_or_default().name;
        let new = password::generate().map_err(|error| Status::internal(error.to_string()))?;

        let key = Key::new(&namespace, &secret_name);
        let mut host_names = Vec::new();
        let order = |secret: Option<&SecretRecord>| {
            let mut secret = secret.ok_or_else(|| status::not_found("secret", &key))?.clone();
            let hosts = rotation::login_hosts(&self.state, &secret);
            host_names = hosts.iter().map(|host| host.key.name.clone()).collect();
            if secret.rotation.has_taken(&order_id) {
                return Ok(Edit::Keep);
            }
            if secret.rotation.change().is_none() {
                hosts
                    .iter()
                    .try_for_each(|host| self.check_rotatable(&host.record, &secret, &new))?;
            }
            secret.order_rotation(&order_id, &new);
            Ok::<_, Status>(Edit::Put(secret))
        };
        self.state.secrets.update(&key, order).await?;
        Ok(Response::new(RotateBmcPasswordResponse { secret_name, host_names }))
    }

    async fn reset_bmc(
        &self,
        request: Request<ResetBmcRequest>,
    ) -> Result<Response<ResetBmcResponse>> {
        let key = Key::new(&request.get_ref().namespace, &request.get_ref().name);
        forward!(self.peers, &key, OperatorServiceClient::reset_bmc(request));
        // In a task of its own, so that a caller who dies leaves no order saved and unsent.
        let reset = tokio::spawn(self.clone().reset(request.into_inner()).in_current_span());
        reset.await.map_err(|error| Status::internal(error.to_string()))??;
        Ok(Response::new(ResetBmcResponse {}))
    }

    async fn get_host_logs(
        &self,
        request: Request<GetHostLogsRequest>,
    ) -> Result<Response<GetHostLogsResponse>> {
        let key = Key::new(&request.get_ref().namespace, &request.get_ref().name);
        forward!(self.peers, &key, OperatorServiceClient::get_host_logs(request));
        let GetHostLogsRequest { limit, agent_only, .. } = request.into_inner();
        let host = self.host(&key)?;
        let limit = if limit == 0 { USUAL_LINES } else { MOST_LINES.min(limit as usize) };
        let mut logs = GetHostLogsResponse::default();
        if !agent_only {
            match self.bmc_log(&host, limit).await {
                Ok(entries) => logs.bmc_entries = entries,
                Err(cause) => logs.bmc_error = cause,
            }
        }
        logs.agent_lines = self.state.agents.log(&key, limit);
        Ok(Response::new(logs))
    }
}

impl OperatorApi {
    fn host(&self, key: &Key) -> Result<HostRecord> {
        let stored = self.state.hosts.get(key).ok_or_else(|| status::not_found("host", key))?;
        Ok(stored.record.clone())
    }

    /// A rotation that could not reach one of its BMCs is better not begun.
    fn check_rotatable(&self, host: &HostRecord, secret: &SecretRecord, new: &str) -> Result<()> {
        let refuse = |cause| status::unmet("spec.bmc", format!("{}: {cause}", host.key()));
        match self.state.check_managed(host) {
            // The rotation waits for the gateway.
            Ok(()) | Err(Obstacle::Unsent) => {}
            Err(obstacle) => return Err(refuse(obstacle.to_string())),
        }
        let other = BmcId::of(host)
            .and_then(|bmc| rotation::other_user(&self.state, secret, &bmc, Some(new)));
        other.map_or(Ok(()), |cause| Err(refuse(cause)))
    }

    async fn reset(self, order: ResetBmcRequest) -> Result<()> {
        check_order_id(&order.order_id)?;
        let key = Key::new(&order.namespace, &order.name);
        let mut login = None;
        let record = |host: Option<&HostRecord>| {
            let mut host = host.ok_or_else(|| status::not_found("host", &key))?.clone();
            login = None;
            if !host.inbox.bmc_resets.orders.contains(&order.order_id) {
                login = Some(self.admit_reset(&host, order.force)?);
                remember(&mut host.inbox.bmc_resets.orders, order.order_id.clone());
                host.inbox.bmc_resets.last = Some(SystemTime::now());
            }
            Ok::<_, Status>(Edit::Put(host))
        };
        self.state.hosts.update(&key, record).await?;
        let Some(login) = login else { return Ok(()) };

        tracing::info!(host = %key, "restarting the BMC");
        let connector = self.state.connector_for(&self.connector, &key);
        let Err(error) = login.open(&connector).restart_bmc().await else { return Ok(()) };
        if !error.outcome_unknown() {
            let withdraw = |host: Option<&HostRecord>| {
                let Some(mut host) = host.cloned() else { return Ok(Edit::Keep) };
                host.inbox.bmc_resets.orders.retain(|id| *id != order.order_id);
                Ok::<_, Status>(Edit::Put(host))
            };
            self.state.hosts.update(&key, withdraw).await?;
        }
        Err(bmc_failure(error))
    }

    fn admit_reset(&self, host: &HostRecord, force: bool) -> Result<Login> {
        let login = self.state.login(host);
        let login =
            login.map_err(|why| status::unmet("spec.bmc", format!("{}: {why}", host.key())))?;
        let on_same_bmc = BmcId::of(host).map(|bmc| bmc.hosts(&self.state.hosts));
        match on_same_bmc
            .iter()
            .flatten()
            .find(|each| !force && self.state.is_using_bmc(&each.record))
        {
            Some(busy) => Err(status::unmet(
                "force",
                format!(
                    "{} is using the BMC to inspect, provision, clean or change firmware; wait, or force the restart",
                    busy.key
                ),
            )),
            None => Ok(login),
        }
    }

    async fn bmc_log(&self, host: &HostRecord, limit: usize) -> Result<Vec<LogEntry>, String> {
        let bmc = self.state.login(host).map_err(|why| why.to_string())?.open(&self.connector);
        let read = tokio::time::timeout(BMC_LOG_PATIENCE, bmc.event_log(limit)).await;
        read.map_err(|_| "the BMC is too slow; ask for fewer lines")?
            .map_err(|error| error.to_string())
    }
}
