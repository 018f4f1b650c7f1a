//! The service's settings.

use std::time::Duration;

use rackwright_cluster::Home;
use rackwright_mesh::parse_duration;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The cluster that Rackwright runs in. With one, windows wait for the gateway to mirror them.
    #[arg(skip)]
    pub home: Home,

    /// The node that runs Rackwright, which is maintained last
    #[arg(long, env = "RACKWRIGHT_OWN_NODE", value_name = "NAME")]
    pub own_node: Option<String>,

    /// How long after its last claim joined a window waits for more before it reboots
    #[arg(long, env = "RACKWRIGHT_GATHER_TIME", value_name = "TIME", default_value = "5s", value_parser = parse_duration)]
    pub gather_time: Duration,

    /// How long a host gets to restart, and then its node to be Ready
    #[arg(long, env = "RACKWRIGHT_REBOOT_TIMEOUT", value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    pub reboot_timeout: Duration,

    /// How long the history is kept
    #[arg(long, env = "RACKWRIGHT_HISTORY_RETENTION", value_name = "TIME", default_value = "90d", value_parser = parse_duration)]
    pub history_retention: Duration,
}
