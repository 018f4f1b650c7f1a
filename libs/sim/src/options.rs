//! What a rack is made of.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crate::{Error, Fault, Vendor};

/// The settings of a [`crate::Rack`].
#[derive(Clone, Debug)]
pub struct RackOptions {
    /// How many servers.
    pub hosts: usize,
    /// Where all their BMCs answer. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// Each BMC has a loopback address of its own, from 127.1.0.0 up, so that a client can share no
    /// connection between them. Of `listen`, only the port counts then.
    pub own_addresses: bool,
    /// Serves HTTPS with a self-signed certificate.
    pub tls: bool,
    /// Each BMC also answers IPMI, on a free UDP port, and its manifests name that.
    pub ipmi: bool,
    /// Whose quirks the BMCs have.
    pub vendor: Vendor,
    /// The parts of each server.
    pub shape: Shape,
    /// Keeps the disks here, to outlive the rack. Otherwise they are temporary.
    pub disk_dir: Option<PathBuf>,
    /// Stands for DHCP: the iPXE script that a server fetches when it boots by PXE.
    pub network_boot_url: Option<String>,
    /// Added to every request.
    pub latency: Duration,
    /// Injected into the whole rack from the start.
    pub faults: Vec<Fault>,
    /// How long a server is `PoweringOn` or `PoweringOff`.
    pub power_time: Duration,
    /// How long the firmware runs before it boots anything.
    pub boot_time: Duration,
    /// If set, writes answer 202 and take effect after this long.
    pub task_time: Option<Duration>,
    /// How long an image takes to write, and what images and settings add to the next boot.
    pub flash_time: Duration,
    /// How long a restarting BMC is away.
    pub bmc_restart_time: Duration,
    /// Adds numbered BIOS settings to the 12 named ones, until there are this many.
    pub bios_attributes: usize,
    /// Whether images must be uploaded, because there is no `SimpleUpdate`.
    pub push_only: bool,
    /// Whether the RAID controller changes its volumes only during a boot.
    pub raid_on_reset: bool,
    /// How many sessions a BMC holds.
    pub session_slots: usize,
    /// How long a session may be idle.
    pub session_timeout: Duration,
    /// The most members on a page of a collection.
    pub page_size: usize,
    /// Whether `$expand` is offered.
    pub expand: bool,
    /// Whether a PATCH without `If-Match` gets 428.
    pub require_if_match: bool,
}

impl Default for RackOptions {
    fn default() -> Self {
        Self {
            hosts: 1,
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            own_addresses: false,
            tls: false,
            ipmi: false,
            vendor: Vendor::Generic,
            shape: Shape::default(),
            disk_dir: None,
            network_boot_url: None,
            latency: Duration::ZERO,
            faults: Vec::new(),
            power_time: Duration::ZERO,
            boot_time: Duration::ZERO,
            task_time: None,
            flash_time: Duration::from_millis(100),
            bmc_restart_time: Duration::from_millis(300),
            bios_attributes: 0,
            push_only: false,
            raid_on_reset: false,
            session_slots: 8,
            session_timeout: Duration::from_secs(1800),
            page_size: 50,
            expand: true,
            require_if_match: false,
        }
    }
}

impl RackOptions {
    /// Refuses what would not get a MAC or a name of its own, and a URL that cannot be fetched.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let limits = [
            ("hosts", self.hosts, 100_000),
            ("bios_attributes", self.bios_attributes, 10_000),
            ("cpus", self.shape.cpus, 16),
            ("gpus", self.shape.gpus, 16),
            ("raid_drives", self.shape.raid_drives.len(), 64),
            ("nics", self.shape.nics, 64),
            ("drives", self.shape.drives.len(), 26),
        ];
        let is_web = |url: url::Url| matches!(url.scheme(), "http" | "https");
        if self.network_boot_url.as_ref().is_some_and(|url| !url.parse().is_ok_and(is_web)) {
            return Err(Error::NetworkBootUrl);
        }
        match limits.into_iter().find(|(_, value, limit)| value > limit) {
            Some((option, value, limit)) => Err(Error::TooMany { option, value, limit }),
            None => Ok(()),
        }
    }
}

/// The parts of a server.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Sockets, each with 8 cores, 16 threads and 32 GiB of memory.
    pub cpus: usize,
    /// Network ports. The first is the boot port.
    pub nics: usize,
    /// `/dev/sda`, `/dev/sdb` and so on.
    pub drives: Vec<Drive>,
    /// `Disk.0`, `Disk.1` and so on, of the controller `RAID.1`. Without any, there is no such
    /// controller.
    pub raid_drives: Vec<Drive>,
    /// Graphics processors.
    pub gpus: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            cpus: 2,
            nics: 1,
            drives: vec![Drive::ssd(64 << 30)],
            raid_drives: Vec::new(),
            gpus: 0,
        }
    }
}

/// A SATA drive with 512-byte sectors.
#[derive(Clone, Copy, Debug)]
pub struct Drive {
    /// Its capacity.
    pub size_bytes: u64,
    /// Whether it spins.
    pub rotational: bool,
}

impl Drive {
    /// A flash drive.
    pub fn ssd(size_bytes: u64) -> Self {
        Self { size_bytes, rotational: false }
    }

    /// A spinning drive.
    pub fn hdd(size_bytes: u64) -> Self {
        Self { size_bytes, rotational: true }
    }
}
