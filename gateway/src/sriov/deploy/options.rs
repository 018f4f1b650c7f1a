//! The images, and what differs between clusters.

macro_rules! upstream {
    ($image:literal) => {
        concat!("ghcr.io/k8snetworkplumbingwg/", $image)
    };
}

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Pull each of the images below from this registry, such as registry.example/mirror, in place of
    /// the one that it names
    #[arg(long, env = "RACKWRIGHT_IMAGE_REGISTRY", value_name = "REGISTRY", value_parser = registry)]
    #[arg(default_value = "", hide_default_value = true)]
    image_registry: String,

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

impl Options {
    /// With every image in `--image-registry`, if there is one.
    pub fn redirected(mut self) -> Self {
        let registry = self.image_registry.clone();
        for image in self.images() {
            *image = redirect(image, &registry);
        }
        self
    }

    fn images(&mut self) -> [&mut String; 9] {
        [
            &mut self.node_agent_image,
            &mut self.sriov_cni_image,
            &mut self.infiniband_cni_image,
            &mut self.ovs_cni_image,
            &mut self.rdma_cni_image,
            &mut self.device_plugin_image,
            &mut self.injector_image,
            &mut self.exporter_image,
            &mut self.rbac_proxy_image,
        ]
    }
}

fn registry(text: &str) -> Result<String, &'static str> {
    let is_plain = |part: &str| {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || ".-_:[]".contains(it);
        !part.is_empty() && part.chars().all(is_allowed)
    };
    let is_valid = text.is_empty()
        || text.split('/').all(is_plain) && text.split('/').next().is_some_and(is_host);
    is_valid.then(|| text.into()).ok_or(
        "expected a host and perhaps a path, such as registry.example/mirror, with no scheme and \
         no slash at the end",
    )
}

/// Container runtimes take any other first part of a name for a path at their default registry.
fn is_host(part: &str) -> bool {
    part.contains(['.', ':']) || part == "localhost"
}

fn redirect(image: &str, registry: &str) -> String {
    if image.is_empty() || registry.is_empty() || image.starts_with(&format!("{registry}/")) {
        return image.into();
    }
    let path = image.split_once('/').filter(|(first, _)| is_host(first));
    format!("{registry}/{}", path.map_or(image, |(_, path)| path))
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn command() -> Command {
        Options::augment_args(Command::new("gateway").no_binary_name(true))
    }

    fn images(arguments: &[&str]) -> Vec<String> {
        let options = Options::from_arg_matches(&command().get_matches_from(arguments)).unwrap();
        options.redirected().images().map(|image| image.clone()).into()
    }

    #[test]
    fn the_list_to_mirror_names_every_image_but_our_own() {
        let listed = include_str!("../../../../deploy/third-party-images.txt");
        assert_eq!(images(&[])[1..], Vec::from_iter(listed.lines()));
        let command = command();
        let options = command.get_arguments().filter(|it| it.get_id().as_str().ends_with("_image"));
        assert_eq!(options.count(), images(&[]).len());
    }

    #[test]
    fn a_registry_takes_the_place_of_each_images_own() {
        let images = images(&[
            "--image-registry=near.example:5000/mirror",
            "--node-agent-image=near.example:5000/mirror/rackwright:1",
            "--sriov-cni-image=team/cni@sha256:00",
            "--infiniband-cni-image=ib:1.0",
            "--ovs-cni-image=",
            "--rdma-cni-image=far.example/team/rdma:1",
        ]);
        let expected = [
            "near.example:5000/mirror/rackwright:1",
            "near.example:5000/mirror/team/cni@sha256:00",
            "near.example:5000/mirror/ib:1.0",
            "",
            "near.example:5000/mirror/team/rdma:1",
        ];
        assert_eq!(images[..5], expected);
        assert!(images[5..].iter().all(|it| it.starts_with("near.example:5000/mirror/")));
    }

    #[test]
    fn what_is_no_registry_is_refused() {
        for text in ["https://near.example", "near.example/", "mirror", "near.example/a b"] {
            assert!(registry(text).is_err(), "{text}");
        }
    }
}
