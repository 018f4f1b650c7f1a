//! Booting by PXE and UEFI HTTP, and what firmware refuses.

use std::io::Cursor;

use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;
use tokio::net::TcpListener;

use super::iso::agent_iso;
use super::*;
use crate::{OsImage, Shape};

/// A server with two ports and an installed system, whose DHCP names `boot.ipxe`.
struct Site {
    _rack: Rack,
    bmc: Bmc,
    files: FileServer,
    /// Where the agent of `config` checks in.
    inventory: TcpListener,
    config: BootConfig,
}

impl Site {
    async fn start() -> Self {
        let files = FileServer::start().await.unwrap();
        let shape = Shape { nics: 2, ..Shape::default() };
        let network_boot_url = Some(files.url("boot.ipxe"));
        let (_rack, bmc) =
            rack(RackOptions { shape, network_boot_url, ..Default::default() }).await;
        bmc.server.disk(0).write(0, &OsImage::generate("old").unwrap().bytes).unwrap();
        let inventory = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let inventory_url = format!("http://{}", inventory.local_addr().unwrap());
        let config = BootConfig { token: "token".into(), inventory_url, ..BootConfig::default() };
        Self { _rack, bmc, files, inventory, config }
    }

    /// Commands that boot an initrd with the config at `offset`.
    fn linux(&self, offset: usize, arguments: &str) -> String {
        let member =
            (cpio::NewcBuilder::new(BOOT_CONFIG_PATH), Cursor::new(self.config.encode_to_vec()));
        let archive = cpio::write_cpio([member].into_iter(), Vec::new()).unwrap();
        let initrd = self.files.put("initrd", [vec![1; offset], archive].concat());
        let kernel = self.files.put("kernel", "Linux");
        format!("imgfree\nkernel {kernel} {arguments}\ninitrd {initrd}\nboot")
    }

    async fn boot_script(&self, commands: &str) -> Status {
        self.files.put("boot.ipxe", format!("#!ipxe\n{commands}\n"));
        assert_eq!(self.bmc.set_boot("Pxe", "Once").await.status, 204);
        self.bmc.boot("ForceRestart").await
    }

    async fn boot_uri(&self, url: &str) -> Status {
        let mut order = boot("UefiHttp", "Once");
        order["Boot"]["HttpBootUri"] = url.into();
        assert_eq!(self.bmc.patch("", order).await.status, 204);
        self.bmc.boot("ForceRestart").await
    }

    async fn expect_check_in(&self) {
        tokio::time::timeout(LIMIT, self.inventory.accept()).await.unwrap().unwrap();
    }
}

fn assert_fell_through(status: &Status, cause: &str) {
    assert_eq!(status.running, Running::OperatingSystem);
    assert!(status.boot_note.as_ref().is_some_and(|note| note.contains(cause)), "{status:?}");
}

#[tokio::test]
async fn each_port_follows_the_script_in_its_own_name() {
    let site = Site::start().await;
    let server = &site.bmc.server;
    let own_script = format!("{}/{}", server.macs()[1].replace(':', "-"), server.uuid());
    site.files.put(&own_script, format!("#!ipxe\n{}\n", site.linux(400_000, "quiet")));
    let url = site.files.url("${netX/mac:hexhyp}/${uuid}");
    let status = site.boot_script(&format!("chain --autofree {url} || exit 1")).await;
    assert_eq!(status.running, Running::Agent);
    site.expect_check_in().await;
}

#[tokio::test]
async fn a_script_that_boots_nothing_leaves_it_to_the_disk() {
    let site = Site::start().await;
    let absent = site.files.url("absent");
    for (commands, cause) in [
        ("echo not for you\nexit 1".into(), "not for you"),
        (format!("chain {absent} || exit 1"), "404"),
        (format!("kernel {absent}\nboot"), "404"),
        (format!("chain {}", site.files.url("boot.ipxe")), "without end"),
        ("boot".into(), "no kernel"),
        ("shell".into(), "does not know this use of shell"),
    ] {
        assert_fell_through(&site.boot_script(&commands).await, cause);
    }
}

#[tokio::test]
async fn other_systems_boot_too() {
    let site = Site::start().await;
    let iso = site.files.put("live.iso", vec![7; 100_000]);
    // The kernel would not find a config at an odd offset.
    for commands in [format!("sanboot --no-describe {iso}"), site.linux(1001, "quiet")] {
        assert_eq!(site.boot_script(&commands).await.running, Running::LiveIso);
    }
}

#[tokio::test]
async fn an_agent_without_a_token_asks_until_it_gets_its_config() {
    let mut site = Site::start().await;
    let config = std::mem::take(&mut site.config);
    site.files.remove("config");
    let argument = format!("rackwright.config_url={}", site.files.url("config"));
    assert_eq!(site.boot_script(&site.linux(0, &argument)).await.running, Running::Agent);
    let refused_once = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(10));
        while site.files.requests("config") == 0 {
            ticks.tick().await;
        }
    };
    tokio::time::timeout(LIMIT, refused_once).await.unwrap();
    site.files.put("config", config.encode_to_vec());
    site.expect_check_in().await;

    site.boot_script(&site.linux(0, "quiet")).await;
    let status = site.bmc.until(|status| status.running == Running::Halted).await;
    assert!(status.boot_note.unwrap().contains("no argument rackwright.config_url"));
}

#[tokio::test]
async fn http_boot_takes_what_is_named_as_an_iso() {
    let site = Site::start().await;
    let iso = agent_iso(&site.config, "");
    assert_fell_through(&site.boot_uri(&site.files.put("agent", iso.clone())).await, "its name");
    assert_eq!(site.boot_uri(&site.files.put("agent.iso", iso)).await.running, Running::Agent);
    site.expect_check_in().await;
}

#[tokio::test]
async fn secure_boot_refuses_the_agent_and_ipxe() {
    let site = Site::start().await;
    site.bmc.server.state().secure_boot = true;
    let iso = site.files.put("agent.iso", agent_iso(&site.config, ""));
    assert_fell_through(&site.boot_uri(&iso).await, "refuses the unsigned agent");
    assert_fell_through(&site.boot_script(&site.linux(0, "")).await, "refuses the unsigned iPXE");
    assert_eq!(site.bmc.server.counts().agent_boots, 0);
}
