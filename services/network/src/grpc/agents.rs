//! `NodeAgentService`.

use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_mesh::{audit, status};
use rackwright_proto::network::v1::node_agent_service_server::NodeAgentService;
use rackwright_proto::network::v1::*;
use rackwright_store::api::NoticeStream;
use rackwright_store::{Edit, Key, Known, Proto};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result, Status};

use crate::record::NodeRecord;
use crate::{State, plan, tokens};

const LONGEST_MESSAGE: usize = 2000;
const LARGEST_REPORT: usize = 1 << 20;

pub struct AgentApi {
    pub state: Arc<State>,
    pub needs_token: bool,
    pub stop: CancellationToken,
}

/// Tells the plan when the agent has gone.
struct Connection {
    changed: Option<watch::Receiver<()>>,
    state: Arc<State>,
    node: Key,
}

#[tonic::async_trait]
impl NodeAgentService for AgentApi {
    type WatchOrdersStream = NoticeStream<WatchOrdersResponse>;

    async fn watch_orders(
        &self,
        request: Request<WatchOrdersRequest>,
    ) -> Result<Response<Self::WatchOrdersStream>> {
        let WatchOrdersRequest { node, token, secret } = request.into_inner();
        let node = self.authenticate(&node, &token, &secret).await?;
        let changed = Some(self.state.agents.connect(&node));
        self.state.waker.wake(&node);
        let (mut connection, stop) =
            (Connection { changed, state: self.state.clone(), node }, self.stop.clone());
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            let mut sent = None;
            loop {
                let orders = Some(connection.orders()?);
                if orders != sent {
                    sent.clone_from(&orders);
                    yield WatchOrdersResponse { orders };
                }
                stop.run_until_cancelled(connection.changed()).await.flatten()
                    .ok_or_else(|| Status::unavailable("connect again"))?;
            }
        })))
    }

    async fn report_node(
        &self,
        request: Request<ReportNodeRequest>,
    ) -> Result<Response<ReportNodeResponse>> {
        let ReportNodeRequest { node, token, secret, report } = request.into_inner();
        let key = self.authenticate(&node, &token, &secret).await?;
        let mut report = report.ok_or_else(|| status::invalid("report", "is required"))?;
        if report.encoded_len() > LARGEST_REPORT {
            return Err(status::invalid("report", "is over the limit of 1 MiB"));
        }
        report.message.truncate(report.message.floor_char_boundary(LONGEST_MESSAGE));
        let mut has_news = false;
        let decide = |node: Option<&NodeRecord>| {
            let mut node = node.ok_or_else(|| unknown(&key))?.clone();
            has_news = node.report.as_deref() != Some(&report);
            (node.report, node.spec.reported) = (Some(Proto(report.clone())), None);
            Ok::<_, Status>(Edit::Put(node))
        };
        self.state.nodes.update(&key, decide).await?;
        if self.state.agents.note_report(&key) {
            self.state.waker.wake(&key);
        }
        Ok(audit::heartbeat(ReportNodeResponse {}, has_news))
    }
}

impl AgentApi {
    async fn authenticate(&self, name: &str, token: &str, secret: &str) -> Result<Key> {
        let key = Key::new("", name);
        if self.needs_token && !self.enrol(&key, token, secret).await? {
            let (keys, namespace) =
                (self.state.signing_keys.read(), &self.state.options.sriov_namespace);
            let own = tokens::node_of(token, &keys, namespace, SystemTime::now())
                .map_err(Status::unauthenticated)?;
            if own != name {
                return Err(Status::permission_denied(format!("the token is for node {own}")));
            }
        }
        self.state.nodes.get(&key).map(|_| key.clone()).ok_or_else(|| unknown(&key))
    }

    /// Returns false if the token was not issued for this node.
    async fn enrol(&self, key: &Key, token: &str, secret: &str) -> Result<bool> {
        let mut is_issued = false;
        let decide = |node: Option<&NodeRecord>| {
            let enrolment = node.and_then(|it| it.enrolment.as_ref());
            let issued = node.zip(enrolment.filter(|it| it.has_token(token)));
            is_issued = issued.is_some();
            let Some((node, before)) = issued else { return Ok(Edit::Keep) };
            let after = before.admit(secret, SystemTime::now()).map_err(Status::unauthenticated)?;
            Ok::<_, Status>(Edit::Put(NodeRecord { enrolment: Some(after), ..node.clone() }))
        };
        self.state.nodes.update(key, decide).await?;
        Ok(is_issued)
    }
}

impl Connection {
    async fn changed(&mut self) -> Option<()> {
        self.changed.as_mut()?.changed().await.ok()
    }

    fn orders(&self) -> Result<Orders> {
        let stored = self.state.nodes.get(&self.node).ok_or_else(|| unknown(&self.node))?;
        let (node, rulebook) = (&stored.record, self.state.rulebook.borrow().clone());
        let is_in_touch = self.state.maintenance.claim(&self.node) != Known::Unknown;
        Ok(plan::orders(
            node,
            &rulebook,
            is_in_touch,
            self.state.maintenance.restart_id(&self.node),
        ))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.state.agents.note_departure(&self.node);
        self.changed = None;
        self.state.waker.wake(&self.node);
    }
}

fn unknown(node: &Key) -> Status {
    status::not_found("node", &node.name)
}
