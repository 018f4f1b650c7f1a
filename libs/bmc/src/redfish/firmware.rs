//! Which firmware a server runs.

use std::sync::atomic::Ordering::Relaxed;

use rackwright_proto::hardware::v1::{ComponentVersion, FirmwareReading};
use serde_json::Value;

use super::resource::{Json, Resource, last_segment};
use super::system::System;
use super::update::takes_images;
use crate::error::{Error, ErrorKind};

pub const BIOS: &str = "bios";
pub const BMC: &str = "bmc";

impl System {
    /// The versions and BIOS settings. Network adapters that cannot be read are left out; for
    /// anything else that is an error. `with_pending` also reads what waits for a boot.
    pub async fn firmware(&self, with_pending: bool) -> Result<FirmwareReading, Error> {
        let system = self.fetch().await?;
        let (bios, is_emulated) = match self.bios_or_refusal(&system).await? {
            Ok(bios) => (bios, false),
            // sushy-tools goes on to advertise updates that it cannot carry out.
            Err(refusal) => (None, refusal.status() == Some(501)),
        };
        let managers = self.managers(&system).await?;

        let mut identity = ["Manufacturer", "Model"].map(|key| (key, system[key].label()));
        let chassis = self.own_chassis(&system).await;
        let lacks_identity = identity.iter().any(|(_, value)| value.is_empty());
        let chassis = if lacks_identity { chassis? } else { or_left_out(chassis)? };
        for (key, value) in identity.iter_mut().filter(|(_, value)| value.is_empty()) {
            *value = chassis.as_ref().map(|chassis| chassis[*key].label()).unwrap_or_default();
        }
        let [(_, vendor), (_, model)] = identity;

        let bmc = managers.first().map(|manager| manager["FirmwareVersion"].label());
        let mut versions = vec![
            (BIOS.to_owned(), self.bios_version(&system, bios.as_ref()).await?),
            (BMC.to_owned(), bmc.unwrap_or_default()),
        ];
        let adapters = or_left_out(self.network_adapters(chassis.as_ref()).await)?;
        versions.extend(adapters.iter().map(|nic| (nic_name(nic), nic_version(nic))));
        let components = versions
            .into_iter()
            .filter(|(_, version)| !version.is_empty())
            .map(|(component, version)| ComponentVersion { component, version })
            .collect();

        let bios = match bios.filter(|bios| bios["Attributes"].is_object()) {
            Some(bios) => Some(self.bios_reading(&bios, &managers, with_pending).await?),
            None => None,
        };
        let can_update = !is_emulated && self.can_update().await?;
        let boot_finished = boot_finished(&system);
        Ok(FirmwareReading { vendor, model, components, can_update, bios, boot_finished })
    }

    pub(super) async fn own_chassis(&self, system: &Resource) -> Result<Option<Resource>, Error> {
        let link = system["Links"]["Chassis"].links().next();
        self.find(link).await
    }

    /// The resource at `link`, if there is a link and the BMC has something there.
    pub(super) async fn find(&self, link: Option<&str>) -> Result<Option<Resource>, Error> {
        let Some(link) = link else { return Ok(None) };
        self.account().find(link).await
    }

    /// By name.
    pub(super) async fn network_adapters(
        &self,
        chassis: Option<&Resource>,
    ) -> Result<Vec<Resource>, Error> {
        // The adapters of a chassis with several systems may be another's.
        let own = chassis.filter(|chassis| chassis["Links"]["ComputerSystems"].items().len() <= 1);
        let Some(link) = own.and_then(|chassis| chassis["NetworkAdapters"].link()) else {
            return Ok(Vec::new());
        };
        let mut adapters = self.account().contents(link).await?;
        adapters.retain(|adapter| adapter.is_present());
        adapters.sort_by_cached_key(nic_name);
        adapters.dedup_by_key(|adapter| nic_name(adapter));
        Ok(adapters)
    }

    async fn bios_version(
        &self,
        system: &Resource,
        bios: Option<&Resource>,
    ) -> Result<String, Error> {
        let stated = system["BiosVersion"].label();
        let Some(bios) = bios.filter(|_| stated.is_empty()) else { return Ok(stated) };
        let image = match bios["Links"]["ActiveSoftwareImage"].link() {
            Some(link) => Some(link.to_owned()),
            None => self.bios_in_inventory().await?,
        };
        let image = self.find(image.as_deref()).await?;
        Ok(image.map(|image| image["Version"].label()).unwrap_or_default())
    }

    async fn bios_in_inventory(&self) -> Result<Option<String>, Error> {
        let service = self.update_service().await?;
        let link = service.as_ref().and_then(|service| service["FirmwareInventory"].link());
        let Some(link) = link else { return Ok(None) };
        let paths = match self.account().member_paths(link).await {
            Err(error) if error.is_absence() => return Ok(None),
            paths => paths?,
        };
        let is_bios = |path: &String| {
            ["BIOS", "UEFI"].iter().any(|name| last_segment(path).eq_ignore_ascii_case(name))
        };
        Ok(paths.into_iter().find(is_bios))
    }

    async fn can_update(&self) -> Result<bool, Error> {
        let session = self.account().session().await?;
        if !session.takes_images.load(Relaxed) {
            let takes = self.update_service().await?.as_ref().is_some_and(takes_images);
            session.takes_images.store(takes, Relaxed);
        }
        Ok(session.takes_images.load(Relaxed))
    }
}

/// Nothing in place of what the BMC would not serve. A BMC that does not answer is still an error.
fn or_left_out<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    result.or_else(|error| {
        if error.status().is_none()
            && !matches!(error.kind(), ErrorKind::Protocol | ErrorKind::Refused)
        {
            return Err(error);
        }
        tracing::debug!(%error, "leaving out the network adapters");
        Ok(T::default())
    })
}

pub fn nic_name(adapter: &Resource) -> String {
    format!("nic:{}", Value::from(adapter.id()).label())
}

fn nic_version(adapter: &Resource) -> String {
    let versions =
        adapter["Controllers"].items().iter().map(|c| c["FirmwarePackageVersion"].label());
    versions.into_iter().find(|version| !version.is_empty()).unwrap_or_default()
}

fn boot_finished(system: &Resource) -> Option<bool> {
    if system["PowerState"].is("Off") {
        return None;
    }
    let oem = &system["Oem"];
    let signs = [
        &oem["Hpe"]["PostState"],
        &system["BootProgress"]["LastState"],
        &oem["Lenovo"]["SystemStatus"],
    ];
    signs.into_iter().filter_map(Json::text).find_map(|sign| match sign {
        "FinishedPost" | "InPostDiscoveryComplete" => Some(true),
        "Reset" | "InPost" | "InPostDiscoveryStart" => Some(false),
        // Supermicro reports nothing later than the first of these.
        "SystemHardwareInitializationComplete" | "SetupEntered" | "OSBootStarted" | "OSRunning" => {
            Some(true)
        }
        _ if sign.ends_with("InitializationStarted") || sign == "PCIResourceConfigStarted" => {
            Some(false)
        }
        "OSBooted" | "BootingOSOrInUndetectedOS" | "SystemRunningInSetup" => Some(true),
        "SystemOn_StartingUEFI" | "SystemRunningInUEFI" => Some(false),
        _ => None,
    })
}
