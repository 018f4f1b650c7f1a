use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::config_drive_service_client::ConfigDriveServiceClient;
use rackwright_proto::image::v1::*;
use tonic::Status;

use super::*;

fn spec(user_data: Vec<u8>, network_data: &str) -> ConfigDriveSpec {
    let meta_data = br#"{"uuid":"1"}"#.into();
    ConfigDriveSpec { meta_data, user_data, network_data: network_data.into() }
}

impl Service {
    async fn drive(&self, spec: &ConfigDriveSpec) -> Result<ConfigDriveStatus, Status> {
        let drive = ConfigDrive { metadata: named("host"), spec: Some(spec.clone()), status: None };
        let request = ApplyConfigDriveRequest { config_drive: Some(drive), validate_only: false };
        let mut client = ConfigDriveServiceClient::new(self.channel.clone());
        let reply = client.apply_config_drive(request).await?;
        Ok(reply.into_inner().config_drive.unwrap().status.unwrap())
    }

    async fn drive_download(&self, spec: &ConfigDriveSpec) -> Download {
        self.drive(spec).await.unwrap().download.unwrap()
    }
}

#[tokio::test]
async fn a_drive_reads_the_same_by_rock_ridge_and_by_joliet() {
    let service = Service::start(options(), PATIENT).await;
    for spec in [spec(noise(1, 1 << 20), "{}"), spec(Vec::new(), "")] {
        let scratch = TempDir::new().unwrap();
        let here = scratch.path();
        let url = service.drive_download(&spec).await.url;
        fs::write(here.join("d.iso"), fetch(&url).await).unwrap();
        let identity = run(here, "blkid -p -o export d.iso");
        for line in ["LABEL=config-2", "TYPE=iso9660"] {
            assert!(identity.lines().any(|each| each == line), "{identity}");
        }
        for only in ["nojoliet", "norock"] {
            let reader = format!("xorriso -abort_on WARNING -osirrox on -read_fs {only}");
            run(here, &format!("{reader} -indev d.iso -extract / {only}"));
            for version in ["latest", "2012-08-10"] {
                let directory = here.join(only).join("openstack").join(version);
                let read = |name| fs::read(directory.join(name)).ok();
                let unless_empty = |bytes: &Vec<u8>| (!bytes.is_empty()).then(|| bytes.clone());
                assert_eq!(read("meta_data.json"), unless_empty(&spec.meta_data));
                assert_eq!(read("network_data.json"), unless_empty(&spec.network_data));
                assert!(read("user_data") == unless_empty(&spec.user_data));
            }
        }
        run(here, "chmod -R u+w .");
    }
}

#[tokio::test]
async fn a_drive_matches_its_status_after_a_restart() {
    let service = Service::start(options(), PATIENT).await;
    let spec = spec(b"#cloud-config".into(), "");
    let download = service.drive_download(&spec).await;
    let service = service.restart().await;

    let bytes = fetch(&download.url).await;
    assert_eq!((bytes.len() as u64, &blake3(&bytes)), (download.size_bytes, &download.blake3));
    assert_eq!(service.drive_download(&spec).await, download);
}

#[tokio::test]
async fn applying_again_renews_the_url() {
    let options = Options { url_lifetime: Duration::from_secs(20), ..options() };
    let (service, spec) = (Service::start(options, PATIENT).await, spec(Vec::new(), ""));
    let first = service.drive(&spec).await.unwrap();
    let later = |it: &ConfigDriveStatus| it.expire_time != first.expire_time;
    let renewed = eventually(async || service.drive(&spec).await.ok().filter(later)).await;
    assert_eq!(renewed.download, first.download);
}

#[tokio::test]
async fn agents_get_their_own_base_url_and_large_files_are_refused() {
    let image_agent_url = Some("http://127.0.0.1:8080/images/".parse().unwrap());
    let service = Service::start(Options { image_agent_url, ..options() }, PATIENT).await;
    let url = service.drive_download(&spec(Vec::new(), "")).await.url;
    assert!(url.starts_with("http://127.0.0.1:8080/images/config/"), "{url}");

    let refusal = service.drive(&spec(vec![0; (1 << 20) + 1], "")).await.unwrap_err();
    assert_eq!(refusal.message(), "spec.user_data: is over the limit of 1 MiB");
}
