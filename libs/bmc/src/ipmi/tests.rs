//! Against OpenIPMI's `ipmi_sim`, which has cipher suite 3 only. The simulator's tests cover 17.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::UdpSocket;
use tokio::process::{Child, Command};
use uuid::uuid;

use super::Controller;
use super::cipher::{Exchange, Suite};
use super::event_log::describe;
use super::management::read_uuid;
use super::packet::{Kind, Packet};
use crate::{BootMode, BootSource, Credentials, ErrorKind, Fence, Persistence, Power, Reset};

const CHASSIS: &str = r#"#!/bin/sh
case $1 in get) echo "$2:$(cat "state/$2")" ;; set) echo "$3" >"state/$2"; echo "$2 $3" >>state/log ;; esac
"#;
const MACHINE: &str = "mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 1000 0x0a
sel_add 0x20 0x02 0 0 0 0 0x20 0 4 0x01 0x30 0x01 0x09 0xff 0xff
sel_add 0x20 0x02 0 0 0 0 0x20 0 4 0x0c 0x08 0x6f 0x01 0xff 0xff
sel_add 0x20 0x02 0 0 0 0 0x20 0 4 0x08 0x51 0xef 0x03 0xff 0xff
mc_enable 0x20
";

struct OpenIpmi {
    port: u16,
    directory: TempDir,
    _process: Child,
}

impl OpenIpmi {
    async fn start() -> Self {
        let port = UdpSocket::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
        let directory = TempDir::new().unwrap();
        let path = |name| directory.path().join(name);
        let lan = format!(
            "name \"bmc\"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\n\
             priv_limit admin\nallowed_auths_admin md5\nguid 0123456789abcdef0123456789abcdef\n\
             endlan\nchassis_control \"sh chassis\"\n\
             user 2 true \"admin\" \"password\" admin 4 md5\n"
        );
        fs::create_dir(path("state")).unwrap();
        let files =
            [("lan", &*lan), ("machine", MACHINE), ("chassis", CHASSIS), ("state/power", "0")];
        for (name, content) in files {
            fs::write(path(name), content).unwrap();
        }
        let process = Command::new("ipmi_sim")
            .args(["-c", "lan", "-f", "machine", "-s", "state", "-n"])
            .current_dir(&directory)
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("ipmi_sim is on PATH");
        let bmc = Self { port, directory, _process: process };
        let mut ticks = tokio::time::interval(Duration::from_millis(20));
        for _ in 0..3000 {
            if client(port, "admin", "password").read().await.is_ok() {
                return bmc;
            }
            ticks.tick().await;
        }
        panic!("{:?}", client(port, "admin", "password").read().await);
    }

    /// What the chassis was told, without the repeats that a slow answer causes.
    fn orders(&self) -> Vec<String> {
        let log = fs::read_to_string(self.directory.path().join("state/log")).unwrap_or_default();
        let mut orders: Vec<_> = log.lines().map(String::from).collect();
        orders.dedup();
        orders
    }
}

fn client(port: u16, user: &str, password: &str) -> Controller {
    let credentials = Credentials { username: user.into(), password: password.into() };
    Controller::new("127.0.0.1", port, "ADMINISTRATOR", credentials, Fence::default())
}

#[tokio::test]
async fn power_and_boot_device_work_against_ipmi_sim() {
    let sim = OpenIpmi::start().await;
    let bmc = client(sim.port, "admin", "password");
    assert_eq!(bmc.read().await.unwrap().power, Power::Off);
    assert_eq!(*bmc.suite.lock().await, Some(Suite::Sha1));
    bmc.reset(Reset::HardOff).await.unwrap();
    let fenced =
        Controller { fence: Fence::new(|| false), ..client(sim.port, "admin", "password") };
    assert_eq!(fenced.read().await.unwrap().power, Power::Off);
    assert_eq!(fenced.reset(Reset::On).await.unwrap_err().kind(), ErrorKind::Busy);
    fenced.set_boot(&BootSource::Pxe, Persistence::Once, BootMode::Uefi).await.unwrap_err();
    assert_eq!(sim.orders(), [""; 0]);

    for source in [BootSource::Pxe, BootSource::Cd, BootSource::Disk] {
        let granted = bmc.set_boot(&source, Persistence::Continuous, BootMode::Uefi).await;
        assert_eq!(granted.unwrap(), Persistence::Once);
    }
    bmc.reset(Reset::On).await.unwrap();
    assert_eq!(bmc.read().await.unwrap().power, Power::On);
    for reset in [Reset::HardRestart, Reset::SoftOff, Reset::HardOff] {
        bmc.reset(reset).await.unwrap();
    }
    let expected =
        ["boot pxe", "boot cdrom", "boot default", "power 1", "reset 1", "shutdown 1", "power 0"];
    assert_eq!(sim.orders(), expected);

    // More than the BMC has sessions, so each was closed.
    for _ in 0..70 {
        assert_eq!(bmc.read().await.unwrap().power, Power::Off);
    }
}

#[tokio::test]
async fn the_log_is_read_and_the_password_changed() {
    let sim = OpenIpmi::start().await;
    let bmc = client(sim.port, "admin", "password");
    let log = bmc.event_log(2).await.unwrap();
    let lines: Vec<_> = log.iter().map(|it| format!("{} {}", it.severity, it.message)).collect();
    assert_eq!(
        lines,
        [
            "Critical Memory sensor 0x08: uncorrectable error",
            "OK Power supply sensor 0x51: input lost (ended)"
        ]
    );

    bmc.change_password(&"Another-1".into()).await.unwrap();
    client(sim.port, "admin", "Another-1").read().await.unwrap();
    for (user, password, cause) in [
        ("admin", "password", "another password"),
        ("nobody", "Another-1", "user name"),
        ("admin", "a password of 21 bytes", "at most 20"),
    ] {
        let error = client(sim.port, user, password).read().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn repeated_and_damaged_datagrams_change_nothing() {
    let sim = OpenIpmi::start().await;
    let [front, back] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0"));
    let (front, back) = (front.await.unwrap(), back.await.unwrap());
    back.connect(("127.0.0.1", sim.port)).await.unwrap();
    let bmc = client(front.local_addr().unwrap().port(), "admin", "password");
    let relay = async {
        let (mut question, mut answer, mut previous) = ([0; 1024], [0; 1024], Vec::new());
        // The first question is lost.
        let (_, mut console) = front.recv_from(&mut question).await.unwrap();
        loop {
            tokio::select! {
                Ok((length, sender)) = front.recv_from(&mut question) => {
                    console = sender;
                    back.send(&question[..length]).await.unwrap();
                }
                Ok(length) = back.recv(&mut answer) => {
                    for datagram in [&previous[..], &answer[..length / 2], &answer[..length]] {
                        front.send_to(datagram, console).await.unwrap();
                    }
                    previous = answer[..length].to_vec();
                }
            }
        }
    };
    let work = async {
        bmc.reset(Reset::On).await.unwrap();
        assert_eq!(bmc.read().await.unwrap().power, Power::On);
    };
    tokio::select! { () = relay => {}, () = work => {} }
    assert_eq!(sim.orders(), ["power 1"]);
}

#[test]
fn a_session_reads_only_packets_that_its_keys_signed() {
    for suite in Suite::BEST_FIRST {
        let exchange = Exchange {
            suite,
            console_id: 1,
            bmc_id: 2,
            console_nonce: [3; 16],
            bmc_nonce: [4; 16],
            guid: [5; 16],
            user: vec![0x14, 1, b'a'],
        };
        let keys = exchange.keys(b"password");
        for length in 0..40 {
            let packet =
                Packet { kind: Kind::MESSAGE, session: 2, sequence: 9, payload: vec![7; length] };
            let datagram = packet.encode(Some(&keys));
            assert_eq!(Packet::decode(&datagram, Some(&keys)).as_ref(), Some(&packet));
            assert_eq!(Packet::decode(&datagram, Some(&exchange.keys(b"another"))), None);
            assert_eq!(Packet::decode(&packet.encode(None), Some(&keys)), None);
            for at in 4..datagram.len() {
                let mut changed = datagram.clone();
                changed[at] ^= 1;
                assert_eq!(Packet::decode(&changed, Some(&keys)), None);
                assert_eq!(Packet::decode(&datagram[..at], Some(&keys)), None);
            }
        }
    }
}

#[test]
fn a_uuid_is_read_in_either_order_and_a_placeholder_is_none() {
    let real = uuid!("4c4c4544-0042-3510-8052-b4c04f383432");
    assert_eq!(read_uuid(real.to_bytes_le()), Some(real));
    assert_eq!(read_uuid(real.as_u128().to_le_bytes()), Some(real));
    let placeholder = uuid!("03000200-0400-0500-0006-000700080009");
    for bytes in [[0; 16], [0xff; 16], placeholder.to_bytes_le(), placeholder.into_bytes()] {
        assert_eq!(read_uuid(bytes), None);
    }
}

#[test]
fn unknown_events_keep_their_bytes() {
    let entry = describe([1, 0, 2, 0, 0, 0, 0x60, 0x20, 0, 4, 0xc1, 7, 0x70, 1, 2, 3]);
    assert_eq!(entry.message, "Type 0xc1 sensor 0x07: event 0x70, data 010203");
    assert_eq!(entry.time.unwrap().seconds, 0x6000_0000);
    assert_eq!(describe([0xe0; 16]).time, None);
}
