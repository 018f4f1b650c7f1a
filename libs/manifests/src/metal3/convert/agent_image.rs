//! What a builder is asked for, what it answers, and when that answer may be booted.

use std::time::SystemTime;

use rackwright_bmc::{Address, BootMethod};
use rackwright_proto::image::v1::Ramdisk;
use rackwright_proto::inventory::v1::AgentImage;

use crate::kubernetes::{Condition, Truth, Verdict, merge_conditions, time};
use crate::metal3::BootImageFormat::{Initrd, Iso};
use crate::metal3::keys::{ERROR_CONDITION, IMAGE_SUCCESS_REASON, READY_CONDITION};
use crate::metal3::{
    BareMetalHost, BootImageFormat, PreprovisioningImage, PreprovisioningImageSpec,
    PreprovisioningImageStatus, SecretVersion,
};

const DEFAULT_ARCHITECTURE: &str = "x86_64";

/// The image that `host` needs.
pub fn preprovisioning_image_spec(host: &BareMetalHost) -> PreprovisioningImageSpec {
    let hardware = host.status.as_ref().and_then(|status| status.hardware.as_ref());
    let architecture = [&*host.spec.architecture, hardware.map_or("", |found| &found.cpu.arch)]
        .into_iter()
        .find(|architecture| !architecture.is_empty());
    let address = host.spec.bmc.address.parse::<Address>();
    let formats: &[_] = match address.map(|address| address.boot_method()) {
        Ok(BootMethod::VirtualMedia | BootMethod::UefiHttp) => &[Iso, Initrd],
        _ => &[Initrd],
    };
    PreprovisioningImageSpec {
        accept_formats: formats.iter().map(|format| (*format).into()).collect(),
        architecture: architecture.unwrap_or(DEFAULT_ARCHITECTURE).into(),
        network_data_name: host.spec.preprovisioning_network_data_name.clone(),
    }
}

/// Whether `image` is a finished build of `wanted`, and where it is.
///
/// `network_data_version` is the resource version of the Secret that `wanted` names, if that exists.
pub fn agent_image(
    wanted: &PreprovisioningImageSpec,
    image: Option<&PreprovisioningImage>,
    network_data_version: Option<&str>,
) -> AgentImage {
    let pending = |reason: String| AgentImage { pending_reason: reason, ..AgentImage::default() };
    let current = |image: &&PreprovisioningImage| {
        image.spec == *wanted && image.metadata.deletion_timestamp.is_none()
    };
    let Some(image) = image.filter(current) else {
        return pending("the PreprovisioningImage does not ask for the right image yet".into());
    };
    let status = image.status.clone().unwrap_or_default();
    let generation = image.metadata.generation.unwrap_or_default();
    let holds = |type_: &str| {
        status.conditions.iter().find(|condition: &&Condition| {
            condition.type_ == type_ && condition.status.known() == Some(Truth::True)
        })
    };
    // A builder need not say which generation its error is about.
    if let Some(error) = holds(ERROR_CONDITION)
        && [0, generation].contains(&error.observed_generation)
    {
        let cause = if error.message.is_empty() { &error.reason } else { &error.message };
        let error_message = format!("the PreprovisioningImage cannot be built: {cause}");
        return AgentImage { error_message, ..AgentImage::default() };
    }

    let secret = &wanted.network_data_name;
    let built_in = &status.network_data;
    if !secret.is_empty() && network_data_version.is_none() {
        pending(format!("the Secret {secret} with the agent's network data does not exist"))
    } else if holds(READY_CONDITION).is_none_or(|ready| ready.observed_generation != generation) {
        pending("the PreprovisioningImage is not ready".into())
    } else if status.architecture != wanted.architecture {
        pending(format!("the PreprovisioningImage is not built for {}", wanted.architecture))
    } else if !wanted.accept_formats.contains(&status.format) {
        pending("the PreprovisioningImage is in a format that the host cannot boot".into())
    } else if built_in.name != *secret
        || (!secret.is_empty() && Some(&*built_in.version) != network_data_version)
    {
        pending("the PreprovisioningImage does not hold the present network data".into())
    } else {
        AgentImage { ramdisk: ramdisk(status), ..AgentImage::default() }
    }
}

fn ramdisk(status: PreprovisioningImageStatus) -> Option<Ramdisk> {
    match status.format.known() {
        _ if status.image_url.is_empty() => None,
        Some(Iso) => Some(Ramdisk { iso_url: status.image_url, ..Ramdisk::default() }),
        _ => Some(Ramdisk {
            initrd_url: status.image_url,
            kernel_url: status.kernel_url,
            kernel_arguments: status.extra_kernel_params,
            ..Ramdisk::default()
        }),
    }
}

/// How a build ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Build {
    Done {
        format: BootImageFormat,
        image_url: String,
        kernel_url: String,
        extra_kernel_params: String,
    },
    Failed {
        reason: &'static str,
        message: String,
    },
}

/// A builder's answer to `image`. It equals the recorded one if there is nothing new to write.
pub fn preprovisioning_image_status(
    image: &PreprovisioningImage,
    build: Build,
    network_data_version: Option<&str>,
    now: SystemTime,
) -> PreprovisioningImageStatus {
    let conditions = |ready, error, reason, message: String| {
        let verdict = |type_, truth| Verdict { type_, truth, reason, message: message.clone() };
        merge_conditions(
            image.status.as_ref().map_or(&[], |status| &status.conditions),
            [verdict(READY_CONDITION, ready), verdict(ERROR_CONDITION, error)],
            image.metadata.generation.unwrap_or_default(),
            &time::at(now),
        )
    };
    match build {
        Build::Done { format, image_url, kernel_url, extra_kernel_params } => {
            PreprovisioningImageStatus {
                image_url,
                kernel_url,
                extra_kernel_params,
                format: format.into(),
                architecture: image.spec.architecture.clone(),
                network_data: SecretVersion {
                    name: image.spec.network_data_name.clone(),
                    version: network_data_version.unwrap_or_default().into(),
                },
                conditions: conditions(
                    Truth::True,
                    Truth::False,
                    IMAGE_SUCCESS_REASON,
                    String::new(),
                ),
            }
        }
        Build::Failed { reason, message } => PreprovisioningImageStatus {
            conditions: conditions(Truth::False, Truth::True, reason, message),
            ..PreprovisioningImageStatus::default()
        },
    }
}
