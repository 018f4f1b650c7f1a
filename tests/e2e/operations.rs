//! `bmc rotate`, `bmc reset` and `logs`.

use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::operator_service_client::OperatorServiceClient;
use rackwright_proto::inventory::v1::{GetHostLogsRequest, HostState, ResetBmcRequest};
use rackwright_sim::HoldPoint::{After, Before};
use rackwright_sim::RedfishWrite::ChangePassword;
use rackwright_sim::{Fault, Health};
use tonic::Code;

use crate::support::{DEADLINE, Lab, Mesh, Part};

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ')
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_survives_kills_and_an_old_manifest() {
    let lab = Lab::start(3).await;
    let servers = lab.rack.hosts();
    let old = Vec::from_iter(servers.iter().map(|server| server.password()));
    let label = |index: usize| {
        let labels = format!("\n  labels: {{rack: {}}}\nspec:\n", ["a", "a", "b"][index]);
        servers[index].manifests().replace("\nspec:\n", &labels)
    };
    let manifests: String = (0..3).map(label).collect();
    let mut mesh =
        Mesh::builder().flags(Part::Inventory, words("--first-backoff 200ms")).start().await;
    mesh.apply(&manifests).await;
    for server in servers {
        mesh.wait_for(&server.name(), |status| status.powered_on && status.activity.is_none())
            .await;
    }

    // One request is lost before the BMC acts on it, and the other's reply is lost.
    let holds = [servers[0].hold(Before(ChangePassword)), servers[1].hold(After(ChangePassword))];
    let mut rotation = mesh.cli(words("bmc rotate -l rack=a")).spawn();
    for hold in &holds {
        hold.reached(DEADLINE).await.unwrap();
    }
    mesh.process(Part::Inventory).kill();
    holds.into_iter().for_each(|hold| hold.discard());
    rotation.line_after("waiting for inventory to return: ").await;
    mesh.process(Part::Inventory).restart().await;
    let (status, report) = (rotation.exit().await, rotation.log());
    assert!(status.success(), "{report}");
    assert_eq!(report.matches("has a new BMC password").count(), 2, "{report}");
    assert_eq!(servers[2].password(), old[2]);

    mesh.apply(&manifests).await;
    for (server, old) in servers.iter().zip(&old).take(2) {
        // The restart may have had it try the old password.
        mesh.wait_for(&server.name(), |status| status.error_message.is_empty()).await;
        mesh.cli(["power", "reboot", "--hard", "--wait", &server.name()]).succeeds().await;
        assert!(server.password() != *old && server.counts().failed_logins <= 2);
        assert!(!(mesh.logs() + &report).contains(&server.password()));
    }

    servers[2].inject(Fault::Html);
    let error = mesh.cli(words("bmc rotate host-2 nope")).fails().await;
    for said in ["nope not found", "secret/host-2-bmc: host-2: ", "the rotation goes on"] {
        assert!(error.contains(said), "{error}");
    }
    assert!(
        mesh.cli(words("bmc rotate")).fails().await.contains("give either hosts or --selector")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_show_both_logs_and_a_reset_spares_the_host() {
    let lab = Lab::start(1).await;
    let server = lab.rack.host(0);
    let mesh = Mesh::builder().tls().boot_image(&lab).start().await;
    mesh.apply(&lab.manifests_with_image()).await;
    mesh.wait_for_state("host-0", HostState::Provisioned).await;
    mesh.wait_for("host-0", |status| status.activity.is_none()).await;
    server.set_health(Health::Critical);

    let logs = mesh.cli(words("logs host-0")).succeeds().await;
    let (bmc, agent) = logs.split_once("Agent log:").unwrap();
    assert!(bmc.contains("Critical  The server has a critical fault."), "{logs}");
    assert!(agent.contains("/dev/sda"), "{logs}");
    let last = mesh.cli(words("logs host-0 --agent-only --tail 1")).succeeds().await;
    assert_eq!(last.lines().count(), 2, "{last}");

    let mut viewer = OperatorServiceClient::new(mesh.channel(Role::Viewer, Role::Inventory));
    let (name, order_id) = (server.name(), "1".into());
    viewer
        .get_host_logs(GetHostLogsRequest { name: name.clone(), ..Default::default() })
        .await
        .unwrap();
    let reset = viewer.reset_bmc(ResetBmcRequest { name, order_id, ..Default::default() }).await;
    assert_eq!(reset.unwrap_err().code(), Code::PermissionDenied);

    let writes = server.counts().writes();
    mesh.cli(words("-n default bmc reset host-0")).succeeds().await;
    server.wait_until(DEADLINE, |status| status.counts.bmc_restarts == 1).await.unwrap();
    assert_eq!(server.counts().writes(), writes);
    assert!(
        mesh.metrics()
            .await
            .contains("metal3_operation_provision_duration_seconds_count{host=\"host-0\"")
    );
}
