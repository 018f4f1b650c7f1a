//! The gateway's command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;

use crate::custody::HostScope;
use crate::ignored::Ignored;
use crate::metal3::ImageMode;
use crate::{sriov, webhook};

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How to reach the cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, env = "RACKWRIGHT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Serve the resources of this namespace only
    // Cluster API's contract asks for the alias.
    #[arg(long, alias = "namespace")]
    #[arg(env = "RACKWRIGHT_WATCH_NAMESPACE", value_name = "NAMESPACE")]
    pub watch_namespace: Option<String>,

    /// Serve only the BareMetalHosts whose labels match, such as "rack in (a,b)"
    #[arg(long, env = "RACKWRIGHT_HOST_SELECTOR", value_name = "SELECTOR")]
    pub(crate) host_selector: Option<HostScope>,

    /// Report what would be done about each host, and write nothing
    #[arg(long, env = "RACKWRIGHT_OBSERVE", value_parser = BoolishValueParser::new())]
    pub observe: bool,

    /// Who builds a PreprovisioningImage for each host
    #[arg(
        long,
        env = "RACKWRIGHT_PREPROVISIONING_IMAGES",
        value_name = "BUILDER",
        default_value = "off"
    )]
    pub(crate) preprovisioning_images: ImageMode,

    /// Where gateways keep their Lease [default: the client's namespace]
    #[arg(long, env = "RACKWRIGHT_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    pub lease_namespace: Option<String>,

    /// How long a silent gateway stays the leader
    #[arg(long, env = "RACKWRIGHT_LEASE_DURATION", value_name = "DURATION", default_value = "15s", value_parser = period)]
    pub lease_duration: Duration,

    /// How often an unchanged resource is sent again
    #[arg(long, env = "RACKWRIGHT_RESYNC_INTERVAL", value_name = "DURATION", default_value = "10m", value_parser = period)]
    pub resync_interval: Duration,

    #[command(flatten)]
    pub(crate) ignored: Ignored,

    #[command(flatten)]
    pub(crate) webhook: webhook::Options,

    #[command(flatten)]
    pub(crate) sriov: sriov::deploy::Options,
}

fn period(text: &str) -> Result<Duration> {
    let period = humantime::parse_duration(text)?;
    ensure!((1..=24 * 60 * 60).contains(&period.as_secs()), "must be between 1s and 24h");
    Ok(period)
}
