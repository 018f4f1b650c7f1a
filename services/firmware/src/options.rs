//! The service's settings.

use std::time::Duration;

use rackwright_mesh::parse_duration;

#[derive(Clone, Copy, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How often BIOS settings and versions are read; five times as often while a change waits
    #[arg(long, env = "RACKWRIGHT_FIRMWARE_REFRESH", value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    pub firmware_refresh: Duration,

    /// How often they are read on a host of which nothing is wanted
    #[arg(long, env = "RACKWRIGHT_IDLE_FIRMWARE_REFRESH", value_name = "TIME", default_value = "1h", value_parser = parse_duration)]
    pub idle_firmware_refresh: Duration,

    /// How long an image's download, or a BMC's work on it, may take
    #[arg(long, env = "RACKWRIGHT_FLASH_TIMEOUT", value_name = "TIME", default_value = "1h", value_parser = parse_duration)]
    pub flash_timeout: Duration,

    /// How long a change may take to show once its host or BMC is restarted, and a BMC may be away
    #[arg(long, env = "RACKWRIGHT_VERIFY_TIMEOUT", value_name = "TIME", default_value = "20m", value_parser = parse_duration)]
    pub verify_timeout: Duration,

    /// How long a BMC may lag behind a host that has finished booting
    #[arg(long, env = "RACKWRIGHT_FIRMWARE_SETTLE_TIME", value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    pub firmware_settle_time: Duration,
}
