//! DataImage, BMCEventSubscription and PreprovisioningImage, and the Secrets beyond the login.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::kubernetes::{Condition, Truth};
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BmcEventSubscription, DataImage, PreprovisioningImage};
use rackwright_proto::inventory::v1::AgentImage;
use serde_json::json;

use super::site::{Site, object, secret};
use crate::support::{Port, eventually, http_client, side_by_side};

#[tokio::test]
async fn the_smaller_kinds_are_served() {
    let mut site = Site::of(5).await;
    site.restart_gateway("--preprovisioning-images=build").await;
    side_by_side!(
        a_data_image_comes_and_goes_with_a_reboot(&site),
        a_subscription_reaches_the_bmc_and_leaves_it(&site),
        an_agent_image_is_built_once_its_network_data_is_there(&site),
        a_bad_registry_secret_is_warned_of(&site),
    );
    let log = site.gateway().log();
    assert!(!log.contains("open-sesame") && !log.contains("/boot/"));
    assert!(!log.lines().any(|line| line.contains("answered 403") && line.contains("metal3.io")));

    site.restart_gateway("--preprovisioning-images=external").await;
    another_builder_decides_what_is_booted(&site).await;
}

async fn a_data_image_comes_and_goes_with_a_reboot(site: &Site) {
    let (host, server) = (site.provision(0).await, site.lab.rack.host(0));
    let url = site.lab.files.put("data.iso", vec![0; 2048]);
    let inventory_has = async |url: &str| {
        let sent = async || site.stored(0).await?.spec.filter(|it| it.data_image_url == url);
        eventually("inventory to hear of the DataImage", sent).await;
        site.polled(0).await;
    };
    site.apply(&object("DataImage", "host-0", json!({"url": url}))).await;
    inventory_has(&url).await;
    assert_eq!(server.data_media_url(), None);

    site.power_cycle(0).await;
    let attached =
        |it: &DataImage| it.status.as_ref().is_some_and(|it| it.attached_image.url == url);
    let image = site.object_where("host-0", "attached", attached).await;
    assert_eq!(server.data_media_url().or(server.media_url()), Some(url.clone()));
    assert_eq!(image.finalizers(), [DATA_IMAGE_FINALIZER]);
    let owner = &image.owner_references()[0];
    assert_eq!((Some(owner.uid.clone()), owner.controller), (host.uid(), None));
    assert!(image.status.unwrap().last_reconciled.is_some());

    site.kubectl("delete dataimage host-0 --wait=false").await;
    inventory_has("").await;
    assert!(attached(&site.api().get("host-0").await.unwrap()));
    site.power_cycle(0).await;
    site.gone::<DataImage>("host-0").await;
    assert_eq!((server.data_media_url(), server.media_url()), (None, None));

    // One that is never attached does not outlive its host.
    site.apply(&object("DataImage", "host-0", json!({"url": url}))).await;
    inventory_has(&url).await;
    site.kubectl("delete bmh host-0").await;
    site.gone::<DataImage>("host-0").await;
    site.gone::<PreprovisioningImage>("host-0").await;
}

async fn a_subscription_reaches_the_bmc_and_leaves_it(site: &Site) {
    let (server, listener) = (site.lab.rack.host(1), Port::reserve());
    let destination = format!("http://{listener}/events");
    let ours = || {
        Vec::from_iter(
            server.subscriptions().into_iter().filter(|it| it.destination == destination),
        )
    };
    let headers = json!({"name": "headers", "namespace": site.namespace});
    let spec = json!({"hostName": "host-1", "destination": destination, "context": "rack a", "httpHeadersRef": headers});
    site.apply(&object("BMCEventSubscription", "alerts", spec)).await;
    let status = |it: &BmcEventSubscription| it.status.clone().unwrap_or_default();
    site.object_where("alerts", "missing its host", |it| status(it).error.contains("host-1")).await;

    site.enrol(1, "").await;
    site.state(1, "available").await;
    site.object_where("alerts", "missing its Secret", |it| status(it).error.contains("headers"))
        .await;
    site.apply(&secret("headers", json!({"X-Token": "open-sesame"}))).await;
    let made =
        site.object_where("alerts", "made", |it| !status(it).subscription_id.is_empty()).await;
    assert_eq!(
        (status(&made).error.as_str(), made.finalizers()),
        ("", &[SUBSCRIPTION_FINALIZER.to_owned()][..])
    );
    let [at_bmc] = &ours()[..] else { panic!("there is not exactly one subscription") };
    assert_eq!((&at_bmc.id, at_bmc.context.as_str()), (&status(&made).subscription_id, "rack a"));
    assert_eq!(at_bmc.headers["X-Token"], "open-sesame");

    site.kubectl("delete bes alerts").await;
    assert!(ours().is_empty());
    eventually("the headers to be forgotten", async || {
        (!site.stored_secrets().await.contains(&"headers".into())).then_some(())
    })
    .await;
}

fn holding<'a>(image: &'a PreprovisioningImage, type_: &str) -> Option<&'a Condition> {
    let conditions = &image.status.as_ref()?.conditions;
    conditions.iter().find(|it| it.type_ == type_ && it.status.known() == Some(Truth::True))
}

async fn an_agent_image_is_built_once_its_network_data_is_there(site: &Site) {
    let failed = async |reason: &str| {
        let is_met =
            |it: &PreprovisioningImage| holding(it, "Error").is_some_and(|it| it.reason == reason);
        site.object_where("host-2", reason, is_met).await
    };
    site.enrol(2, "  preprovisioningNetworkDataName: agent-network\n").await;
    site.kubectl("label bmh host-2 rack=a").await;
    failed("MissingNetworkData").await;
    site.apply(&secret("agent-network", json!({"networkData": "[open-sesame"}))).await;
    assert!(!json!(failed("ImageBuildInvalid").await).to_string().contains("open-sesame"));
    assert_eq!(site.effects(2).agent_boots, 0);

    site.apply(&secret("agent-network", json!({"networkData": "links: []"}))).await;
    let host = site.state(2, "available").await;
    assert_eq!(site.effects(2).agent_boots, 1);
    let ready = |it: &PreprovisioningImage| {
        holding(it, "Ready").is_some() && it.labels().contains_key("rack")
    };
    let image = site.object_where("host-2", "ready", ready).await;
    assert_eq!(holding(&image, "Ready").unwrap().reason, "ImageSuccess");
    assert_eq!(json!(image.spec.accept_formats), json!(["iso", "initrd"]));
    assert_eq!(image.finalizers(), [PREPROVISIONING_IMAGE_FINALIZER]);
    let owner = &image.owner_references()[0];
    assert_eq!((Some(owner.uid.clone()), owner.controller), (host.uid(), Some(true)));
    let status = image.status.unwrap();
    let version = site.api::<Secret>().get("agent-network").await.unwrap().resource_version();
    assert_eq!((status.format.as_str(), Some(status.network_data.version)), ("iso", version));
    let answer = async || http_client().head(&status.image_url).send().await.unwrap().status();
    assert_eq!(answer().await, 200);

    site.kubectl("delete bmh host-2").await;
    site.gone::<PreprovisioningImage>("host-2").await;
    assert_eq!(answer().await, 404);
}

async fn a_bad_registry_secret_is_warned_of(site: &Site) {
    let registry = Port::reserve();
    let config =
        json!({".dockerconfigjson": r#"{"auths": {"other.test": {"auth": "open-sesame"}}}"#});
    let typed = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "typed"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": config,
    });
    site.apply(&format!(
        "{}{}---\n{typed}\n",
        secret("opaque", config),
        secret("authority", json!({"ca.crt": ""}))
    ))
    .await;
    let image = json!({"url": format!("oci://{registry}/os:1"), "ociAuthSecretName": "opaque"});
    site.enrol(3, &format!("  inspectionMode: disabled\n  image: {image}\n")).await;

    let warning = site.events("ImageAuthFormatUnsupported").await.remove(0);
    assert_eq!(warning.type_.as_deref(), Some("Warning"));
    assert_eq!(warning.source.unwrap().component.as_deref(), Some("baremetalhost-controller"));
    site.host_where(3, "failing on its Secret", |host| {
        let status = host.status.clone().unwrap_or_default();
        status.error_type.as_str() == "provisioning error"
            && status.error_message.contains("opaque")
    })
    .await;
    site.patch("bmh host-3", json!({"spec": {"image": {"ociAuthSecretName": "typed"}}})).await;
    let message = site.events("ImageAuthParseError").await.remove(0).message.unwrap();
    assert!(message.contains(&registry.to_string()) && !message.contains("open-sesame"));
    assert_eq!(site.effects(3).disk_writes, 0);

    site.kubectl(&format!("annotate bmh host-3 {BMC_CA_SECRET_ANNOTATION}=authority")).await;
    eventually("the BMC's authority to be sent", async || {
        site.stored_secrets().await.contains(&"authority".into()).then_some(())
    })
    .await;
}

async fn another_builder_decides_what_is_booted(site: &Site) {
    let sent = async |what: &str, is_met: &dyn Fn(&AgentImage) -> bool| {
        eventually(what, async || site.stored(4).await?.spec?.agent_image.filter(is_met)).await
    };
    let answer = async |type_: &str, message: &str| {
        let condition = json!({
            "type": type_, "status": "True", "reason": "Theirs", "message": message,
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let url = site.lab.files.url("theirs.iso");
        let status = json!({"imageUrl": url, "format": "iso", "architecture": "x86_64", "conditions": [condition]});
        site.patch("ppimg host-4 --subresource=status", json!({"status": status})).await;
    };
    site.enrol(4, "").await;
    site.state(4, "inspecting").await;
    sent("the image to be awaited", &|it| !it.pending_reason.is_empty()).await;
    let asked = site.api::<PreprovisioningImage>().get("host-4").await.unwrap();
    assert!(asked.status.is_none() && asked.finalizers().is_empty());

    answer("Error", "out of space").await;
    site.host_where(4, "failing", |host| {
        let status = host.status.clone().unwrap_or_default();
        status.error_type.as_str() == "registration error"
            && status.error_message.contains("out of space")
    })
    .await;
    assert_eq!(site.effects(4).boots, 0);

    answer("Ready", "").await;
    let ramdisk = sent("their image", &|it| it.ramdisk.is_some()).await.ramdisk.unwrap();
    assert_eq!(ramdisk.iso_url, site.lab.files.url("theirs.iso"));
}
