//! Makes the calls that a plan asks for, and decides nothing.

use std::collections::VecDeque;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use rackwright_claims::on_host;
use rackwright_mesh::status;
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1 as network;
use rackwright_store::{Key, Known};
use tokio::time::Instant;
use tonic::{Code, Result, Status};

use crate::State;
use crate::record::{Part, RolloutRecord};
use crate::sights::{HOST_ANNOTATION, TARGET_ANNOTATION};
use crate::step::{Call, Failure};
use crate::target::Versions;
use crate::wish::Wish;

/// Writes that wait together share one sync to disk in the service that takes them.
const AT_ONCE: usize = 64;
/// How long a step may spend on calls one by one. The rest go side by side.
const ONE_BY_ONE: Duration = Duration::from_secs(2);
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);
const ECHO_POLL: Duration = Duration::from_millis(5);

macro_rules! assignments {
    ($executor:ident, $service:ident) => {
        $service::assignment_service_client::AssignmentServiceClient::new(
            $executor.state.peers.$service.clone(),
        )
    };
}

pub struct Executor<'a> {
    pub state: &'a State,
    pub record: &'a RolloutRecord,
    pub versions: &'a Versions,
}

impl Executor<'_> {
    /// Returns once the replicas show what was written, so that no plan goes by what came before.
    pub async fn call_all(&self, calls: &[(Key, Call)]) -> Vec<Option<Failure>> {
        let calling: Vec<_> = (calls.iter())
            .map(|(host, call)| (self.takes_place(host, call), self.call(host, call).boxed()))
            .collect();
        let replies = in_order(calling).await;
        let mut failures: Vec<_> = replies.into_iter().map(|it| it.err().map(failure)).collect();

        let mut unseen: Vec<_> = (0..calls.len()).filter(|it| failures[*it].is_none()).collect();
        let deadline = Instant::now() + ECHO_TIMEOUT;
        loop {
            unseen.retain(|it| !self.shows(&calls[*it].0, &calls[*it].1));
            if unseen.is_empty() || Instant::now() >= deadline {
                break;
            }
            tokio::time::sleep(ECHO_POLL).await;
        }
        for index in unseen {
            let message = "its watch does not show the change yet".into();
            failures[index] = Some(Failure { message, refused: false });
        }
        failures
    }

    /// Maintenance serves the oldest claim first, of those that have no hold.
    fn takes_place(&self, host: &Key, call: &Call) -> bool {
        let Call::File(spec) = call else { return false };
        spec.hold.is_empty()
            || self.state.claims.get(&on_host(&self.record.owner(), host)) == Known::Absent
    }

    async fn call(&self, host: &Key, call: &Call) -> Result<()> {
        let (claims, claim) = (&self.state.claims, on_host(&self.record.owner(), host));
        match call {
            Call::File(spec) => claims.file((**spec).clone()).await,
            Call::Renew => claims.renew(&claim).await.map(drop),
            Call::Report { report, reboots, message } => {
                claims.report(&claim, *report, *reboots, message.clone()).await
            }
            Call::Release => unless_gone(claims.release(&claim).await),
            Call::Assign { part, key, model, may_have_begun } => {
                self.assign(host, *part, key, *model, *may_have_begun).await
            }
            Call::Unassign { part, key } => unless_gone(self.unassign(*part, key).await),
        }
    }

    fn shows(&self, host: &Key, call: &Call) -> bool {
        call.is_shown(
            || self.state.claims.get(&on_host(&self.record.owner(), host)),
            |part, key| self.state.assignments(part).get(key).present().is_some(),
        )
    }

    async fn assign(
        &self,
        host: &Key,
        part: Part,
        key: &Key,
        model: Option<usize>,
        may_have_begun: bool,
    ) -> Result<()> {
        let (record, Key { namespace, name }) = (self.record, key.clone());
        let annotations = [
            (HOST_ANNOTATION.to_owned(), host.to_string()),
            (TARGET_ANNOTATION.to_owned(), record.status.target.clone()),
        ];
        let annotations = annotations.into();
        let metadata = Some(Metadata { namespace, name, annotations, ..Metadata::default() });
        macro_rules! apply {
            ($service:ident, $spec:expr) => {{
                let assignment =
                    Some($service::Assignment { metadata, spec: Some($spec), status: None });
                let request = $service::ApplyAssignmentRequest { assignment, validate_only: false };
                assignments!(self, $service).apply_assignment(request).await.map(drop)
            }};
        }
        let rollout = record.name().to_owned();
        match part {
            Part::Firmware => {
                let scope = record.hosts.get(host).and_then(|it| it.job.as_ref()?.scope.as_ref());
                let host_uid = scope.map(|scope| scope.host_uid.clone()).unwrap_or_default();
                let wanted = Wish::new(&rollout, &record.spec).firmware(model);
                apply!(firmware, firmware::AssignmentSpec { host_uid, may_have_begun, ..wanted })
            }
            Part::Network => {
                let policies = self.versions.policies.clone();
                apply!(network, network::AssignmentSpec { rollout, policies })
            }
            Part::Chart => {
                let releases = self.versions.releases.clone();
                apply!(chart, chart::AssignmentSpec { rollout, releases })
            }
        }
    }

    async fn unassign(&self, part: Part, key: &Key) -> Result<()> {
        let Key { namespace, name } = key.clone();
        macro_rules! delete {
            ($service:ident) => {{
                let request =
                    $service::DeleteAssignmentRequest { namespace, name, ..Default::default() };
                assignments!(self, $service).delete_assignment(request).await.map(drop)
            }};
        }
        match part {
            Part::Firmware => delete!(firmware),
            Part::Network => delete!(network),
            Part::Chart => delete!(chart),
        }
    }
}

/// Of the calls that are marked, each ends before the next begins.
async fn in_order(calls: Vec<(bool, BoxFuture<'_, Result<()>>)>) -> Vec<Result<()>> {
    let (mut marked, mut others) = (VecDeque::new(), Vec::new());
    for (index, (is_marked, call)) in calls.into_iter().enumerate() {
        let call = async move { (index, call.await) }.boxed();
        if is_marked { marked.push_back(call) } else { others.push(call) }
    }
    let mut replies: Vec<_> = stream::iter(others).buffered(AT_ONCE).collect().await;
    let deadline = Instant::now() + ONE_BY_ONE;
    while let Some(call) = marked.pop_front() {
        replies.push(call.await);
        if Instant::now() >= deadline {
            break;
        }
    }
    replies.extend(stream::iter(marked).buffered(AT_ONCE).collect::<Vec<_>>().await);
    replies.sort_by_key(|(index, _)| *index);
    replies.into_iter().map(|(_, reply)| reply).collect()
}

fn unless_gone(reply: Result<()>) -> Result<()> {
    reply.or_else(|error| if error.code() == Code::NotFound { Ok(()) } else { Err(error) })
}

fn failure(error: Status) -> Failure {
    use Code::{FailedPrecondition, InvalidArgument, PermissionDenied, Unimplemented};
    let refused = matches!(
        error.code(),
        FailedPrecondition | InvalidArgument | PermissionDenied | Unimplemented
    );
    Failure { message: status::describe(&error), refused }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_marked_call_ends_before_the_next_begins_and_replies_keep_their_order() {
        let (ended, began) = (&std::sync::Mutex::new(Vec::new()), Instant::now());
        let call = |number: usize| async move {
            for _ in number..4 {
                tokio::task::yield_now().await;
            }
            ended.lock().unwrap().push(number);
            Err(Status::unknown(number.to_string()))
        };
        let replies = in_order((0..4).map(|it| (it != 2, call(it).boxed())).collect()).await;
        let replies = replies.iter().map(|it| it.as_ref().unwrap_err().message());
        assert_eq!(Vec::from_iter(replies), ["0", "1", "2", "3"]);
        // A machine that has stalled may rightly have given up the order.
        assert!(*ended.lock().unwrap() == [2, 0, 1, 3] || began.elapsed() >= ONE_BY_ONE);
    }
}
