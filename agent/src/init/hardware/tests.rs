use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rackwright_proto::hardware::v1::{Cpu, Disk, DiskType};
use tempfile::TempDir;

use super::*;

/// A made-up root directory.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(TempDir::new().unwrap());
        tree.file("proc/cpuinfo", "processor\t: 0\n");
        for directory in ["sys/block", "sys/class/net"] {
            fs::create_dir_all(tree.0.path().join(directory)).unwrap();
        }
        tree
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn file(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.place(path), content).unwrap();
    }

    fn files(&self, directory: &str, attributes: &[(&str, &str)]) {
        for (name, value) in attributes {
            self.file(&format!("{directory}/{name}"), format!("{value}\n"));
        }
    }

    fn link(&self, path: &str, target: &str) {
        let link = self.place(path);
        if !link.is_symlink() {
            symlink(self.0.path().join(target), link).unwrap();
        }
    }

    /// Makes a chain of devices, each written NAME or NAME@SUBSYSTEM, and returns the last.
    fn device(&self, chain: &str) -> String {
        chain.split('/').fold("sys/devices".to_owned(), |parent, part| {
            let (name, bus) =
                part.split_once('@').map_or((part, None), |(name, bus)| (name, Some(bus)));
            self.file(&format!("{parent}/{name}/uevent"), "");
            if let Some(bus) = bus {
                self.link(&format!("{parent}/{name}/subsystem"), &format!("sys/bus/{bus}"));
            }
            format!("{parent}/{name}")
        })
    }

    /// Returns the directories of the block device and of its hardware.
    fn disk(&self, name: &str, chain: &str) -> (String, String) {
        let device = self.device(chain);
        let block = format!("{device}/block/{name}");
        self.files(
            &block,
            &[("size", "2097152"), ("ro", "0"), ("removable", "0"), ("queue/rotational", "0")],
        );
        self.link(&format!("{block}/device"), &device);
        self.link(&format!("sys/block/{name}"), &block);
        (block, device)
    }

    fn attributes(&self, chain: &str, class: &str, attributes: &[(&str, &str)]) {
        let device = self.device(chain);
        self.files(&format!("{device}/{class}/{}", device.rsplit('/').next().unwrap()), attributes);
    }

    fn hardware(&self) -> Hardware {
        read(self.0.path(), &[]).unwrap()
    }
}

const CARD: &str = "pci0000:17/0000:17:00.0@pci/0000:18:00.0@pci";
const USB: &str = "pci0000:00/0000:00:14.0@pci/usb1@usb/1-4@usb/1-4.2@usb/1-4.2:1.0@usb/host9@scsi";

#[test]
fn a_raid_volume_is_described_as_udev_would() {
    let tree = Tree::new();
    let (block, device) =
        tree.disk("sda", &format!("{CARD}/host6@scsi/target6:2:0@scsi/6:2:0:0@scsi"));
    tree.files(&block, &[("queue/rotational", "1")]);
    let wwid = "naa.6d0946606d2a1b002a5c3f1e0c9d8e7f";
    tree.files(&device, &[("vendor", "DELL    "), ("model", "PERC H740P  "), ("wwid", wwid)]);
    tree.file(&format!("{device}/vpd_pg80"), b"\0\x80\0\x08  007f8e");
    let link = "/dev/disk/by-path/pci-0000:18:00.0-scsi-0:2:0:0";
    let expected = Disk {
        name: link.into(),
        alternate_names: vec!["/dev/sda".into(), link.into()],
        rotational: true,
        r#type: DiskType::Hdd.into(),
        size_bytes: 1 << 30,
        vendor: "DELL".into(),
        model: "PERC H740P".into(),
        serial_number: "007f8e".into(),
        wwn: "0x6d0946606d2a1b00".into(),
        wwn_vendor_extension: "0x2a5c3f1e0c9d8e7f".into(),
        wwn_with_extension: "0x6d0946606d2a1b002a5c3f1e0c9d8e7f".into(),
        hctl: "6:2:0:0".into(),
    };
    assert_eq!(tree.hardware().disks, [expected]);
}

#[test]
fn each_transport_has_its_own_links() {
    let tree = Tree::new();
    let ata = "pci0000:00/0000:00:17.0@pci/ata5";
    tree.attributes(ata, "ata_port", &[("port_no", "3")]);
    tree.disk("sda", &format!("{ata}/host4@scsi/target4:0:0@scsi/4:0:0:0@scsi"));
    let expander = format!("{CARD}/host0@scsi/port-0:0/expander-0:0");
    tree.attributes(&expander, "sas_device", &[("sas_address", "0x500e")]);
    for (name, port, phys) in [
        ("sdb", format!("{CARD}/host0@scsi/port-0:1"), "1"),
        ("sdc", format!("{expander}/port-0:0:1"), "1"),
        ("sdd", format!("{CARD}/host0@scsi/port-0:2"), "4"),
    ] {
        let end = format!("{port}/end_device-0:1");
        tree.attributes(&port, "sas_port", &[("num_phys", phys)]);
        tree.attributes(&end, "sas_device", &[("phy_identifier", "7"), ("sas_address", "0x500d")]);
        tree.disk(name, &format!("{end}/target0:0:1@scsi/0:0:1:0@scsi"));
    }
    tree.disk("sde", &format!("{USB}/target9:0:0@scsi/9:0:0:1@scsi"));
    tree.disk("vda", "pci0000:00/0000:00:05.0@pci/virtio1@virtio");
    let (block, subsystem) =
        tree.disk("nvme0n1", "virtual/nvme-subsystem/nvme-subsys0@nvme-subsystem");
    tree.files(&block, &[("nsid", "2"), ("wwid", "eui.0025")]);
    tree.link(&format!("{subsystem}/nvme0"), &tree.device(&format!("{CARD}/nvme/nvme0@nvme")));

    let disks = tree.hardware().disks;
    let names =
        disks.iter().map(|disk| disk.alternate_names.join(" ").replace("/dev/disk/by-path/", ""));
    let expected = [
        "/dev/sda pci-0000:00:17.0-ata-3.0 pci-0000:00:17.0-ata-3",
        "/dev/sdb pci-0000:18:00.0-sas-phy7-lun-0",
        "/dev/sdc pci-0000:18:00.0-sas-exp0x500e-phy7-lun-0",
        "/dev/sdd pci-0000:18:00.0-sas-0x500d-lun-0",
        "/dev/sde pci-0000:00:14.0-usb-0:4.2:1.0-scsi-0:0:0:1",
        "/dev/vda pci-0000:00:05.0",
        "/dev/nvme0n1 pci-0000:18:00.0-nvme-2",
    ];
    assert_eq!(names.collect::<Vec<_>>(), expected);
    assert_eq!((disks[0].r#type(), disks[6].r#type()), (DiskType::Ssd, DiskType::Nvme));
    assert_eq!((&*disks[6].wwn, &*disks[6].hctl), ("eui.0025", ""));
}

#[test]
fn media_and_devices_that_are_not_writable_disks_are_left_out() {
    let tree = Tree::new();
    tree.files("sys/block/loop0", &[("size", "2048"), ("ro", "0")]);
    for (lun, (name, attribute)) in [
        ("sda", ("ro", "1")),
        ("sdb", ("removable", "1")),
        ("sdc", ("size", "0")),
        ("sdd", ("device/model", "Virtual HDisk0")),
        ("sde", ("hidden", "1")),
        ("sr0", ("ro", "0")),
    ]
    .into_iter()
    .enumerate()
    {
        let (block, _) = tree.disk(name, &format!("{USB}/target9:0:0@scsi/9:0:0:{lun}@scsi"));
        tree.files(&block, &[attribute]);
    }
    let (raid, _) = tree.disk("sdz", &format!("{CARD}/host0@scsi/target0:0:0@scsi/0:0:0:0@scsi"));
    tree.files(&raid, &[("device/model", "Virtual Disk")]);
    let (bay, _) =
        tree.disk("sdaa", &format!("{CARD}/ata1/host1@scsi/target1:0:0@scsi/1:0:0:0@scsi"));
    tree.files(&bay, &[("removable", "1")]);
    let names: Vec<_> =
        tree.hardware().disks.iter().map(|disk| disk.alternate_names[0].clone()).collect();
    assert_eq!(names, ["/dev/sdz", "/dev/sdaa"]);
}

#[test]
fn a_port_keeps_its_own_mac_and_appears_once_for_each_address_above_it() {
    let tree = Tree::new();
    let card = tree.device(CARD);
    tree.files(&card, &[("vendor", "0x8086"), ("device", "0x1572")]);
    let net = |name| format!("sys/class/net/{name}");
    for (name, index) in [("eth0", "2"), ("eth1", "3"), ("bond0", "4"), ("bond0.7", "5")] {
        tree.files(
            &net(name),
            &[("type", "1"), ("ifindex", index), ("address", "02:00:00:00:00:0b")],
        );
    }
    tree.files(
        &net("eth0"),
        &[("bonding_slave/perm_hwaddr", "02:00:00:00:00:0a"), ("speed", "25000")],
    );
    tree.files(&net("eth1"), &[("speed", "-1")]);
    tree.link(&net("eth0/device"), &card);
    tree.link(&net("eth1/device"), &card);
    tree.link(&net("eth0/upper_bond0"), &net("bond0"));
    tree.link(&net("bond0/upper_bond0.7"), &net("bond0.7"));

    let addresses = [(5, "2001:db8::5".parse().unwrap()), (4, "192.0.2.5".parse().unwrap())];
    let nics = read(tree.0.path(), &addresses).unwrap().nics;
    let rows: Vec<_> =
        nics.iter().map(|nic| (&*nic.name, &*nic.mac, &*nic.ip, nic.speed_gbps)).collect();
    let expected = [
        ("eth0", "02:00:00:00:00:0a", "192.0.2.5", 25),
        ("eth0", "02:00:00:00:00:0a", "2001:db8::5", 25),
        ("eth1", "02:00:00:00:00:0b", "", 0),
    ];
    assert_eq!(rows, expected);
    assert_eq!((&*nics[0].model, &*nics[0].pci_address), ("0x8086 0x1572", "0000:18:00.0"));
}

#[test]
fn processors_are_counted_by_thread_core_and_socket() {
    let tree = Tree::new();
    let thread = |number: u32| {
        let (socket, core) = (number / 4, number % 2);
        format!(
            "processor\t: {number}\nmodel name\t: Xeon\ncpu MHz\t: 799.9\nphysical id\t: {socket}\n\
             core id\t: {core}\nflags\t: vmx aes fpu\n\n"
        )
    };
    tree.file("proc/cpuinfo", (0..8).map(thread).collect::<String>());
    assert_eq!(tree.hardware().cpu.unwrap().clock_megahertz, 800.0);
    tree.file("sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "3400400\n");
    let Cpu { model, clock_megahertz, flags, count, sockets, cores, .. } =
        tree.hardware().cpu.unwrap();
    assert_eq!((&*model, clock_megahertz, count, cores, sockets), ("Xeon", 3400.0, 8, 4, 2));
    assert_eq!(flags, ["aes", "fpu", "vmx"]);
}

#[test]
fn memory_comes_from_the_firmware_if_it_lists_any() {
    let tree = Tree::new();
    tree.file("proc/meminfo", "MemTotal:        2048000 kB\n");
    assert_eq!(tree.hardware().ram_mebibytes, 2000);
    let module = |size: u16, extended: u32| {
        let fixed =
            [&[17, 0x20][..], &[0; 10], &size.to_le_bytes(), &[0; 14], &extended.to_le_bytes()];
        [&fixed.concat()[..], b"DIMM A1\0\0"].concat()
    };
    let modules = [module(16_384, 0), module(0x7fff, 65_536), module(0, 0), module(0xffff, 0)];
    tree.file(
        "sys/firmware/dmi/tables/DMI",
        [&[0, 4, 0, 0, 0, 0][..], &modules.concat(), &[17, 200]].concat(),
    );
    assert_eq!(tree.hardware().ram_mebibytes, 81_920);
}

#[test]
fn gpus_are_listed_but_not_the_consoles_vga() {
    let tree = Tree::new();
    for (address, class, vendor, device) in [
        ("0000:03:00.0", "0x030000", "0x1a03", "0x2000"),
        ("0000:18:00.0", "0x020000", "0x8086", "0x159b"),
        ("0000:3b:00.0", "0x030200", "0x10de", "0x2330"),
        ("0000:3b:00.4", "0x030200", "0x10de", "0x2330"),
        ("0000:81:00.0", "0x120000", "0x19e5", "0xd802"),
    ] {
        let attributes = [("class", class), ("vendor", vendor), ("device", device)];
        tree.files(&format!("sys/bus/pci/devices/{address}"), &attributes);
    }
    tree.link("sys/bus/pci/devices/0000:3b:00.4/physfn", "sys/bus/pci/devices/0000:3b:00.0");
    let gpus = tree.hardware().gpus;
    let gpus: Vec<_> = gpus.iter().map(|it| (&*it.pci_address, &*it.vendor, &*it.model)).collect();
    assert_eq!(gpus, [("0000:3b:00.0", "0x10de", "0x2330"), ("0000:81:00.0", "0x19e5", "0xd802")]);
}
