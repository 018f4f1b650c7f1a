//! One server with its BMC: its state, and what a test can ask of it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use parking_lot::{Mutex, MutexGuard};
use rackwright_proto::hardware::v1::Hardware;
use tokio::sync::Notify;

use crate::boot::{BootOverride, Guest};
use crate::events::Events;
use crate::fault::Conditions;
use crate::firmware::{Controller, Settings, Versions};
use crate::hold::{Discarded, Gates};
use crate::identity::{Identity, device_name};
use crate::manifests::Enrolment;
use crate::power::Supply;
use crate::rack::Site;
use crate::raid::Raid;
use crate::redfish::{Refusal, Sessions, Tasks};
use crate::uptime::Uptimes;
use crate::{
    Component, Counts, Disk, Error, Fault, Hold, HoldPoint, Power, Running, Status, Vendor,
};

/// A handle to a simulated server. Cheap to clone.
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    identity: Identity,
    site: Arc<Site>,
    conditions: Mutex<Conditions>,
    password: Mutex<String>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    pub supply: Supply,
    pub running: Running,
    pub uptimes: Uptimes,
    pub boot_note: Option<String>,
    /// Replaces the built-in firmware.
    pub guest: Option<Arc<dyn Guest>>,
    pub boot: BootOverride,
    /// Written to the settings object; replaces `boot` at the next boot.
    pub pending_boot: Option<BootOverride>,
    pub http_boot_uri: Option<String>,
    pub secure_boot: bool,
    pub media: Media,
    pub second_media: Media,
    pub raid: Raid,
    pub events: Events,
    pub ipmi: Option<SocketAddr>,
    pub in_self_test: bool,
    pub versions: Versions,
    pub settings: Settings,
    pub bmc: Controller,
    pub sessions: Sessions,
    pub tasks: Tasks,
    pub gates: Gates,
    pub counts: Counts,
}

impl State {
    pub fn bios_version(&self) -> &str {
        self.versions.running(Component::Bios)
    }

    pub fn media_in(&self, tray: Tray) -> &Media {
        match tray {
            Tray::Boot => &self.media,
            Tray::Second => &self.second_media,
        }
    }

    pub fn media_in_mut(&mut self, tray: Tray) -> &mut Media {
        match tray {
            Tray::Boot => &mut self.media,
            Tray::Second => &mut self.second_media,
        }
    }

    /// An iLO changes nothing of the server's firmware while that runs.
    pub fn check_not_in_post(&self, vendor: Vendor) -> Result<(), Refusal> {
        let in_post = self.running == Running::Firmware || self.supply.power == Power::PoweringOn;
        if in_post && vendor == Vendor::Hpe {
            let id = "iLO.2.15.UnableToModifyDuringSystemPOST";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, id, "The system is in POST."));
        }
        Ok(())
    }
}

/// Which virtual CD drive. A server boots only from the first.
#[derive(Clone, Copy)]
pub(crate) enum Tray {
    Boot,
    Second,
}

/// A virtual CD drive.
#[derive(Default)]
pub(crate) struct Media {
    pub inserted: Option<String>,
    /// What was ejected last.
    pub previous: Option<String>,
    /// Nothing has been tried since that eject.
    pub just_ejected: bool,
}

impl Server {
    pub(crate) fn new(index: usize, site: Arc<Site>) -> Self {
        Self(Arc::new(Inner {
            identity: Identity(index),
            site,
            conditions: Mutex::default(),
            password: Mutex::new(Identity(index).password()),
            state: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    /// Such as `host-0`: the name of its BareMetalHost. Its Secret is `host-0-bmc`.
    pub fn name(&self) -> String {
        self.identity().name()
    }

    /// The user name of its BMC's only account.
    pub fn username(&self) -> String {
        self.identity().username()
    }

    /// The password that this account has now.
    pub fn password(&self) -> String {
        self.0.password.lock().clone()
    }

    /// Changes that password. Open sessions stay.
    pub fn set_password(&self, password: &str) {
        *self.0.password.lock() = password.to_owned();
    }

    /// The MAC of its first port.
    pub fn mac(&self) -> String {
        self.identity().mac(0)
    }

    /// The MACs of all its ports.
    pub fn macs(&self) -> Vec<String> {
        (0..self.site().options.shape.nics).map(|port| self.identity().mac(port)).collect()
    }

    /// Its SMBIOS UUID.
    pub fn uuid(&self) -> String {
        self.identity().uuid()
    }

    /// Such as `/redfish/v1/Systems/System.0`.
    pub fn system_path(&self) -> String {
        self.identity().path_in("Systems")
    }

    /// What goes into a BareMetalHost's `spec.bmc.address`.
    pub fn bmc_address(&self) -> String {
        const FIRST_OWN: u32 = std::net::Ipv4Addr::new(127, 1, 0, 0).to_bits();
        let (site, mut address) = (self.site(), self.site().address);
        if site.options.own_addresses {
            address
                .set_ip(std::net::Ipv4Addr::from_bits(FIRST_OWN + self.identity().0 as u32).into());
        }
        format!("redfish-virtualmedia+{}://{address}{}", site.scheme(), self.system_path())
    }

    /// Such as `ipmi://127.0.0.1:40623`, if the rack has IPMI.
    pub fn ipmi_address(&self) -> Option<String> {
        self.state().ipmi.map(|address| format!("ipmi://{address}"))
    }

    /// Its Secret and BareMetalHost, as YAML that ends inside the host's `spec`.
    pub fn manifests(&self) -> String {
        let (options, mac) = (&self.site().options, self.mac());
        let enrolment = Enrolment {
            name: &self.name(),
            bmc_address: &self.ipmi_address().unwrap_or_else(|| self.bmc_address()),
            username: &self.username(),
            password: &self.password(),
            boot_mac: (options.shape.nics > 0).then_some(&mac),
            self_signed: options.tls,
        };
        enrolment.to_yaml()
    }

    /// What the agent finds when it inspects this server.
    pub fn hardware(&self) -> Hardware {
        self.identity().hardware(&self.site().options, self.state().bios_version())
    }

    /// One of its disks; 0 is `/dev/sda`.
    ///
    /// # Panics
    /// If it has no such disk.
    pub fn disk(&self, bay: usize) -> Disk {
        let site = self.site();
        let file = format!("{}-{}.img", self.name(), device_name(bay));
        Disk::new(site.disk_dir.join(file), site.options.shape.drives[bay].size_bytes)
    }

    /// All its disks.
    pub fn disks(&self) -> impl Iterator<Item = Disk> {
        (0..self.site().options.shape.drives.len()).map(|bay| self.disk(bay))
    }

    /// The URL in its virtual CD drive.
    pub fn media_url(&self) -> Option<String> {
        self.state().media.inserted.clone()
    }

    /// The URL in its second virtual CD drive. HPE and Supermicro have none.
    pub fn data_media_url(&self) -> Option<String> {
        self.state().second_media.inserted.clone()
    }

    /// Whether secure boot is switched on.
    pub fn secure_boot(&self) -> bool {
        self.state().secure_boot
    }

    /// False if it is set to boot by legacy BIOS.
    pub fn uefi(&self) -> bool {
        self.state().boot.mode == "UEFI"
    }

    /// How it is now.
    pub fn status(&self) -> Status {
        let state = self.state();
        Status {
            name: self.name(),
            power: state.supply.power,
            running: state.running,
            boot_note: state.boot_note.clone(),
            media_inserted: state.media.inserted.is_some(),
            open_sessions: state.sessions.open().count(),
            counts: state.counts,
        }
    }

    /// What has happened to it so far.
    pub fn counts(&self) -> Counts {
        self.state().counts
    }

    /// Waits until `condition` holds. A state that passes quickly can be missed; a count cannot.
    pub async fn wait_until(
        &self,
        limit: Duration,
        mut condition: impl FnMut(&Status) -> bool,
    ) -> Result<Status, Error> {
        let wait = async {
            loop {
                let changed = self.0.changed.notified();
                let status = self.status();
                if condition(&status) {
                    return status;
                }
                // A session's expiry is the one change that nothing announces.
                let expiry = self.state().sessions.next_expiry();
                match expiry {
                    Some(expiry) => _ = tokio::time::timeout_at(expiry, changed).await,
                    None => changed.await,
                }
            }
        };
        let timed_out = |_| Error::Timeout { limit, last: Box::new(self.status()) };
        tokio::time::timeout(limit, wait).await.map_err(timed_out)
    }

    /// Gives it a fault, on top of the rack's.
    pub fn inject(&self, fault: Fault) {
        self.0.conditions.lock().inject(fault);
    }

    /// Ends a fault of its own.
    pub fn clear(&self, fault: Fault) {
        self.0.conditions.lock().clear(fault);
        self.site().fault_cleared.notify_waiters();
    }

    /// Delays its requests, on top of the rack's latency.
    pub fn set_latency(&self, latency: Duration) {
        self.0.conditions.lock().latency = latency;
    }

    /// Stops it the next time that it gets to `point`.
    pub fn hold(&self, point: HoldPoint) -> Hold {
        self.state().gates.add(point)
    }

    /// Ends all sessions, as a restart of its BMC does.
    pub fn expire_sessions(&self) {
        self.update(|state| state.sessions.close_all());
    }

    /// Has `guest` run in place of the built-in firmware, from the next boot on.
    pub fn set_guest(&self, guest: impl Guest) {
        self.state().guest = Some(Arc::new(guest));
    }

    pub(crate) fn identity(&self) -> Identity {
        self.0.identity
    }

    pub(crate) fn site(&self) -> &Site {
        &self.0.site
    }

    pub(crate) fn vendor(&self) -> Vendor {
        self.site().options.vendor
    }

    pub(crate) fn conditions(&self) -> Conditions {
        let own = *self.0.conditions.lock();
        own.plus(*self.site().conditions.lock())
    }

    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.conditions().has(fault)
    }

    /// For reading, and for changes that no [`Status`] shows.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Changes the state, and wakes whoever waits for it.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.0.changed.notify_waiters();
        result
    }

    /// Waits until `find` finds something.
    pub(crate) async fn wait_for<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        loop {
            let changed = self.0.changed.notified();
            if let Some(found) = find(&self.state()) {
                return found;
            }
            changed.await;
        }
    }

    /// Waits at `point`, if the server is to be held there.
    pub(crate) async fn pass(&self, point: HoldPoint) -> Result<(), Discarded> {
        let gate = self.state().gates.take(point);
        match gate {
            Some(gate) => gate.pass().await,
            None => Ok(()),
        }
    }

    /// The same, where there is nothing that could be lost.
    pub(crate) async fn pause_at(&self, point: HoldPoint) {
        let (Ok(()) | Err(Discarded)) = self.pass(point).await;
    }
}
