//! The link to the maintenance service: claims and restarters go there, turns and restarts come back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rackwright_mesh::Channel;
use rackwright_proto::claim_name;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::restarter_service_client::RestarterServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::Notice;
use rackwright_store::{Key, Known, News, Replica};
use tonic::{Result, Status};

use crate::State;
use crate::plan::Step;

pub const OWNER: &str = "network";
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub struct Link {
    channel: Channel,
    claims: Replica<ClaimSight>,
    restarters: Replica<RestarterSight>,
    restarts: RwLock<HashMap<Key, String>>,
}

#[derive(Clone, Default, PartialEq)]
pub struct ClaimSight {
    /// Unset for the claims of others, whose changes are then no news.
    pub node: Option<Key>,
    pub uid: String,
    pub spec: Arc<ClaimSpec>,
    pub state: ClaimState,
    pub reboots: u32,
    pub message: String,
}

#[derive(Clone, PartialEq)]
pub struct RestarterSight {
    pub restarted_id: String,
}

impl From<Claim> for ClaimSight {
    fn from(claim: Claim) -> Self {
        let Some(spec) = claim.spec.filter(|spec| spec.owner == OWNER) else {
            return Self::default();
        };
        let status = claim.status.unwrap_or_default();
        Self {
            node: spec.target.as_ref().and_then(|it| Some(Key::new("", &it.node.as_ref()?.name))),
            uid: claim.metadata.unwrap_or_default().uid,
            spec: spec.into(),
            state: status.state(),
            reboots: status.reboots,
            message: status.message,
        }
    }
}

impl From<Restarter> for RestarterSight {
    fn from(restarter: Restarter) -> Self {
        Self { restarted_id: restarter.spec.unwrap_or_default().restarted_id }
    }
}

/// What names a node's claim.
pub fn claim_on(node: &str) -> ClaimSpec {
    let node = Some(NodeName { name: node.into(), ..NodeName::default() });
    ClaimSpec {
        owner: OWNER.into(),
        target: Some(Target { node, host: None }),
        ..ClaimSpec::default()
    }
}

fn claim_key(node: &Key) -> Key {
    Key::new("", &claim_name(&claim_on(&node.name)))
}

impl Link {
    pub fn new(channel: Channel) -> Self {
        Self {
            channel,
            claims: Replica::default(),
            restarters: Replica::default(),
            restarts: RwLock::default(),
        }
    }

    pub fn claim(&self, node: &Key) -> Known<ClaimSight> {
        self.claims.get(&claim_key(node))
    }

    pub fn restarter(&self, node: &Key) -> Known<RestarterSight> {
        self.restarters.get(node)
    }

    pub fn restart_id(&self, node: &Key) -> String {
        self.restarts.read().get(node).cloned().unwrap_or_default()
    }

    pub async fn execute(&self, node: &Key, step: Step) -> Result<()> {
        let mut claims = ClaimServiceClient::new(self.channel.clone());
        let mut restarters = RestarterServiceClient::new(self.channel.clone());
        let Key { namespace, name } = claim_key(node);
        match step {
            Step::FileClaim(spec) => {
                let claim = Some(Claim { spec: Some(*spec), ..Claim::default() });
                claims
                    .apply_claim(ApplyClaimRequest { claim, validate_only: false })
                    .await
                    .map(drop)
            }
            Step::ReportClaim { report, reboots, message } => {
                let request =
                    ReportClaimRequest { namespace, name, report: report.into(), message, reboots };
                claims.report_claim(request).await.map(drop)
            }
            Step::ReleaseClaim => claims
                .delete_claim(DeleteClaimRequest { namespace, name, ..Default::default() })
                .await
                .map(drop),
            Step::OfferRestarts { restarted_id } => {
                let metadata = Some(Metadata { name: node.name.clone(), ..Metadata::default() });
                let restarter =
                    Some(Restarter { metadata, spec: Some(RestarterSpec { restarted_id }) });
                restarters
                    .apply_restarter(ApplyRestarterRequest { restarter, validate_only: false })
                    .await
                    .map(drop)
            }
            Step::WithdrawRestarts => {
                let request =
                    DeleteRestarterRequest { name: node.name.clone(), ..Default::default() };
                restarters.delete_restarter(request).await.map(drop)
            }
        }
    }
}

pub async fn follow(state: Arc<State>) {
    let link = &state.maintenance;
    let claims = link.claims.follow(
        "the claims",
        || {
            let mut client = ClaimServiceClient::new(link.channel.clone());
            async move { client.watch_claims(WatchClaimsRequest::default()).await }
        },
        |it: WatchClaimsResponse| Notice {
            change: it.change(),
            resource: it.claim,
            cursor: it.cursor,
        },
        |news| match news {
            News::All => {
                state.waker.wake_all();
                state.agents.orders_changed_for_all();
            }
            News::Changed(_, ClaimSight { node, .. }) => {
                node.iter().for_each(|it| state.waker.wake(it))
            }
        },
    );
    let restarters = link.restarters.follow(
        "the restarters",
        || {
            let mut client = RestarterServiceClient::new(link.channel.clone());
            async move { client.watch_restarters(WatchRestartersRequest::default()).await }
        },
        |it: WatchRestartersResponse| Notice {
            change: it.change(),
            resource: it.restarter,
            cursor: it.cursor,
        },
        |news| match news {
            News::All => state.waker.wake_all(),
            News::Changed(node, _) => state.waker.wake(&node),
        },
    );
    let restarts = async {
        loop {
            let Err(_) = follow_restarts(&state).await;
            // The window may end meanwhile, so without word of it no restart is begun.
            replace_restarts(&state, HashMap::new());
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    };
    tokio::join!(claims, restarters, restarts);
}

async fn follow_restarts(state: &State) -> Result<Infallible> {
    let mut client = RestarterServiceClient::new(state.maintenance.channel.clone());
    let mut messages = client.watch_restarts(WatchRestartsRequest {}).await?.into_inner();
    while let Some(message) = messages.message().await? {
        let read = |Restart { node, id }| Some((Key::new("", &node?.name), id));
        replace_restarts(state, message.restarts.into_iter().filter_map(read).collect());
    }
    Err(Status::unavailable("the stream of restarts ended"))
}

fn replace_restarts(state: &State, restarts: HashMap<Key, String>) {
    let before = std::mem::replace(&mut *state.maintenance.restarts.write(), restarts.clone());
    before.keys().chain(restarts.keys()).for_each(|node| state.agents.orders_changed(node));
}
