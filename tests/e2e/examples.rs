//! Every example from Metal3's own repositories, through a real API server.

mod example;

use std::fs;

use futures::FutureExt;
use rackwright_manifests::metal3::keys::{
    DATA_IMAGE_FINALIZER, HARDWARE_DETAILS_ANNOTATION, REBOOT_ANNOTATION, STATUS_ANNOTATION,
};
use rackwright_sim::Running;
use serde_json::{Value, json};

use self::example::{Example, HEADER, NETWORK_NAME, Site, USER_DATA};
use crate::support::{corpus, eventually, run_all};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn every_example_reaches_its_state() {
    let files = fs::read_dir(corpus("metal3/examples")).unwrap();
    let files = Vec::from_iter(files.map(|it| it.unwrap().file_name().into_string().unwrap()));
    assert!(!files.is_empty());
    let site = &Site::start(files.len()).await;
    let scenarios = files.iter().enumerate().map(|(index, file)| {
        let scenario = async move { follow(file, Example::load(site, file, index).await).await };
        (file.as_str(), scenario.boxed_local())
    });
    run_all(scenarios.collect()).await;
}

async fn follow(file: &str, example: Example<'_>) {
    match file {
        "data-image.yaml" => is_attached_by_a_reboot(example).await,
        "event-subscription.yaml" => is_subscribed(example).await,
        "firmware-components.yaml" => is_filled_in(example, "components").await,
        "firmware-settings.yaml" => is_filled_in(example, "settings").await,
        "firmware-schema.yaml" => is_left_alone(example).await,
        "hardware-data.yaml" => supplies_the_inventory(example).await,
        "update-policy.yaml" => is_owned_by_its_host(example).await,
        "host-bad-credentials.yaml" => fails_to_register(example).await,
        "host-externally-provisioned.yaml" => is_only_powered_on(example).await,
        "host-hardwaredetails-annotation.yaml" => is_not_inspected(example).await,
        "host-status-annotation.yaml" => resumes_its_inspection(example).await,
        "host-live-iso.yaml" => boots_its_iso(example).await,
        // An API server drops the status of an object that is created.
        "host-ipmi-with-secret.yaml"
        | "host-preprovisioning-network.yaml"
        | "host-with-status.yaml" => {
            is_inspected(&example).await;
        }
        "host-libvirt-md5.yaml"
        | "host-network-data.yaml"
        | "host-oci-image.yaml"
        | "host-raw-hints-userdata.yaml"
        | "host-virtualmedia-qcow2.yaml" => is_provisioned(example).await,
        _ => panic!("it is not known what should become of {file}"),
    }
}

async fn is_inspected(example: &Example<'_>) -> Value {
    example.create().await;
    let host = example.host_reaches("available").await;
    let serial_number = example.server.hardware().system_vendor.unwrap().serial_number;
    assert_eq!(host["status"]["hardware"]["systemVendor"]["serialNumber"], serial_number);
    assert!(example.server.counts().agent_boots > 0);
    assert_eq!(example.server.uefi(), host["spec"]["bootMode"] != "legacy");
    host
}

async fn resumes_its_inspection(example: Example<'_>) {
    let saved = example.subject["metadata"]["annotations"][STATUS_ANNOTATION].as_str().unwrap();
    let saved: Value = serde_json::from_str(saved).unwrap();
    let host = is_inspected(&example).await;
    assert_eq!(host["status"]["provisioning"]["ID"], saved["provisioning"]["ID"]);
    example.host_loses(STATUS_ANNOTATION).await;
}

async fn is_not_inspected(example: Example<'_>) {
    example.create().await;
    let host = example.host_reaches("available").await;
    assert_eq!(host["status"]["hardware"]["hostname"], "hwdAnnotation-0");
    assert_eq!(example.server.counts().agent_boots, 0);
    example.host_loses(HARDWARE_DETAILS_ANNOTATION).await;
}

async fn is_provisioned(example: Example<'_>) {
    example.create().await;
    let host = example.host_reaches("provisioned").await;
    assert_eq!(host["status"]["provisioning"]["image"]["url"], host["spec"]["image"]["url"]);
    runs(&example, Running::OperatingSystem).await;
    let disk = example.server.disk(0);
    assert!(disk.holds(&example.site.lab.image).unwrap());
    let drive = disk.config_drive().unwrap().unwrap();
    let drive = String::from_utf8_lossy(&drive);
    for (field, content) in [("userData", USER_DATA), ("networkData", NETWORK_NAME)] {
        assert_eq!(drive.contains(content), host["spec"][field].is_object(), "{field}");
    }
}

async fn boots_its_iso(example: Example<'_>) {
    example.create().await;
    let host = example.host_reaches("provisioned").await;
    runs(&example, Running::LiveIso).await;
    assert_eq!(example.server.media_url().as_deref(), host["spec"]["image"]["url"].as_str());
    assert_eq!(example.server.counts().image_writes, 0);
}

async fn runs(example: &Example<'_>, wanted: Running) {
    let is_running = async || (example.server.status().running == wanted).then_some(());
    eventually(&format!("{wanted:?} to run"), is_running).await;
}

async fn is_only_powered_on(example: Example<'_>) {
    example.create().await;
    example.host_reaches("externally provisioned").await;
    example.site.objects.until_field(&example.host(), "/status/poweredOn", true).await;
    let counts = example.server.counts();
    assert_eq!((counts.boots, counts.agent_boots, counts.disk_writes), (1, 0, 0));
}

async fn fails_to_register(example: Example<'_>) {
    example.create().await;
    let objects = &example.site.objects;
    let host =
        objects.until_field(&example.host(), "/status/errorType", "registration error").await;
    let message = host["status"]["errorMessage"].as_str().unwrap();
    assert!(message.starts_with("Validation error with BMC credentials:"), "{message}");
    assert_eq!(host["status"]["provisioning"]["state"], "registering");
    assert_eq!(example.server.counts(), Default::default());
}

async fn is_attached_by_a_reboot(example: Example<'_>) {
    let (objects, image) = (&example.site.objects, example.what());
    example.add_host(json!({"externallyProvisioned": true})).await;
    objects.until_field(&example.host(), "/status/poweredOn", true).await;
    example.create().await;
    objects.until_field(&image, "/metadata/finalizers/0", DATA_IMAGE_FINALIZER).await;
    let reboot = json!({"annotations": {REBOOT_ANNOTATION: r#"{"mode":"hard"}"#}});
    objects.patch(&example.host(), json!({"metadata": reboot})).await;
    let url = example.subject["spec"]["url"].as_str().unwrap();
    objects.until_field(&image, "/status/attachedImage/url", url).await;
    let inserted = [example.server.media_url(), example.server.data_media_url()];
    assert!(inserted.contains(&Some(url.into())), "{inserted:?}");
}

async fn is_subscribed(example: Example<'_>) {
    example.create().await;
    example.add_host(json!({})).await;
    let has_id = |it: &Value| it["status"]["subscriptionID"].is_string();
    let object = example.site.objects.until(&example.what(), "it has an ID", has_id).await;
    let mut at_the_bmc = example.server.subscriptions().into_iter();
    let made = at_the_bmc.find(|it| object["status"]["subscriptionID"] == it.id).unwrap();
    assert_eq!(object["spec"]["destination"], made.destination);
    assert_eq!(object["spec"]["context"], made.context);
    assert_eq!(made.headers[HEADER.0], HEADER.1);
}

async fn is_filled_in(example: Example<'_>, field: &str) {
    example.create().await;
    example.add_host(json!({})).await;
    let is_settled = |it: &Value| {
        let conditions = it["status"]["conditions"].as_array().into_iter().flatten();
        let says = |type_: &str, truth: &str| {
            conditions.clone().any(|it| it["type"] == type_ && it["status"] == truth)
        };
        says("Valid", "True") && says("ChangeDetected", "False") && !it["status"][field].is_null()
    };
    example.site.objects.until(&example.what(), "it shows the server's", is_settled).await;
    example.host_reaches("available").await;
    let counts = example.server.counts();
    assert_eq!((counts.bios_patches, counts.update_requests), (0, 0));
}

/// The server's BIOS is another, and gets a schema of its own.
async fn is_left_alone(example: Example<'_>) {
    example.create().await;
    example.add_host(json!({})).await;
    let objects = &example.site.objects;
    let settings = example.host().replace("BareMetalHost", "HostFirmwareSettings");
    let own = |it: &Value| it["status"]["schema"]["name"].is_string();
    let settings = objects.until(&settings, "it names a schema", own).await;
    assert_ne!(settings["status"]["schema"]["name"], example.subject["metadata"]["name"]);
    assert_eq!(objects.get(&example.what()).await["spec"], example.subject["spec"]);
}

async fn supplies_the_inventory(example: Example<'_>) {
    example.create().await;
    example.add_host(json!({})).await;
    let supplied = example.subject["spec"]["hardware"].clone();
    example.site.objects.until_field(&example.host(), "/status/hardware", supplied).await;
    example.host_reaches("available").await;
}

async fn is_owned_by_its_host(example: Example<'_>) {
    example.create().await;
    example.add_host(json!({})).await;
    let uid = example.host_reaches("available").await["metadata"]["uid"].take();
    example.site.objects.until_field(&example.what(), "/metadata/ownerReferences/0/uid", uid).await;
}
