use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::agent::v1::agent_service_server::{AgentService, AgentServiceServer};
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use super::machine::{FileMachine, MAC};
use super::server::{Mishap, serve_with};
use super::{deploy, images, in_time};
use crate::connection;
use crate::disk::{GIB, MIB};

type Reply = oneshot::Sender<Result<CheckInResponse, Status>>;

struct Calls(mpsc::UnboundedSender<(CheckInRequest, Reply)>);

#[tonic::async_trait]
impl AgentService for Calls {
    async fn check_in(
        &self,
        request: Request<CheckInRequest>,
    ) -> Result<Response<CheckInResponse>, Status> {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send((request.into_inner(), reply));
        replied.await.map_err(|_| Status::unavailable("no reply"))?.map(Response::new)
    }
}

/// Has a runtime of its own, so that dropping it cuts every connection as a crash does.
struct Inventory {
    address: SocketAddr,
    calls: mpsc::UnboundedReceiver<(CheckInRequest, Reply)>,
    runtime: Option<Runtime>,
}

impl Inventory {
    async fn start(address: &str, identity: Option<Identity>) -> Self {
        let listener = in_time(async {
            loop {
                // A predecessor may still be letting go of the port.
                match TcpListener::bind(address).await {
                    Ok(listener) => return listener.into_std().unwrap(),
                    Err(_) => tokio::task::yield_now().await,
                }
            }
        });
        let listener = listener.await;
        let address = listener.local_addr().unwrap();
        let mut server = Server::builder();
        if let Some(identity) = identity {
            server = server.tls_config(ServerTlsConfig::new().identity(identity)).unwrap();
        }
        let (sender, calls) = mpsc::unbounded_channel();
        let runtime = Runtime::new().unwrap();
        runtime.spawn(async move {
            let incoming = TcpIncoming::from(TcpListener::from_std(listener).unwrap());
            server.serve_with_incoming(AgentServiceServer::new(Calls(sender)), incoming).await
        });
        Self { address, calls, runtime: Some(runtime) }
    }

    fn config(&self) -> BootConfig {
        let inventory_url = format!("http://{}", self.address);
        BootConfig { token: "token".into(), inventory_url, ..BootConfig::default() }
    }

    async fn answer(&mut self, reply: Result<CheckInResponse, Status>) -> Option<Report> {
        let (request, replier) = in_time(self.calls.recv()).await.unwrap();
        assert_eq!(request.token, "token");
        let _ = replier.send(reply);
        request.report
    }

    async fn assign(&mut self, task: &Task) -> Option<Report> {
        self.answer(Ok(CheckInResponse { task: Some(task.clone()), server_time: None })).await
    }

    async fn outcome(&mut self, task: &Task) -> State {
        loop {
            match self.assign(task).await.filter(|report| report.task_id == task.id) {
                None | Some(Report { state: Some(State::Progress(_)), .. }) => {}
                Some(report) => return report.state.unwrap(),
            }
        }
    }
}

impl Drop for Inventory {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

fn task(id: &str, work: Work) -> Task {
    Task { id: id.into(), expected_machine: None, work: Some(work) }
}

async fn boot() -> (Inventory, Arc<FileMachine>, JoinHandle<()>) {
    let inventory = Inventory::start("127.0.0.1:0", None).await;
    let machine = FileMachine::new(&[GIB], 512);
    let agent = tokio::spawn(crate::run(inventory.config(), machine.clone()));
    (inventory, machine, agent)
}

/// Starts a deploy whose image stops halfway, until the token is fired.
async fn half_deploy(
    inventory: &mut Inventory,
    machine: &FileMachine,
) -> (Task, CancellationToken) {
    let resume = CancellationToken::new();
    let (image, _) = serve_with(images::gpt(), [Mishap::PausesAt(6 * MIB, resume.clone())]).await;
    let task = task("deploy", Work::Deploy(deploy::order(machine, image).await));
    let halfway = async {
        loop {
            match inventory.assign(&task).await.and_then(|report| report.state) {
                Some(State::Progress(it)) if it.percent > 25 => return,
                None | Some(State::Progress(_)) => {}
                Some(end) => panic!("it ended early: {end:?}"),
            }
        }
    };
    in_time(halfway).await;
    (task, resume)
}

#[tokio::test]
async fn a_result_is_repeated_and_no_task_runs_twice() {
    let (mut inventory, machine, _agent) = boot().await;
    let [first, second] = ["1", "2"].map(|id| task(id, Work::Inspect(Inspect {})));
    let result = inventory.outcome(&first).await;
    assert!(
        matches!(&result, State::Success(Success { hardware: Some(it), .. }) if it.nics[0].mac == MAC)
    );
    assert_eq!(inventory.outcome(&first).await, result);
    inventory.outcome(&second).await;
    inventory.answer(Ok(CheckInResponse::default())).await;
    assert_eq!(inventory.assign(&first).await, None);
    assert_eq!(inventory.outcome(&first).await, result);
    assert_eq!(machine.activity.borrow().inventories, 2);
}

#[tokio::test]
async fn the_wrong_machine_is_not_touched() {
    let (mut inventory, machine, _agent) = boot().await;
    let uuid = uuid::Uuid::new_v4().to_string();
    for (expected, cause) in [
        (ExpectedMachine { boot_mac: "02:00:00:00:00:99".into(), ..Default::default() }, MAC),
        (ExpectedMachine { system_uuid: uuid.clone(), ..Default::default() }, &uuid),
    ] {
        let clean = task(cause, Work::Clean(Clean::default()));
        let outcome = inventory.outcome(&Task { expected_machine: Some(expected), ..clean }).await;
        let State::Failure(Failure { message, disks_touched, .. }) = outcome else {
            panic!("it was cleaned")
        };
        assert!(message.contains("not the expected machine") && message.contains(cause));
        assert_eq!((disks_touched, machine.writes()), (false, 0));
    }
}

#[tokio::test]
async fn log_lines_are_sent_until_a_check_in_is_answered() {
    let (mut inventory, _machine, _agent) = boot().await;
    let task = Some(task("1", Work::Inspect(Inspect {})));
    let (mut delivered, mut fails) = (Vec::new(), false);
    loop {
        let (request, reply) = in_time(inventory.calls.recv()).await.unwrap();
        if std::mem::take(&mut fails) {
            reply.send(Err(Status::unavailable("down"))).unwrap();
            continue;
        }
        delivered.extend(request.log_lines);
        fails = request.report.is_none();
        if let Some(Report { state: Some(State::Success(_)), .. }) = request.report {
            break;
        }
        reply.send(Ok(CheckInResponse { task: task.clone(), server_time: None })).unwrap();
    }
    assert!(delivered.iter().any(|line| line.starts_with("WARN cannot check in")), "{delivered:?}");
    delivered.retain(|line| !line.contains("check in") && !line.contains("reached"));
    assert_eq!(delivered, ["INFO reading the hardware", "INFO the task is done"]);
}

#[tokio::test]
async fn a_deploy_outlives_inventory() {
    let (mut inventory, machine, _agent) = boot().await;
    let (deploy, resume) = half_deploy(&mut inventory, &machine).await;
    let address = inventory.address.to_string();
    drop(inventory);
    resume.cancel();
    machine.wait_for(|activity| activity.open_disks == 0).await;
    let mut inventory = Inventory::start(&address, None).await;
    assert_eq!(inventory.outcome(&deploy).await, State::Success(Success::default()));
    assert_eq!(machine.activity.borrow().inventories, 1);
}

#[tokio::test]
async fn another_task_stops_the_current_one() {
    let (mut inventory, machine, _agent) = boot().await;
    let (deploy, _resume) = half_deploy(&mut inventory, &machine).await;
    inventory.outcome(&task("inspect", Work::Inspect(Inspect {}))).await;
    assert_eq!(machine.activity.borrow().open_disks, 0);
    let State::Failure(failure) = inventory.outcome(&deploy).await else { panic!("it went on") };
    assert!(failure.message.contains("stopped") && failure.disks_touched, "{failure:?}");
}

#[tokio::test]
async fn writing_stops_when_the_boot_is_over_or_the_agent_is_dropped() {
    for dropped in [false, true] {
        let (mut inventory, machine, agent) = boot().await;
        let (_, resume) = half_deploy(&mut inventory, &machine).await;
        if dropped {
            agent.abort();
        } else {
            inventory.answer(Err(Status::unauthenticated("over"))).await;
        }
        assert_eq!(in_time(agent).await.is_err(), dropped);
        resume.cancel();
        machine.wait_for(|activity| activity.open_disks == 0).await;
        assert!(machine.read(0, 0, MIB) == images::zeros(MIB));
        assert!(machine.read(0, 6 * MIB, 6 * MIB) == images::zeros(6 * MIB));
    }
}

#[tokio::test]
async fn only_a_wrong_clock_is_set() {
    let (now, year) = (SystemTime::now(), Duration::from_secs(365 * 86_400));
    let minutes_ago = now - Duration::from_secs(600);
    for (issue_time, server_time, expected) in [
        (minutes_ago, None, vec![]),
        (now + year, None, vec![now + year]),
        (now - year, None, vec![now - year]),
        (minutes_ago, Some(minutes_ago), vec![minutes_ago]),
    ] {
        let mut inventory = Inventory::start("127.0.0.1:0", None).await;
        let machine = FileMachine::new(&[], 512);
        let config = BootConfig { issue_time: Some(issue_time.into()), ..inventory.config() };
        let agent = tokio::spawn(crate::run(config, machine.clone()));
        inventory
            .answer(Ok(CheckInResponse { task: None, server_time: server_time.map(Into::into) }))
            .await;
        inventory.answer(Err(Status::unauthenticated("over"))).await;
        agent.await.unwrap();
        assert_eq!(*machine.clock_settings.lock(), expected);
    }
}

/// A CA, and a certificate from it for "inventory" that is valid between two years.
fn certificates(from: i32, until: i32) -> (String, Identity) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let mut server = CertificateParams::new(["inventory".into()]).unwrap();
    (server.not_before, server.not_after) = (date_time_ymd(from, 1, 1), date_time_ymd(until, 1, 1));
    let key = KeyPair::generate().unwrap();
    let certificate = server.signed_by(&key, &authority).unwrap();
    (authority.pem(), Identity::from_pem(certificate.pem(), key.serialize_pem()))
}

#[tokio::test]
async fn only_the_named_server_of_the_given_authority_is_trusted() {
    let stranger = certificates(2000, 3000).0;
    for ((from, until), other_ca, server_name, trusted) in [
        ((2000, 3000), None, "inventory", true),
        ((2900, 3000), None, "inventory", true),
        ((2000, 2001), None, "inventory", false),
        ((2000, 3000), None, "image", false),
        ((2000, 3000), Some(&stranger), "inventory", false),
        ((2900, 3000), Some(&stranger), "inventory", false),
    ] {
        let (ca_pem, identity) = certificates(from, until);
        let inventory = Inventory::start("127.0.0.1:0", Some(identity)).await;
        let config = BootConfig {
            inventory_url: format!("https://{}", inventory.address),
            ca_pem: other_ca.cloned().unwrap_or(ca_pem),
            server_name: server_name.into(),
            ..BootConfig::default()
        };
        let connected = connection::endpoint(&config).unwrap().connect().await;
        assert_eq!(connected.is_ok(), trusted, "{from} {until} {server_name}: {connected:?}");
    }
}
