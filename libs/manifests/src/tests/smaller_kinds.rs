//! DataImage, BMCEventSubscription and PreprovisioningImage.

use std::time::SystemTime;

use rackwright_proto::image::v1::Ramdisk;
use rackwright_proto::inventory::v1::{self as api, AgentImage};
use rackwright_proto::meta::v1::Origin;
use serde_json::json;

use super::{HOST, errors, host, object};
use crate::metal3::keys::MISSING_NETWORK_DATA_REASON;
use crate::metal3::*;
use crate::schema::Checked;

const URL: &str = "http://192.0.2.2/image";

#[test]
fn a_data_image_is_wanted_until_it_is_deleted_and_shown_until_it_is_detached() {
    let status = json!({
        "attachedImage": {"url": "http://192.0.2.2/earlier"},
        "error": {"count": 2, "message": "no free drive"},
        "lastReconciled": "2026-01-02T03:04:05Z",
    });
    let metadata = json!({"name": "n1", "namespace": "default"});
    let mut image: DataImage =
        object(json!({"metadata": metadata, "spec": {"url": URL}, "status": status}));
    let provisioned = host(&format!("{HOST}status: {{provisioning: {{state: provisioned}}}}"));
    let mut stored = host_to_proto(&provisioned, None, Origin::Kubernetes);
    assert_eq!(data_image_from_proto(&stored), None);
    add_data_image(&mut stored, &image);
    assert_eq!(data_image_from_proto(&stored).as_ref(), Some(&image));

    image.metadata.deletion_timestamp = object(json!("2026-01-03T00:00:00Z"));
    add_data_image(&mut stored, &image);
    let shown = data_image_from_proto(&stored).unwrap();
    assert_eq!((&*shown.spec.url, &shown.status), ("", &image.status));

    let detached = data_image_status(&api::HostStatus::default(), image.status.as_ref());
    assert_eq!(json!(detached), json!({"lastReconciled": "2026-01-02T03:04:05Z"}));
}

#[test]
fn a_data_image_needs_an_absolute_url() {
    let header = "apiVersion: metal3.io/v1alpha1\nkind: DataImage\nmetadata: {name: n1}\n";
    assert!(errors(header).contains("spec.url: must be an absolute URL"));
    assert!(errors(format!("{header}spec: {{url: data.iso}}")).contains("spec.url: must be"));
}

#[test]
fn a_subscription_is_adopted_only_from_kubernetes() {
    let subscription: BmcEventSubscription = object(json!({
        "metadata": {"name": "s", "namespace": "rack"},
        "spec": {
            "hostName": "n1", "destination": URL, "context": "c",
            "httpHeadersRef": {"name": "h", "namespace": "rack"},
        },
        "status": {"subscriptionID": "7", "error": "refused"},
    }));
    let stored = subscription_to_proto(&subscription, Origin::Kubernetes);
    assert_eq!(subscription_from_proto(&stored), subscription);
    assert_eq!(subscription_to_proto(&subscription, Origin::Direct).status, None);
}

#[test]
fn the_image_to_ask_for_follows_the_host() {
    let asked = |text: &str| json!(preprovisioning_image_spec(&host(text)));
    assert_eq!(asked(HOST), json!({"acceptFormats": ["iso", "initrd"], "architecture": "x86_64"}));
    let more = "  preprovisioningNetworkDataName: net\nstatus: {hardware: {cpu: {arch: aarch64}}}";
    assert_eq!(
        asked(&(HOST.replace("-virtualmedia", "") + more)),
        json!({"acceptFormats": ["initrd"], "architecture": "aarch64", "networkDataName": "net"})
    );
}

fn answered(build: Build) -> PreprovisioningImage {
    let spec =
        json!({"acceptFormats": ["initrd"], "architecture": "x86_64", "networkDataName": "net"});
    let mut image: PreprovisioningImage =
        object(json!({"metadata": {"name": "n1", "generation": 2}, "spec": spec}));
    let status =
        preprovisioning_image_status(&image, build.clone(), Some("7"), SystemTime::UNIX_EPOCH);
    image.status = Some(status.clone());
    assert_eq!(preprovisioning_image_status(&image, build, Some("7"), SystemTime::now()), status);
    assert_eq!(PreprovisioningImage::schema().check(&image), []);
    image
}

#[test]
fn an_image_is_booted_only_if_it_answers_the_present_request() {
    let ready = answered(Build::Done {
        format: BootImageFormat::Initrd,
        image_url: URL.into(),
        kernel_url: format!("{URL}.kernel"),
        extra_kernel_params: "quiet".into(),
    });
    let verdict = |version, edit: fn(&mut PreprovisioningImage)| {
        let mut image = ready.clone();
        edit(&mut image);
        agent_image(&ready.spec, Some(&image), version)
    };
    let ramdisk = Ramdisk {
        initrd_url: URL.into(),
        kernel_url: format!("{URL}.kernel"),
        kernel_arguments: "quiet".into(),
        ..Ramdisk::default()
    };
    let expected = AgentImage { ramdisk: Some(ramdisk), ..AgentImage::default() };
    assert_eq!(verdict(Some("7"), |_| {}), expected);

    fn status(image: &mut PreprovisioningImage) -> &mut PreprovisioningImageStatus {
        image.status.as_mut().unwrap()
    }
    assert_eq!(verdict(Some("7"), |it| status(it).image_url.clear()), AgentImage::default());
    for (verdict, reason) in [
        (agent_image(&ready.spec, None, Some("7")), "does not ask for"),
        (verdict(Some("7"), |it| it.spec.architecture.clear()), "does not ask for"),
        (verdict(Some("7"), |it| it.status = None), "not ready"),
        (verdict(Some("7"), |it| it.metadata.generation = Some(3)), "not ready"),
        (verdict(Some("7"), |it| status(it).architecture = "aarch64".into()), "not built for"),
        (verdict(Some("7"), |it| status(it).format = BootImageFormat::Iso.into()), "format"),
        (verdict(Some("7"), |it| status(it).network_data.name.clear()), "network data"),
        (verdict(Some("8"), |_| {}), "network data"),
        (verdict(None, |_| {}), "does not exist"),
    ] {
        assert!(verdict.pending_reason.contains(reason), "{reason}: {verdict:?}");
        assert_eq!((verdict.ramdisk, &*verdict.error_message), (None, ""));
    }
}

#[test]
fn a_builders_error_counts_until_the_request_changes() {
    let message = "no such Secret".to_owned();
    let mut failed = answered(Build::Failed { reason: MISSING_NETWORK_DATA_REASON, message });
    let verdict = |image: &PreprovisioningImage| agent_image(&image.spec, Some(image), Some("7"));
    assert!(verdict(&failed).error_message.ends_with("no such Secret"));
    failed.metadata.generation = Some(3);
    assert!(verdict(&failed).pending_reason.contains("not ready"));
}
