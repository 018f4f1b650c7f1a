//! Metal3's firmware kinds.

use std::fs;

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::ListParams;
use rackwright_manifests::kubernetes::{Condition, Truth};
use rackwright_manifests::metal3::firmware::{
    FirmwareSchema, HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy,
};
use rackwright_manifests::metal3::keys::PAUSED_ANNOTATION;
use rackwright_sim::{BIOS_PASSWORD_HASH, Component, HoldPoint};
use serde_json::json;

use super::site::{Site, is_on, object};
use crate::support::{DEADLINE, Part, eventually};

const PASSWORD: &str = "open-sesame";

/// Two settings and a BIOS image for host-0.
fn wishes(site: &Site) -> String {
    site.lab.files.put("bios.bin", b"version=2.1.0 component=bios\n".to_vec());
    let settings = json!({"SriovGlobalEnable": "Enabled", "NetworkBootRetryCount": 7});
    let update = json!({"component": "bios", "url": site.lab.files.url("bios.bin")});
    object("HostFirmwareSettings", "host-0", json!({"settings": settings}))
        + &object("HostFirmwareComponents", "host-0", json!({"updates": [update]}))
}

fn condition<'a>(conditions: &'a [Condition], type_: &str, truth: Truth) -> Option<&'a Condition> {
    conditions.iter().find(|it| it.type_ == type_ && it.status.known() == Some(truth))
}

/// The object, once its status answers its spec with this condition.
async fn settings_with(site: &Site, name: &str, type_: &str, truth: Truth) -> HostFirmwareSettings {
    eventually(&format!("the settings of {name} to have {type_}={truth:?}"), async || {
        let object = site.api::<HostFirmwareSettings>().get_opt(name).await.unwrap()?;
        let condition = condition(&object.status.as_ref()?.conditions, type_, truth)?;
        (Some(condition.observed_generation) == object.metadata.generation).then_some(object)
    })
    .await
}

async fn wishes_show_as_met(site: &Site) {
    let settings = settings_with(site, "host-0", "ChangeDetected", Truth::False).await;
    assert_eq!(settings.status.unwrap().settings["NetworkBootRetryCount"], "7");
    eventually("the new BIOS to show", async || {
        let status = site.api::<HostFirmwareComponents>().get("host-0").await.unwrap().status?;
        let bios = status.components.iter().find(|it| it.component == "bios")?;
        let settled = condition(&status.conditions, "ChangeDetected", Truth::False)?.reason == "OK";
        (settled && bios.last_version_flashed == "2.1.0" && status.updates.len() == 1).then_some(())
    })
    .await;
}

/// Gives an available host-0 its image, in one `kubectl apply` with firmware that has to come first.
pub async fn provision_with_firmware(site: &Site) {
    let server = site.lab.rack.host(0);
    settings_with(site, "host-0", "Valid", Truth::True).await;
    eventually("the components", async || {
        site.api::<HostFirmwareComponents>().get_opt("host-0").await.unwrap()?.status
    })
    .await;
    let (download, write) = (server.hold(HoldPoint::Download), server.hold(HoldPoint::DiskWrite));
    site.apply(&(wishes(site) + "---\n" + &site.manifests(0) + &site.lab.image_yaml())).await;

    download.reached(DEADLINE).await.unwrap();
    let status = site.api::<HostFirmwareComponents>().get("host-0").await.unwrap().status.unwrap();
    assert_eq!(status.updates.len(), 1);
    assert!(status.conditions.iter().any(|it| it.reason == "Flashing"), "{status:?}");
    download.release();

    write.reached(DEADLINE).await.unwrap();
    assert_eq!(server.bios_setting("SriovGlobalEnable"), "Enabled");
    assert_eq!(server.firmware_version(Component::Bios), "2.1.0");
    write.release();
    wishes_show_as_met(site).await;
}

#[tokio::test]
async fn firmware_objects_are_kept_up_and_a_lost_store_flashes_nothing_again() {
    let mut site = Site::start().await;
    let policy = object("HostUpdatePolicy", "host-0", json!({"firmwareUpdates": "onReboot"}));
    site.apply(&(wishes(&site) + &policy + "---\n" + &site.manifests(0))).await;
    site.enrol(1, "").await;
    wishes_show_as_met(&site).await;
    let made = settings_with(&site, "host-1", "Valid", Truth::True).await;
    let (first, second) = (site.state(0, "available").await, site.state(1, "available").await);

    let owner = |owners: &[OwnerReference]| {
        assert_eq!((owners.len(), owners[0].controller), (1, None));
        Some(owners[0].uid.clone())
    };
    assert_eq!(owner(made.owner_references()), second.uid());
    let components = site.api::<HostFirmwareComponents>().get("host-0").await.unwrap();
    assert_eq!(owner(components.owner_references()), first.uid());
    let policy = site.api::<HostUpdatePolicy>().get("host-0").await.unwrap();
    assert_eq!(owner(policy.owner_references()), first.uid());
    let name = made.status.unwrap().schema.unwrap().name;
    let schema = shared_schema(&site, &name).await;
    assert_eq!(schema.spec.schema["NetworkBootRetryCount"].upper_bound, Some(20));

    site.kubectl(&format!("delete hfs/host-1 firmwareschema/{name} --wait=false")).await;
    settings_with(&site, "host-1", "Valid", Truth::True).await;
    assert_ne!(shared_schema(&site, &name).await.uid(), schema.uid());

    let invalid = json!({"settings": {"LogicalProc": "Sometimes", "SysPassword": PASSWORD}});
    site.apply(&object("HostFirmwareSettings", "host-1", invalid)).await;
    let status = settings_with(&site, "host-1", "Valid", Truth::False).await.status.unwrap();
    let message = &condition(&status.conditions, "Valid", Truth::False).unwrap().message;
    assert!(message.contains("LogicalProc") && message.contains("Disabled"), "{message}");
    for (reason, kind) in
        [("ValidationFailed", "HostFirmwareSettings"), ("FirmwareWarning", "BareMetalHost")]
    {
        let event = site.events(reason).await.remove(0);
        assert_eq!(event.involved_object.kind.unwrap(), kind);
        assert!(event.message.unwrap().contains("LogicalProc"));
    }
    assert_eq!(site.effects(1).bios_patches, 0);
    let events = site.api::<Event>().list(&ListParams::default()).await.unwrap().items;
    let shown = format!("{events:?} {status:?} {schema:?} {}", site.gateway().log());
    assert!(!shown.contains(PASSWORD) && !shown.contains(BIOS_PASSWORD_HASH));
    assert!(!shown.contains("answered 403"));

    // A new gateway finds nothing to write, not even the missing object of a paused host.
    site.kubectl(&format!("annotate bmh host-1 {PAUSED_ANNOTATION}=")).await;
    site.stop_gateway().await;
    site.kubectl("delete hostfirmwarecomponents host-1").await;
    site.start_gateway().await;
    let schemas_seen = r#"reconcile_seconds_count{kind="FirmwareSchema",result="ok"}"#;
    eventually("a new gateway to look at everything", async || {
        let metrics = site.gateway().metrics().await;
        (metrics.contains(r#"synced{service="firmware"} 1"#) && metrics.contains(schemas_seen))
            .then_some(())
    })
    .await;
    site.polled(0).await;
    assert_eq!(site.firmware_writes().await, 0);

    site.mesh.process(Part::Firmware).kill();
    fs::remove_dir_all(site.mesh.data_dir().join("firmware")).unwrap();
    site.mesh.process(Part::Firmware).restart().await;
    site.provision(0).await;
    wishes_show_as_met(&site).await;
    assert_eq!((site.effects(0).update_requests, site.effects(0).bios_patches), (1, 1));

    site.mesh.process(Part::Firmware).kill();
    site.kubectl(r#"annotate bmh host-0 reboot.metal3.io/fence={"mode":"hard"}"#).await;
    site.host_where(0, "fenced", |host| !is_on(host)).await;
}

/// The schema, once the settings of both hosts own it.
async fn shared_schema(site: &Site, name: &str) -> FirmwareSchema {
    eventually("both settings to own their schema", async || {
        let users = site.api::<HostFirmwareSettings>().list(&ListParams::default()).await.unwrap();
        let schema = site.api::<FirmwareSchema>().get_opt(name).await.unwrap()?;
        let owners = schema.owner_references().iter();
        let owning =
            owners.filter(|it| users.iter().any(|user| user.uid() == Some(it.uid.clone())));
        (owning.count() == 2).then_some(schema)
    })
    .await
}
