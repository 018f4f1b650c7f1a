//! Which connection a call takes, and when a connection is given up.
//!
//! A channel has a home, and stays there as long as that connection lasts. So what follows a watch
//! reaches the process that the watch came from, and replicas share clients, not single calls.
//!
//! No timeout can tell a dead server from a slow one. A second connection can: the silent one is
//! given up as soon as another answers, be it at another address or behind the same one.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, ready};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::dial::{Dialer, Link, PING_AFTER, Unreachable};
use crate::pulse::Pulse;

/// A ping has then gone unanswered for a second.
const SUSPECT_AFTER: Duration = PING_AFTER.saturating_add(Duration::from_secs(1));
/// A server that was only held up answers the old connection about when it answers the new one.
const LAST_CHANCE: Duration = Duration::from_millis(500);
const SEARCH_PAUSE: Duration = Duration::from_millis(250);

/// Shared, so that a thousand calls wait for one connection.
type Dialing = Shared<BoxFuture<'static, Result<Link, Unreachable>>>;
type Slot = Mutex<Option<Dialing>>;

pub(crate) struct Balancer {
    dialer: Arc<Dialer>,
    home: Slot,
    /// For calls that the home has answered with UNAVAILABLE.
    detour: Slot,
}

impl Balancer {
    pub fn new(dialer: Dialer) -> Arc<Self> {
        Arc::new(Self { dialer: Arc::new(dialer), home: Slot::default(), detour: Slot::default() })
    }

    /// The connection for a call which those at `declined` have answered with UNAVAILABLE.
    pub async fn link(self: &Arc<Self>, declined: &[SocketAddr]) -> Result<Link, Unreachable> {
        let dialing = if declined.is_empty() || !self.dialer.addresses.are_several().await {
            self.fill(&self.home, &[])
        } else {
            self.fill(&self.detour, declined)
        };
        dialing.await
    }

    pub fn make_home(&self, link: Link) {
        let dialing = ready(Ok(link)).boxed().shared();
        // Polled, so that `peek` sees it.
        dialing.clone().now_or_never();
        *self.home.lock() = Some(dialing);
    }

    /// Sends no more calls over a connection. Those under way may finish.
    pub fn retire(&self, pulse: &Arc<Pulse>) {
        for slot in [&self.home, &self.detour] {
            slot.lock().take_if(
                |it| matches!(it.peek(), Some(Ok(link)) if Arc::ptr_eq(&link.pulse, pulse)),
            );
        }
    }

    fn fill(self: &Arc<Self>, slot: &Slot, shunned: &[SocketAddr]) -> Dialing {
        let serves = |link: &Link| !link.pulse.has_ended() && !shunned.contains(&link.address);
        let mut slot = slot.lock();
        if let Some(dialing) = &*slot
            && dialing.peek().is_none_or(|outcome| outcome.as_ref().is_ok_and(serves))
        {
            return dialing.clone();
        }
        let (dialer, balancer) = (self.dialer.clone(), Arc::downgrade(self));
        let shunned = shunned.to_vec();
        let dialing = async move {
            let link = dialer.dial(&shunned).await?;
            guard(&link, dialer, balancer);
            Ok(link)
        };
        let dialing = dialing.boxed().shared();
        // It goes on though its caller gives up.
        tokio::spawn(dialing.clone().map(drop));
        slot.insert(dialing).clone()
    }

    fn replace(&self, lost: &Arc<Pulse>, successor: Link) {
        self.retire(lost);
        if self.home.lock().is_none() {
            self.make_home(successor);
        }
    }
}

/// Looks after a connection until it closes. Its watches may outlive the balancer.
fn guard(link: &Link, dialer: Arc<Dialer>, balancer: Weak<Balancer>) {
    let (address, pulse) = (link.address, link.pulse.clone());
    tokio::spawn(async move {
        let successor = tokio::select! {
            () = pulse.ended() => return,
            successor = successor(address, &pulse, &dialer) => successor,
        };
        let (service, next) = (dialer.service, successor.address);
        tracing::warn!(%service, %address, %next, "leaving a connection that has fallen silent");
        if let Some(kept) = balancer.upgrade() {
            guard(&successor, dialer, balancer);
            kept.replace(&pulse, successor);
        }
        pulse.end();
    });
}

/// Returns once a new connection has answered while the old one has not.
async fn successor(address: SocketAddr, pulse: &Pulse, dialer: &Dialer) -> Link {
    loop {
        let heard = pulse.last_heard();
        let is_silent = || pulse.last_heard() == heard;
        sleep_until(heard.unwrap_or_else(Instant::now) + SUSPECT_AFTER).await;
        while is_silent() {
            let Ok(link) = dialer.dial(&[address]).await else {
                sleep(SEARCH_PAUSE).await;
                continue;
            };
            sleep(LAST_CHANCE).await;
            if is_silent() {
                return link;
            }
        }
    }
}
