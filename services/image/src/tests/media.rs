use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::image::v1::boot_medium_service_client::BootMediumServiceClient;
use rackwright_proto::image::v1::*;
use tonic::{Code, Status};

use super::*;

pub fn boot_image(initrd_size: usize) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, bytes) in [
        ("bootloader.efi", noise(1, 5000)),
        ("vmlinuz", noise(2, 1)),
        ("initrd.img", noise(3, initrd_size)),
        ("cmdline", b"console=ttyS0 quiet\r\n".into()),
    ] {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    directory
}

/// With a loader for a legacy BIOS, an image for arm64, and iPXE.
pub fn full_boot_image() -> TempDir {
    let directory = boot_image(100_001);
    for (name, bytes) in [
        ("isolinux.bin", noise(5, 4096)),
        ("ldlinux.c32", noise(6, 3000)),
        ("aarch64/bootloader.efi", noise(7, 700)),
        ("aarch64/vmlinuz", noise(8, 800)),
        ("aarch64/initrd.img", noise(9, 900)),
        ("aarch64/cmdline", b"console=ttyAMA0\n".into()),
        ("ipxe/x86_64.efi", noise(10, 1000)),
    ] {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    directory
}

pub fn spec(token: &str) -> BootMediumSpec {
    BootMediumSpec { config: Some(config(token)), ..BootMediumSpec::default() }
}

/// The argument that ends the boot image's own.
pub fn config_argument(status: &BootMediumStatus) -> String {
    format!("rackwright.config_url={}/machine/config", status.base_url)
}

pub fn config(token: &str) -> BootConfig {
    BootConfig { token: token.into(), network_data: noise(4, 9000), ..BootConfig::default() }
}

impl Service {
    pub async fn booting(image: &TempDir) -> Self {
        Self::start(Options { boot_image: Some(image.path().into()), ..options() }, PATIENT).await
    }

    pub fn media(&self) -> BootMediumServiceClient<Channel> {
        BootMediumServiceClient::new(self.channel.clone())
    }

    async fn publish(&self, name: &str, config: BootConfig) -> Result<BootMediumStatus, Status> {
        self.apply_medium(name, BootMediumSpec { config: Some(config), ..Default::default() }).await
    }

    pub async fn describe(&self, architecture: &str) -> GetBootImageResponse {
        let request = GetBootImageRequest { architecture: architecture.into() };
        self.media().get_boot_image(request).await.unwrap().into_inner()
    }

    pub async fn apply_medium(
        &self,
        name: &str,
        spec: BootMediumSpec,
    ) -> Result<BootMediumStatus, Status> {
        let boot_medium =
            Some(BootMedium { metadata: named(name), spec: Some(spec), status: None });
        let request = ApplyBootMediumRequest { boot_medium, validate_only: false };
        let reply = self.media().apply_boot_medium(request).await?;
        Ok(reply.into_inner().boot_medium.unwrap().status.unwrap())
    }

    pub async fn medium(&self, name: &str) -> Result<BootMedium, Status> {
        let request = GetBootMediumRequest { name: name.into(), ..Default::default() };
        Ok(self.media().get_boot_medium(request).await?.into_inner().boot_medium.unwrap())
    }
}

#[tokio::test]
async fn a_medium_holds_the_boot_image_and_its_hosts_config() {
    // FAT12; the smallest FAT16; and one that is too large for El Torito's sector count.
    for (initrd_size, counted) in [(1, true), (7_950_001, true), ((33 << 20) + 2, false)] {
        let image = boot_image(initrd_size);
        let service = Service::booting(&image).await;
        let status = service.publish("ours", config("ours")).await.unwrap();
        service.publish("other", config("other")).await.unwrap();
        assert_eq!(service.files("templates").len(), 1);

        let scratch = TempDir::new().unwrap();
        let here = scratch.path();
        let read = |path: &str| fs::read(here.join(path)).unwrap();
        let iso = fetch(&status.url).await;
        assert_eq!(iso.len() as u64, status.size_bytes);
        fs::write(here.join("m.iso"), iso).unwrap();
        let report = run(
            here,
            "xorriso -abort_on WARNING -osirrox on -indev m.iso -report_el_torito plain \
             -extract /efiboot.img esp",
        );
        let entry = report.lines().find(|line| line.starts_with("El Torito boot img :")).unwrap();
        let entry: Vec<_> = entry.split_whitespace().skip(6).collect();
        let sectors = if counted { read("esp").len() / 512 } else { 0 };
        assert_eq!(entry[..3], ["UEFI", "y", "none"]);
        assert_eq!(entry[5], sectors.to_string());
        assert!(report.contains("El Torito img path :   1  /efiboot.img"), "{report}");

        let check = run(here, "fsck.fat -n esp");
        assert_eq!(check.lines().count(), 2, "{check}");
        assert_eq!(read("esp")[14..16], [1, 0], "reserved sectors");
        run(here, "mcopy -s -i esp ::* .");
        assert_eq!(read("EFI/BOOT/BOOTX64.EFI"), noise(1, 5000));
        assert_eq!(read("vmlinuz"), noise(2, 1));
        let mut aligned = noise(3, initrd_size);
        aligned.resize(initrd_size.next_multiple_of(4), 0);
        assert!(read("initrd.img") == aligned);
        assert!(read("loader/loader.conf").starts_with(b"default agent.conf\n"));
        let entry = format!(
            "linux /vmlinuz\ninitrd /initrd.img\ninitrd /host.img\noptions console=ttyS0 quiet {}\n",
            config_argument(&status)
        );
        assert!(read("loader/entries/agent.conf").ends_with(entry.as_bytes()));
        run(here, "cpio -i -F host.img");
        assert_eq!(read(BOOT_CONFIG_PATH), config("ours").encode_to_vec());
    }
}

#[tokio::test]
async fn a_medium_for_a_legacy_bios_boots_isolinux() {
    let image = full_boot_image();
    let service = Service::booting(&image).await;
    let legacy = BootMediumSpec { legacy_boot: true, ..spec("ours") };
    let status = service.apply_medium("host", legacy).await.unwrap();

    let scratch = TempDir::new().unwrap();
    let here = scratch.path();
    let read = |path: &str| fs::read(here.join(path)).unwrap();
    fs::write(here.join("m.iso"), fetch(&status.url).await).unwrap();
    let report = run(
        here,
        "xorriso -abort_on WARNING -osirrox on -indev m.iso -report_el_torito plain -extract / cd",
    );
    let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "boot img : 1 BIOS y none 0x0000 0x00 4 ",
        "img path : 1 /isolinux/isolinux.bin",
        "img opts : 1 boot-info-table",
    ] {
        assert!(words.contains(expected), "{report}");
    }
    assert_eq!(read("cd/isolinux/isolinux.bin")[64..], noise(5, 4096)[64..]);
    assert_eq!(read("cd/isolinux/ldlinux.c32"), noise(6, 3000));
    assert_eq!(read("cd/vmlinuz"), noise(2, 1));
    assert!(read("cd/initrd.img").starts_with(&noise(3, 100_001)));
    let entry = format!(
        "linux /vmlinuz\ninitrd /initrd.img,/host.img\nappend console=ttyS0 quiet {}\n",
        config_argument(&status)
    );
    assert!(read("cd/isolinux/isolinux.cfg").ends_with(entry.as_bytes()));
    run(here, "cpio -i -F cd/host.img");
    assert_eq!(read(BOOT_CONFIG_PATH), config("ours").encode_to_vec());
    run(here, "chmod -R u+w cd");
}

/// The files in the EFI system partition of an ISO.
pub async fn system_partition(url: &str) -> TempDir {
    let scratch = TempDir::new().unwrap();
    fs::write(scratch.path().join("m.iso"), fetch(url).await).unwrap();
    run(scratch.path(), "xorriso -osirrox on -indev m.iso -extract /efiboot.img esp");
    run(scratch.path(), "mcopy -s -i esp ::* .");
    scratch
}

#[tokio::test]
async fn each_architecture_has_its_own_image() {
    let image = full_boot_image();
    let arm = || BootMediumSpec { architecture: "aarch64".into(), ..spec("a") };
    let service = Service::booting(&image).await;
    let files = system_partition(&service.apply_medium("host", arm()).await.unwrap().url).await;
    let read = |path: &str| fs::read(files.path().join(path)).unwrap();
    assert_eq!((read("EFI/BOOT/BOOTAA64.EFI"), read("vmlinuz")), (noise(7, 700), noise(8, 800)));

    fs::remove_file(image.path().join("vmlinuz")).unwrap();
    let service = service.restart().await;
    for (architecture, configured) in [("aarch64", true), ("", false), ("riscv64", false)] {
        assert_eq!(service.describe(architecture).await.configured, configured, "{architecture}");
    }
    for (spec, cause) in [
        (spec("a"), "no boot image for x86_64"),
        (BootMediumSpec { legacy_boot: true, ..spec("a") }, "no boot image for legacy BIOS"),
        (BootMediumSpec { legacy_boot: true, ..arm() }, "an aarch64 host has no legacy BIOS"),
        (BootMediumSpec { architecture: "riscv64".into(), ..arm() }, "must be x86_64 or aarch64"),
    ] {
        let refusal = service.apply_medium("host", spec).await.unwrap_err();
        assert!(refusal.message().contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn ranges_are_parts_of_the_whole() {
    let image = boot_image(100);
    let service = Service::booting(&image).await;
    let url = service.publish("host", config("a")).await.unwrap().url;
    let whole = fetch(&url).await;
    let size = whole.len();
    let slot = whole.windows(6).position(|bytes| bytes == b"070701").unwrap();
    let ask = async |range: &str| client().get(&url).header("Range", range).send().await.unwrap();

    for (range, part) in [
        ("bytes=0-0".into(), 0..1),
        (format!("bytes={}-{}", slot - 3, slot + 2), slot - 3..slot + 3),
        (format!("bytes={}-", slot + 500), slot + 500..size),
        ("bytes=-7".into(), size - 7..size),
        (format!("bytes=-{}", size + 1), 0..size),
        (format!("bytes=5-{}", u64::MAX), 5..size),
    ] {
        let reply = ask(&range).await;
        assert_eq!(reply.status(), 206, "{range}");
        let described = format!("bytes {}-{}/{size}", part.start, part.end - 1);
        assert_eq!(reply.headers()["content-range"], described);
        assert!(reply.bytes().await.unwrap() == whole[part], "{range}");
    }
    for range in [&format!("bytes={size}-"), "bytes=-0"] {
        let reply = ask(range).await;
        assert_eq!(reply.status(), 416);
        assert_eq!(reply.headers()["content-range"], format!("bytes */{size}"));
    }
    for ignored in ["lines=1-2", "bytes=0-1,5-6"] {
        assert_eq!(ask(ignored).await.status(), 200);
    }
}

#[tokio::test]
async fn only_a_get_counts_as_a_fetch_and_only_the_author_sees_secrets() {
    let image = boot_image(100);
    let service = Service::booting(&image).await;
    let status = service.publish("host", config("a")).await.unwrap();
    assert!(status.url.starts_with(&status.base_url) && status.url.ends_with(".iso"));

    let head = client().head(&status.url).send().await.unwrap();
    assert_eq!(head.headers()["content-length"], status.size_bytes.to_string());
    assert_eq!(head.headers()["accept-ranges"], "bytes");
    assert_eq!(head.headers()["content-type"], "application/vnd.efi-iso");
    let seen = service.medium("host").await.unwrap();
    assert_eq!(seen.spec, None);
    let BootMediumStatus { base_url, expire_time, size_bytes, .. } = status.clone();
    let public = BootMediumStatus { base_url, expire_time, size_bytes, ..Default::default() };
    assert_eq!(seen.status, Some(public));

    let first_fetch = async || {
        fetch(&status.url).await;
        service.medium("host").await.unwrap().status.unwrap().first_fetch_time.unwrap()
    };
    assert_eq!(first_fetch().await, first_fetch().await);
}

#[tokio::test]
async fn a_url_keeps_its_bytes_until_the_spec_changes_or_the_medium_goes() {
    let image = boot_image(100);
    let service = Service::booting(&image).await;
    let url = service.publish("host", config("a")).await.unwrap().url;
    let before = fetch(&url).await;

    fs::write(image.path().join("vmlinuz"), "newer").unwrap();
    let service = service.restart().await;
    assert_eq!(service.publish("host", config("a")).await.unwrap().url, url);
    assert!(fetch(&url).await == before);

    let next = service.publish("host", config("b")).await.unwrap();
    assert_eq!(next.first_fetch_time, None);
    assert_eq!(get(&url).await.status(), 404);
    assert!(fetch(&next.url).await.windows(5).any(|bytes| bytes == b"newer"));

    let service = service.restart().await;
    assert_eq!(service.files("templates").len(), 1);
    let request = DeleteBootMediumRequest { name: "host".into(), ..Default::default() };
    assert!(service.media().delete_boot_medium(request).await.unwrap().get_ref().gone);
    assert_eq!(get(&next.url).await.status(), 404);
}

#[tokio::test]
async fn an_expired_medium_is_withdrawn() {
    let image = boot_image(100);
    let options = Options { boot_image: Some(image.path().into()), ..options() };
    let options = Options { url_lifetime: Duration::from_secs(1), ..options };
    let service = Service::start(options, PATIENT).await;
    let url = service.publish("host", config("a")).await.unwrap().url;
    let gone = eventually(async || service.medium("host").await.err()).await;
    assert_eq!((gone.code(), get(&url).await.status().as_u16()), (Code::NotFound, 404));
}

#[tokio::test]
async fn a_medium_needs_a_boot_image_and_a_config_that_fits() {
    let service = Service::start(options(), PATIENT).await;
    assert_eq!(service.describe("").await, GetBootImageResponse::default());
    let refusal = service.publish("host", config("a")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);

    let huge = BootConfig { network_data: vec![0; 255 << 10], ..config("a") };
    let refusal = service.publish("host", huge).await.unwrap_err();
    assert_eq!(refusal.message(), "spec.config: is over the limit of 255 KiB");
}
