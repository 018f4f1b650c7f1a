//! Clients with several replicas, behind relays that can freeze like a paused process.

use std::collections::BTreeSet;
use std::future::pending;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::addresses::Addresses;
use crate::{Channel, Role, Security, connect};

/// Answers with its number, and a watch also whenever `news` changes.
#[derive(Clone)]
struct Replica {
    number: i32,
    address: SocketAddr,
    declines: Arc<AtomicBool>,
    news: watch::Sender<()>,
}

impl Replica {
    async fn start(number: i32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let replica = Self { number, address, declines: Arc::default(), news: Default::default() };
        let service = HealthServer::new(replica.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        replica
    }

    fn answer(&self) -> Result<HealthCheckResponse, Status> {
        if self.declines.load(Ordering::Relaxed) {
            return Err(Status::unavailable("no database"));
        }
        Ok(HealthCheckResponse { status: self.number })
    }
}

#[tonic::async_trait]
impl Health for Replica {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        self.answer().map(Response::new)
    }

    async fn watch(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let (answer, mut news) = (self.answer()?, self.news.subscribe());
        news.mark_changed();
        let answers = stream::unfold(news, move |mut news| async move {
            news.changed().await.ok().map(|()| (Ok(answer), news))
        });
        Ok(Response::new(answers.boxed()))
    }
}

#[derive(Clone, Copy)]
enum Newcomers {
    GoTo(SocketAddr),
    Wait,
    AreHungUpOn,
}

struct Relay {
    address: SocketAddr,
    newcomers: Arc<Mutex<Newcomers>>,
    arrivals: watch::Receiver<usize>,
    /// Connections up to this number pass nothing on.
    frozen: watch::Sender<usize>,
}

impl Relay {
    async fn start(newcomers: Newcomers) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (count, arrivals) = watch::channel(0);
        let (address, newcomers) =
            (listener.local_addr().unwrap(), Arc::new(Mutex::new(newcomers)));
        let relay = Self { address, newcomers, arrivals, frozen: watch::Sender::new(0) };
        let (newcomers, frozen) = (relay.newcomers.clone(), relay.frozen.clone());
        tokio::spawn(async move {
            for number in 1.. {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(pass_on(client, *newcomers.lock(), number, frozen.subscribe()));
                count.send_replace(number);
            }
        });
        relay
    }

    fn freeze(&self, newcomers: Newcomers) {
        self.frozen.send_replace(*self.arrivals.borrow());
        *self.newcomers.lock() = newcomers;
    }

    async fn has_seen(&self, connections: usize) {
        self.arrivals.clone().wait_for(|seen| *seen >= connections).await.unwrap();
    }
}

async fn pass_on(
    mut client: TcpStream,
    fate: Newcomers,
    number: usize,
    mut frozen: watch::Receiver<usize>,
) {
    let mut server = match fate {
        Newcomers::GoTo(server) => TcpStream::connect(server).await.unwrap(),
        Newcomers::Wait => pending().await,
        Newcomers::AreHungUpOn => return,
    };
    let mut copying = pin!(copy_bidirectional(&mut client, &mut server));
    loop {
        let is_frozen = number <= *frozen.borrow_and_update();
        tokio::select! {
            biased;
            _ = frozen.changed() => {}
            _ = &mut copying, if !is_frozen => return,
        }
    }
}

/// Bound and not listening, so it refuses.
fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}

fn channel(addresses: &[SocketAddr]) -> Channel {
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    connect(&addresses.join(", "), Role::Inventory, &Security::Plaintext).unwrap()
}

async fn ask(channel: &Channel) -> Result<i32, Status> {
    let reply = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
    Ok(reply?.into_inner().status)
}

async fn open_watch(channel: &Channel) -> (i32, Streaming<HealthCheckResponse>) {
    let reply = HealthClient::new(channel.clone()).watch(HealthCheckRequest::default()).await;
    let mut stream = reply.unwrap().into_inner();
    (stream.message().await.unwrap().unwrap().status, stream)
}

/// Short of the 42 seconds after which a silent connection ends in any case.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(35), work).await.unwrap()
}

#[tokio::test]
async fn channels_spread_and_each_stays_where_it_is() {
    let addresses = [Replica::start(0).await.address, Replica::start(1).await.address];
    let mut used = BTreeSet::new();
    for _ in 0..64 {
        let channel = channel(&addresses);
        let (home, _watch) = open_watch(&channel).await;
        for _ in 0..8 {
            assert_eq!(ask(&channel).await.unwrap(), home);
        }
        if used.insert(home) && used.len() == 2 {
            return;
        }
    }
    panic!("every channel went to {used:?}");
}

#[tokio::test]
async fn replicas_that_refuse_or_stay_mute_are_passed_over() {
    let (closed, mute) = (closed_port(), Relay::start(Newcomers::Wait).await);
    let addresses = [closed.local_addr().unwrap(), mute.address, Replica::start(7).await.address];
    let asking = (0..8).map(async |_| ask(&channel(&addresses)).await.unwrap());
    assert_eq!(futures::future::join_all(asking).await, [7; 8]);
}

#[tokio::test]
async fn a_declined_call_goes_elsewhere_and_a_watch_takes_the_channel_along() {
    let replicas = [Replica::start(0).await, Replica::start(1).await];
    let channel = channel(&replicas.each_ref().map(|it| it.address));
    let home = ask(&channel).await.unwrap();
    let declining = |it| replicas[home as usize].declines.store(it, Ordering::Relaxed);

    declining(true);
    assert_eq!(ask(&channel).await.unwrap(), 1 - home);
    declining(false);
    assert_eq!(ask(&channel).await.unwrap(), home);

    declining(true);
    assert_eq!(open_watch(&channel).await.0, 1 - home);
    declining(false);
    assert_eq!(ask(&channel).await.unwrap(), 1 - home);

    replicas.iter().for_each(|it| it.declines.store(true, Ordering::Relaxed));
    assert_eq!(ask(&channel).await.unwrap_err().message(), "no database");
}

#[tokio::test]
async fn a_paused_replica_loses_its_watches_and_its_calls() {
    let mut relays = Vec::new();
    for number in 0..2 {
        relays.push(Relay::start(Newcomers::GoTo(Replica::start(number).await.address)).await);
    }
    let channel = channel(&[relays[0].address, relays[1].address]);
    let (home, mut watch) = open_watch(&channel).await;

    relays[home as usize].freeze(Newcomers::Wait);
    let (answer, end) = soon(async { tokio::join!(ask(&channel), watch.message()) }).await;
    assert_eq!(answer.unwrap(), 1 - home);
    assert!(end.is_err());
}

#[tokio::test]
async fn a_dead_connection_is_noticed_behind_one_address() {
    let relay = Relay::start(Newcomers::GoTo(Replica::start(0).await.address)).await;
    let channel = channel(&[relay.address]);
    let (_, mut watch) = open_watch(&channel).await;

    // The load balancer sends the next connection to the paused replica too.
    relay.freeze(Newcomers::Wait);
    soon(relay.has_seen(2)).await;
    relay.freeze(Newcomers::GoTo(Replica::start(1).await.address));
    assert!(soon(watch.message()).await.is_err());
    assert_eq!(ask(&channel).await.unwrap(), 1);
}

#[tokio::test]
async fn a_silent_server_keeps_its_watches_while_no_other_answers() {
    let replica = Replica::start(0).await;
    let relay = Relay::start(Newcomers::GoTo(replica.address)).await;
    let channel = channel(&[relay.address]);
    let (_, mut watch) = open_watch(&channel).await;

    relay.freeze(Newcomers::Wait);
    soon(relay.has_seen(3)).await;
    relay.frozen.send_replace(0);
    replica.news.send_replace(());
    assert!(soon(watch.message()).await.unwrap().is_some());
}

#[tokio::test]
async fn a_call_waits_for_a_standby_to_take_the_lead() {
    let (relay, leader) = (Relay::start(Newcomers::AreHungUpOn).await, Replica::start(3).await);
    let channel = channel(&[relay.address]);
    let takeover = async {
        // More attempts than a refused call gets.
        relay.has_seen(6).await;
        relay.freeze(Newcomers::GoTo(leader.address));
    };
    assert_eq!(soon(async { tokio::join!(ask(&channel), takeover) }).await.0.unwrap(), 3);
}

#[tokio::test]
async fn a_deadline_covers_the_wait_for_a_connection() {
    let mute = Relay::start(Newcomers::Wait).await;
    let mut request = Request::new(HealthCheckRequest::default());
    request.set_timeout(Duration::from_millis(50));
    let reply = HealthClient::new(channel(&[mute.address])).check(request).await;
    assert_eq!(reply.unwrap_err().code(), Code::DeadlineExceeded);
}

#[tokio::test]
async fn a_name_is_looked_up_again_and_outlasts_its_name_server() {
    let (old, new) = (Replica::start(0).await, Replica::start(1).await);
    let record = Arc::new(Mutex::new(Some(vec![old.address])));
    let served = record.clone();
    let lookup = move |_| {
        let found = served.lock().clone().ok_or_else(|| std::io::Error::other("no name server"));
        async { found }.boxed()
    };
    let addresses = Addresses::parse("localhost:7700", Box::new(lookup)).unwrap();
    let channel = Channel::new(addresses, Role::Inventory, &Security::Plaintext).unwrap();
    assert_eq!(ask(&channel).await.unwrap(), 0);

    *record.lock() = Some(vec![old.address, new.address]);
    old.declines.store(true, Ordering::Relaxed);
    assert_eq!(ask(&channel).await.unwrap(), 1);

    // Each further attempt needs a new connection, and gets one.
    *record.lock() = None;
    new.declines.store(true, Ordering::Relaxed);
    assert_eq!(ask(&channel).await.unwrap_err().message(), "no database");
}

#[test]
fn each_address_of_a_list_is_checked() {
    let refusal = |list| connect(list, Role::Image, &Security::Plaintext).unwrap_err().to_string();
    assert_eq!(refusal("[::1]:1,localhost"), r#"the server address "localhost" is not HOST:PORT"#);
    assert!(refusal("127.0.0.1:1,").contains("is not HOST:PORT"));
    assert!(refusal("http://127.0.0.1:1").contains("is not HOST:PORT"));
    assert!(refusal("127.0.0.1:1,example.invalid:1").contains("loopback only"));
}
