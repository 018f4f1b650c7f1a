//! The service's settings.

use std::net::SocketAddr;

use anyhow::Result;
use rackwright_rules::sriov::{DEFAULT_NAMESPACE, DEFAULT_RESOURCE_PREFIX};
use tonic::transport::Uri;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The operator namespace: SR-IOV networks, policies and configs take effect only there
    #[arg(long, env = "RACKWRIGHT_SRIOV_NAMESPACE", value_name = "NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    pub sriov_namespace: String,

    /// What pods put before a policy's resource name
    #[arg(long, env = "RACKWRIGHT_RESOURCE_PREFIX", value_name = "DOMAIN", default_value = DEFAULT_RESOURCE_PREFIX)]
    pub resource_prefix: String,

    /// Report and admit NICs that are not on the supported list
    #[arg(long, env = "RACKWRIGHT_ALLOW_UNSUPPORTED_NICS")]
    pub allow_unsupported_nics: bool,

    /// Where to listen for node agents
    #[arg(
        long,
        env = "RACKWRIGHT_NODE_AGENT_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    pub node_agent_listen: SocketAddr,

    /// How node agents reach that listener, such as https://192.0.2.1:7705 [default: its address]
    #[arg(long, env = "RACKWRIGHT_NODE_AGENT_URL", value_name = "URL")]
    pub node_agent_url: Option<Uri>,
}

impl Options {
    pub(crate) fn agent_url(&self, listening: SocketAddr, scheme: &str) -> Result<String> {
        rackwright_mesh::public_url(
            "--node-agent-url",
            self.node_agent_url.as_ref(),
            listening,
            scheme,
        )
    }
}
