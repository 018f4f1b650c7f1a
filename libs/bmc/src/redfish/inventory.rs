//! Inspection: which resources to read, and which failures to live with.

use rackwright_proto::hardware::v1::{Bios, Disk, Hardware, Nic, SystemVendor};
use serde_json::Value;

use super::collection::{Member, Seen};
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::Request;
use super::{parts, quirks};
use crate::error::{Error, ErrorKind};

/// From this many drives on, reading their controller again with `$expand` saves requests.
const DRIVES_WORTH_EXPANDING: usize = 3;

#[derive(PartialEq)]
enum IfBusy {
    /// For a part of the host: an inventory without it would be stored as if it were complete.
    Fail,
    LeaveOut,
}

impl System {
    /// What the BMC knows of the hardware. A resource that it cannot serve is left out; if the
    /// BMC is too busy for one, or stops answering, this fails.
    pub async fn inventory(&self) -> Result<Hardware, Error> {
        let system = self.recent().await?;
        let processors = self.parts(&system["Processors"]).await?;
        Ok(Hardware {
            system_vendor: Some(self.identity(&system).await?),
            bios: Some(Bios { version: system["BiosVersion"].label(), ..Bios::default() }),
            ram_mebibytes: self.ram_mebibytes(&system).await?,
            cpu: Some(parts::cpu(&processors, &system["ProcessorSummary"])),
            gpus: processors.iter().filter_map(parts::gpu).collect(),
            nics: self.nics(&system).await?,
            disks: self.disks(&system).await?,
            hostname: system["HostName"].label(),
        })
    }

    async fn identity(&self, system: &Resource) -> Result<SystemVendor, Error> {
        let keys = ["Manufacturer", "Model", "SerialNumber"];
        let mut values = keys.map(|key| system[key].label());
        if values.contains(&String::new())
            && let Some(chassis) = self.chassis(system).await?
        {
            for (value, key) in values.iter_mut().zip(keys).filter(|(value, _)| value.is_empty()) {
                *value = chassis[key].label();
            }
        }
        let [manufacturer, product_name, serial_number] = values;
        Ok(SystemVendor { manufacturer, product_name, serial_number })
    }

    async fn chassis(&self, system: &Resource) -> Result<Option<Resource>, Error> {
        let link = system["Links"]["Chassis"].links().next();
        self.part(link).await
    }

    async fn ram_mebibytes(&self, system: &Resource) -> Result<u64, Error> {
        if let Some(gibibytes) = system["MemorySummary"]["TotalSystemMemoryGiB"].positive() {
            return Ok((gibibytes * 1024.0).round() as u64);
        }
        let modules = self.parts(&system["Memory"]).await?;
        Ok(modules.iter().filter_map(|module| module["CapacityMiB"].positive()).sum::<f64>() as u64)
    }

    async fn nics(&self, system: &Resource) -> Result<Vec<Nic>, Error> {
        let nics = parts::nics(&self.parts(&system["EthernetInterfaces"]).await?);
        if !nics.is_empty() {
            return Ok(nics);
        }
        let Some(chassis) = self.chassis(system).await? else { return Ok(nics) };
        // The adapters of a chassis with several systems may be another's.
        if chassis["Links"]["ComputerSystems"].items().len() > 1 {
            return Ok(nics);
        }
        let mut functions = Vec::new();
        for adapter in self.parts(&chassis["NetworkAdapters"]).await? {
            functions.extend(self.parts(&adapter["NetworkDeviceFunctions"]).await?);
        }
        Ok(parts::nics(&functions))
    }

    async fn disks(&self, system: &Resource) -> Result<Vec<Disk>, Error> {
        let (mut disks, mut seen) = (Vec::new(), Seen::default());
        for storage in self.parts(&system["Storage"]).await? {
            let mut drives = self.drives(&storage).await?;
            drives.retain(|drive| seen.is_new(drive.path()));
            disks.extend(self.load(drives).await?.iter().filter_map(|drive| parts::disk(drive)));
        }
        if disks.is_empty() {
            for controller in self.parts(&system["SimpleStorage"]).await? {
                let devices =
                    controller["Devices"].items().iter().filter(|device| device.is_present());
                disks.extend(devices.filter_map(parts::disk));
            }
        }
        Ok(disks)
    }

    async fn drives(&self, storage: &Resource) -> Result<Vec<Member>, Error> {
        let drives = self.listed(&storage["Drives"]).await?;
        let bare = drives.iter().filter(|drive| matches!(drive, Member::Link(_))).count();
        if bare >= DRIVES_WORTH_EXPANDING
            && storage["Drives"].is_array()
            && let Some(link) = self.account().session().await?.expanded(&storage.path)
            && let Ok(reply) = self.account().send(&Request::get(&link)).await
        {
            let expanded = self.listed(&reply.json()["Drives"]).await?;
            if expanded.len() >= drives.len() {
                return Ok(expanded);
            }
        }
        Ok(drives)
    }

    /// The entries of an array, or the members of the collection that a link leads to.
    async fn listed(&self, list: &Value) -> Result<Vec<Member>, Error> {
        let Some(link) = list.link() else {
            return Ok(list.items().iter().filter_map(Member::new).collect());
        };
        let read = || self.account().members(link);
        Ok(self.tolerating(self.if_busy(link), read).await?.unwrap_or_default())
    }

    /// What `list` holds, without empty slots.
    async fn parts(&self, list: &Value) -> Result<Vec<Resource>, Error> {
        self.load(self.listed(list).await?).await
    }

    async fn part(&self, link: Option<&str>) -> Result<Option<Resource>, Error> {
        let Some(link) = link else { return Ok(None) };
        self.tolerating(self.if_busy(link), || self.account().get(link)).await
    }

    fn if_busy(&self, link: &str) -> IfBusy {
        let is_anothers =
            quirks::is_on_gpu_baseboard(link) && !self.path().is_some_and(quirks::is_gpu_baseboard);
        if is_anothers { IfBusy::LeaveOut } else { IfBusy::Fail }
    }

    async fn load(&self, members: Vec<Member>) -> Result<Vec<Resource>, Error> {
        let mut parts = Vec::new();
        for member in members {
            let part = match member {
                Member::Expanded(part) => Some(part),
                Member::Link(link) => self.part(Some(&link)).await?,
            };
            parts.extend(part.filter(|part| part.is_present()));
        }
        Ok(parts)
    }

    pub(super) async fn optional_resource(
        &self,
        link: Option<&str>,
    ) -> Result<Option<Resource>, Error> {
        let Some(link) = link else { return Ok(None) };
        self.optional(|| self.account().get(link)).await
    }

    /// Runs `read`, and gives None if the fault lies with that resource and not with the BMC.
    pub(super) async fn optional<T, F>(&self, read: impl Fn() -> F) -> Result<Option<T>, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.tolerating(IfBusy::LeaveOut, read).await
    }

    async fn tolerating<T, F>(
        &self,
        if_busy: IfBusy,
        read: impl Fn() -> F,
    ) -> Result<Option<T>, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut failed_before = false;
        loop {
            let error = match read().await {
                Ok(found) => return Ok(Some(found)),
                Err(error) => error,
            };
            if error.is_absence() {
                tracing::debug!(%error, "a linked BMC resource is not there");
                return Ok(None);
            }
            let answered = error.status().is_some() || error.kind() == ErrorKind::Protocol;
            if !answered {
                return Err(error);
            }
            // A BMC that is restarting fails everything in this way. So the resource is to blame
            // only if it fails twice, and the system can be read after each time.
            self.fetch().await?;
            if std::mem::replace(&mut failed_before, true) {
                if if_busy == IfBusy::Fail && error.is_postponement() {
                    return Err(error);
                }
                tracing::warn!(%error, "leaving out a resource that the BMC cannot serve");
                return Ok(None);
            }
        }
    }
}
