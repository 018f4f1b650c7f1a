//! `AgentService`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::agent::v1::agent_service_client::AgentServiceClient;
use rackwright_proto::agent::v1::agent_service_server::AgentService;
use rackwright_proto::agent::v1::{CheckInRequest, CheckInResponse, Task, report};
use rackwright_store::Key;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result, Status};

use super::forward::{Peers, changing_hands, forward};
use crate::agents::Call;
use crate::{State, shares};

const LONGEST_HOLD: Duration = Duration::from_secs(10);

pub struct AgentApi {
    state: Arc<State>,
    peers: Peers,
    stop: CancellationToken,
}

impl AgentApi {
    pub fn new(state: Arc<State>, peers: Peers, stop: CancellationToken) -> Self {
        Self { state, peers, stop }
    }

    /// An unknown host and a wrong token look the same to the caller.
    fn task_for(&self, host: &Key, token: &str) -> Result<Option<Task>> {
        let host = self.state.hosts.get(host);
        let host = host.as_ref().map(|stored| &stored.record).filter(|host| {
            host.work
                .agent
                .as_ref()
                .is_some_and(|agent| agent.token.as_bytes().ct_eq(token.as_bytes()).into())
        });
        Ok(host.ok_or_else(|| Status::unauthenticated("this boot is over"))?.task().cloned())
    }

    /// Only the host's owner knows that its task is still wanted.
    fn own_task_for(&self, host: &Key, token: &str) -> Result<Option<Task>> {
        let hosts = &self.state.hosts;
        if self.state.leases().is_some()
            && hosts.get(host).is_some_and(|host| !shares::is_ours(hosts, &host.record))
        {
            return Err(changing_hands());
        }
        self.task_for(host, token)
    }
}

#[tonic::async_trait]
impl AgentService for AgentApi {
    async fn check_in(
        &self,
        request: Request<CheckInRequest>,
    ) -> Result<Response<CheckInResponse>> {
        let host = Key::new(&request.get_ref().namespace, &request.get_ref().name);
        self.task_for(&host, &request.get_ref().token)?;
        forward!(self.peers, &host, AgentServiceClient::check_in(request));
        let CheckInRequest { token, report, log_lines, .. } = request.into_inner();
        self.state.agents.note_log(&host, &log_lines);

        let working = matches!(
            report.as_ref().and_then(|report| report.state.as_ref()),
            Some(report::State::Progress(_))
        );
        let has_result = !working && report.as_ref().is_some_and(|it| it.state.is_some());
        let known_task = report.as_ref().map(|report| report.task_id.clone());
        let call =
            Call { token: token.clone(), at: SystemTime::now(), report: report.map(Arc::new) };
        let mut orders = self.state.agents.note(host.clone(), call);
        self.state.waker.wake(&host);

        let news = async {
            while self
                .own_task_for(&host, &token)
                .is_ok_and(|task| task.map(|task| task.id) == known_task)
                && orders.changed().await.is_ok()
            {}
        };
        if !working {
            self.stop.run_until_cancelled(tokio::time::timeout(LONGEST_HOLD, news)).await;
        }
        let task = self.own_task_for(&host, &token)?;
        let reply = CheckInResponse { task, server_time: Some(SystemTime::now().into()) };
        Ok(rackwright_mesh::audit::heartbeat(reply, has_result))
    }
}
