//! The BMC as a computer of its own, which can die and restart while the server runs on.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Component;
use crate::server::State;
use crate::{HoldPoint, Server};

#[derive(Default)]
pub(crate) struct Controller {
    pub away: bool,
    /// Ends what the BMC is doing when it goes away.
    life: Option<CancellationToken>,
    /// Grows each time that it does, so that a restart can tell that it was overtaken.
    deaths: u64,
}

impl Server {
    /// Cuts the BMC's power. It loses its sessions, its tasks, the requests that are being held,
    /// and any image that is not written yet. Written images and pending settings stay.
    pub fn kill_bmc(&self) {
        self.update(go_away);
    }

    /// Starts a killed BMC, with the image that was written for it, if any.
    pub fn revive_bmc(&self) {
        self.update(come_back);
    }

    /// Kills the BMC, and revives it after the rack's `bmc_restart_time`.
    pub fn restart_bmc(&self) {
        let (server, death) = (self.clone(), self.update(go_away));
        self.site().spawn(async move {
            server.pause_at(HoldPoint::BmcRestart).await;
            tokio::time::sleep(server.site().options.bmc_restart_time).await;
            server.update(|state| {
                if state.bmc.deaths == death {
                    come_back(state);
                }
            });
        });
    }

    /// The same, after the old firmware has answered for a while.
    pub(crate) fn restart_bmc_soon(&self) {
        let server = self.clone();
        self.spawn_on_bmc(async move {
            tokio::time::sleep(server.site().options.bmc_restart_time / 3).await;
            server.restart_bmc();
        });
    }

    /// Runs `work` in the background until the BMC goes away.
    pub(crate) fn spawn_on_bmc<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        let site = self.site();
        let life = self.state().bmc.life.get_or_insert_with(|| site.stop.child_token()).clone();
        site.runtime.spawn(async move {
            tokio::select! {
                biased;
                () = life.cancelled() => None,
                result = work => Some(result),
            }
        })
    }
}

fn go_away(state: &mut State) -> u64 {
    state.bmc.life.get_or_insert_default().cancel();
    state.bmc.away = true;
    state.bmc.deaths += 1;
    state.sessions.close_all();
    state.tasks.interrupt();
    state.bmc.deaths
}

fn come_back(state: &mut State) {
    if state.bmc.away {
        state.bmc = Controller { deaths: state.bmc.deaths, ..Controller::default() };
        state.versions.activate(Component::Bmc);
        state.counts.bmc_restarts += 1;
    }
}
