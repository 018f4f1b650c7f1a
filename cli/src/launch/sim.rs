//! `rackwright sim`: simulated servers and a cloud agent to point the services at.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use rackwright_mesh::files;
use rackwright_sim::moc::{self, CloudAgent};
use rackwright_sim::{
    Drive, Fault, FileServer, OsImage, Rack, RackOptions, Replay, Shape, Vendor, write_boot_image,
};

use super::{ProcessOptions, socket_address};
use crate::output::{self, count};

#[derive(clap::Args)]
pub struct Sim {
    /// How many servers
    #[arg(long, env = "RACKWRIGHT_HOSTS", value_name = "N", default_value_t = 3)]
    hosts: usize,

    /// Where all their BMCs answer
    #[arg(long, env = "RACKWRIGHT_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:0", value_parser = socket_address)]
    listen: SocketAddr,

    /// Where to write their BareMetalHosts and Secrets, once they are listening
    #[arg(long, env = "RACKWRIGHT_MANIFESTS", value_name = "FILE")]
    manifests: PathBuf,

    /// Write a stand-in boot image here, for `up --boot-image`, and serve a sample OS image
    #[arg(long, env = "RACKWRIGHT_SIM_BOOT_IMAGE", value_name = "DIR")]
    boot_image: Option<PathBuf>,

    /// Whose quirks the BMCs have
    #[arg(long, env = "RACKWRIGHT_VENDOR", default_value_t = Vendor::default())]
    #[arg(value_parser = PossibleValuesParser::new(Vendor::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse::<Vendor>()))]
    vendor: Vendor,

    /// Serve HTTPS with a self-signed certificate
    #[arg(long, env = "RACKWRIGHT_SIM_TLS", value_parser = BoolishValueParser::new())]
    tls: bool,

    /// Also serve IPMI, on a free UDP port for each host, and name that in the manifests
    #[arg(long, env = "RACKWRIGHT_SIM_IPMI", value_parser = BoolishValueParser::new())]
    ipmi: bool,

    /// Delay every request
    #[arg(long, env = "RACKWRIGHT_LATENCY", value_name = "DURATION", default_value = "0s")]
    #[arg(value_parser = humantime::parse_duration)]
    latency: Duration,

    /// How long a server takes to power on or off
    #[arg(long, env = "RACKWRIGHT_POWER_TIME", value_name = "DURATION", default_value = "0s")]
    #[arg(value_parser = humantime::parse_duration)]
    power_time: Duration,

    /// How long its firmware runs before it boots anything
    #[arg(long, env = "RACKWRIGHT_BOOT_TIME", value_name = "DURATION", default_value = "0s")]
    #[arg(value_parser = humantime::parse_duration)]
    boot_time: Duration,

    /// Make every server misbehave in this way; may be repeated
    #[arg(long, env = "RACKWRIGHT_FAULT", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Fault::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse::<Fault>()))]
    fault: Vec<Fault>,

    /// Stands for DHCP: the iPXE script that a server fetches when it boots by PXE, such as the
    /// image service's /boot.ipxe
    #[arg(long, env = "RACKWRIGHT_NETWORK_BOOT_URL", value_name = "URL")]
    network_boot_url: Option<String>,

    /// Give each server a RAID controller with this many flash drives of 960 GB
    #[arg(long, env = "RACKWRIGHT_SIM_RAID_DRIVES", value_name = "N", default_value_t = 0)]
    raid_drives: u8,

    /// How many GPUs each server has
    #[arg(long, env = "RACKWRIGHT_SIM_GPUS", value_name = "N", default_value_t = 0)]
    gpus: usize,

    /// Keep the disks here, as sparse files [default: a temporary directory]
    #[arg(long, env = "RACKWRIGHT_DISK_DIR", value_name = "DIR")]
    disk_dir: Option<PathBuf>,

    /// Also serve a recorded BMC (JSON: path to body) on a free port, as host replay-N; may be
    /// repeated
    #[arg(long, env = "RACKWRIGHT_REPLAY", value_name = "FILE")]
    replay: Vec<PathBuf>,

    /// Also run a MOC cloud agent, with --latency and --boot-time, and write its login Secret here
    #[arg(long, env = "RACKWRIGHT_SIM_MOC_SECRET", value_name = "FILE")]
    moc_secret: Option<PathBuf>,

    /// The name in the cloud agent's certificate
    #[arg(long, env = "RACKWRIGHT_SIM_MOC_HOST", value_name = "HOST")]
    #[arg(default_value = "127.0.0.1", requires = "moc_secret")]
    moc_host: String,

    /// Where the cloud agent serves resources
    #[arg(long, env = "RACKWRIGHT_SIM_MOC_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:0", value_parser = socket_address, requires = "moc_secret")]
    moc_listen: SocketAddr,

    /// Where the cloud agent takes logins
    #[arg(long, env = "RACKWRIGHT_SIM_MOC_LOGIN_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:0", value_parser = socket_address, requires = "moc_secret")]
    moc_login_listen: SocketAddr,

    /// How many virtual machines the cloud agent has room for [default: any number]
    #[arg(long, env = "RACKWRIGHT_SIM_MOC_CAPACITY", value_name = "N", requires = "moc_secret")]
    moc_capacity: Option<usize>,

    #[command(flatten)]
    process: ProcessOptions,
}

impl Sim {
    pub async fn run(self) -> Result<()> {
        let mut running = None;
        let start = async |_: &_| {
            running = Some(self.start().await?);
            Ok(())
        };
        self.process.run("sim", start).await
    }

    /// The servers answer until what this returns is dropped.
    async fn start(&self) -> Result<(Rack, Vec<Replay>, Option<Samples>, Option<CloudAgent>)> {
        let rack = Rack::start(RackOptions {
            hosts: self.hosts,
            listen: self.listen,
            tls: self.tls,
            ipmi: self.ipmi,
            vendor: self.vendor,
            shape: Shape {
                raid_drives: vec![Drive::ssd(960_000_000_000); self.raid_drives.into()],
                gpus: self.gpus,
                ..Shape::default()
            },
            network_boot_url: self.network_boot_url.clone(),
            disk_dir: self.disk_dir.clone(),
            latency: self.latency,
            faults: self.fault.clone(),
            power_time: self.power_time,
            boot_time: self.boot_time,
            ..RackOptions::default()
        })
        .await?;
        output::print(format!("redfish: {} ({})", rack.url(), count(self.hosts, "host")))?;

        let (mut manifests, mut replays) = (rack.manifests(), Vec::new());
        for (index, recording) in self.replay.iter().enumerate() {
            let (name, replay) = (format!("replay-{index}"), Replay::start(recording).await?);
            output::print(format!("{name}: {} ({})", replay.url(), recording.display()))?;
            manifests += &replay.manifests(&name, None);
            replays.push(replay);
        }
        let mut samples = None;
        if let Some(directory) = &self.boot_image {
            let Samples { url, image, .. } = samples.insert(Samples::start(directory).await?);
            output::print(format!("boot image: {}", directory.display()))?;
            output::print(format!("image url: {url}\nimage checksum: {}", image.sha256))?;
        }
        let cloud_agent = self.start_cloud_agent().await?;
        files::write_private(&self.manifests, manifests.as_bytes())
            .with_context(|| format!("cannot write {}", self.manifests.display()))?;
        output::print(format!("manifests: {}", self.manifests.display()))?;
        Ok((rack, replays, samples, cloud_agent))
    }

    async fn start_cloud_agent(&self) -> Result<Option<CloudAgent>> {
        let Some(secret) = &self.moc_secret else { return Ok(None) };
        let agent = CloudAgent::start(moc::Options {
            host: self.moc_host.clone(),
            listen: self.moc_listen,
            login_listen: self.moc_login_listen,
            latency: self.latency,
            capacity: self.moc_capacity.unwrap_or(usize::MAX),
            boot_time: self.boot_time,
            ..moc::Options::default()
        })
        .await?;
        files::write_private(secret, agent.login_secret().as_bytes())
            .with_context(|| format!("cannot write {}", secret.display()))?;
        let (host, port, login_port) = (agent.host(), agent.port(), agent.login_port());
        output::print(format!(
            "cloud agent: --moc-host {host} --moc-port {port} --moc-login-port {login_port}"
        ))?;
        output::print(format!("login secret: {}", secret.display()))?;
        Ok(Some(agent))
    }
}

/// What it takes to provision a simulated server.
pub(super) struct Samples {
    pub image: OsImage,
    pub url: String,
    files: FileServer,
}

impl Samples {
    const FILE: &str = "sample.raw";

    pub async fn start(boot_image: &Path) -> Result<Self> {
        place_boot_image(boot_image)
            .with_context(|| format!("cannot write a boot image to {}", boot_image.display()))?;
        let (files, image) = (FileServer::start().await?, OsImage::generate(Self::FILE)?);
        Ok(Self { url: files.put(Self::FILE, image.bytes.clone()), image, files })
    }

    pub fn downloads(&self) -> u64 {
        self.files.downloads(Self::FILE)
    }
}

/// Leaves a boot image that is there already, which may be a real one.
fn place_boot_image(directory: &Path) -> std::io::Result<()> {
    if directory.join("vmlinuz").try_exists()? { Ok(()) } else { write_boot_image(directory) }
}
