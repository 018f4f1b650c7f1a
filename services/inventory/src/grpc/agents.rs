//! `AgentService`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::agent::v1::agent_service_server::AgentService;
use rackwright_proto::agent::v1::{CheckInRequest, CheckInResponse, Task, report};
use rackwright_store::Key;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result, Status};

use crate::State;
use crate::agents::Call;

const LONGEST_HOLD: Duration = Duration::from_secs(10);

pub struct AgentApi {
    state: Arc<State>,
    stop: CancellationToken,
}

impl AgentApi {
    pub fn new(state: Arc<State>, stop: CancellationToken) -> Self {
        Self { state, stop }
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
}

#[tonic::async_trait]
impl AgentService for AgentApi {
    async fn check_in(
        &self,
        request: Request<CheckInRequest>,
    ) -> Result<Response<CheckInResponse>> {
        let CheckInRequest { namespace, name, token, report, log_lines } = request.into_inner();
        let host = Key::new(&namespace, &name);
        self.task_for(&host, &token)?;
        self.state.agents.note_log(&host, &log_lines);

        let working = matches!(
            report.as_ref().and_then(|report| report.state.as_ref()),
            Some(report::State::Progress(_))
        );
        let known_task = report.as_ref().map(|report| report.task_id.clone());
        let call =
            Call { token: token.clone(), at: SystemTime::now(), report: report.map(Arc::new) };
        let mut orders = self.state.agents.note(host.clone(), call);
        self.state.waker.wake(&host);

        let news = async {
            while self
                .task_for(&host, &token)
                .is_ok_and(|task| task.map(|task| task.id) == known_task)
                && orders.changed().await.is_ok()
            {}
        };
        if !working {
            self.stop.run_until_cancelled(tokio::time::timeout(LONGEST_HOLD, news)).await;
        }
        let task = self.task_for(&host, &token)?;
        Ok(Response::new(CheckInResponse { task, server_time: Some(SystemTime::now().into()) }))
    }
}
