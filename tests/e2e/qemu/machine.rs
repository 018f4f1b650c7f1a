//! A QEMU guest with the power, virtual CD, disks and MACs of a simulated server.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use futures::future::BoxFuture;
use rackwright_sim::{Boot, BootSource, Guest, Server};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::provisioning_network::{ProvisioningNetwork, TAP};
use crate::support::{Run, http_client, in_time, tool, within};

pub const SERIAL: &str = "GUEST-0001";
pub const RAM_MEBIBYTES: u64 = 512;
pub const NVME_SERIAL: &str = "NVME-ROOT";
pub const SATA_SERIAL: &str = "SATA-DATA";
/// Longer than the 16 characters that SCSI has room for.
pub const SATA_MODEL: &str = "Spinning-Archive-Disk-9000";
/// That of a SATA disk in the first bay. Each further bay adds one.
pub const FIRST_WWN: u64 = 0x5000_0000_00c0_ffee;

/// So late that the services' certificates have expired.
const WRONG_DATE: &str = "2077-01-01";
const FIRMWARE: &str = "/usr/share/OVMF/OVMF_CODE_4M.fd";
const BLANK_VARIABLES: &str = "/usr/share/OVMF/OVMF_VARS_4M.fd";
/// For setpriv. With the signal, QEMU dies even if the test is killed.
const TETHERED_QEMU: [&str; 3] = ["--pdeathsig", "KILL", "qemu-system-x86_64"];
/// An emulated processor is slow, and shares the real ones with the other tests.
const BOOT_DEADLINE: Duration = Duration::from_mins(10);
/// What the firmware, the kernel and the agent say when they give up.
const DEAD_ENDS: [&str; 4] =
    ["UEFI Interactive Shell", "No bootable device", "Kernel panic", "cannot go on"];

/// An address on the guest's network, and the listener behind it. The guest reaches nothing else.
pub struct Forward {
    pub from: &'static str,
    pub to: SocketAddr,
}

/// How a disk of the server is attached, and its serial number.
pub enum Disk {
    Sata(&'static str),
    Nvme(&'static str),
    Virtio(&'static str),
}

/// Has two Intel ports on one switch, a wrong clock, and unless told a SATA and an NVMe disk.
pub struct Machine {
    boots: Mutex<mpsc::UnboundedReceiver<Turn>>,
    /// QEMU, with the network "outside".
    qemu: Run,
    disks: Vec<Disk>,
    directory: TempDir,
}

impl Machine {
    pub fn behind(server: &Server, forwards: Vec<Forward>) -> Self {
        Self::new(server, tool("setpriv", TETHERED_QEMU).args(["-netdev", &network(&forwards)]))
    }

    pub fn on(network: &ProvisioningNetwork, server: &Server) -> Self {
        let tap = format!("tap,id=outside,ifname={TAP},script=no,downscript=no");
        Self::new(
            server,
            network.enter().arg("setpriv").args(TETHERED_QEMU).args(["-netdev", &tap]),
        )
    }

    /// One for each bay of the server. The firmware tries them in this order.
    pub fn with_disks(mut self, disks: impl Into<Vec<Disk>>) -> Self {
        self.disks = disks.into();
        self
    }

    fn new(server: &Server, qemu: Run) -> Self {
        let (sender, boots) = mpsc::unbounded_channel();
        server.set_guest(Relay(sender));
        let directory = TempDir::new().unwrap();
        fs::copy(BLANK_VARIABLES, directory.path().join("variables"))
            .expect("OVMF is installed; scripts/test installs what the tests need");
        File::create(directory.path().join("console")).unwrap();
        let disks = vec![Disk::Sata(SATA_SERIAL), Disk::Nvme(NVME_SERIAL)];
        Self { boots: Mutex::new(boots), qemu, disks, directory }
    }

    /// Follows the BMC until `scenario` ends, and then kills QEMU.
    pub async fn run_during(&self, scenario: impl Future<Output = ()>) {
        let mut boots = self.boots.lock().await;
        let following = async {
            while let Some(turn) = boots.recv().await {
                self.run(&turn.boot).await;
            }
        };
        tokio::select! {
            () = scenario => {}
            () = following => panic!("the server lost its guest"),
        }
    }

    /// The serial console and QEMU's own complaints, from every boot.
    pub fn console(&self) -> String {
        let bytes = fs::read(self.directory.path().join("console")).unwrap();
        String::from_utf8_lossy(&bytes).replace("\r\n", "\n")
    }

    pub async fn wait_for_console(&self, text: &str) {
        within(BOOT_DEADLINE, &format!("{text:?} on the console"), async || {
            let console = self.console();
            for end in DEAD_ENDS {
                assert!(!console.contains(end), "the guest stopped with {end:?}");
            }
            console.contains(text).then_some(())
        })
        .await;
    }

    async fn run(&self, boot: &Boot) {
        let directory = self.directory.path();
        if let Some(url) = &boot.media_url {
            fs::write(directory.join("cd.iso"), in_time("the ISO", download(url)).await).unwrap();
        }
        let console = || File::options().append(true).open(directory.join("console")).unwrap();
        let mut command = Command::from(self.command_line(boot).command());
        command.current_dir(directory).stdin(Stdio::null()).stdout(console()).stderr(console());
        let mut qemu = command.kill_on_drop(true).spawn().unwrap();
        tokio::select! {
            () = boot.powered_off() => qemu.kill().await.unwrap(),
            status = qemu.wait() => panic!("QEMU ended by itself: {}", status.unwrap()),
        }
    }

    fn command_line(&self, boot: &Boot) -> Run {
        let nics = boot.server.hardware().nics;
        // The card's own ROM is iPXE.
        let rom = if boot.source == BootSource::Network { "bootindex=0" } else { "romfile=" };
        let mut words = format!(
            "-accel tcg -M q35 -m {RAM_MEBIBYTES} -nodefaults -no-reboot -display none
             -serial stdio -rtc base={WRONG_DATE} -smbios type=1,serial={SERIAL} -uuid {}
             -netdev hubport,id=uplink,hubid=0,netdev=outside
             -netdev hubport,id=left,hubid=0 -device e1000e,addr=2,{rom},netdev=left,mac={}
             -netdev hubport,id=right,hubid=0 -device igb,addr=3,romfile=,netdev=right,mac={} ",
            boot.server.uuid(),
            nics[0].mac,
            nics[1].mac
        );
        words += &match boot.uefi {
            true => format!(
                "-drive if=pflash,format=raw,readonly=on,file={FIRMWARE}
                 -drive if=pflash,format=raw,file=variables"
            ),
            // SeaBIOS then uses the serial port.
            false => "-M graphics=off".into(),
        };
        let mut qemu = self.qemu.clone();
        for (bay, disk) in self.disks.iter().enumerate() {
            let (id, file) = (format!("bay{bay}"), boot.server.disk(bay));
            qemu = qemu.args(["-drive", &drive(&id, file.file().unwrap())]);
            words += &format!(" -device {},drive={id},bootindex={}", disk.device(bay), bay + 1);
        }
        if boot.media_url.is_some() {
            // A BMC attaches its media by USB.
            let rank = if boot.source == BootSource::VirtualCd { 0 } else { self.disks.len() + 1 };
            words += &format!(
                " -drive if=none,id=cd,format=raw,media=cdrom,file=cd.iso
                  -device qemu-xhci,addr=10 -device usb-storage,drive=cd,bootindex={rank}"
            );
        }
        qemu.args(words.split_whitespace())
    }
}

impl Disk {
    fn device(&self, bay: usize) -> String {
        let (slot, wwn) = (4 + bay, FIRST_WWN + bay as u64);
        match self {
            Self::Sata(serial) => {
                format!("ide-hd,bus=ide.{bay},serial={serial},model={SATA_MODEL},wwn={wwn:#x}")
            }
            Self::Nvme(serial) => format!("nvme,addr={slot:x},serial={serial}"),
            Self::Virtio(serial) => format!("virtio-blk-pci,addr={slot:x},serial={serial}"),
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // Without the escape codes, with which the firmware would clear the screen.
            eprintln!("--- the guest's console\n{}", self.console().replace('\x1b', "^["));
        }
    }
}

/// QEMU's options for the network "outside".
pub fn network(forwards: &[Forward]) -> String {
    // QEMU's own forwarding makes one connection for its whole life, and a command one each.
    let rules = forwards.iter().map(|Forward { from, to }| {
        format!(",guestfwd=tcp:{from}-cmd:busybox nc {} {}", to.ip(), to.port())
    });
    format!("user,id=outside,restrict=on,ipv6=off{}", rules.collect::<String>())
}

fn drive(id: &str, file: &Path) -> String {
    format!("if=none,id={id},format=raw,file={}", file.to_str().unwrap().replace(',', ",,"))
}

async fn download(url: &str) -> Vec<u8> {
    let response = http_client().get(url).send().await.unwrap().error_for_status().unwrap();
    response.bytes().await.unwrap().into()
}

/// One boot, which lasts until this is dropped.
struct Turn {
    boot: Boot,
    _end: oneshot::Sender<()>,
}

/// Hands each boot to the test's own task, where a panic fails the test at once.
struct Relay(mpsc::UnboundedSender<Turn>);

impl Guest for Relay {
    fn run(&self, boot: Boot) -> BoxFuture<'_, ()> {
        let (_end, ended) = oneshot::channel();
        drop(self.0.send(Turn { boot, _end }));
        Box::pin(async { _ = ended.await })
    }
}
