use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::{OsImage, write_boot_image};

#[tokio::test]
async fn manifests_hold_each_hosts_address_and_credentials() {
    let (rack, _) = plain_rack().await;
    let documents: Vec<Value> = serde_saphyr::from_multiple(&rack.manifests()).unwrap();
    let [_, _, secret, host] = &documents[..] else { panic!("{documents:?}") };
    assert_eq!(secret["data"]["password"], BASE64_STANDARD.encode(rack.host(1).password()));
    assert_eq!(host["metadata"], json!({"name": "host-1", "namespace": "default"}));
    let address = format!("redfish-virtualmedia+{}/redfish/v1/Systems/System.1", rack.url());
    let bmc = json!({"address": address, "credentialsName": secret["metadata"]["name"]});
    let mac = "02:52:00:00:01:00";
    assert_eq!(host["spec"], json!({"online": true, "bootMACAddress": mac, "bmc": bmc}));
}

#[test]
fn an_os_image_is_repeatable_and_partitioned() {
    let image = OsImage::generate("a").unwrap();
    assert_eq!(image.sha256, OsImage::generate("a").unwrap().sha256);
    assert_ne!(image.sha256, OsImage::generate("b").unwrap().sha256);
    let table = gptman::GPT::read_from(&mut std::io::Cursor::new(&image.bytes), 512).unwrap();
    assert_eq!(table[1].partition_name.as_str(), "root");
}

#[test]
fn a_boot_image_has_its_four_files() {
    let dir = tempfile::tempdir().unwrap();
    write_boot_image(dir.path().join("boot")).unwrap();
    for name in ["bootloader.efi", "vmlinuz", "initrd.img", "cmdline"] {
        assert!(dir.path().join("boot").join(name).metadata().unwrap().len() > 0);
    }
}

#[tokio::test]
async fn the_file_server_serves_ranges_and_counts_downloads() {
    let (files, url) = serve_iso(b"0123456789".to_vec()).await;
    let client = client();
    assert_eq!(Answer::of(client.head(&url)).await.header("content-length"), "10");
    let cases = [("2-4", 206, "234"), ("-2", 206, "89"), ("8-99", 206, "89"), ("10-", 416, "")];
    for (range, status, body) in cases {
        let request = client.get(&url).header("range", format!("bytes={range}"));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{range}");
        assert_eq!(response.text().await.unwrap(), body);
    }
    assert_eq!(files.downloads("cd.iso"), 0);
    assert_eq!(client.get(&url).send().await.unwrap().text().await.unwrap(), "0123456789");
    assert_eq!((files.downloads("cd.iso"), files.requests("cd.iso")), (1, 6));
}
