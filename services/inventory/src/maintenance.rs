//! The link to the maintenance service: hosts and what users did to them go there, reboots come back.
//!
//! No host waits for any of this. What is true is kept in the hosts' records, and sent again
//! whenever the link is made anew. Each replica follows the orders, and the lead tells of all hosts.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;
use rackwright_mesh::{Channel, status};
use rackwright_proto::inventory::v1::{ErrorType, HostState};
use rackwright_proto::maintenance::v1::server_service_client::ServerServiceClient;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Backoff, Key};
use tonic::{Code, Status};

use crate::record::{HostRecord, RebootStage};
use crate::{State, lead};

const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(1) };
const RESYNC: Duration = Duration::from_mins(5);
const AT_ONCE: usize = 32;
/// Marks the hosts that an empty store may simply not have been sent yet.
const FROM_KUBERNETES: &str = "from-kubernetes";

type Client = ServerServiceClient<Channel>;

/// What maintenance wants of one host.
#[derive(Clone, Default, PartialEq)]
pub enum Order {
    /// It cannot be asked.
    #[default]
    Unknown,
    Nothing,
    Reboot {
        id: String,
        step: RebootStep,
        window: String,
    },
}

#[derive(Default)]
pub struct Orders(RwLock<Option<HashMap<Key, Order>>>);

impl Orders {
    pub fn of(&self, host: &Key) -> Order {
        self.0
            .read()
            .as_ref()
            .map_or(Order::Unknown, |orders| orders.get(host).cloned().unwrap_or(Order::Nothing))
    }
}

pub async fn keep_in_touch(state: Arc<State>, maintenance: Channel) {
    let mut failures = 0;
    loop {
        let client = Client::new(maintenance.clone());
        let Err(failure) = tokio::select! {
            ended = follow_orders(&state, client.clone()) => ended,
            ended = tell_of_hosts(&state, client) => ended,
        };
        failures = if state.orders.0.write().take().is_some() { 1 } else { failures + 1 };
        if failures == 3 {
            tracing::warn!(
                cause = status::describe(&failure),
                "the maintenance service cannot be reached"
            );
        }
        tokio::time::sleep(RECONNECT.pause(failures, u16::MAX)).await;
    }
}

async fn follow_orders(state: &State, mut client: Client) -> Result<Infallible, Status> {
    let mut messages = client.watch_orders(WatchOrdersRequest {}).await?.into_inner();
    while let Some(message) = messages.message().await? {
        let read = |HostOrder { host, order, window }| {
            let (host, order): (HostName, RebootOrder) = (host?, order?);
            Some((
                Key::new(&host.namespace, &host.name),
                Order::Reboot { step: order.step(), id: order.id, window },
            ))
        };
        let orders: HashMap<_, _> = message.orders.into_iter().filter_map(read).collect();
        let before = state.orders.0.write().replace(orders.clone());
        match before {
            Some(before) => {
                before.keys().chain(orders.keys()).for_each(|host| state.waker.wake(host))
            }
            None => state.waker.wake_all(),
        }
    }
    Err(Status::unavailable("the stream of orders ended"))
}

async fn tell_of_hosts(state: &State, client: Client) -> Result<Infallible, Status> {
    lead::await_lead(state).await;
    loop {
        let mut told = known_servers(client.clone()).await?;
        let (hosts, mut changes) = state.hosts.snapshot();
        let may_be_pruned = |server: &Server| {
            state.heard.is_synced()
                || server
                    .metadata
                    .as_ref()
                    .is_none_or(|it| !it.annotations.contains_key(FROM_KUBERNETES))
        };
        let known =
            told.iter().filter(|(_, server)| may_be_pruned(server)).map(|(key, _)| key.clone());
        let mut pending: Vec<_> =
            known.chain(hosts.into_iter().map(|host| host.key.clone())).collect();
        let resync = tokio::time::Instant::now() + RESYNC;
        loop {
            let news: BTreeMap<_, _> = pending
                .drain(..)
                .map(|key| (key.clone(), state.hosts.get(&key).and_then(|it| describe(&it.record))))
                .collect();
            let news: Vec<_> =
                news.into_iter().filter(|(key, server)| told.get(key) != server.as_ref()).collect();
            stream::iter(news.clone())
                .map(|(key, server)| send(client.clone(), key, server))
                .buffer_unordered(AT_ONCE)
                .try_collect::<()>()
                .await?;
            for (key, server) in news {
                match server {
                    Some(server) => told.insert(key, server),
                    None => told.remove(&key),
                };
            }
            let Ok(Ok(first)) = tokio::time::timeout_at(resync, changes.next()).await else {
                break;
            };
            pending.push(first.key().clone());
            while let Ok(Some(change)) = changes.try_next() {
                pending.push(change.key().clone());
            }
        }
    }
}

async fn known_servers(mut client: Client) -> Result<HashMap<Key, Server>, Status> {
    let (mut known, mut page_token) = (HashMap::new(), String::new());
    loop {
        let page = client
            .list_servers(ListServersRequest { page_token, ..Default::default() })
            .await?
            .into_inner();
        for Server { metadata, spec } in page.servers {
            let Metadata { namespace, name, labels, annotations, .. } =
                metadata.unwrap_or_default();
            let metadata = Metadata { namespace, name, labels, annotations, ..Metadata::default() };
            known.insert(Key::of(&metadata), Server { metadata: Some(metadata), spec });
        }
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(known);
        }
    }
}

async fn send(
    mut client: Client,
    Key { namespace, name }: Key,
    server: Option<Server>,
) -> Result<(), Status> {
    let sent = match server {
        Some(_) => {
            client.apply_server(ApplyServerRequest { server, validate_only: false }).await.map(drop)
        }
        None => client
            .delete_server(DeleteServerRequest { namespace, name, ..Default::default() })
            .await
            .map(drop),
    };
    sent.or_else(|status| if status.code() == Code::NotFound { Ok(()) } else { Err(status) })
}

/// Only a host with an operating system can be a node.
pub fn describe(host: &HostRecord) -> Option<Server> {
    use HostState::{Deprovisioning, ExternallyProvisioned, Provisioned};
    if !matches!(host.status.state(), Provisioned | ExternallyProvisioned | Deprovisioning) {
        return None;
    }
    let Metadata { namespace, name, uid, labels, .. } = host.metadata.0.clone();
    let node = rackwright_rules::split_node(&host.spec.node).map(|(cluster, name)| NodeName {
        cluster: cluster.map(|cluster| format!("{namespace}.{cluster}")).unwrap_or_default(),
        name: name.into(),
    });
    // An order counts from the moment it is stored, also if the plan has not seen it yet.
    let recorded = host.work.disruption.as_deref().cloned();
    let disruption = match host.disruption_cause() {
        Some(reason) if recorded.as_ref().is_none_or(|it| it.end_time.is_some()) => {
            Some(Disruption { reason, ..Disruption::default() })
        }
        _ => recorded,
    };
    let done = host.work.window_reboot.as_ref().and_then(|reboot| {
        let step = match reboot.stage {
            RebootStage::PoweringOff => return None,
            RebootStage::Off { .. } => RebootStep::PowerOff,
            RebootStage::Finished => RebootStep::PowerOn,
        };
        Some(RebootOrder { id: reboot.id.clone(), step: step.into() })
    });
    let spec = ServerSpec {
        host_uid: uid,
        node,
        reboot_obstacle: reboot_obstacle(host).unwrap_or_default(),
        disruption,
        done,
    };
    let annotations = host
        .is_from_kubernetes()
        .then(|| (FROM_KUBERNETES.into(), String::new()))
        .into_iter()
        .collect();
    Some(Server {
        metadata: Some(Metadata { namespace, name, labels, annotations, ..Metadata::default() }),
        spec: Some(spec),
    })
}

fn reboot_obstacle(host: &HostRecord) -> Option<String> {
    let flags = [
        (host.spec.paused, "it is paused"),
        (host.spec.detach.is_some(), "it is detached"),
        (host.spec.disable_power_off, "it has disablePowerOff"),
    ];
    let bmc_trouble = !matches!(
        host.status.error_type(),
        ErrorType::Unspecified | ErrorType::Provisioning | ErrorType::Servicing
    );
    let flag = flags.into_iter().find(|(set, _)| *set).map(|(_, text)| text.into());
    flag.or_else(|| host.lack_of_replica())
        .or_else(|| host.disruption_cause())
        .or_else(|| bmc_trouble.then(|| host.status.error_message.clone()))
}
