//! A service or the BMC dies at each step of the work. Every step has a host of its own, all of
//! them are held there, and one death strikes them all.

use futures::future::join_all;
use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::HoldPoint::{After, Before, BmcRestart, Download, Flash, Flashed, SelfTest};
use rackwright_sim::RedfishWrite::{PowerOff, PowerOn, SetBios, UpdateFirmware};
use rackwright_sim::{Component, Hold, HoldPoint, Server, Vendor};

use super::site::{Site, rack_of};
use crate::support::{DEADLINE, Part};

/// In the order in which they are flashed.
const IMAGES: &[Component] = &[Component::Bmc, Component::Bios];
const NO_BUDGET: &str = "apiVersion: rackwright.io/v1alpha1\nkind: MaintenancePolicy\n\
                         metadata: {name: all}\nspec: {maxUnavailable: 1000}\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Occasion {
    Preparing,
    Window,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    point: HoldPoint,
    /// How often the host passes that point first.
    passes: usize,
    /// The request dies with its sender, and does not take effect behind its back.
    is_lost: bool,
}

impl Step {
    /// The BMC's own image restarts it, which ends a held reply. The host then goes on, and the
    /// death may strike while its next request is on its way.
    fn gives_way(self) -> bool {
        (self.point, IMAGES[self.passes]) == (After(UpdateFirmware), Component::Bmc)
    }
}

fn steps(occasion: Occasion) -> Vec<Step> {
    let of_an_image = [Before(UpdateFirmware), After(UpdateFirmware), Download, Flash, Flashed];
    let of_images = (0..IMAGES.len()).flat_map(|passes| of_an_image.map(|point| (point, passes)));
    let mut others = vec![BmcRestart, Before(SetBios), After(SetBios), After(PowerOn), SelfTest];
    if occasion == Occasion::Window {
        others.extend([After(PowerOff), Before(PowerOn)]);
    }
    let points = of_images.chain(others.into_iter().map(|point| (point, 0)));
    let fates = |(point, passes)| {
        let lost = matches!(point, Before(_)).then_some(true);
        lost.into_iter().chain([false]).map(move |is_lost| Step { point, passes, is_lost })
    };
    points.flat_map(fates).collect()
}

struct Case {
    server: Server,
    step: Step,
}

impl Case {
    /// Arms the holds at once, and ends when the server is at the last of them.
    fn hold(&self) -> impl Future<Output = Hold> {
        let Step { point, passes, .. } = self.step;
        let earlier: Vec<_> = (0..passes).map(|_| self.server.hold(point)).collect();
        let last = self.server.hold(point);
        async move {
            let missed = |error| panic!("{}: {error}", self.server.name());
            for hold in earlier {
                hold.reached(DEADLINE).await.unwrap_or_else(missed);
            }
            last.reached(DEADLINE).await.unwrap_or_else(missed);
            last
        }
    }
}

/// Kills `service`, or without one every BMC.
async fn survive(service: Option<Part>, vendor: Vendor, occasion: Occasion) {
    let steps = steps(occasion);
    let mut site = Site::start(rack_of(vendor, steps.len())).await;
    let servers = site.lab.rack.hosts().to_vec();
    let cases = servers.iter().cloned().zip(steps).map(|(server, step)| Case { server, step });
    let cases: Vec<_> = cases.collect();
    for Case { server, step } in &cases {
        eprintln!("{}: {step:?}", server.name());
        site.want(server, IMAGES).await;
    }
    if occasion == Occasion::Window {
        await_windows(&site, &servers).await;
    }
    let boots: Vec<_> = servers.iter().map(|server| server.counts().boots).collect();
    let holds: Vec<_> = cases.iter().map(Case::hold).collect();
    let mut claims = Vec::new();
    match occasion {
        Occasion::Preparing => site.enrol(&servers, "").await,
        Occasion::Window => {
            claims = join_all(servers.iter().map(|server| site.request_window(server))).await;
        }
    }
    let holds = join_all(holds).await;

    match service {
        Some(part) => site.mesh.process(part).kill(),
        None => cases.iter().for_each(|case| case.server.kill_bmc()),
    }
    for (case, hold) in cases.iter().zip(holds) {
        if case.step.is_lost { hold.discard() } else { hold.release() }
    }
    match service {
        Some(part) => site.mesh.process(part).restart().await,
        None => _ = join_all(cases.iter().map(|case| revive_once_missed(&case.server))).await,
    }

    for case in &cases {
        site.assert_done_once(&case.server, IMAGES).await;
    }
    for claim in claims {
        site.until_closed(&claim).await;
    }
    for (Case { server, step }, boots) in cases.iter().zip(boots) {
        let counts = server.counts();
        assert_eq!((counts.bmc_flashes, counts.bios_flashes), (1, 1), "{step:?}");
        // Only a boot proves that the BMC does not have an image of which it has lost all trace.
        let may_be_lost =
            step.point == Before(UpdateFirmware) || step.gives_way() || service.is_none();
        let allowed = if may_be_lost { 1..=2 } else { 1..=1 };
        assert!(allowed.contains(&(counts.boots - boots)), "{step:?}");
    }
}

/// Returns once the servers run, and the firmware service waits for a window on each.
async fn await_windows(site: &Site, servers: &[Server]) {
    site.mesh.maintenance_cli(["apply", "-f", "-"]).stdin(NO_BUDGET).succeeds().await;
    site.enrol(servers, "  externallyProvisioned: true\n").await;
    for server in servers {
        site.mesh.wait_for_state(&server.name(), HostState::ExternallyProvisioned).await;
        site.mesh.wait_for(&server.name(), |host| host.powered_on).await;
        site.allow_on_reboot(server).await;
    }
    for server in servers {
        site.until_claimed(server).await;
    }
}

async fn revive_once_missed(server: &Server) {
    let requests = server.counts().requests;
    server.wait_until(DEADLINE, |status| status.counts.requests > requests).await.unwrap();
    server.revive_bmc();
}

#[tokio::test(flavor = "multi_thread")]
async fn firmware_dies_at_each_step_and_each_image_is_flashed_once() {
    survive(Some(Part::Firmware), Vendor::Dell, Occasion::Window).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn inventory_dies_at_each_step_and_each_image_is_flashed_once() {
    survive(Some(Part::Inventory), Vendor::Hpe, Occasion::Window).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_bmc_dies_at_each_step_and_each_image_is_flashed_once() {
    survive(None, Vendor::Generic, Occasion::Preparing).await;
}
