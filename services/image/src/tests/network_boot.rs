//! Media that machines ask for by name, and third parties' ramdisks.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get as route;
use prost::Message;
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::image::v1::*;
use tonic::Code;

use super::media::{config, config_argument, full_boot_image, spec, system_partition};
use super::*;

const MAC: &str = "02:00:00:00:00:0a";
const UUID: &str = "00112233-4455-6677-8899-aabbccddeeff";
const SWAPPED_UUID: &str = "33221100-5544-7766-8899-AABBCCDDEEFF";
const NOTHING: &str = "#!ipxe\necho Rackwright has nothing for this machine to boot\nexit 1\n";

struct Site {
    service: Service,
    base_url: String,
    _image: TempDir,
}

impl Site {
    async fn start(network_boot: bool) -> Self {
        let image = full_boot_image();
        let options = Options { boot_image: Some(image.path().into()), network_boot, ..options() };
        let service = Service::start(options, PATIENT).await;
        let base_url = service.apply_medium("nameless", spec("secret")).await.unwrap().base_url;
        Self { service, base_url, _image: image }
    }

    async fn publish(&self, name: &str, spec: BootMediumSpec) -> BootMediumStatus {
        self.service.apply_medium(name, spec).await.unwrap()
    }

    async fn get(&self, path: &str) -> Response {
        get(&format!("{}{path}", self.base_url)).await
    }

    async fn script(&self, query: &str) -> String {
        let reply = self.get(&format!("/machine/boot.ipxe?{query}")).await;
        reply.error_for_status().unwrap().text().await.unwrap()
    }
}

fn for_machine(macs: &[&str], uuid: &str) -> BootMediumSpec {
    let macs = macs.iter().map(ToString::to_string).collect();
    let network_identity = Some(NetworkIdentity { macs, system_uuid: uuid.into() });
    BootMediumSpec { network_identity, ..spec("ours") }
}

fn with_ramdisk(ramdisk: Ramdisk) -> BootMediumSpec {
    BootMediumSpec { ramdisk: Some(ramdisk), ..for_machine(&[MAC], "") }
}

/// The config in what follows `initrd`, found by the kernel's rules for the next archive.
fn config_after(initrd: &[u8], whole: &[u8]) -> BootConfig {
    let archive = whole.strip_prefix(initrd).expect("the initrd comes first");
    let padding = archive.iter().take_while(|byte| **byte == 0).count();
    assert_eq!((initrd.len() + padding) % 4, 0);
    let scratch = TempDir::new().unwrap();
    fs::write(scratch.path().join("archive"), &archive[padding..]).unwrap();
    run(scratch.path(), "cpio -i -F archive");
    let file = scratch.path().join(rackwright_proto::BOOT_CONFIG_PATH);
    BootConfig::decode(&*fs::read(file).unwrap()).unwrap()
}

fn foreign_kernel() -> Vec<u8> {
    noise(20, 7001)
}

fn foreign_initrd() -> Vec<u8> {
    noise(21, 600_003)
}

/// The URL of a builder's server. `/whole` ignores ranges.
async fn third_party() -> String {
    let ranged = |bytes: Vec<u8>| {
        route(move |headers: HeaderMap| async move {
            let span = headers["range"].to_str().unwrap().strip_prefix("bytes=").unwrap();
            let (first, last) = span.split_once('-').unwrap();
            let part = bytes[first.parse::<usize>().unwrap()..=last.parse().unwrap()].to_vec();
            let described = [("content-range", format!("bytes {span}/{}", bytes.len()))];
            (StatusCode::PARTIAL_CONTENT, described, part)
        })
    };
    let router = Router::new()
        .route("/kernel", ranged(foreign_kernel()))
        .route("/initrd", ranged(foreign_initrd()))
        .route("/whole", route(async || "all of it"));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

#[tokio::test]
async fn a_machine_is_led_to_its_kernel_and_config_by_any_of_its_names() {
    let site = Site::start(true).await;
    assert!(site.service.describe("").await.network_boot);
    let status = site.publish("host", for_machine(&["02:00:00:00:00:09", MAC], UUID)).await;

    let entry = format!(
        "#!ipxe\nchain --autofree {}/machine/boot.ipxe?mac=${{netX/mac:hexhyp}}&uuid=${{uuid}} \
         || exit 1\n",
        site.base_url
    );
    assert_eq!(site.get("/boot.ipxe").await.text().await.unwrap(), entry);
    let arguments = format!("console=ttyS0 quiet {}", config_argument(&status));
    assert_eq!(status.kernel_arguments, arguments);
    let expected = format!(
        "#!ipxe\nimgfree\nkernel {} initrd=initrd.img {arguments}\ninitrd {}\nboot\n",
        status.kernel_url, status.initrd_url
    );
    for query in [
        "mac=02-00-00-00-00-0A&uuid=".into(),
        format!("mac=02-00-00-00-00-ff&uuid={UUID}"),
        format!("uuid={SWAPPED_UUID}"),
        format!("mac={MAC}&uuid={UUID}"),
    ] {
        assert_eq!(site.script(&query).await, expected, "{query}");
    }
    assert!(site.service.medium("host").await.unwrap().status.unwrap().first_fetch_time.is_some());
    assert_eq!(fetch(&status.kernel_url).await, noise(2, 1));
    assert_eq!(config_after(&noise(3, 100_001), &fetch(&status.initrd_url).await), config("ours"));

    let program = site.get("/ipxe/x86_64.efi").await;
    assert_eq!(program.headers()["content-type"], "application/efi");
    assert_eq!(program.bytes().await.unwrap(), noise(10, 1000));
    assert_eq!(site.get("/ipxe/aarch64.efi").await.status(), 404);
}

#[tokio::test]
async fn any_other_machine_goes_on_to_its_next_boot_device() {
    let site = Site::start(true).await;
    let factory_uuid = "00020003-0004-0005-0006-000700080009";
    let status = site.publish("host", for_machine(&[MAC], factory_uuid)).await;
    let token = status.url.rsplit(['/', '.']).nth(1).unwrap();
    for query in [
        String::new(),
        "mac=&uuid=".into(),
        format!("mac=02-00-00-00-00-0b&uuid={factory_uuid}"),
        format!("mac={token}"),
    ] {
        assert_eq!(site.script(&query).await, NOTHING, "{query}");
        assert_eq!(site.get(&format!("/machine/config?{query}")).await.status(), 404);
    }
    assert_eq!(site.get(&format!("/boot/MAC {MAC}.iso")).await.status(), 404);

    site.publish("host", spec("ours")).await;
    assert_eq!(site.script(&format!("mac={MAC}")).await, NOTHING);
}

#[tokio::test]
async fn two_media_cannot_have_one_machine() {
    let site = Site::start(true).await;
    let first = site.publish("first", for_machine(&[MAC], "")).await;
    assert_eq!(site.publish("first", for_machine(&[MAC], "")).await.url, first.url);
    let refusal = site.service.apply_medium("second", for_machine(&[MAC], UUID)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().ends_with(&format!("default/first also names the MAC {MAC}")));

    // Only the machine can show that these two are one.
    site.publish("second", for_machine(&[], UUID)).await;
    let query = format!("mac={MAC}&uuid={UUID}");
    assert!(site.script(&query).await.ends_with("several hosts that name this machine\nexit 1\n"));
    assert_eq!(site.get(&format!("/machine/config?{query}")).await.status(), 409);
}

#[tokio::test]
async fn without_network_boot_only_configs_are_given_out_by_name() {
    let site = Site::start(false).await;
    assert!(!site.service.describe("").await.network_boot);
    site.publish("host", for_machine(&[MAC], "")).await;
    for path in ["/boot.ipxe", &format!("/machine/boot.ipxe?mac={MAC}"), "/ipxe/x86_64.efi"] {
        assert_eq!(site.get(path).await.status(), 404, "{path}");
    }
    let ask = format!("/machine/config?mac=02:00:00:00:00:01&mac={MAC}");
    assert_eq!(site.get(&ask).await.bytes().await.unwrap(), config("ours").encode_to_vec());
    site.publish("host", BootMediumSpec { config: None, ..for_machine(&[MAC], "") }).await;
    assert_eq!(site.get(&ask).await.status(), 404);

    let live_iso_url = "http://127.0.0.1/live.iso".into();
    let live = BootMediumSpec { live_iso_url, ..for_machine(&[MAC], "") };
    let refusal = site.service.apply_medium("host", live).await.unwrap_err();
    assert!(refusal.message().contains("set --network-boot"), "{refusal}");
}

#[tokio::test]
async fn a_live_iso_is_booted_from_its_source_and_needs_no_boot_image() {
    let service = Service::start(Options { network_boot: true, ..options() }, PATIENT).await;
    let live_iso_url = "http://127.0.0.1/a live.iso?x=1&y=2 || shell".into();
    let live = BootMediumSpec { live_iso_url, config: None, ..for_machine(&[MAC], "") };
    let base_url = service.apply_medium("host", live).await.unwrap().base_url;
    let script = fetch(&format!("{base_url}/machine/boot.ipxe?mac={MAC}")).await;
    assert_eq!(
        String::from_utf8(script).unwrap(),
        "#!ipxe\nsanboot --no-describe http://127.0.0.1/a%20live.iso?x=1&y=2%20||%20shell\n"
    );
}

#[tokio::test]
async fn a_third_partys_initrd_gets_the_config_by_network_and_on_a_cd() {
    let (site, source) = (Site::start(true).await, third_party().await);
    let ramdisk = Ramdisk { initrd_url: format!("{source}/initrd"), ..Ramdisk::default() };
    let status = site.publish("host", with_ramdisk(ramdisk.clone())).await;
    assert_eq!(fetch(&status.kernel_url).await, noise(2, 1));

    let (kernel_url, kernel_arguments) = (format!("{source}/kernel"), "ip=dhcp a=\"b;c\"".into());
    let ramdisk = Ramdisk { kernel_url, kernel_arguments, ..ramdisk };
    let status = site.publish("host", with_ramdisk(ramdisk)).await;
    let line_end = format!("{} ip=dhcp a=\"b;c\"\n", config_argument(&status));
    assert!(site.script(&format!("mac={MAC}")).await.contains(&line_end));
    assert_eq!(fetch(&status.kernel_url).await, foreign_kernel());
    assert_eq!(config_after(&foreign_initrd(), &fetch(&status.initrd_url).await), config("ours"));

    let files = system_partition(&status.url).await;
    let read = |path: &str| fs::read(files.path().join(path)).unwrap();
    assert_eq!(read("vmlinuz"), foreign_kernel());
    assert!(read("loader/entries/agent.conf").ends_with(line_end.as_bytes()));
    let both = [read("initrd.img"), read("host.img")].concat();
    assert_eq!(config_after(&foreign_initrd(), &both), config("ours"));
}

#[tokio::test]
async fn a_third_partys_iso_is_passed_on_as_it_is() {
    let (site, source) = (Site::start(true).await, third_party().await);
    let iso =
        |path| with_ramdisk(Ramdisk { iso_url: format!("{source}/{path}"), ..Default::default() });
    let status = site.publish("host", iso("initrd")).await;
    assert_eq!(status.kernel_url, "");
    let script = site.script(&format!("mac={MAC}")).await;
    assert_eq!(script, format!("#!ipxe\nsanboot --no-describe {}\n", status.url));
    let part = client().get(&status.url).header("Range", "bytes=5-300004").send().await.unwrap();
    assert!(part.bytes().await.unwrap() == foreign_initrd()[5..300_005]);

    for unusable in ["whole", "absent"] {
        assert_eq!(get(&site.publish("host", iso(unusable)).await.url).await.status(), 500);
    }
}

#[tokio::test]
async fn specs_that_could_mislead_a_machine_are_refused() {
    let site = Site::start(true).await;
    let url = "http://127.0.0.1/file";
    let arguments = |text: &str| {
        let (initrd_url, kernel_arguments) = (url.into(), text.into());
        with_ramdisk(Ramdisk { initrd_url, kernel_arguments, ..Ramdisk::default() })
    };
    let live = |url: &str| BootMediumSpec { live_iso_url: url.into(), ..for_machine(&[MAC], "") };
    let both = Ramdisk { iso_url: url.into(), initrd_url: url.into(), ..Ramdisk::default() };
    for (spec, cause) in [
        (arguments("quiet\nshell"), "must be one line of ASCII"),
        (arguments("quiet\t;\tshell"), "must be one line of ASCII"),
        (arguments("quiet && shell"), "no iPXE syntax"),
        (arguments("quiet || shell"), "no iPXE syntax"),
        (arguments("quiet ; shell"), "no iPXE syntax"),
        (arguments("quiet \\"), "no iPXE syntax"),
        (arguments("# quiet"), "no iPXE syntax"),
        (arguments("a=${password}"), "no iPXE syntax"),
        (arguments(&"a".repeat(2000)), "over the limit"),
        (live("http://127.0.0.1/a.iso\nshell"), "must be an http or https URL"),
        (live("http://127.0.0.1/a.iso?${password}"), "no iPXE syntax"),
        (live("iscsi:127.0.0.1::::disk"), "must be an http or https URL"),
        (BootMediumSpec { network_identity: None, ..live(url) }, "network_identity: is required"),
        (BootMediumSpec { live_iso_url: url.into(), ..arguments("") }, "excludes a ramdisk"),
        (with_ramdisk(both), "needs either iso_url or initrd_url"),
        (for_machine(&["eth0"], ""), "must be MAC addresses"),
        (for_machine(&[MAC], "none"), "must be a UUID"),
        (for_machine(&[], "00000000-0000-0000-0000-000000000000"), "needs a MAC, or a UUID"),
    ] {
        let refusal = site.service.apply_medium("host", spec).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        assert!(refusal.message().contains(cause), "{refusal} lacks {cause:?}");
    }
}
