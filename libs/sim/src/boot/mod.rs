//! What happens between power-on and power-off.

mod fetched;
mod firmware;
mod ipxe;
mod iso;
mod machine;
mod media;
mod system;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub(crate) use self::firmware::Firmware;
pub(crate) use self::media::MediaClient;
use crate::server::State;
use crate::{Running, Server, Vendor};

/// What runs on a server behind its BMC, such as a virtual machine. See [`Server::set_guest`].
pub trait Guest: Send + Sync + 'static {
    /// Runs one boot, and returns once [`Boot::powered_off`] has. The next boot waits for that.
    fn run(&self, boot: Boot) -> BoxFuture<'_, ()>;
}

/// What a server tries first. If that fails, it tries its disks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootSource {
    Disk,
    VirtualCd,
    /// PXE.
    Network,
    /// UEFI HTTP boot.
    Http,
}

/// One boot of a server.
#[derive(Clone)]
pub struct Boot {
    /// What to try first.
    pub source: BootSource,
    /// False for legacy BIOS.
    pub uefi: bool,
    /// What was in the virtual CD drive at power-on.
    pub media_url: Option<String>,
    /// Whether the firmware runs only what is signed.
    pub secure_boot: bool,
    /// The `HttpBootUri` that the BMC was given.
    pub http_boot_uri: Option<String>,
    /// The iPXE script that DHCP names. Without one, nothing answers a PXE boot.
    pub network_boot_url: Option<String>,
    /// The server, for its disks and MAC.
    pub server: Server,
    pub(crate) power_off: CancellationToken,
}

impl Boot {
    /// Waits for a power-off, a restart or the end of the rack.
    pub async fn powered_off(&self) {
        self.power_off.cancelled().await;
    }

    /// Says what is running, for the server's status.
    pub fn report(&self, running: Running) {
        self.while_powered(|state| {
            state.running = running;
            state.counts.agent_boots += u64::from(running == Running::Agent);
            match running {
                Running::OperatingSystem => {
                    state.uptimes.begin(state.counts.boots, &self.power_off)
                }
                _ => state.uptimes.end(),
            }
        });
    }

    /// Runs `change` unless this boot is over. The power cannot go while it runs.
    pub(crate) fn while_powered<T>(&self, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        self.server.update(|state| (!self.power_off.is_cancelled()).then(|| change(state)))
    }
}

/// Redfish's `BootSourceOverride*` properties, each one of the values that the vendor allows.
#[derive(Clone, Copy)]
pub(crate) struct BootOverride {
    pub target: &'static str,
    pub enabled: &'static str,
    pub mode: &'static str,
}

impl Default for BootOverride {
    fn default() -> Self {
        Self { target: "None", enabled: "Disabled", mode: "UEFI" }
    }
}

impl BootOverride {
    /// The source for a boot that starts now, which uses up a `Once`.
    pub fn consume(&mut self, vendor: Vendor) -> BootSource {
        let source = match self.target {
            _ if self.enabled == "Disabled" => BootSource::Disk,
            "Pxe" => BootSource::Network,
            "UefiHttp" => BootSource::Http,
            target if target == vendor.media_target() => BootSource::VirtualCd,
            _ => BootSource::Disk,
        };
        if self.enabled == "Once" {
            *self = Self { mode: self.mode, ..Self::default() };
        }
        source
    }
}
