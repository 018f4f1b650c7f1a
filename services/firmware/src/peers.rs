//! What is known of the hosts in inventory, and of this service's claims in maintenance.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt};
use rackwright_claims::{ClaimSight, Owner, on_host};
use rackwright_mesh::Channel;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::Notice;
use rackwright_store::{Edit, Error, Key, Known, News, Proto};

use crate::State;
use crate::digest::hash;
use crate::record::FirmwareRecord;

pub const NAME: &str = "firmware";

/// Writes that wait together share one sync to disk.
pub const AT_ONCE: usize = 64;
pub const PAUSE_AFTER_FAILED_SAVE: Duration = Duration::from_secs(5);

/// The services that this one calls.
#[derive(Clone)]
pub struct Peers {
    pub inventory: Channel,
    pub image: Channel,
    pub maintenance: Channel,
}

#[derive(Clone, Default, PartialEq)]
pub struct HostSight {
    pub metadata: Arc<Metadata>,
    pub has_bmc: bool,
    pub phase: Phase,
    pub powered_on: bool,
    pub paused: bool,
    /// It is being deleted or detached, so nothing new is begun.
    pub leaving: bool,
    /// A user has it powered off, held off or rebooted.
    pub taken_down: bool,
    /// Why its BMC cannot be used.
    pub inaccessible: Option<String>,
    pub gate: Gate,
    pub retry_id: String,
}

/// Stands for the time in which a host is neither switched, restarted nor put to another use.
#[derive(Clone, Copy, PartialEq)]
pub struct Run(u64);

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Phase {
    /// Preparing or available.
    Idle,
    Installed,
    #[default]
    Other,
}

#[derive(Clone, PartialEq)]
pub struct Firmware;

impl Owner for Firmware {
    const NAME: &str = NAME;
}

impl HostSight {
    /// Each power-on has its own passage of the gate.
    pub fn run(&self) -> Run {
        Run(hash((self.phase, self.powered_on, &self.gate.passage_id)))
    }
}

impl From<Host> for HostSight {
    fn from(host: Host) -> Self {
        let (spec, status) = (host.spec.unwrap_or_default(), host.status.unwrap_or_default());
        let Metadata { namespace, name, uid, origin, labels, create_time, delete_time, .. } =
            host.metadata.unwrap_or_default();
        let phase = match status.state() {
            HostState::Preparing | HostState::Available if !spec.externally_provisioned => {
                Phase::Idle
            }
            HostState::Provisioned | HostState::ExternallyProvisioned => Phase::Installed,
            _ => Phase::Other,
        };
        let inaccessible = match (status.state(), status.error_type()) {
            _ if status.operational_status() == OperationalStatus::Detached => {
                Some("the host is detached".into())
            }
            (
                _,
                ErrorType::Registration
                | ErrorType::ProvisionedRegistration
                | ErrorType::PowerManagement,
            ) => Some(status.error_message.clone()),
            (HostState::Unspecified | HostState::Unmanaged | HostState::Registering, _) => {
                Some(String::new())
            }
            _ => None,
        };
        let is_open = |it: &Reboot| it.hold || !status.completed_reboots.contains(&it.id);
        let taken_down = !spec.online || spec.reboots.iter().any(is_open);
        let metadata =
            Metadata { namespace, name, uid, origin, labels, create_time, ..Metadata::default() };
        Self {
            metadata: metadata.into(),
            has_bmc: spec.bmc.is_some_and(|bmc| !bmc.address.is_empty()),
            phase,
            powered_on: status.powered_on,
            paused: spec.paused,
            leaving: delete_time.is_some() || spec.detach.is_some(),
            taken_down: taken_down && phase == Phase::Installed,
            inaccessible,
            gate: status.gates.into_iter().find(|gate| gate.keeper == NAME).unwrap_or_default(),
            retry_id: status.retry_order_id,
        }
    }
}

/// Passive, so it waits for a window that reboots anyway, whose drain is enough.
pub fn claim_for(host: &Key) -> ClaimSpec {
    ClaimSpec {
        reason: "firmware changes wait for a reboot".into(),
        drain: Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() }),
        reboot: true,
        passive: true,
        timing: Timing::BeforeReboot.into(),
        ..on_host(NAME, host)
    }
}

/// Gives each host that has a BMC a record, and has the plan look at each change.
pub async fn follow_hosts(state: Arc<State>, inventory: Channel) {
    let (sender, changed) = mpsc::unbounded();
    let open = || {
        let mut client = HostServiceClient::new(inventory.clone());
        async move { client.watch_hosts(WatchHostsRequest::default()).await }
    };
    let unwrap = |it: WatchHostsResponse| Notice {
        change: it.change(),
        resource: it.host,
        cursor: it.cursor,
    };
    let tell = |news| {
        state.hosts_changed.notify_one();
        let keys = match news {
            News::Changed(key, _) => vec![key],
            News::All => {
                state.waker.wake_all();
                state.hosts.keys()
            }
        };
        keys.into_iter().for_each(|key| _ = sender.unbounded_send(key));
    };
    let take_up = |key: Key| _ = sender.unbounded_send(key);
    let taking_shares = state.store().follow_shares(|| {
        state.hosts_changed.notify_one();
        state.hosts.keys().into_iter().for_each(take_up);
    });
    // A record that another site has just let go may be behind the host already.
    let taking_records = async {
        while state.store().leases().is_some() {
            let (_, mut changes) = state.firmware.snapshot();
            state.hosts.keys().into_iter().for_each(take_up);
            while let Ok(change) = changes.next().await {
                take_up(change.key().clone());
            }
        }
    };
    let recording =
        changed.for_each_concurrent(AT_ONCE, |key| follow_host(state.clone(), key)).boxed();
    tokio::join!(
        state.hosts.follow("the hosts", open, unwrap, tell),
        taking_shares,
        taking_records,
        recording
    );
}

async fn follow_host(state: Arc<State>, key: Key) {
    let decide = |record: Option<&FirmwareRecord>| {
        Ok::<_, Error>(match state.hosts.get(&key) {
            // Another replica may have seen more of the host.
            _ if !state.has_host(&key) => Edit::Keep,
            Known::Absent => Edit::Remove,
            Known::Present(host) if host.has_bmc || record.is_some() => {
                let same = record.filter(|record| record.metadata.uid == host.metadata.uid);
                let metadata = Proto(Metadata::clone(&host.metadata));
                Edit::Put(FirmwareRecord { metadata, ..same.cloned().unwrap_or_default() })
            }
            _ => Edit::Keep,
        })
    };
    while let Err(error) = state.firmware.update(&key, decide).await {
        tracing::error!(host = %key, %error, "cannot save");
        tokio::time::sleep(PAUSE_AFTER_FAILED_SAVE).await;
    }
    state.waker.wake(&key);
}

/// A claim whose host is gone is renewed by nobody, and so expires.
pub async fn follow_claims(state: Arc<State>) {
    let tell = |news: News<Arc<ClaimSight>>| match news {
        News::All => state.waker.wake_all(),
        News::Changed(_, claim) => claim.host().iter().for_each(|host| state.waker.wake(host)),
    };
    state.claims.follow(tell).await;
}
