//! The real gateway between its two peers, on a clock that leaps.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use http::{Request, Response};
use kube::Client;
use parking_lot::Mutex;
use rackwright_faults::{Point, Reply, Trial, World};
use rackwright_proto::inventory::v1::HostState;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tonic::Status;
use tower::{BoxError, service_fn};

use super::api_server::{ApiServer, CRDS, HOSTS, NAMESPACE, SECRETS};
use super::inventory::Inventory;
use super::lifecycle::Server;
use super::wire::Fate;
use crate::channel::{Channel, Channels};
use crate::cluster::Cluster;
use crate::custody::HostScope;
use crate::firmware::Courier;
use crate::metal3::{self, ImageMode, Settings};

pub const CRD: &str = "baremetalhosts.metal3.io";

const LATENCY: Duration = Duration::from_millis(2);
const SLOW_REPLY: Duration = Duration::from_secs(3);
const TAKEOVER: Duration = Duration::from_secs(2);
/// Inventory takes one step in this time. It is off the beat of the gateway's queues.
const STEP: Duration = Duration::from_millis(1013);
const RESYNC: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_mins(10);

pub struct Peers {
    pub api: ApiServer,
    pub inventory: Inventory,
    pub servers: BTreeMap<String, Server>,
    is_gateway_dead: bool,
}

pub struct Site {
    runtime: Runtime,
    shared: Arc<Shared>,
    gateway: Option<JoinHandle<()>>,
}

struct Shared {
    trial: Trial,
    peers: Mutex<Peers>,
    crashed: Notify,
}

#[derive(Debug, PartialEq)]
pub struct End {
    /// For each server, whether it has an image, and how often it was rebooted.
    servers: Vec<(bool, u32)>,
    objects: Vec<String>,
    stored_hosts: Vec<(String, HostState)>,
    stored_secrets: Vec<String>,
}

impl Peers {
    pub fn state(&self, host: &str) -> Option<&str> {
        self.api.get(HOSTS, host)?["status"]["provisioning"]["state"].as_str()
    }

    fn pass_time(&mut self) {
        for name in Vec::from_iter(self.servers.keys().cloned()) {
            let state = match self.state(&name) {
                Some("provisioning") => HostState::Provisioning,
                Some("deprovisioning") => HostState::Deprovisioning,
                _ => HostState::Unspecified,
            };
            self.servers.get_mut(&name).unwrap().state_on_record = state;
        }
        self.api.pass_time();
        self.inventory.pass_time(&mut self.servers);
    }
}

impl Site {
    /// With no host, and no gateway yet.
    pub fn new(trial: &Trial) -> Self {
        // For the gateway's jitter.
        fastrand::seed(trial.random() as u64);
        let (mut api, inventory) = (ApiServer::new(trial), Inventory::new(trial));
        api.create(CRDS, CRD, json!({"metadata": {"finalizers": ["its objects"]}}));
        let peers = Peers { api, inventory, servers: BTreeMap::new(), is_gateway_dead: false };
        let shared = Shared { trial: trial.clone(), peers: peers.into(), crashed: Notify::new() };
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        Self { runtime: runtime.unwrap(), shared: Arc::new(shared), gateway: None }
    }

    /// What a user, or another controller, does.
    pub fn act<T>(&self, action: impl FnOnce(&mut Peers) -> T) -> T {
        let _clock = self.runtime.enter();
        action(&mut self.shared.peers.lock())
    }

    pub fn start_gateway(&mut self) {
        self.gateway = Some(self.runtime.spawn(self.shared.clone().keep_gateway_running()));
    }

    pub fn stop_gateway(&mut self) {
        self.gateway.take().unwrap().abort();
        self.runtime.block_on(async { sleep(STEP).await });
    }

    pub fn until(&self, what: &str, is_met: impl Fn(&Peers) -> bool) {
        let waiting = async {
            while !is_met(&self.shared.peers.lock()) {
                self.shared.step().await;
            }
        };
        let waited = self.runtime.block_on(async { timeout(PATIENCE, waiting).await });
        assert!(waited.is_ok(), "{what} never comes");
    }
}

impl World for Site {
    type End = End;

    fn rest(&mut self) {
        let steps = (RESYNC * 5 / 4).div_duration_f64(STEP) as u32;
        self.runtime.block_on(async {
            for _ in 0..steps {
                self.shared.step().await;
            }
        });
    }

    fn end(&self) -> End {
        let Peers { api, inventory, servers, .. } = &*self.shared.peers.lock();
        let shown = |object: &Value| {
            let fields = ["name", "finalizers", "annotations", "labels", "ownerReferences"];
            let metadata = fields.map(|field| &object["metadata"][field]);
            json!([metadata, object["status"]["provisioning"]["state"]]).to_string()
        };
        let stored = inventory.hosts.iter().map(|(name, it)| (name.clone(), it.status.state()));
        End {
            servers: servers.values().map(|it| (it.has_image, it.reboots)).collect(),
            objects: api.all(HOSTS).chain(api.all(SECRETS)).map(shown).collect(),
            stored_hosts: stored.collect(),
            stored_secrets: inventory.secrets.keys().cloned().collect(),
        }
    }
}

impl Shared {
    async fn step(&self) {
        sleep(STEP).await;
        self.peers.lock().pass_time();
        if self.trial.at(Point::Wait, "a step of inventory").is_some() {
            self.crash();
        }
    }

    fn crash(&self) {
        self.peers.lock().is_gateway_dead = true;
        self.crashed.notify_waiters();
    }

    async fn keep_gateway_running(self: Arc<Self>) {
        loop {
            self.peers.lock().is_gateway_dead = false;
            let (client, namespace) = (self.clone().client(), Some(NAMESPACE.into()));
            let cluster = Cluster { client, namespace, hosts: HostScope::default() };
            let channel = || self.clone().channel();
            let services = Channels {
                inventory: channel(),
                image: channel(),
                maintenance: channel(),
                firmware: channel(),
                network: channel(),
                chart: channel(),
                machine: channel(),
                rollout: channel(),
            };
            let no_firmware = Courier::new(cluster.clone(), channel(), true);
            let settings = Settings { image_mode: ImageMode::Off, resync_interval: RESYNC };
            let gateway = Box::pin(metal3::run(&cluster, &services, &no_firmware, &settings));
            tokio::select! {
                biased;
                () = self.crashed.notified() => {}
                never = gateway => match never {},
            }
            sleep(TAKEOVER).await;
        }
    }

    fn client(self: Arc<Self>) -> Client {
        let serve = move |request: Request<kube::client::Body>| {
            let (shared, (head, body)) = (self.clone(), request.into_parts());
            async move {
                let body = whole(Body::new(body)).await;
                let reply = shared.exchange(|peers| peers.api.serve(&head, &body)).await;
                reply.ok_or_else(|| BoxError::from("no answer"))
            }
        };
        Client::new(service_fn(serve), NAMESPACE)
    }

    fn channel(self: Arc<Self>) -> Channel {
        Channel::new(service_fn(move |request: Request<tonic::body::Body>| {
            let (shared, (head, body)) = (self.clone(), request.into_parts());
            async move {
                let body = whole(Body::new(body)).await;
                let method = head.uri.path().rsplit_once('/').unwrap().1;
                let reply = shared.exchange(|peers| peers.inventory.serve(method, &body)).await;
                let body = reply.unwrap_or_else(|| Err(Status::deadline_exceeded("no answer")))?;
                let head = Response::builder().header("grpc-status", "0");
                Ok(head.body(tonic::body::Body::new(body)).unwrap())
            }
        }))
    }

    /// `None` if no answer comes.
    async fn exchange<T>(&self, serve: impl FnOnce(&mut Peers) -> Fate<T>) -> Option<T> {
        sleep(LATENCY).await;
        if self.peers.lock().is_gateway_dead {
            return pending().await;
        }
        let fate = serve(&mut self.peers.lock());
        let (delay, answer) = match fate {
            Fate::Prompt(Reply::Came(answer)) => (LATENCY, Some(answer)),
            Fate::Late(answer) => (SLOW_REPLY, Some(answer)),
            Fate::Prompt(Reply::Lost) => (SLOW_REPLY, None),
            Fate::Prompt(Reply::Suffer(_)) => {
                self.peers.lock().inventory.lose_store();
                (LATENCY, None)
            }
            Fate::Prompt(Reply::Crash) => {
                self.crash();
                return pending().await;
            }
        };
        sleep(delay).await;
        answer
    }
}

async fn whole(body: Body) -> Bytes {
    to_bytes(body, usize::MAX).await.unwrap()
}
