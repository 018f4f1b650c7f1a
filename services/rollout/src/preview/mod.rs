//! `PlanService`: what a set of changes would do, put together from the services' own previews.
//!
//! ```text
//! hosts     inventory's plan for each host that is sent
//! loose     what firmware, network and chart would do at once
//! rollouts  the survey by which each rollout would release its waves
//! windows   maintenance's order for all that needs a window, and how long that takes
//! ```

mod draft;
mod entries;
mod host_diff;
mod hosts;
mod loose;
mod rollouts;
#[cfg(test)]
mod tests;
mod windows;

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;
use rackwright_mesh::{Api, Caller, Role, status};
use rackwright_proto::MAX_MESSAGE_BYTES;
use rackwright_proto::network::v1::NodePolicySpec;
use rackwright_proto::rollout::v1::plan_service_server::{PlanService, PlanServiceServer};
use rackwright_proto::rollout::v1::*;
use rackwright_rules::sriov::with_defaults;
use rackwright_store::Known;
use tonic::{Code, Request, Response, Result, Status, Streaming};

use self::draft::Draft;
use crate::State;
use crate::survey::StandIns;

/// As for a file of manifests.
const LARGEST_REQUEST: usize = 64 << 20;
const BYTES_PER_REPLY: usize = MAX_MESSAGE_BYTES / 8;

pub fn api(state: &Arc<State>) -> Api {
    Api::default().with(PlanServiceServer::new(PlanApi(state.clone())))
}

struct PlanApi(Arc<State>);

#[tonic::async_trait]
impl PlanService for PlanApi {
    type PreviewPlanStream = BoxStream<'static, Result<PreviewPlanResponse>>;

    async fn preview_plan(
        &self,
        request: Request<Streaming<PreviewPlanRequest>>,
    ) -> Result<Response<Self::PreviewPlanStream>> {
        let caller = Caller::of(&request);
        let mut changes = receive(request.into_inner()).await?;
        if !changes.releases.is_empty() && caller.require(Role::Admin).is_err() {
            let cause = "only the admin role may plan a chart, since that fetches and renders it";
            return Err(Status::permission_denied(cause));
        }
        for policy in &mut changes.node_policies {
            let stored = policy.metadata.as_ref().map(|it| self.0.policy(&it.name));
            if let (Some(sent), Some(Known::Present(stored))) = (&mut policy.spec, stored) {
                spell_as_stored(sent, &stored.spec);
            }
        }
        let draft = draft(&self.0, &changes).await.map_err(as_our_own)?;
        let replies = tokio::task::spawn_blocking(|| in_replies(draft.finish())).await;
        let replies = replies.map_err(|error| Status::internal(error.to_string()))?;
        Ok(Response::new(stream::iter(replies).map(Ok).boxed()))
    }
}

async fn receive(mut messages: Streaming<PreviewPlanRequest>) -> Result<StandIns> {
    // Messages that are joined end to end decode as one, with their lists joined.
    let mut bytes = Vec::new();
    while let Some(message) = messages.message().await? {
        bytes.extend(message.encode_to_vec());
        if bytes.len() > LARGEST_REQUEST {
            return Err(Status::invalid_argument("the changes are over the limit of 64 MiB"));
        }
    }
    StandIns::decode(&*bytes).map_err(|error| Status::internal(error.to_string()))
}

/// A default that a manifest leaves out is no change, and must not begin its rollout again.
fn spell_as_stored(sent: &mut NodePolicySpec, stored: &NodePolicySpec) {
    if with_defaults(sent.clone()) == with_defaults(stored.clone()) {
        sent.clone_from(stored);
    }
}

async fn draft(state: &State, changes: &StandIns) -> Result<Draft> {
    let (rollouts, loose) =
        tokio::try_join!(rollouts::look_ahead(state, changes), loose::ask(&state.peers, changes))?;
    let mut draft = Draft::default();
    loose.add_to(&mut draft, &rollouts);
    rollouts.into_iter().for_each(|rollout| rollout.add_to(&mut draft));
    windows::schedule(&state.peers, changes, &mut draft).await?;
    Ok(draft)
}

/// With another service's code, a client would take this one for absent or out of reach.
fn as_our_own(failure: Status) -> Status {
    match failure.code() {
        Code::Unavailable | Code::Unimplemented | Code::PermissionDenied => {
            let cause = status::describe(&failure);
            Status::failed_precondition(format!("no plan can be made: {cause}"))
        }
        _ => failure,
    }
}

fn in_replies((summary, hosts): (PlanSummary, Vec<HostPlan>)) -> Vec<PreviewPlanResponse> {
    let mut replies = vec![PreviewPlanResponse { summary: Some(summary), hosts: Vec::new() }];
    let mut bytes = BYTES_PER_REPLY;
    for host in hosts {
        bytes += host.encoded_len();
        match replies.last_mut() {
            Some(reply) if bytes <= BYTES_PER_REPLY => reply.hosts.push(host),
            _ => {
                bytes = host.encoded_len();
                replies.push(PreviewPlanResponse { summary: None, hosts: vec![host] });
            }
        }
    }
    replies
}
