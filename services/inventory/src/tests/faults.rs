//! The real service, Redfish client and simulator, with faults between them.

use rackwright_faults::{Effect, Relay, Trial, Victim, Workflow, World};
use rackwright_proto::inventory::v1::{GetHostRequest, HostStatus};
use rackwright_sim::{Power, Rack, RackOptions};
use tokio::runtime::{Builder, Runtime};
use tonic::Code;

use super::rig::*;

/// So many polls of the neighbour make a rest.
const POLLS: u64 = 4;

struct Site {
    rig: Rig,
    relay: Relay,
    rack: Rack,
}

impl Victim for Rig {
    async fn crash(&mut self) {
        self.kill().await;
        self.revive().await;
    }
}

impl Site {
    async fn live_a_life(trial: &Trial) -> Self {
        let rack = Rack::start(RackOptions { hosts: 2, ..RackOptions::default() }).await.unwrap();
        let rig = Rig::start("--poll-interval 100ms").await;
        // No fault strikes the neighbour. Its polls show that the service is at work.
        let mut neighbour = spec_of(rack.host(1));
        neighbour.bmc.as_mut().unwrap().credentials_name = "neighbour".into();
        rig.apply_login("neighbour", rack.host(1)).await;
        rig.apply_host("neighbour", neighbour).await;
        rig.settled("neighbour").await;

        let (name, mut spec) = (rack.host(0).name(), spec_of(rack.host(0)));
        let relay = Relay::start(trial, http_client(), rack.url(), [name.clone()]).await;
        let address = &mut spec.bmc.as_mut().unwrap().address;
        *address = relay.reroute(&name, address);
        rig.apply_login("login", rack.host(0)).await;
        let mut site = Self { rig, relay, rack };

        trial.begin();
        for online in [true, false, true] {
            spec.online = online;
            site.rig.apply_host("host", spec.clone()).await;
            site.until(|host| {
                host.is_some_and(|it| it.powered_on == online && it.activity.is_none())
            })
            .await;
        }
        site.rig.delete_host("host").await;
        site.until(|host| host.is_none()).await;
        let boots = site.rack.host(0).counts().boots;
        (0..boots).for_each(|_| trial.effect(Effect::Reboot, "the server"));
        site
    }

    async fn until(&mut self, is_met: impl Fn(Option<HostStatus>) -> bool) {
        let request = GetHostRequest { namespace: self.rig.namespace.clone(), name: "host".into() };
        let mut hosts = self.rig.hosts();
        let waiting = eventually("the host", async || {
            let status = match hosts.get_host(request.clone()).await {
                Ok(reply) => Some(reply.into_inner().host?.status?),
                Err(error) if error.code() == Code::NotFound => None,
                Err(_) => return None,
            };
            is_met(status).then_some(())
        });
        self.relay.during(&mut self.rig, waiting).await;
    }

    async fn rest(&mut self) {
        let neighbour = self.rack.host(1);
        let enough = neighbour.counts().requests + POLLS;
        let polls = neighbour.wait_until(DEADLINE, |it| it.counts.requests >= enough);
        self.relay.during(&mut self.rig, polls).await.unwrap();
    }
}

struct Told {
    site: Site,
    runtime: Runtime,
}

impl World for Told {
    /// The power, and the logins that were refused.
    type End = (Power, u64);

    fn rest(&mut self) {
        self.runtime.block_on(self.site.rest());
    }

    fn end(&self) -> Self::End {
        let status = self.site.rack.host(0).status();
        (status.power, status.counts.failed_logins)
    }

    fn open_sessions(&self) -> usize {
        let open = self.site.rack.host(0).status().open_sessions;
        open.saturating_sub(self.site.relay.orphaned_sessions())
    }
}

#[test]
fn no_session_outlives_its_host() {
    Workflow::new("inventory: BMC sessions, on real parts", |trial: &Trial| {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Told { site: runtime.block_on(Site::live_a_life(trial)), runtime }
    })
    .on_real_parts()
    .check();
}
