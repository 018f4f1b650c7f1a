//! The service's settings.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rackwright_mesh::{Role, parse_duration};
use rackwright_store::Backoff;
use tonic::transport::Uri;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Inventory")]
pub struct Options {
    /// Where to listen for agents
    #[arg(
        long,
        env = "RACKWRIGHT_AGENT_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    pub agent_listen: SocketAddr,

    /// How agents reach that listener, such as https://192.0.2.1:7701 [default: its address]
    #[arg(long, env = "RACKWRIGHT_AGENT_URL", value_name = "URL")]
    pub agent_url: Option<Uri>,

    /// PEM certificates to trust for BMCs, besides the system's
    #[arg(long, env = "RACKWRIGHT_BMC_CA_FILE", value_name = "FILE")]
    pub bmc_ca_file: Option<PathBuf>,

    /// How many hosts may have a step under way at once
    #[arg(long, env = "RACKWRIGHT_PARALLEL_STEPS", value_name = "N", default_value = "4096")]
    pub parallel_steps: NonZeroUsize,

    /// How many hosts that boot by iPXE may be inspected, deployed or cleaned at once
    #[arg(long, env = "RACKWRIGHT_PROVISIONING_LIMIT", value_name = "N", default_value = "20")]
    pub provisioning_limit: NonZeroUsize,

    /// How many deploys of one image may fail before a host waits for `rackwright retry`; 0 for no limit
    #[arg(
        long,
        env = "RACKWRIGHT_MAX_PROVISIONING_RETRIES",
        value_name = "N",
        default_value = "5"
    )]
    pub max_provisioning_retries: u32,

    /// The services that a host waits for before it is provisioned or powered on
    #[arg(
        long,
        env = "RACKWRIGHT_GATES",
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "firmware"
    )]
    pub gates: Vec<Gate>,

    #[command(flatten)]
    pub timing: Timing,

    #[command(flatten)]
    pub events: crate::events::Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Gate {
    None,
    Firmware,
}

#[derive(Clone, Copy, Debug, clap::Args)]
#[group(skip)]
pub struct Timing {
    /// How often the power of a settled host is read
    #[arg(long, env = "RACKWRIGHT_POLL_INTERVAL", value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
    pub poll_interval: Duration,

    /// The same while the host's BMC sends events, if that is longer
    #[arg(long, env = "RACKWRIGHT_LISTENING_POLL_INTERVAL", value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    pub listening_poll_interval: Duration,

    /// How long an operating system gets to shut down before its power is cut
    #[arg(long, env = "RACKWRIGHT_SOFT_OFF_TIMEOUT", value_name = "TIME", default_value = "180s", value_parser = parse_duration)]
    pub soft_off_timeout: Duration,

    /// How long a BMC gets to carry out any other power change
    #[arg(long, env = "RACKWRIGHT_POWER_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
    pub power_timeout: Duration,

    /// How long a host gets from power-on until its agent calls
    #[arg(long, env = "RACKWRIGHT_BOOT_TIMEOUT", value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    pub boot_timeout: Duration,

    /// How long a running agent may be silent
    #[arg(long, env = "RACKWRIGHT_AGENT_TIMEOUT", value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    pub agent_timeout: Duration,

    /// How long a download, a RAID change or an agent's task may take; for cleaning, without progress
    #[arg(long, env = "RACKWRIGHT_TASK_TIMEOUT", value_name = "TIME", default_value = "3h", value_parser = parse_duration)]
    pub task_timeout: Duration,

    /// The longest pause after a host's first failure; it doubles with each further one
    #[arg(long, env = "RACKWRIGHT_FIRST_BACKOFF", value_name = "TIME", default_value = "10s", value_parser = parse_duration)]
    pub first_backoff: Duration,

    /// The longest pause after any failure
    #[arg(long, env = "RACKWRIGHT_LONGEST_BACKOFF", value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    pub longest_backoff: Duration,

    /// The least time for which a deleted host's cleaning and power-off are tried
    #[arg(long, env = "RACKWRIGHT_DELETION_PATIENCE", value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    pub deletion_patience: Duration,
}

impl Options {
    pub(crate) fn agent_url(&self, listening: SocketAddr, scheme: &str) -> Result<String> {
        rackwright_mesh::public_url("--agent-url", self.agent_url.as_ref(), listening, scheme)
    }
}

impl Gate {
    pub(crate) fn keeper(self) -> Option<Role> {
        match self {
            Self::None => None,
            Self::Firmware => Some(Role::Firmware),
        }
    }
}

impl Timing {
    pub(crate) fn backoff(&self) -> Backoff {
        Backoff { first: self.first_backoff, longest: self.longest_backoff }
    }
}
