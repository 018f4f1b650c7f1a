//! Two replicas on a real PostgreSQL server.

use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::{Card, Database, Division, Leases, StoreKey};

use super::postgres::PostgresServer;
use super::*;

/// Long enough for a loaded machine. The test ends it by leaving.
const LEASE: Duration = Duration::from_secs(20);

async fn replica(
    database: &PostgresServer,
    keys: &TempDir,
    site: &str,
    peer: &Channel,
) -> (Service, Store) {
    let database = Database::connect(&database.url()).await.unwrap();
    let card = Card { site: site.into(), ..Card::default() };
    let leases = Leases::join(database, "firmware", Division::ByHost, LEASE, card).await.unwrap();
    let key = StoreKey::open(&keys.path().join("store.key")).unwrap();
    let kept = leases.clone();
    tokio::spawn(async move { kept.keep().await });
    let store = Store::open_shared(&leases, key).await.unwrap();
    (Service::start_on(store.clone(), peer.clone(), TempDir::new().unwrap()).await, store)
}

#[tokio::test]
async fn the_owner_learns_of_the_sync_and_the_lead_stands_in_for_a_lost_site() {
    let (database, directory) = (PostgresServer::start().await, TempDir::new().unwrap());
    let mut metadata = host("a");
    metadata.set_origin(Origin::Kubernetes);
    metadata.labels.insert("rackwright.io/site".into(), "east".into());
    let peer = inventory_of(&directory, [metadata]).await;
    let (west, lead) = replica(&database, &directory, "west", &peer).await;
    let (_east, owner) = replica(&database, &directory, "east", &peer).await;
    lead.leases().unwrap().until(|it| it.sites().contains("east")).await;

    west.apply("a", spec("uid-a", settings("Turbo", "Off"))).await.unwrap();
    west.watch_for("a", "waiting for the host and its own intents").await;
    let request = ReportSyncRequest { store_id: lead.id().into() };
    FirmwareReportServiceClient::new(west.channel.clone()).report_sync(request).await.unwrap();
    west.watch_for("a", "reading the BMC: ").await;

    owner.leases().unwrap().leave().await;
    west.apply("a", spec("uid-of-an-earlier-a", settings("Turbo", "Off"))).await.unwrap();
    let status = west.watch_for("a", "another host now has this name").await;
    assert_eq!((status.state(), status.observed_generation), (AssignmentState::Refused, 2));
}
