//! The service's settings.

use std::num::NonZeroUsize;
use std::time::Duration;

use rackwright_mesh::parse_duration;
use rackwright_moc::Address;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The MOC cloud agent, by the name in its certificate
    #[arg(long, env = "RACKWRIGHT_MOC_HOST", value_name = "HOST")]
    pub moc_host: Option<String>,

    /// The cloud agent's port for resources
    #[arg(long, env = "RACKWRIGHT_MOC_PORT", value_name = "PORT", default_value = "55000")]
    pub moc_port: u16,

    /// The cloud agent's port for logins
    #[arg(long, env = "RACKWRIGHT_MOC_LOGIN_PORT", value_name = "PORT", default_value = "65000")]
    pub moc_login_port: u16,

    /// Speak plaintext and do not log in, for a cloud agent in debug mode
    #[arg(long, env = "RACKWRIGHT_MOC_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    pub moc_plaintext: bool,

    /// How many calls for virtual machines the cloud agent gets at once
    #[arg(long, env = "RACKWRIGHT_MOC_PARALLEL", value_name = "N", default_value = "64")]
    pub moc_parallel: NonZeroUsize,

    /// How long the cloud agent may take to create or delete something
    #[arg(long, env = "RACKWRIGHT_MOC_TIMEOUT", value_name = "DURATION", default_value = "15m", value_parser = parse_duration)]
    pub moc_timeout: Duration,

    /// How long a creation that got no answer may take to show at the cloud agent
    #[arg(long, env = "RACKWRIGHT_MOC_SETTLE_TIME", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    pub moc_settle_time: Duration,

    /// How often the cloud agent is asked about something that is settled
    #[arg(long, env = "RACKWRIGHT_MOC_REFRESH_INTERVAL", value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    pub moc_refresh_interval: Duration,
}

impl Options {
    pub(crate) fn address(&self) -> Option<Address> {
        let host = self.moc_host.as_deref().map(str::trim).filter(|host| !host.is_empty())?;
        Some(Address { host: host.into(), port: self.moc_port, login_port: self.moc_login_port })
    }
}
