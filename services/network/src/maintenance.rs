//! The link to the maintenance service: claims and restarters go there, turns and restarts come back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rackwright_claims::{ClaimSight, Claims, Owner, on_node};
use rackwright_mesh::Channel;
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
    claims: Claims<Network>,
    restarters: Replica<RestarterSight>,
    restarts: RwLock<HashMap<Key, String>>,
}

#[derive(Clone, PartialEq)]
struct Network;

impl Owner for Network {
    const NAME: &str = OWNER;
}

#[derive(Clone, PartialEq)]
pub struct RestarterSight {
    pub restarted_id: String,
}

impl From<Restarter> for RestarterSight {
    fn from(restarter: Restarter) -> Self {
        Self { restarted_id: restarter.spec.unwrap_or_default().restarted_id }
    }
}

/// What names a node's claim.
pub fn claim_on(node: &str) -> ClaimSpec {
    on_node(Network::NAME, node)
}

impl Link {
    pub fn new(channel: Channel) -> Self {
        Self {
            claims: Claims::new(channel.clone()),
            channel,
            restarters: Replica::default(),
            restarts: RwLock::default(),
        }
    }

    pub fn claim(&self, node: &Key) -> Known<ClaimSight> {
        self.claims.get(&claim_on(&node.name))
    }

    pub fn restarter(&self, node: &Key) -> Known<RestarterSight> {
        self.restarters.get(node)
    }

    pub fn restart_id(&self, node: &Key) -> String {
        self.restarts.read().get(node).cloned().unwrap_or_default()
    }

    pub async fn execute(&self, node: &Key, step: Step) -> Result<()> {
        let mut restarters = RestarterServiceClient::new(self.channel.clone());
        let claim = claim_on(&node.name);
        match step {
            Step::FileClaim(spec) => self.claims.file(*spec).await,
            Step::ReportClaim { report, reboots, message } => {
                self.claims.report(&claim, report, reboots, message).await
            }
            Step::ReleaseClaim => self.claims.release(&claim).await,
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
    let claims = link.claims.follow(|news| match news {
        News::All => {
            state.waker.wake_all();
            state.agents.orders_changed_for_all();
        }
        News::Changed(_, claim) => {
            claim.node().iter().for_each(|node| state.waker.wake(&Key::new("", node)))
        }
    });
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
