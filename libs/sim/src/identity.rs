//! Everything that tells one server from another. All of it follows from the server's index,
//! so a restarted simulator is the same rack.

use rackwright_proto::hardware::v1::{Bios, Cpu, Disk, DiskType, Gpu, Hardware, Nic, SystemVendor};

use crate::{Drive, RackOptions};

pub(crate) const CPU_MODEL: &str = "Simulated 8-Core Processor";
pub(crate) const CPU_MEGAHERTZ: u32 = 3000;
pub(crate) const CORES_PER_CPU: u32 = 8;
pub(crate) const THREADS_PER_CPU: u32 = 16;
pub(crate) const MEBIBYTES_PER_CPU: u64 = 32 << 10;
pub(crate) const NIC_GBPS: u32 = 25;
/// Each further port is on the next PCI bus.
pub(crate) const FIRST_NIC_BUS: u32 = 0x18;

#[derive(Clone, Copy)]
pub(crate) struct Identity(pub usize);

impl Identity {
    /// The server that a user name claims to be for. The claim is yet to be checked.
    pub fn of_username(username: &str) -> Option<Self> {
        username.strip_prefix("admin-")?.parse().ok().map(Self)
    }

    pub fn name(self) -> String {
        format!("host-{}", self.0)
    }

    pub fn username(self) -> String {
        format!("admin-{}", self.0)
    }

    pub fn password(self) -> String {
        format!("sim-secret-{}", self.0)
    }

    pub fn serial(self) -> String {
        format!("RW{:08}", self.0)
    }

    pub fn uuid(self) -> String {
        format!("52570000-0000-4000-8000-{:012x}", self.0)
    }

    /// Locally administered, so it is no real card's.
    pub fn mac(self, port: usize) -> String {
        let [.., high, middle, low] = self.0.to_be_bytes();
        format!("02:52:{high:02x}:{middle:02x}:{low:02x}:{port:02x}")
    }

    /// The `Id` of this server's member of `Systems`, `Managers` or `Chassis`.
    pub fn member_of(self, collection: &str) -> Option<String> {
        let prefix = match collection {
            "Systems" => "System",
            "Managers" => "BMC",
            "Chassis" => "Enclosure",
            _ => return None,
        };
        Some(format!("{prefix}.{}", self.0))
    }

    /// The path of that member.
    pub fn path_in(self, collection: &str) -> String {
        format!("/redfish/v1/{collection}/{}", self.member_of(collection).unwrap_or_default())
    }

    /// A drive as Linux would describe it.
    pub fn disk(self, bay: usize, drive: Drive) -> Disk {
        let by_path = format!("/dev/disk/by-path/pci-0000:00:17.0-ata-{}", bay + 1);
        let wwn = format!("0x5000000{:07x}{bay:02x}", self.0);
        let (kind, model) = match drive.rotational {
            true => (DiskType::Hdd, "Simulated HDD"),
            false => (DiskType::Ssd, "Simulated SSD"),
        };
        Disk {
            name: by_path.clone(),
            alternate_names: vec![format!("/dev/{}", device_name(bay)), by_path],
            rotational: drive.rotational,
            r#type: kind.into(),
            size_bytes: drive.size_bytes,
            vendor: "ATA".into(),
            model: model.into(),
            serial_number: format!("{}D{bay}", self.serial()),
            wwn_with_extension: wwn.clone(),
            wwn,
            wwn_vendor_extension: String::new(),
            hctl: format!("{bay}:0:0:0"),
        }
    }

    /// The server as Linux would describe it.
    pub fn hardware(self, options: &RackOptions, bios_version: &str) -> Hardware {
        let RackOptions { shape, vendor, .. } = options;
        let sockets = shape.cpus as u32;
        let nic = |port| Nic {
            name: format!("eth{port}"),
            model: "0x8086 0x159b".into(),
            mac: self.mac(port),
            speed_gbps: NIC_GBPS,
            pci_address: format!("0000:{:02x}:00.0", FIRST_NIC_BUS as usize + port),
            ..Nic::default()
        };
        let gpu = |slot| Gpu {
            vendor: "0x10de".into(),
            model: "0x2330".into(),
            pci_address: format!("0000:{:02x}:00.0", 0x80 + slot),
            ..Gpu::default()
        };
        Hardware {
            system_vendor: Some(SystemVendor {
                manufacturer: vendor.manufacturer().into(),
                product_name: vendor.model().into(),
                serial_number: self.serial(),
            }),
            bios: Some(Bios {
                vendor: vendor.manufacturer().into(),
                version: bios_version.into(),
                date: "01/15/2026".into(),
            }),
            ram_mebibytes: u64::from(sockets) * MEBIBYTES_PER_CPU,
            cpu: Some(Cpu {
                arch: "x86_64".into(),
                model: CPU_MODEL.into(),
                clock_megahertz: CPU_MEGAHERTZ.into(),
                flags: ["aes", "avx2", "sse4_2", "vmx"].map(String::from).into(),
                count: sockets * THREADS_PER_CPU,
                sockets,
                cores: sockets * CORES_PER_CPU,
            }),
            nics: (0..shape.nics).map(nic).collect(),
            disks: shape.drives.iter().enumerate().map(|(bay, d)| self.disk(bay, *d)).collect(),
            hostname: self.name(),
            gpus: (0..shape.gpus).map(gpu).collect(),
        }
    }
}

pub(crate) fn device_name(bay: usize) -> String {
    format!("sd{}", char::from(b'a' + bay as u8))
}
