//! What container images say of kernels.
//!
//! ```text
//! access    what the cluster and the options give: credentials, mirrors and authorities
//! registry  from a reference to the layers of one platform, at the first place that has them
//! layer     the few paths of a layer that matter, read as it streams by
//! graph     from an OpenShift version to its release image
//! ```

mod access;
mod cache;
mod credentials;
mod graph;
mod layer;
mod mirrors;
mod registry;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use oci_client::Reference;
use serde_json::Value;

pub use access::PodAccess;

use self::access::Access;
use self::cache::Cache;
use self::layer::{IMAGE_REFERENCES, Layer, RELEASE_METADATA, Stack, TOOLKIT_RELEASE};
use self::registry::Image;
use crate::Options;
use crate::cluster::{items, text};

/// How a kernel's version may end.
pub const ARCHITECTURES: [&str; 5] = [".x86_64", ".aarch64", ".aarch64+64k", ".ppc64le", ".s390x"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toolkit {
    pub image: String,
    /// As the image states them, which may be without the architecture.
    pub kernel: String,
    pub rt_kernel: String,
    /// Such as `8.4`.
    pub os_version: String,
}

/// An OpenShift release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpenShift {
    /// Such as `4.10.3`.
    pub version: String,
    pub image: String,
    pub toolkit: Toolkit,
}

/// What a driver image was built for.
#[derive(Debug, PartialEq)]
pub enum Driver {
    Toolkit(Toolkit),
    /// It has no usable toolkit file, but these directories of kernel modules.
    Modules(BTreeSet<String>),
}

#[derive(Debug)]
pub struct Unreadable {
    /// The digest of the layer at fault, if the image itself was found.
    pub layer: Option<String>,
    pub cause: anyhow::Error,
}

/// A tag is looked up each time, so only what a digest names is ever cached.
pub struct Images {
    options: Options,
    cluster: kube::Client,
    layers: Cache<Arc<Layer>>,
    toolkits: Cache<Toolkit>,
    releases: Cache<OpenShift>,
    /// The release image of each version, which never changes once it is published.
    payloads: Cache<String>,
}

impl Images {
    pub fn new(options: &Options, cluster: kube::Client) -> Self {
        install_crypto();
        Self {
            options: options.clone(),
            cluster,
            layers: Cache::default(),
            toolkits: Cache::default(),
            releases: Cache::default(),
            payloads: Cache::default(),
        }
    }

    /// Takes a version, which the update service resolves, or a release image.
    pub async fn openshift(&self, version_or_image: &str) -> Result<OpenShift> {
        let image = if version_or_image.contains([':', '@', '/']) {
            version_or_image.to_owned()
        } else {
            let lookup = graph::release_image(&self.options.update_graph_url, version_or_image);
            self.payloads.get_or(version_or_image, lookup).await?
        };
        let reference = parse(&image)?;
        let read = Box::pin(self.read_release(&image, &reference));
        let release = match reference.digest() {
            Some(_) => self.releases.get_or(&image, read).await,
            None => read.await,
        };
        release.with_context(|| format!("cannot read the release image {image}"))
    }

    pub async fn toolkit(&self, image: &str) -> Result<Toolkit> {
        let reference = parse(image)?;
        let read = Box::pin(async {
            let stack = self.read(&reference, None, &[TOOLKIT_RELEASE]).await?;
            read_toolkit(image, &stack)
        });
        let toolkit = match reference.digest() {
            Some(_) => self.toolkits.get_or(image, read).await,
            None => read.await,
        };
        toolkit.with_context(|| format!("cannot read the driver toolkit {image}"))
    }

    pub async fn driver(&self, image: &str, pod: &PodAccess) -> Result<Driver, Unreadable> {
        let stack = self.read(&parse(image)?, Some(pod), &[TOOLKIT_RELEASE]).await?;
        Ok(read_toolkit(image, &stack)
            .map_or_else(|_| Driver::Modules(stack.kernels()), Driver::Toolkit))
    }

    async fn read_release(&self, image: &str, reference: &Reference) -> Result<OpenShift> {
        let stack = self.read(reference, None, &[IMAGE_REFERENCES, RELEASE_METADATA]).await?;
        let references = stack.json(IMAGE_REFERENCES)?;
        let tag = |name| items(&references["spec"]["tags"]).iter().find(|tag| tag["name"] == name);
        let toolkit = tag("driver-toolkit").and_then(|tag| tag["from"]["name"].as_str());
        let toolkit = toolkit.context("it names no driver-toolkit image")?;
        let version = match stack.json(RELEASE_METADATA) {
            Ok(metadata) => text(&metadata["version"]).to_owned(),
            Err(error) => tag("machine-os-content").and_then(minor_version).ok_or(error)?,
        };
        ensure!(!version.is_empty(), "{RELEASE_METADATA} has no version");
        Ok(OpenShift { version, image: image.into(), toolkit: self.toolkit(toolkit).await? })
    }

    /// Reads layers, newest first, until all of `files` are found.
    async fn read(
        &self,
        reference: &Reference,
        pod: Option<&PodAccess>,
        files: &[&str],
    ) -> Result<Stack, Unreadable> {
        let access = Access::gather(&self.options, &self.cluster, pod).await?;
        let image = Image::open(reference, &access).await?;
        let mut stack = Stack::default();
        for digest in image.layers().iter().rev() {
            // By repository too, since another may have lost the layer.
            let key = format!("{}@{digest}", image.repository());
            let layer = self.layers.get_or(&key, image.layer(digest)).await;
            let layer = layer.map_err(|cause| Unreadable { layer: Some(digest.clone()), cause })?;
            stack.put_under(&layer);
            if files.iter().all(|file| stack.has(file)) {
                break;
            }
        }
        Ok(stack)
    }
}

impl Unreadable {
    /// Whether the image is known not to exist, and not just out of reach.
    pub fn is_absent(&self) -> bool {
        self.cause.is::<registry::Absent>()
    }
}

impl From<anyhow::Error> for Unreadable {
    fn from(cause: anyhow::Error) -> Self {
        Self { layer: None, cause }
    }
}

impl From<Unreadable> for anyhow::Error {
    fn from(Unreadable { layer, cause }: Unreadable) -> Self {
        match layer {
            Some(digest) => cause.context(format!("layer {digest}")),
            None => cause,
        }
    }
}

/// Either may leave out the architecture.
pub fn is_same_kernel(a: &str, b: &str) -> bool {
    let extends = |long: &str, short| {
        long.strip_prefix(short).is_some_and(|rest| ARCHITECTURES.contains(&rest))
    };
    a == b || extends(a, b) || extends(b, a)
}

/// The client of the update service uses the provider of the process, which may be set already.
fn install_crypto() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is our one provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The error does not quote it, since `user:password@` is one way to get it wrong.
fn parse(image: &str) -> Result<Reference> {
    image.parse().map_err(|error| anyhow!("not an image reference: {error}"))
}

fn read_toolkit(image: &str, stack: &Stack) -> Result<Toolkit> {
    let file = stack.json(TOOLKIT_RELEASE)?;
    let field = |key: &str| {
        let value = file[key].as_str().map(str::to_owned);
        value.with_context(|| format!("{TOOLKIT_RELEASE} has no {key}"))
    };
    let kernel = field("KERNEL_VERSION")?;
    ensure!(!kernel.is_empty(), "{TOOLKIT_RELEASE} has an empty KERNEL_VERSION");
    Ok(Toolkit {
        image: image.into(),
        kernel,
        rt_kernel: field("RT_KERNEL_VERSION")?,
        os_version: field("RHEL_VERSION")?,
    })
}

/// `4.10` from the annotation `machine-os=410.84.202201102104-0`.
fn minor_version(os_tag: &Value) -> Option<String> {
    let versions = text(&os_tag["annotations"]["io.openshift.build.versions"]);
    let build = versions.split(',').find_map(|it| it.strip_prefix("machine-os="))?;
    let (major, minor) = build.split_once('.')?.0.split_at_checked(1)?;
    Some(format!("{major}.{minor}"))
}
