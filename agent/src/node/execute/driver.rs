//! Kernel modules, and which driver has a device.

use anyhow::{Result, ensure};

use super::Executor;
use crate::node::device::Device;
use crate::node::plan::is_userspace;
use crate::node::programs::Call;

impl Executor<'_> {
    /// Loads the module of a driver, unless the kernel has the driver.
    pub(super) fn load_driver(&self, bus: &str, driver: &str) -> Result<()> {
        if !self.host.path(&format!("/sys/bus/{bus}/drivers/{driver}")).exists() {
            self.host.run(&Call::on_host(["modprobe", &driver.replace('-', "_")]))?;
        }
        Ok(())
    }

    pub(super) fn unbind(&self, device: &Device<'_>) -> Result<()> {
        match device.driver() {
            Some(driver) => self.kernel.store(&control(device, &driver, "unbind"), &device.name),
            None => Ok(()),
        }
    }

    pub(super) fn bind(&self, device: &Device<'_>, driver: &str) -> Result<()> {
        if device.driver().as_deref() == Some(driver) {
            return Ok(());
        }
        self.unbind(device)?;
        self.override_driver(device, driver)?;
        let bound = self.kernel.store(&control(device, driver, "bind"), &device.name);
        bound.and(self.override_driver(device, ""))
    }

    /// Gives it the driver that the kernel would choose.
    pub(super) fn bind_default(&self, device: &Device<'_>) -> Result<()> {
        if device.driver().is_some_and(|driver| !is_userspace(&driver)) {
            return Ok(());
        }
        self.unbind(device)?;
        self.probe(device)?;
        ensure!(device.driver().is_some(), "no driver takes {device}");
        Ok(())
    }

    pub(super) fn probe(&self, device: &Device<'_>) -> Result<()> {
        self.override_driver(device, "")?;
        self.kernel.store(&format!("/sys/bus/{}/drivers_probe", device.bus), &device.name)
    }

    fn override_driver(&self, device: &Device<'_>, driver: &str) -> Result<()> {
        // The vDPA bus has had this only since Linux 5.17.
        if !device.has("driver_override") {
            return Ok(());
        }
        self.kernel.store(&device.attribute("driver_override"), driver)
    }
}

fn control(device: &Device<'_>, driver: &str, name: &str) -> String {
    format!("/sys/bus/{}/drivers/{driver}/{name}", device.bus)
}
