//! The connection to the network service: orders come in, reports go out.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::{NodeReport, Orders, ReportNodeRequest, WatchOrdersRequest};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tonic::Status;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri};
use tracing::{info, warn};
use uuid::Uuid;

use super::host::Host;
use crate::backoff::Backoff;
use crate::connection::describe;

const SERVER_NAME: &str = "network.rackwright.internal";
const SECRET_FILE: &str = "/var/lib/rackwright/secret";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Orders may not change for months, so only pings show that the service is gone.
const PING_EVERY: Duration = Duration::from_secs(3);
/// By then another replica has taken the lead from one that is paused or cut off.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Service {
    pub url: Uri,
    pub node: String,
    pub ca_file: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
}

type Client = NodeAgentServiceClient<Channel>;

impl Service {
    /// Fails on what no retry would mend.
    pub fn check(&self) -> Result<()> {
        self.endpoint().and(self.token()).map(drop)
    }

    pub async fn stay_connected(
        &self,
        secret: &str,
        orders: &watch::Sender<Option<Orders>>,
        mut reports: watch::Receiver<Option<NodeReport>>,
    ) -> Infallible {
        let (mut backoff, mut last_cause) = (Backoff::default(), String::new());
        loop {
            let mut was_heard = false;
            let Err(error) = self.session(secret, orders, &mut reports, &mut was_heard).await;
            // The window may end while the agent cannot hear of it.
            orders.send_if_modified(|orders| {
                let Some(orders) = orders else { return false };
                (orders.permit, orders.permit_id) = Default::default();
                orders.restart_id.clear();
                true
            });
            let cause = format!("{error:#}");
            if was_heard {
                backoff = Backoff::default();
            }
            if was_heard || cause != last_cause {
                warn!("no connection to {}: {cause}", self.url);
            }
            last_cause = cause;
            sleep(backoff.next_pause()).await;
        }
    }

    async fn session(
        &self,
        secret: &str,
        orders: &watch::Sender<Option<Orders>>,
        reports: &mut watch::Receiver<Option<NodeReport>>,
        was_heard: &mut bool,
    ) -> Result<Infallible> {
        let mut client = Client::new(self.endpoint()?.connect_lazy());
        let (node, token) = (self.node.clone(), self.token()?);
        let request = WatchOrdersRequest { node, token, secret: secret.into() };
        let mut stream = answer(client.watch_orders(request)).await?.into_inner();
        let listen = async {
            while let Some(message) = stream.message().await.map_err(refusal)? {
                orders.send_if_modified(|orders| {
                    std::mem::replace(orders, message.orders.clone()) != message.orders
                });
            }
            bail!("the service ended the stream");
        };
        reports.mark_changed();
        let tell = async {
            loop {
                reports.changed().await?;
                let Some(report) = reports.borrow_and_update().clone() else { continue };
                let (node, token) = (self.node.clone(), self.token()?);
                let request =
                    ReportNodeRequest { node, token, secret: secret.into(), report: Some(report) };
                answer(client.report_node(request)).await?;
                if !std::mem::replace(was_heard, true) {
                    info!("connected to {}", self.url);
                }
            }
        };
        tokio::select! {
            end = listen => end,
            end = tell => end,
        }
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let endpoint = Endpoint::from(self.url.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT);
        match (self.url.scheme_str(), &self.ca_file) {
            (Some("http"), _) => Ok(endpoint),
            (Some("https"), Some(file)) => {
                let tls = ClientTlsConfig::new()
                    .ca_certificate(Certificate::from_pem(read(file)?))
                    .domain_name(SERVER_NAME)
                    .timeout(CONNECT_TIMEOUT);
                endpoint.tls_config(tls).with_context(|| format!("cannot use {}", file.display()))
            }
            (Some("https"), None) => bail!("an https --server needs --ca-file"),
            _ => bail!("--server must start with https:// or http://"),
        }
    }

    /// Read for each call, since the kubelet renews it.
    fn token(&self) -> Result<String> {
        let token = self.token_file.as_deref().map(read).transpose()?;
        Ok(token.unwrap_or_default().trim().into())
    }
}

/// What a one-time token is tied to. It is on disk before any call, so no crash can lose it.
pub fn secret_of(host: &Host) -> Result<String> {
    if let Some(secret) = host.read(SECRET_FILE)? {
        return Ok(secret.trim().into());
    }
    let secret = [Uuid::new_v4(), Uuid::new_v4()].map(|half| half.simple().to_string()).concat();
    host.write_private(SECRET_FILE, &secret)?;
    Ok(secret)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

async fn answer<T>(call: impl Future<Output = Result<T, Status>>) -> Result<T> {
    timeout(CALL_TIMEOUT, call).await.context("the service does not answer")?.map_err(refusal)
}

fn refusal(status: Status) -> anyhow::Error {
    anyhow!(describe(&status))
}
