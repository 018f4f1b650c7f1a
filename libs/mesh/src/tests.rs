mod certificates;
mod failover;

use std::net::SocketAddr;

use tokio::net::TcpListener;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_types::StatusExt;

use rackwright_proto::agent::v1::agent_service_client::AgentServiceClient;
use rackwright_proto::agent::v1::agent_service_server::{AgentService, AgentServiceServer};
use rackwright_proto::agent::v1::{CheckInRequest, CheckInResponse, Task};

use crate::pki::{Authority, Identity};
use crate::*;

/// Answers with who called, and their deadline.
struct Echo;

#[tonic::async_trait]
impl AgentService for Echo {
    async fn check_in(
        &self,
        request: tonic::Request<CheckInRequest>,
    ) -> Result<tonic::Response<CheckInResponse>, tonic::Status> {
        let id = format!(
            "{:?} {:?}",
            Caller::of(&request),
            request.metadata().get("grpc-timeout").unwrap()
        );
        Ok(CheckInResponse { task: Some(Task { id, ..Task::default() }), server_time: None }.into())
    }
}

fn authority() -> Authority {
    Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap()
}

async fn serve(security: Security, tasks: &Tasks) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let api = Api::default().with(AgentServiceServer::new(Echo));
    api.serve(listener, &security, tasks).await.unwrap();
    address
}

async fn call(address: SocketAddr, service: Role, identity: Identity) -> Result<String, Code> {
    let channel = connect(&address.to_string(), service, &identity.into()).unwrap();
    let reply = AgentServiceClient::new(channel).check_in(CheckInRequest::default()).await;
    reply.map(|reply| reply.into_inner().task.unwrap().id).map_err(|status| status.code())
}

#[tokio::test]
async fn both_ends_prove_their_role() {
    let (ours, tasks) = (authority(), Tasks::default());
    let address = serve(ours.issue(Role::Inventory).unwrap().into(), &tasks).await;
    let as_role = |role| call(address, Role::Inventory, ours.issue(role).unwrap());
    let stranger = Identity {
        ca_pem: ours.issue(Role::Admin).unwrap().ca_pem,
        ..authority().issue(Role::Admin).unwrap()
    };

    assert_eq!(as_role(Role::Admin).await.unwrap(), r#"Certified(Admin) "30S""#);
    assert_eq!(as_role(Role::Viewer).await, Err(Code::PermissionDenied));
    assert_eq!(as_role(Role::Image).await, Err(Code::PermissionDenied));
    let (foreign, wrong_server) = tokio::join!(
        call(address, Role::Inventory, stranger),
        call(address, Role::Image, ours.issue(Role::Admin).unwrap())
    );
    assert_eq!((foreign, wrong_server), (Err(Code::Unavailable), Err(Code::Unavailable)));
}

#[tokio::test]
async fn health_is_served_until_the_tasks_stop() {
    let tasks = Tasks::default();
    let address = serve(Security::Plaintext, &tasks).await;
    let mut health = HealthClient::new(
        connect(&address.to_string(), Role::Inventory, &Security::Plaintext).unwrap(),
    );
    let request = HealthCheckRequest { service: "rackwright.agent.v1.AgentService".into() };
    assert_eq!(
        health.check(request.clone()).await.unwrap().get_ref().status().as_str_name(),
        "SERVING"
    );

    tasks.stop();
    tasks.join().await.unwrap();
    assert_eq!(health.check(request).await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn plaintext_stays_on_loopback() {
    let refusal = Security::Plaintext.check_listener("0.0.0.0:7700".parse().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("loopback"));
    let refusal =
        connect("example.invalid:7700", Role::Inventory, &Security::Plaintext).unwrap_err();
    assert!(refusal.to_string().contains("loopback"));
}

#[tokio::test]
async fn a_failing_task_stops_the_others() {
    let tasks = Tasks::default();
    let stop = tasks.stop_token();
    tasks.spawn("the waiter", async move {
        stop.cancelled().await;
        Ok(())
    });
    tasks.spawn("the worker", async { anyhow::bail!("disk full") });
    assert_eq!(format!("{:#}", tasks.join().await.unwrap_err()), "the worker failed: disk full");
}

#[tokio::test]
async fn a_free_port_is_taken_again_after_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("port");
    let bind = async || {
        listen("127.0.0.77:0".parse().unwrap(), &file).await.unwrap().local_addr().unwrap()
    };
    assert_eq!(bind().await, bind().await);
}

#[test]
fn the_authority_outlives_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let issue = || Authority::open(directory.path()).unwrap().issue(Role::Admin).unwrap();
    issue().save(directory.path()).unwrap();
    assert_eq!(Identity::load(directory.path()).unwrap().ca_pem, issue().ca_pem);
}

#[test]
fn errors_name_the_field() {
    let status = status::invalid("spec.bmc.address", "é".repeat(10_000));
    assert_eq!(
        status.get_details_bad_request().unwrap().field_violations[0].field,
        "spec.bmc.address"
    );
    assert!(status.message().len() < 2000);
}
