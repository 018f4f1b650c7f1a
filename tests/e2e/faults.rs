//! The fault harness on real processes: a host gets a new BIOS and an operating system, beside one
//! that is provisioned already. A crash is a `kill -9` of inventory and firmware.

use rackwright_faults::{Effect, Fault, Relay, Trial, Victim, Workflow, World};
use rackwright_proto::inventory::v1::{Host, HostState};
use rackwright_sim::{Component, Counts, Running, Server, Vendor};
use tokio::runtime::Runtime;

use crate::firmware::site::{Site, rack_of};
use crate::support::{DEADLINE, Mesh, Part, Process, http_client};

const BIOS: &[Component] = &[Component::Bios];
/// So many requests to each BMC make a rest.
const POLLS: u64 = 4;

struct Provisioning {
    relay: Relay,
    services: Services,
    site: Site,
    trial: Trial,
    /// By server, what the trial knows of.
    told: Vec<Counts>,
}

struct Services([Process; 2]);

impl Victim for Services {
    async fn crash(&mut self) {
        self.0.iter_mut().for_each(Process::kill);
        for service in &mut self.0 {
            service.restart().await;
        }
    }
}

/// The simulator runs on the runtime, which therefore goes last.
struct Stage(Provisioning, Runtime);

#[derive(Debug, PartialEq)]
struct Outcome {
    running: Running,
    holds_image: bool,
    bios: String,
    media_inserted: bool,
}

impl Provisioning {
    async fn play(trial: &Trial) -> Self {
        let brisk = Mesh::builder().env("RACKWRIGHT_POLL_INTERVAL", "250ms");
        let mut site = Site::with(rack_of(Vendor::Generic, 2), brisk).await;
        let mut services = Services([Part::Inventory, Part::Firmware].map(|it| site.mesh.take(it)));
        let names = site.lab.rack.hosts().iter().map(Server::name);
        let mut relay = Relay::start(trial, http_client(), site.lab.rack.url(), names).await;
        let [newcomer, bystander] = [0, 1].map(|index| site.lab.rack.host(index));
        let [newcomers_manifests, bystanders_manifests] = [newcomer, bystander].map(|it| {
            let own = relay.reroute(&it.name(), &it.manifests());
            own + "  inspectionMode: disabled\n" + &site.lab.image_yaml()
        });

        site.mesh.apply(&bystanders_manifests).await;
        relay.during(&mut services, until_provisioned(&site, bystander)).await;
        let told = vec![newcomer.counts(), bystander.counts()];

        site.want(newcomer, BIOS).await;
        site.mesh.apply(&newcomers_manifests).await;
        trial.begin();
        let work = async {
            until_provisioned(&site, newcomer).await;
            site.assert_done_once(newcomer, BIOS).await;
        };
        relay.during(&mut services, work).await;
        assert!(newcomer.disk(0).holds(&site.lab.image).unwrap());
        assert_left_alone(bystander, told[1], trial);
        Self { relay, services, site, trial: trial.clone(), told }
    }

    async fn rest(&mut self) {
        let (site, trial) = (&self.site, &self.trial);
        let polls = async {
            let before = hosts(site).await;
            for server in site.lab.rack.hosts() {
                let enough = server.counts().requests + POLLS;
                server.wait_until(DEADLINE, |it| it.counts.requests >= enough).await.unwrap();
            }
            if hosts(site).await != before {
                trial.wrote("a host's record");
            }
        };
        self.relay.during(&mut self.services, polls).await;
        assert_left_alone(self.site.lab.rack.host(1), self.told[1], &self.trial);
        self.tell_of_effects();
    }

    fn tell_of_effects(&mut self) {
        let tally = |it: Counts| {
            [
                (Effect::DiskWrite, it.image_writes),
                (Effect::Wipe, it.disk_writes - it.image_writes),
                (Effect::Flash, it.flashes),
                (Effect::Reboot, it.boots),
            ]
        };
        for (server, told) in self.site.lab.rack.hosts().iter().zip(&mut self.told) {
            let before = std::mem::replace(told, server.counts());
            for ((effect, before), (_, now)) in tally(before).into_iter().zip(tally(*told)) {
                (before..now).for_each(|_| self.trial.effect(effect, server.name()));
            }
        }
    }
}

fn assert_left_alone(server: &Server, before: Counts, trial: &Trial) {
    let harm = |it: Counts| {
        // A host that reads as off has to be switched on, which does nothing to one that runs.
        let excused = if trial.has_dealt(Fault::StaleRead) { it.power_writes } else { 0 };
        (it.writes() - excused, it.power_offs, it.boots, it.disk_writes)
    };
    assert_eq!(harm(server.counts()), harm(before), "{} was not left alone", server.name());
}

async fn until_provisioned(site: &Site, server: &Server) {
    site.mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
    server.wait_until(DEADLINE, |it| it.running == Running::OperatingSystem).await.unwrap();
}

async fn hosts(site: &Site) -> [Option<Host>; 2] {
    [site.mesh.host("host-0").await, site.mesh.host("host-1").await]
}

impl World for Stage {
    type End = Vec<Outcome>;

    fn rest(&mut self) {
        self.1.block_on(self.0.rest());
    }

    fn end(&self) -> Vec<Outcome> {
        let lab = &self.0.site.lab;
        let outcome = |server: &Server| Outcome {
            running: server.status().running,
            holds_image: server.disk(0).holds(&lab.image).unwrap(),
            bios: server.firmware_version(Component::Bios),
            media_inserted: server.status().media_inserted,
        };
        lab.rack.hosts().iter().map(outcome).collect()
    }

    fn open_sessions(&self) -> usize {
        let open = self.0.site.lab.rack.hosts().iter().map(|it| it.status().open_sessions);
        open.sum::<usize>().saturating_sub(self.0.relay.orphaned_sessions())
    }
}

#[test]
fn a_host_is_flashed_and_written_once_and_its_neighbour_is_left_alone() {
    let story = |trial: &Trial| {
        let runtime = Runtime::new().unwrap();
        Stage(runtime.block_on(Provisioning::play(trial)), runtime)
    };
    Workflow::new("real parts: provisioning with a BIOS update", story)
        // Only a boot proves that a BMC does not have an image of which it shows no trace.
        .tolerate(Effect::Reboot, &[Fault::CrashBefore, Fault::LostRequest])
        .on_real_parts()
        .check();
}
