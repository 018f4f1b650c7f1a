use rackwright_proto::inventory::v1::{self as api, HostSpec};
use rackwright_sim::{Health, HoldPoint, Rack, RackOptions, RedfishWrite, Server};

use super::rig::*;

async fn listening(port: &Port, flags: &str) -> Rig {
    Rig::start(&format!("--poll-interval 1h --event-url https://{} {flags}", port.address())).await
}

/// Waits until the BMC has one subscription, which is not to `former`.
async fn sole_destination(server: &Server, former: &str) -> String {
    eventually("one subscription", async || match &server.subscriptions()[..] {
        [only] if only.destination != former => Some(only.destination.clone()),
        _ => None,
    })
    .await
}

#[tokio::test]
async fn an_event_has_the_host_read_long_before_its_poll() {
    let (rack, port) = (rack().await, Port::reserve());
    let (server, rig) = (rack.host(0), listening(&port, "").await);
    rig.enrol(server).await;
    let destination = sole_destination(server, "").await;
    for (health, shown) in
        [(Health::Critical, api::Health::Critical), (Health::Ok, api::Health::Ok)]
    {
        server.set_health(health);
        rig.host_where("host", |status| status.health() == shown).await;
    }

    let client = http_client();
    let status =
        async |request: reqwest::RequestBuilder| Some(request.send().await.ok()?.status().as_u16());
    assert_eq!(status(client.post(&destination).body("no JSON")).await, Some(200));
    assert_eq!(status(client.post(format!("{destination}0"))).await, Some(404));
    assert_eq!(status(client.get(&destination)).await, Some(405));
    // The connection may be closed before the answer is read.
    let oversized = status(client.post(&destination).body(vec![0; 2 << 20])).await;
    assert!(matches!(oversized, Some(413) | None), "{oversized:?}");

    rig.delete_host("host").await;
    until("the subscription to go", || server.subscriptions().is_empty()).await;
}

#[tokio::test]
async fn neither_a_crash_nor_a_lost_store_leaks_a_subscription() {
    let (rack, port) = (rack().await, Port::reserve());
    let (server, mut rig) = (rack.host(0), listening(&port, "--event-check-interval 200ms").await);
    let hold = server.hold(HoldPoint::After(RedfishWrite::Subscribe));
    rig.apply_login("login", server).await;
    rig.apply_host("host", spec_of(server)).await;
    hold.reached(DEADLINE).await.unwrap();
    rig.kill().await;
    hold.discard();
    rig.revive().await;
    let first = sole_destination(server, "").await;

    let lost = server.subscriptions().remove(0).id;
    let url = format!("{}/redfish/v1/EventService/Subscriptions/{lost}", rack.url());
    let removal = http_client().delete(url).basic_auth(server.username(), Some(server.password()));
    removal.send().await.unwrap().error_for_status().unwrap();
    assert_eq!(sole_destination(server, "").await, first);

    rig.lose_store().await;
    rig.enrol(server).await;
    sole_destination(server, &first).await;
}

#[tokio::test]
async fn a_host_that_is_forgotten_takes_its_subscription_along() {
    let (rack, port) = (rack().await, Port::reserve());
    let (server, rig) = (rack.host(0), listening(&port, "").await);
    rig.apply_login("login", server).await;
    rig.apply_host("host", HostSpec { online: false, ..spec_of(server) }).await;
    sole_destination(server, "").await;
    let (namespace, name) = (rig.namespace.clone(), "host".into());
    let request = api::DeleteHostRequest { namespace, name, forget: true, ..Default::default() };
    rig.hosts().delete_host(request).await.unwrap();
    until("the subscription to go", || server.subscriptions().is_empty()).await;
    assert_eq!(server.counts().writes(), 0);
}

#[tokio::test]
async fn each_account_behind_one_endpoint_gets_its_events() {
    let rack = Rack::start(RackOptions { hosts: 2, ..RackOptions::default() }).await.unwrap();
    let port = Port::reserve();
    let (servers, rig) = ([rack.host(0), rack.host(1)], listening(&port, "").await);
    for server in servers {
        let (name, mut spec) = (server.name(), spec_of(server));
        spec.bmc.as_mut().unwrap().credentials_name = name.clone();
        rig.apply_login(&name, server).await;
        rig.apply_host(&name, spec).await;
    }
    for server in servers {
        rig.settled(&server.name()).await;
        sole_destination(server, "").await;
        server.set_health(Health::Critical);
        rig.host_where(&server.name(), |status| status.health() == api::Health::Critical).await;
    }

    rig.delete_host(&servers[0].name()).await;
    until("the subscription to go", || servers[0].subscriptions().is_empty()).await;
    assert_eq!(servers[1].subscriptions().len(), 1);
}
