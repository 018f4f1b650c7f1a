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

fn config(token: &str) -> BootConfig {
    BootConfig { token: token.into(), network_data: noise(4, 9000), ..BootConfig::default() }
}

impl Service {
    async fn booting(image: &TempDir) -> Self {
        Self::start(Options { boot_image: Some(image.path().into()), ..options() }, PATIENT).await
    }

    fn media(&self) -> BootMediumServiceClient<Channel> {
        BootMediumServiceClient::new(self.channel.clone())
    }

    async fn publish(&self, name: &str, config: BootConfig) -> Result<BootMediumStatus, Status> {
        let spec = Some(BootMediumSpec { config: Some(config) });
        let boot_medium = Some(BootMedium { metadata: named(name), spec, status: None });
        let request = ApplyBootMediumRequest { boot_medium, validate_only: false };
        let reply = self.media().apply_boot_medium(request).await?;
        Ok(reply.into_inner().boot_medium.unwrap().status.unwrap())
    }

    async fn medium(&self, name: &str) -> Result<BootMedium, Status> {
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
        assert!(read("loader/entries/agent.conf").ends_with(
            b"linux /vmlinuz\ninitrd /initrd.img\ninitrd /host.img\noptions console=ttyS0 quiet\n"
        ));
        run(here, "cpio -i -F host.img");
        assert_eq!(read(BOOT_CONFIG_PATH), config("ours").encode_to_vec());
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
    let seen = service.medium("host").await.unwrap();
    assert_eq!(seen.spec, None);
    assert_eq!(seen.status, Some(BootMediumStatus { url: String::new(), ..status.clone() }));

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
    let reply = service.media().get_boot_image(GetBootImageRequest {}).await.unwrap();
    assert!(!reply.get_ref().configured);
    let refusal = service.publish("host", config("a")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);

    let huge = BootConfig { network_data: vec![0; 255 << 10], ..config("a") };
    let refusal = service.publish("host", huge).await.unwrap_err();
    assert_eq!(refusal.message(), "spec.config: is over the limit of 255 KiB");
}
