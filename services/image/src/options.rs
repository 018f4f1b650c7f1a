//! The service's settings.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use url::Url;

const LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const CACHE_GIB: u64 = 50;
const LIFETIME_HOURS: u64 = 4;
const LONGEST_LIFETIME: Duration = Duration::from_hours(365 * 24);

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where to serve images over HTTP. A free port, once taken, is kept across restarts
    #[arg(long, env = "RACKWRIGHT_IMAGE_LISTEN", value_name = "ADDR", default_value_t = LISTEN)]
    pub image_listen: SocketAddr,

    /// The URL at which BMCs reach that listener [default: its own address]
    #[arg(long, env = "RACKWRIGHT_IMAGE_URL", value_name = "URL")]
    pub image_url: Option<Url>,

    /// The URL at which agents reach that listener [default: --image-url]
    #[arg(long, env = "RACKWRIGHT_IMAGE_AGENT_URL", value_name = "URL")]
    pub image_agent_url: Option<Url>,

    /// Directory with the agent's boot images, as scripts/build-boot-image writes it
    #[arg(long, env = "RACKWRIGHT_BOOT_IMAGE", value_name = "DIR")]
    pub boot_image: Option<PathBuf>,

    /// Boot hosts by iPXE. Their DHCP server must name /boot.ipxe at --image-agent-url
    #[arg(long, env = "RACKWRIGHT_NETWORK_BOOT")]
    pub network_boot: bool,

    /// The most that cached OS images may take up
    #[arg(
        long,
        env = "RACKWRIGHT_IMAGE_CACHE_SIZE",
        value_name = "SIZE",
        default_value = format!("{CACHE_GIB}GiB"),
        value_parser = parse_size
    )]
    pub image_cache_size: u64,

    /// How long the URL of an image works after it was last asked for
    #[arg(
        long,
        env = "RACKWRIGHT_URL_LIFETIME",
        value_name = "DURATION",
        default_value = format!("{LIFETIME_HOURS}h"),
        value_parser = parse_lifetime
    )]
    pub url_lifetime: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            image_listen: LISTEN,
            image_url: None,
            image_agent_url: None,
            boot_image: None,
            network_boot: false,
            image_cache_size: ByteSize::gib(CACHE_GIB).as_u64(),
            url_lifetime: Duration::from_hours(LIFETIME_HOURS),
        }
    }
}

fn parse_size(text: &str) -> Result<u64, String> {
    text.parse().map(|size: ByteSize| size.as_u64())
}

fn parse_lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = humantime::parse_duration(text)?;
    anyhow::ensure!(
        (Duration::from_secs(1)..=LONGEST_LIFETIME).contains(&lifetime),
        "it must be between a second and a year"
    );
    Ok(lifetime)
}
