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
        let bios = self.bios(&system).await?;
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
        let can_update = self.can_update(bios.is_some()).await?;
        let boot_finished = boot_finished(&system);
        Ok(FirmwareReading { vendor, model, components, can_update, bios, boot_finished })
    }

    pub(super) async fn own_chassis(&self, system: &Resource) -> Result<Option<Resource>, Error> {
        let link = system["Links"]["Chassis"].links().next();
        self.find(link).await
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

    /// The paths in the firmware inventory. None if the BMC links to one that it does not have.
    async fn inventory_paths(&self, service: &Resource) -> Result<Option<Vec<String>>, Error> {
        let Some(link) = service["FirmwareInventory"].link() else { return Ok(Some(Vec::new())) };
        match self.account().member_paths(link).await {
            Err(error) if error.is_absence() => Ok(None),
            paths => paths.map(Some),
        }
    }

    async fn bios_in_inventory(&self) -> Result<Option<String>, Error> {
        let Some(service) = self.update_service().await? else { return Ok(None) };
        let paths = self.inventory_paths(&service).await?.unwrap_or_default();
        let is_bios = |path: &String| {
            ["BIOS", "UEFI"].iter().any(|name| last_segment(path).eq_ignore_ascii_case(name))
        };
        Ok(paths.into_iter().find(is_bios))
    }

    async fn can_update(&self, has_bios: bool) -> Result<bool, Error> {
        let session = self.account().session().await?;
        if session.takes_images.load(Relaxed) {
            return Ok(true);
        }
        let Some(service) = self.update_service().await?.filter(takes_images) else {
            return Ok(false);
        };
        // sushy-tools advertises updates even where it has neither a BIOS nor an inventory.
        let takes = has_bios || self.inventory_paths(&service).await?.is_some();
        session.takes_images.store(takes, Relaxed);
        Ok(takes)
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

pub fn boot_finished(system: &Resource) -> Option<bool> {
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
