//! A read-only survey of what a BMC offers.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::power::{Health, Power, Reading};
use super::quirks::Quirks;
use super::resource::{Json, Resource};
use super::session::Session;
use super::system::System;
use super::transport::Request;
use super::{boot, discovery, media};
use crate::error::Error;

/// What a BMC says of itself. Text and lists are empty where it does not say.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// The maker of the BMC, or failing that of the system.
    pub vendor: String,
    pub redfish_version: String,
    /// The paths of all the BMC's systems.
    pub systems: Vec<String>,
    pub manager: Option<Manager>,
    pub auth_method: AuthMethod,
    /// What a host's spec can pin. None over plain HTTP.
    pub certificate_sha256: Option<String>,
    /// The `$expand` query in use. None if there is none, or the BMC was seen to ignore it.
    pub expand: Option<String>,
}

/// What a BMC offers for one system. Text and lists are empty where it does not say.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    #[serde(flatten)]
    pub bmc: Overview,
    pub model: String,
    /// The path of the system that the rest describes.
    pub system: String,
    pub power: Power,
    pub health: Option<Health>,
    pub reset_types: Vec<String>,
    pub boot_targets: Vec<String>,
    pub boot_persistence: Vec<String>,
    pub boot_mode: String,
    /// The slots that take a CD, in the order in which they are tried.
    pub media_slots: Vec<MediaSlot>,
    /// Where changes to BIOS settings go.
    pub bios_settings_object: Option<String>,
    /// Of `SimpleUpdate`, `MultipartHttpPush` and `HttpPush`.
    pub update_methods: Vec<String>,
    /// What is done differently for this vendor, a sentence each.
    pub quirks: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manager {
    pub path: String,
    pub model: String,
    pub firmware_version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum AuthMethod {
    Session,
    Basic,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MediaSlot {
    pub path: String,
    pub media_types: Vec<String>,
    /// The target of `InsertMedia`. Without one the slot is patched.
    pub insert_target: Option<String>,
    pub inserted: bool,
}

impl System {
    /// The part of a survey that needs no system, for an address that does not single one out.
    pub async fn overview(&self) -> Result<Overview, Error> {
        let account = self.account();
        let session = account.session().await?;
        let (root, certificate) = self.root_and_certificate().await?;
        let systems = discovery::system_paths(account).await?;
        let managers = self.managers(&root).await.unwrap_or_default();
        Ok(overview(&session, &root, certificate, systems, &managers))
    }

    /// Surveys the BMC. Apart from logging in, this only reads.
    pub async fn probe(&self) -> Result<Capabilities, Error> {
        let account = self.account();
        let system = self.fetch().await?;
        let (root, certificate) = self.root_and_certificate().await?;
        let quirks = self.quirks(&system).await?;
        let systems = self.optional(|| discovery::system_paths(account)).await?;
        let managers = self.optional(|| self.managers(&system)).await?.unwrap_or_default();
        let mut slots = self.optional(|| self.cd_slots_of(std::slice::from_ref(&system))).await?;
        if slots.as_ref().is_none_or(Vec::is_empty) {
            slots = self.optional(|| self.cd_slots_of(&managers)).await?;
        }
        let bios = self.optional_resource(system["Bios"].link()).await?;
        let updates = self.optional_resource(root["UpdateService"].link()).await?;
        let reset_types = self.allowed_resets(&system, None).await;
        let session = account.session().await?;

        let reading = Reading::of(&system);
        let allowed =
            |property| boot::allowed(&system, property).into_iter().map(str::to_owned).collect();
        let vendor =
            if root["Vendor"].text().is_some() { &root["Vendor"] } else { &system["Manufacturer"] };
        let model =
            if system["Model"].text().is_some() { &system["Model"] } else { &root["Product"] };
        let bmc = overview(&session, &root, certificate, systems.unwrap_or_default(), &managers);
        Ok(Capabilities {
            bmc: Overview { vendor: vendor.label(), ..bmc },
            model: model.label(),
            system: reading.path,
            power: reading.power,
            health: reading.health,
            reset_types,
            boot_targets: allowed(boot::TARGET),
            boot_persistence: allowed(boot::ENABLED),
            boot_mode: system["Boot"][boot::MODE].label(),
            media_slots: slots.iter().flatten().map(|slot| media_slot(slot, quirks)).collect(),
            bios_settings_object: bios
                .as_ref()
                .and_then(Resource::settings_object)
                .map(str::to_owned),
            update_methods: updates.as_ref().map(update_methods).unwrap_or_default(),
            quirks: quirks.describe(),
        })
    }

    async fn root_and_certificate(&self) -> Result<(Resource, Option<String>), Error> {
        let session = self.account().session().await?;
        let reply = self.account().read(&Request::get(&session.root)).await?;
        Ok((Resource::from_reply(&session.root, &reply)?, reply.certificate_sha256()))
    }
}

fn overview(
    session: &Session,
    root: &Resource,
    certificate_sha256: Option<String>,
    systems: Vec<String>,
    managers: &[Resource],
) -> Overview {
    Overview {
        vendor: root["Vendor"].label(),
        redfish_version: root["RedfishVersion"].label(),
        systems,
        manager: managers.first().map(|manager| Manager {
            path: manager.path.clone(),
            model: manager["Model"].label(),
            firmware_version: manager["FirmwareVersion"].label(),
        }),
        auth_method: if session.is_basic() { AuthMethod::Basic } else { AuthMethod::Session },
        certificate_sha256,
        expand: session.expand.filter(|_| !session.expand_broken.load(Relaxed)).map(str::to_owned),
    }
}

fn media_slot(slot: &Resource, quirks: Quirks) -> MediaSlot {
    MediaSlot {
        path: slot.path.clone(),
        media_types: slot["MediaTypes"].items().iter().map(Json::label).collect(),
        insert_target: slot.action(media::INSERT).map(str::to_owned),
        inserted: media::is_inserted(slot, quirks),
    }
}

fn update_methods(service: &Resource) -> Vec<String> {
    let methods = [
        ("SimpleUpdate", service.action("#UpdateService.SimpleUpdate")),
        ("MultipartHttpPush", service["MultipartHttpPushUri"].text()),
        ("HttpPush", service["HttpPushUri"].text()),
    ];
    methods.into_iter().filter_map(|(name, uri)| uri.map(|_| name.to_owned())).collect()
}
