//! Disk images in OCI registries, in the layouts that Ironic reads: an artifact with one layer, or an
//! index of such artifacts, told apart by architecture and by the annotation `disktype`.

mod login;
mod reference;
mod session;

use std::collections::HashMap;

use rackwright_oci::Login;
use reqwest::Response;
use serde::Deserialize;
use url::Url;

use self::reference::{Reference, Version, parse_digest, show_digest};
use self::session::Session;
use super::checksum::Checksum;
use super::failure::Failure;
use super::hasher::Hasher;
use super::sniff::Format;
use super::source::{Refusal, invalid};
use super::web::Web;

/// In order of preference. Podman's machine images brought the second name for each format.
const DISK_TYPES: [(&str, Format); 4] = [
    ("raw", Format::Raw),
    ("applehv", Format::Raw),
    ("qcow2", Format::Qcow2),
    ("qemu", Format::Qcow2),
];
const ARCHITECTURES: [[&str; 2]; 2] = [["x86_64", "amd64"], ["aarch64", "arm64"]];

#[derive(Clone)]
pub struct Artifact {
    reference: Reference,
    login: Option<Login>,
    /// Linux's name for it, and Go's. Registries have both.
    architecture: [&'static str; 2],
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
    annotations: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct Platform {
    #[serde(default)]
    architecture: String,
}

impl Artifact {
    pub fn new(url: &Url, registry_config: &[u8], architecture: &str) -> Result<Self, Refusal> {
        let reference = Reference::parse(url).map_err(|cause| invalid("spec.url", cause))?;
        let architecture = ARCHITECTURES
            .into_iter()
            .find(|names| architecture.is_empty() || names.contains(&architecture))
            .ok_or_else(|| invalid("spec.architecture", "must be x86_64 or aarch64"))?;
        let login = (!registry_config.is_empty()).then(|| login::find(registry_config, &reference));
        Ok(Self { login: login.transpose().map_err(Refusal::Unusable)?, reference, architecture })
    }

    pub fn can_change(&self) -> bool {
        matches!(self.reference.version, Version::Tag(_))
    }

    /// The digest of the layer that holds the disk.
    pub async fn resolve(&self, web: &Web, stated: Option<Format>) -> Result<Checksum, Failure> {
        let mut session = Session::open(web, self).await?;
        let entries = match manifest(&mut session, &self.reference.version).await? {
            Manifest { manifests: Some(entries), .. } => entries,
            Manifest { layers, .. } => {
                return match &layers.unwrap_or_default()[..] {
                    [layer] => layer.checksum(),
                    layers => Err(Failure::Layers(layers.len())),
                };
            }
        };
        for entry in self.candidates(&entries, stated) {
            let layers = manifest(&mut session, &Version::Digest(entry.checksum()?)).await?.layers;
            if let Some([layer]) = layers.as_deref() {
                return layer.checksum();
            }
        }
        Err(Failure::NotInIndex(self.architecture[0]))
    }

    pub async fn layer(&self, web: &Web, digest: &Checksum) -> Result<Response, Failure> {
        Session::open(web, self).await?.get(&format!("blobs/{}", show_digest(digest))).await
    }

    /// The best first.
    fn candidates<'a>(
        &self,
        entries: &'a [Descriptor],
        stated: Option<Format>,
    ) -> impl Iterator<Item = &'a Descriptor> {
        let mut types = DISK_TYPES;
        types.sort_by_key(|(_, format)| Some(*format) != stated);
        types.into_iter().flat_map(move |(name, _)| {
            entries.iter().filter(move |entry| {
                let built_for = entry.platform.as_ref().map_or("", |it| &it.architecture);
                let disk_type = entry.annotations.as_ref().and_then(|it| it.get("disktype"));
                disk_type.is_some_and(|it| it == name)
                    && (built_for.is_empty() || self.architecture.contains(&built_for))
            })
        })
    }
}

impl Descriptor {
    fn checksum(&self) -> Result<Checksum, Failure> {
        parse_digest(&self.digest).ok_or(Failure::Registry("its manifest has a malformed digest"))
    }
}

async fn manifest(session: &mut Session<'_>, version: &Version) -> Result<Manifest, Failure> {
    let text = session.document(&format!("manifests/{version}")).await?;
    if let Version::Digest(expected) = version {
        let mut hasher = Hasher::new(expected.algorithm);
        hasher.update(&text);
        if hasher.finish() != *expected {
            return Err(Failure::Registry("its manifest does not match its digest"));
        }
    }
    serde_json::from_slice(&text)
        .map_err(|_| Failure::Registry("the answer is not an OCI manifest"))
}
