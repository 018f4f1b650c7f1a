//! The images, and what differs between clusters.

macro_rules! upstream {
    ($image:literal) => {
        concat!("ghcr.io/k8snetworkplumbingwg/", $image)
    };
}

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Rackwright's own image, from which nodes run the agent
    #[arg(long, env = "RACKWRIGHT_NODE_AGENT_IMAGE", value_name = "IMAGE", default_value = concat!("rackwright:", env!("CARGO_PKG_VERSION")))]
    pub node_agent_image: String,

    /// Installs the SR-IOV CNI plugin
    #[arg(long, env = "RACKWRIGHT_SRIOV_CNI_IMAGE", value_name = "IMAGE", default_value = upstream!("sriov-cni:v2.8.1"))]
    pub sriov_cni_image: String,

    /// Installs the InfiniBand SR-IOV CNI plugin
    #[arg(long, env = "RACKWRIGHT_INFINIBAND_CNI_IMAGE", value_name = "IMAGE", default_value = upstream!("ib-sriov-cni:v1.1.1"))]
    pub infiniband_cni_image: String,

    /// Installs the OVS CNI plugin; empty leaves it out
    #[arg(long, env = "RACKWRIGHT_OVS_CNI_IMAGE", value_name = "IMAGE", default_value = upstream!("ovs-cni-plugin:v0.34.0"))]
    pub ovs_cni_image: String,

    /// Installs the RDMA CNI plugin; empty leaves it out
    #[arg(long, env = "RACKWRIGHT_RDMA_CNI_IMAGE", value_name = "IMAGE", default_value = upstream!("rdma-cni:v1.2.0"))]
    pub rdma_cni_image: String,

    /// The SR-IOV device plugin
    #[arg(long, env = "RACKWRIGHT_DEVICE_PLUGIN_IMAGE", value_name = "IMAGE", default_value = upstream!("sriov-network-device-plugin:v3.7.0"))]
    pub device_plugin_image: String,

    /// The network resources injector
    #[arg(long, env = "RACKWRIGHT_INJECTOR_IMAGE", value_name = "IMAGE", default_value = upstream!("network-resources-injector:v1.7.0"))]
    pub injector_image: String,

    /// The SR-IOV metrics exporter
    #[arg(long, env = "RACKWRIGHT_EXPORTER_IMAGE", value_name = "IMAGE", default_value = upstream!("sriov-network-metrics-exporter:v1.1.0"))]
    pub exporter_image: String,

    /// The proxy that guards the exporter
    #[arg(
        long,
        env = "RACKWRIGHT_RBAC_PROXY_IMAGE",
        value_name = "IMAGE",
        default_value = "quay.io/brancz/kube-rbac-proxy:v0.18.1"
    )]
    pub rbac_proxy_image: String,

    /// Secrets of the operator namespace with which those images are pulled
    #[arg(
        long,
        env = "RACKWRIGHT_IMAGE_PULL_SECRETS",
        value_name = "NAME,...",
        value_delimiter = ','
    )]
    pub image_pull_secrets: Vec<String>,

    /// Where nodes keep CNI plugins; /var/lib/cni/bin on OpenShift
    #[arg(
        long,
        env = "RACKWRIGHT_CNI_BIN_DIR",
        value_name = "DIR",
        default_value = "/opt/cni/bin"
    )]
    pub cni_bin_dir: String,

    /// The port on each node at which the exporter serves
    #[arg(long, env = "RACKWRIGHT_EXPORTER_PORT", value_name = "PORT", default_value_t = 9110)]
    pub exporter_port: u16,

    /// The cluster has no control-plane nodes, so the injector runs on all nodes
    #[arg(long, env = "RACKWRIGHT_EXTERNAL_CONTROL_PLANE")]
    pub external_control_plane: bool,
}
