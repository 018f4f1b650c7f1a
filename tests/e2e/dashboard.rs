//! The dashboard in a real browser, worked by keyboard alone.

mod browser;

use std::fs;

use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, ApplyNodeRequest, Claim, ClaimSpec, ClaimState, ClaimStatus,
    GetClaimRequest, Node, NodeName, NodeSpec, Readiness, Target,
};
use rackwright_proto::meta::v1::Metadata;

use self::browser::{Browser, DOWN, ENTER, TAB};
use crate::support::{Lab, Mesh, Part, Process, eventually};

const HOSTILE: &str = "<img src=x onerror=alert(1)><b>bold</b>";

const MANUAL_APPROVAL: &str = "
apiVersion: rackwright.io/v1alpha1
kind: MaintenancePolicy
metadata: {name: all}
spec: {approval: Manual, maxUnavailable: 2}
";

async fn url_of(process: &mut Process) -> String {
    process.line_after("dashboard: ").await.split(' ').next().unwrap().into()
}

fn token(mesh: &Mesh, role: &str) -> String {
    let file = mesh.data_dir().join(format!("dashboard/{role}.token"));
    fs::read_to_string(file).unwrap().trim().into()
}

async fn go_to(browser: &Browser, page: &str) {
    browser.tab_to(&format!("nav a[href='#/{page}']")).await;
    browser.press(ENTER).await;
    browser.sees(&format!("nav a[href='#/{page}'][aria-current]"), "").await;
}

/// Presses the button that `selector` matches, and confirms with a reason.
async fn order(browser: &Browser, selector: &str, reason: &str) {
    browser.tab_to(selector).await;
    browser.press(ENTER).await;
    browser.sees("#reason:focus", "").await;
    browser.press(&format!("{reason}{ENTER}")).await;
    eventually("the dialog to close", async || (browser.count("dialog").await == 0).then_some(()))
        .await;
}

/// Returns the claim's name.
async fn claim(mesh: &Mesh, node: &str, owner: &str, expected: &[&str]) -> String {
    let direct = Node {
        metadata: Some(Metadata { name: node.into(), ..Metadata::default() }),
        spec: Some(NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() }),
    };
    mesh.nodes()
        .apply_node(ApplyNodeRequest { node: Some(direct), validate_only: false })
        .await
        .unwrap();
    let node = Some(NodeName { name: node.into(), ..NodeName::default() });
    let spec = ClaimSpec {
        owner: owner.into(),
        target: Some(Target { node, host: None }),
        reason: HOSTILE.into(),
        expected_owners: expected.iter().map(ToString::to_string).collect(),
        ..ClaimSpec::default()
    };
    let claim = Some(Claim { spec: Some(spec), metadata: Some(Metadata::default()), status: None });
    let filed = mesh.claims().apply_claim(ApplyClaimRequest { claim, validate_only: false }).await;
    filed.unwrap().into_inner().claim.unwrap().metadata.unwrap().name
}

async fn reaches(mesh: &Mesh, claim: &str, state: ClaimState) -> ClaimStatus {
    eventually(&format!("{claim} to be {state:?}"), async || {
        let request = GetClaimRequest { name: claim.into(), ..GetClaimRequest::default() };
        let claim = mesh.claims().get_claim(request).await.unwrap().into_inner().claim?;
        claim.status.filter(|status| status.state() == state)
    })
    .await
}

#[tokio::test]
async fn an_admin_watches_hosts_decides_on_windows_and_steers_a_rollout() {
    let lab = Lab::start(2).await;
    let mut mesh = Mesh::builder().tls().boot_image(&lab).start().await;
    let (url, browser) = (url_of(mesh.process(Part::Inventory)).await, Browser::start().await);
    browser.open(&url).await;
    browser.sees("#token:focus", "").await;
    browser.press(&format!("{}{TAB}ada{ENTER}", token(&mesh, "admin"))).await;
    browser.sees("main", "No hosts yet").await;

    mesh.apply(&lab.rack.manifests()).await;
    mesh.wait_for_state("host-1", HostState::Available).await;
    browser.sees("[aria-label='host-1, available']", "").await;
    let described = format!("{}  description: '{HOSTILE}'\n", lab.image_yaml());
    mesh.apply(&(lab.rack.host(1).manifests() + &described)).await;
    browser.sees("[aria-label='host-1, provisioned']", "").await;

    browser.press("/host-1").await;
    browser.sees("#summary", "1 of 2 hosts").await;
    browser.tab_to("#racks").await;
    browser.press(&format!("{DOWN}{ENTER}")).await;
    browser.sees("main h1", "host-1").await;
    browser.sees(".heading", HOSTILE).await;
    browser.sees(".facts", "Processor").await;
    browser.sees("td", "bios").await;
    browser.sees(".timeline", "Provisioning Complete").await;
    assert_eq!(browser.count("main img, main b").await, 0);

    mesh.apply(MANUAL_APPROVAL).await;
    let carrier = claim(&mesh, "n1", "upgrade", &["driver"]).await;
    let carried = claim(&mesh, "n1", "driver", &[]).await;
    let unwanted = claim(&mesh, "n2", "upgrade", &[]).await;
    go_to(&browser, "approvals").await;
    browser.sees("main h2", "Needs approval · 2").await;
    browser.sees(".carried", HOSTILE).await;
    assert_eq!(browser.count("main img, main b").await, 0);
    order(&browser, "[aria-label='Approve n1']", "").await;
    let approved = reaches(&mesh, &carrier, ClaimState::Working).await;
    assert_eq!(approved.approved_by, "ada via dashboard (admin)");
    assert_eq!(reaches(&mesh, &carried, ClaimState::Working).await.window, approved.window);
    browser.sees("main h2", "Needs approval · 1").await;
    order(&browser, "[aria-label='Deny n2']", "not today").await;
    assert!(reaches(&mesh, &unwanted, ClaimState::Denied).await.message.ends_with("not today"));

    let rollout = "{apiVersion: rackwright.io/v1alpha1, kind: Rollout, metadata: {name: restart}, \
        spec: {selector: {}, reboot: true}}";
    mesh.apply(rollout).await;
    go_to(&browser, "rollouts").await;
    browser.sees(".budget", "1 of 2 in use").await;
    for (verb, phase) in [("pause", "Paused"), ("resume", "Canary"), ("abort", "Aborted")] {
        order(&browser, &format!("[id='{verb}:restart']"), "a test").await;
        browser.sees(".rollout header .badge", phase).await;
    }

    let with_a_blocked_host = "return import('./rollouts.js')
        .then((page) => page.ordersFor({phase: arguments[0], counts: {blocked: 1}}).join())";
    assert_eq!(browser.run(with_a_blocked_host, "rolling").await, "resume,pause,abort");

    browser.tab_to("#logout").await;
    browser.press(ENTER).await;
    browser.sees("#token:focus", "").await;
    assert!(!mesh.logs().contains(&token(&mesh, "admin")));
}

#[tokio::test]
async fn a_viewer_decides_nothing_and_is_told_when_the_services_are_lost() {
    let mut mesh = Mesh::builder().tls().start().await;
    mesh.apply(MANUAL_APPROVAL).await;
    let waiting = claim(&mesh, "n1", "upgrade", &[]).await;
    let services = ["inventory", "maintenance", "firmware", "network", "rollout"];
    let addresses = services.map(|it| format!("--{it}-server={}", mesh.address(Role::Inventory)));
    let mut standalone = Process::launch(mesh.cli(["dashboard"]).args(addresses)).await;
    let (url, browser) = (url_of(&mut standalone).await, Browser::start().await);
    browser.open(&format!("{url}/#token={}", token(&mesh, "viewer"))).await;
    go_to(&browser, "approvals").await;
    browser.sees(".requests", "n1").await;
    assert_eq!(browser.count("main button").await, 0);

    let as_the_page_would = "return import('./api.js')
        .then((api) => api.post('approve', {claims: [{namespace: '', name: arguments[0], uid: ''}]}))
        .catch((error) => error.message)";
    assert_eq!(browser.run(as_the_page_would, &waiting).await, "this needs the admin token");
    assert_eq!(reaches(&mesh, &waiting, ClaimState::Queued).await.approved_by, "");

    mesh.process(Part::Maintenance).kill();
    browser.sees("#losses", "Lost the maintenance service").await;
    browser.sees(".stale .requests", "n1").await;
    mesh.process(Part::Maintenance).restart().await;
    browser.sees("#liveness", "Live").await;
    standalone.kill();
    browser.sees("#losses", "Lost the dashboard's server").await;
}
