//! When a server's operating system ran, and when it was down.

use std::io;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use crate::Server;
use crate::disk::{BOOT_SIGNATURE, BOOT_SIGNATURE_OFFSET};

/// One run of a server's operating system.
#[derive(Clone, Debug)]
pub struct Uptime {
    /// What its kernel and its kubelet report.
    pub boot_id: String,
    /// [`crate::Counts::boots`] during this run.
    pub boot: u64,
    pub(crate) over: CancellationToken,
}

impl Uptime {
    /// Waits for a power-off, a restart or the end of the rack.
    pub async fn ended(&self) {
        self.over.cancelled().await;
    }
}

/// From the end of one [`Uptime`] to the start of the next.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Instant,
    /// `None` while it lasts.
    pub until: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Uptimes {
    current: Option<Uptime>,
    outages: Vec<Outage>,
}

impl Uptimes {
    pub fn begin(&mut self, boot: u64, power_off: &CancellationToken) {
        self.current.get_or_insert_with(|| Uptime {
            boot_id: uuid::Uuid::new_v4().to_string(),
            boot,
            over: power_off.child_token(),
        });
        if let Some(last) = self.outages.last_mut() {
            last.until.get_or_insert_with(Instant::now);
        }
    }

    pub fn end(&mut self) {
        if let Some(uptime) = self.current.take() {
            uptime.over.cancel();
            self.outages.push(Outage { from: Instant::now(), until: None });
        }
    }

    fn current(&self) -> Option<Uptime> {
        self.current.clone().filter(|uptime| !uptime.over.is_cancelled())
    }
}

impl Server {
    /// Makes its first disk bootable and boots it, as if another tool had provisioned it.
    pub fn boot_installed_system(&self) -> io::Result<()> {
        let disk = self.disks().next().ok_or_else(|| io::Error::other("the server has no disk"))?;
        disk.write(BOOT_SIGNATURE_OFFSET, &BOOT_SIGNATURE)?;
        self.restart();
        Ok(())
    }

    /// `None` unless its operating system runs.
    pub fn uptime(&self) -> Option<Uptime> {
        self.state().uptimes.current()
    }

    /// Waits until its operating system runs.
    pub async fn up(&self) -> Uptime {
        self.wait_for(|state| state.uptimes.current()).await
    }

    /// Each time that its operating system went down, oldest first.
    pub fn outages(&self) -> Vec<Outage> {
        self.state().uptimes.outages.clone()
    }
}

/// The most of these servers that were down at one moment, in outages that began at `since` or later.
pub fn most_down_together<'a>(
    servers: impl IntoIterator<Item = &'a Server>,
    since: Instant,
) -> usize {
    let outages = servers.into_iter().flat_map(Server::outages);
    let outages: Vec<_> = outages.filter(|outage| outage.from >= since).collect();
    let down_at = |moment| {
        let covers = |it: &&Outage| it.from <= moment && it.until.is_none_or(|end| moment < end);
        outages.iter().filter(covers).count()
    };
    outages.iter().map(|outage| down_at(outage.from)).max().unwrap_or(0)
}
