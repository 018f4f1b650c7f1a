//! The service's settings.

use std::time::Duration;

use rackwright_mesh::parse_duration;

#[derive(Clone, Copy, Debug, clap::Args)]
#[group(id = "rollout")]
pub struct Options {
    /// How long a rollout and its policies and charts must stay unchanged before it begins
    #[arg(long, env = "RACKWRIGHT_ROLLOUT_GATHER_TIME", value_name = "DURATION")]
    #[arg(default_value = "10s", value_parser = parse_duration)]
    pub rollout_gather_time: Duration,
}
