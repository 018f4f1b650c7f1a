//! What a medium is to be, checked.

use std::collections::BTreeSet;

use rackwright_mesh::status;
use rackwright_proto::image::v1::{BootMediumSpec, Ramdisk};
use serde::{Deserialize, Serialize};
use tonic::Status;
use url::Url;

use super::{Architecture, MachineName, Platform, ipxe};

/// With the boot image's own, they must fit in the kernel's 2048 bytes.
const LONGEST_ARGUMENTS: usize = 1536;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub platform: Platform,
    pub payload: Payload,
    /// Whoever asks in one of these names is given the medium.
    pub names: BTreeSet<MachineName>,
}

/// It has no `Debug`, since URLs may hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Payload {
    #[default]
    OwnAgent,
    ForeignInitrd(ForeignInitrd),
    ForeignIso(String),
    LiveIso(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ForeignInitrd {
    pub url: String,
    pub kernel_url: Option<String>,
    pub kernel_arguments: String,
}

impl Recipe {
    pub fn of(spec: &BootMediumSpec) -> Result<Self, Status> {
        let names = spec.network_identity.as_ref().map(MachineName::of).transpose()?;
        let recipe = Self {
            platform: platform(spec)?,
            payload: Payload::of(spec)?,
            names: names.unwrap_or_default(),
        };
        if recipe.names.is_empty() && !recipe.payload.needs_boot_image() {
            let cause = "is required with an ISO that is booted as it is";
            return Err(status::invalid("spec.network_identity", cause));
        }
        Ok(recipe)
    }
}

fn platform(spec: &BootMediumSpec) -> Result<Platform, Status> {
    let architecture = Architecture::named(&spec.architecture)
        .ok_or_else(|| status::invalid("spec.architecture", "must be x86_64 or aarch64"))?;
    match (spec.legacy_boot, architecture) {
        (false, _) => Ok(Platform::Uefi(architecture)),
        (true, Architecture::X86_64) => Ok(Platform::Bios),
        (true, Architecture::Aarch64) => {
            Err(status::invalid("spec.legacy_boot", "an aarch64 host has no legacy BIOS"))
        }
    }
}

impl Payload {
    fn of(spec: &BootMediumSpec) -> Result<Self, Status> {
        let ramdisk = spec.ramdisk.as_ref().filter(|ramdisk| **ramdisk != Ramdisk::default());
        match (ramdisk, spec.live_iso_url.as_str()) {
            (None, "") => Ok(Self::OwnAgent),
            (Some(ramdisk), "") => Self::of_ramdisk(ramdisk),
            (None, url) => {
                let url = web_url("spec.live_iso_url", url)?;
                ipxe::check_inert(&url).map_err(|it| status::invalid("spec.live_iso_url", it))?;
                Ok(Self::LiveIso(url))
            }
            (Some(_), _) => Err(status::invalid("spec.live_iso_url", "excludes a ramdisk")),
        }
    }

    fn of_ramdisk(ramdisk: &Ramdisk) -> Result<Self, Status> {
        let Ramdisk { iso_url, initrd_url, kernel_url, kernel_arguments } = ramdisk;
        if iso_url.is_empty() == initrd_url.is_empty() {
            return Err(status::invalid("spec.ramdisk", "needs either iso_url or initrd_url"));
        }
        if initrd_url.is_empty() {
            return web_url("spec.ramdisk.iso_url", iso_url).map(Self::ForeignIso);
        }
        let (field, arguments) = ("spec.ramdisk.kernel_arguments", kernel_arguments.trim());
        ipxe::check_inert(arguments).map_err(|cause| status::invalid(field, cause))?;
        if arguments.len() > LONGEST_ARGUMENTS {
            let cause = format!("is over the limit of {LONGEST_ARGUMENTS} bytes");
            return Err(status::invalid(field, cause));
        }
        let kernel_url = Some(kernel_url).filter(|url| !url.is_empty());
        Ok(Self::ForeignInitrd(ForeignInitrd {
            url: web_url("spec.ramdisk.initrd_url", initrd_url)?,
            kernel_url: kernel_url
                .map(|url| web_url("spec.ramdisk.kernel_url", url))
                .transpose()?,
            kernel_arguments: arguments.into(),
        }))
    }

    pub fn needs_boot_image(&self) -> bool {
        matches!(self, Self::OwnAgent | Self::ForeignInitrd(_))
    }
}

/// The URL as one word.
fn web_url(field: &str, text: &str) -> Result<String, Status> {
    // The parser would drop a line break without a word.
    let url = Url::parse(text).ok().filter(|_| !text.contains(char::is_control));
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(String::from).ok_or_else(|| status::invalid(field, "must be an http or https URL"))
}
