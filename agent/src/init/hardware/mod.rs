//! Describes a machine from its /sys and /proc.

mod by_path;
mod cpu;
mod disks;
mod gpus;
mod memory;
mod nics;
#[cfg(test)]
mod tests;

use std::io;
use std::net::IpAddr;
use std::path::Path;

use rackwright_proto::hardware::v1::{Bios, Hardware, SystemVendor};

pub use self::nics::{Port, ports};
use super::sysfs;

/// `addresses` pairs each IP address with the index of its interface.
pub fn read(root: &Path, addresses: &[(u32, IpAddr)]) -> io::Result<Hardware> {
    let dmi = |name| sysfs::text(root.join("sys/class/dmi/id").join(name));
    let hostname = sysfs::text(root.join("proc/sys/kernel/hostname"));
    Ok(Hardware {
        system_vendor: Some(SystemVendor {
            manufacturer: dmi("sys_vendor"),
            product_name: dmi("product_name"),
            serial_number: dmi("product_serial"),
        }),
        bios: Some(Bios {
            vendor: dmi("bios_vendor"),
            version: dmi("bios_version"),
            date: dmi("bios_date"),
        }),
        ram_mebibytes: memory::mebibytes(root),
        cpu: Some(cpu::read(root)?),
        nics: nics::read(root, addresses)?,
        disks: disks::read(root)?,
        gpus: gpus::read(root),
        hostname: if hostname == "(none)" { String::new() } else { hostname },
    })
}
