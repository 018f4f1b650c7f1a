//! Hosts that arrive with an operating system, as baremetal-operator left them.

use std::fs;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::firmware::{HostFirmwareComponents, HostFirmwareSettings};
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BareMetalHost, DataImage, HardwareData};
use rackwright_proto::inventory::v1::HostState;
use serde_json::{Value, json};

use super::site::{Site, is_on, object};
use crate::support::{Part, eventually, side_by_side};

#[derive(Clone, Copy, PartialEq)]
enum By {
    Status,
    Annotation,
}

#[tokio::test]
async fn no_server_notices_its_adoption_or_the_loss_of_every_store() {
    let mut site = Site::of(4).await;
    side_by_side!(
        a_provisioned_host_arrives(&site, 0, By::Status),
        a_provisioned_host_arrives(&site, 1, By::Annotation),
        settles_as(&site, 2, "", "available"),
        settles_as(&site, 3, "  externallyProvisioned: true\n", "externally provisioned"),
    );

    let before = [0, 1, 2, 3].map(|index| site.effects(index));
    for (part, name) in [(Part::Firmware, "firmware"), (Part::Image, "image")] {
        site.mesh.process(part).kill();
        fs::remove_dir_all(site.mesh.data_dir().join(name)).unwrap();
        site.mesh.process(part).restart().await;
    }
    site.replace_store().await;
    eventually("firmware to be sent everything again", async || {
        (site.gateway().log().matches("firmware is in sync").count() >= 2).then_some(())
    })
    .await;
    use HostState::{Available, ExternallyProvisioned, Provisioned};
    for (index, state) in
        [Provisioned, Provisioned, Available, ExternallyProvisioned].into_iter().enumerate()
    {
        site.stored_where(index, |status| status.state() == state).await;
        site.polled(index).await;
        assert_eq!(site.effects(index), before[index], "host-{index}");
    }
    for index in 0..2 {
        keeps_its_records(&site, index).await;
    }
}

async fn settles_as(site: &Site, index: usize, more_spec: &str, state: &str) {
    site.enrol(index, more_spec).await;
    site.state(index, state).await;
    site.host_where(index, "on", is_on).await;
    site.polled(index).await;
}

fn raid() -> Value {
    json!({"hardwareRAIDVolumes": [{"name": "root", "level": "1"}]})
}

/// The server has none of the volumes, settings and media that the objects name, so any attempt to
/// bring it into line would show.
async fn a_provisioned_host_arrives(site: &Site, index: usize, by: By) {
    let name = &format!("host-{index}");
    let hardware = run_an_operating_system(site, index).await.status.unwrap().hardware;
    let before = site.effects(index);
    let status = json!({
        "operationalStatus": "OK", "errorCount": 0, "errorMessage": "", "poweredOn": true,
        "lastUpdated": "2026-01-01T00:00:00Z", "hardwareProfile": "unknown", "hardware": hardware,
        "provisioning": {
            "state": "provisioned", "ID": format!("6d0b6c1e-0000-4000-8000-00000000000{index}"),
            "bootMode": "UEFISecureBoot", "raid": raid(), "rootDeviceHints": {"deviceName": "/dev/sda"},
            "image": {"url": site.lab.image_url(), "checksum": site.lab.image.sha256},
        },
    });

    let updates =
        json!({"updates": [{"component": "bios", "url": site.lab.files.url("bios.bin")}]});
    let attached = json!({"url": site.lab.files.url("data.iso")});
    let parts = [
        object("DataImage", name, attached.clone()),
        object("HostFirmwareComponents", name, updates.clone()),
        object("HostFirmwareSettings", name, json!({"settings": {"SriovGlobalEnable": "Enabled"}})),
        object(
            "HostUpdatePolicy",
            name,
            json!({"firmwareSettings": "onReboot", "firmwareUpdates": "onReboot"}),
        ),
    ];
    site.apply(&parts.concat()).await;
    let set_status = async |kind: &str, status: Value| {
        site.patch(&format!("{kind} {name} --subresource=status"), json!({"status": status})).await;
    };
    set_status("dataimage", json!({"attachedImage": attached})).await;
    set_status("hostfirmwarecomponents", updates).await;

    let spec = format!("{}  bootMode: UEFISecureBoot\n  raid: {}\n", site.lab.image_yaml(), raid());
    if by == By::Annotation {
        site.apply(
            &(site.annotated_manifests(index, STATUS_ANNOTATION, &status.to_string()) + &spec),
        )
        .await;
    } else {
        site.apply(&(site.annotated_manifests(index, PAUSED_ANNOTATION, "") + &spec)).await;
        set_status("bmh", status).await;
        site.kubectl(&format!("annotate bmh {name} {PAUSED_ANNOTATION}-")).await;
    }
    site.host_where(index, "adopted", |host| {
        host.status.as_ref().is_some_and(|it| it.good_credentials.credentials.is_some())
            && !host.annotations().contains_key(STATUS_ANNOTATION)
    })
    .await;
    let read =
        |it: &HostFirmwareSettings| it.status.as_ref().is_some_and(|it| !it.settings.is_empty());
    site.object_where(name, "read", read).await;
    site.polled(index).await;
    assert_eq!(site.effects(index), before);
    keeps_its_records(site, index).await;
}

/// Leaves a running server of which neither the cluster nor a service knows.
async fn run_an_operating_system(site: &Site, index: usize) -> BareMetalHost {
    let (name, host) = (&format!("host-{index}"), site.provision(index).await);
    site.object_where(name, "made", |it: &HostFirmwareSettings| it.status.is_some()).await;
    site.object_where(name, "made", |it: &HostFirmwareComponents| it.status.is_some()).await;
    site.kubectl(&format!("annotate bmh {name} {DELETE_FOR_MOVE_ANNOTATION}=")).await;
    site.kubectl(&format!("delete bmh {name}")).await;
    site.gone::<Secret>(&format!("{name}-bmc")).await;
    site.gone::<HardwareData>(name).await;
    site.gone::<HostFirmwareSettings>(name).await;
    site.gone::<HostFirmwareComponents>(name).await;
    host
}

/// baremetal-operator goes by these if the host returns to it.
async fn keeps_its_records(site: &Site, index: usize) {
    let name = &format!("host-{index}");
    let status = json!(site.state(index, "provisioned").await.status);
    assert_eq!((&status["operationalStatus"], &status["errorMessage"]), (&json!("OK"), &json!("")));
    assert_eq!(status["provisioning"]["bootMode"], "UEFISecureBoot");
    assert_eq!(status["provisioning"]["raid"], raid());
    let image = site.api::<DataImage>().get(name).await.unwrap();
    assert_eq!(image.status.unwrap().attached_image.url, image.spec.url);
    let components = site.api::<HostFirmwareComponents>().get(name).await.unwrap();
    assert_eq!(components.status.unwrap().updates, components.spec.updates);
}
