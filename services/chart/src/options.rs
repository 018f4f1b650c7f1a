//! The service's settings.

use std::path::PathBuf;
use std::time::Duration;

use rackwright_cluster::Home;
use rackwright_mesh::parse_duration;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where charts are applied. The launcher sets it.
    #[arg(skip)]
    pub home: Home,

    /// The helm program
    #[arg(long, env = "RACKWRIGHT_HELM", value_name = "PROGRAM", default_value = "helm")]
    pub helm: PathBuf,

    /// The directory that file:// repositories must be in
    #[arg(long, env = "RACKWRIGHT_CHART_DIR", value_name = "DIR", default_value = "/charts")]
    pub chart_dir: PathBuf,

    /// How often a repository is asked for a newer chart
    #[arg(long, env = "RACKWRIGHT_CHART_REFRESH_INTERVAL", value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub chart_refresh_interval: Duration,

    /// How long one run of helm may take
    #[arg(long, env = "RACKWRIGHT_RENDER_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    pub render_timeout: Duration,

    /// How long an object of a chart, or a node's new driver, may take to become ready
    #[arg(long, env = "RACKWRIGHT_CHART_WAIT_TIMEOUT", value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
    pub chart_wait_timeout: Duration,

    /// How often a preflight that has not passed is repeated
    #[arg(long, env = "RACKWRIGHT_PREFLIGHT_INTERVAL", value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    pub preflight_interval: Duration,

    /// Registry mirrors, in the format of containers-registries.conf
    #[arg(
        long,
        env = "RACKWRIGHT_REGISTRIES_CONF",
        value_name = "FILE",
        default_value = "/etc/containers/registries.conf"
    )]
    pub registries_conf: PathBuf,

    /// A Secret with credentials for driver images, beside each pod's own and OpenShift's
    #[arg(long, env = "RACKWRIGHT_REGISTRY_PULL_SECRET", value_name = "NAMESPACE/NAME")]
    pub registry_pull_secret: Option<String>,

    /// Further authorities for image registries
    #[arg(long, env = "RACKWRIGHT_REGISTRY_CA_FILE", value_name = "FILE")]
    pub registry_ca_file: Option<PathBuf>,

    /// The update service that tells the release image of an OpenShift version
    #[arg(
        long,
        env = "RACKWRIGHT_UPDATE_GRAPH_URL",
        value_name = "URL",
        default_value = "https://api.openshift.com/api/upgrades_info/v1/graph"
    )]
    pub update_graph_url: url::Url,
}
