//! A gateway that only says what it would do.

use rackwright_manifests::metal3::keys::{HOST_FINALIZER, STATUS_ANNOTATION};
use serde_json::json;

use super::site::{Site, object, secret};
use crate::support::{ManualRoles, Process, eventually};

async fn says(observer: &Process, host: &str, words: [&str; 2]) {
    eventually(&format!("{words:?} of {host}"), async || {
        let is_it =
            |line: &str| line.contains(host) && words.iter().all(|word| line.contains(word));
        observer.log().lines().any(is_it).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_observer_tells_what_would_happen_and_writes_nothing() {
    let mut site = Site::of(4).await;
    site.stop_gateway().await;
    site.kubectl("delete lease rackwright-gateway --ignore-not-found").await;
    let provisioning =
        json!({"state": "provisioned", "ID": "1", "image": {"url": site.lab.image_url()}});
    let running = json!({
        "operationalStatus": "OK", "errorCount": 0, "errorMessage": "", "poweredOn": true,
        "lastUpdated": "2026-01-01T00:00:00Z", "provisioning": provisioning,
    });
    let updates = json!([{"component": "bios", "url": site.lab.files.url("bios.bin")}]);
    let alerts = json!({
        "hostName": "host-1", "destination": site.lab.files.url("events"),
        "httpHeadersRef": {"name": "headers", "namespace": site.namespace},
    });
    let manifests = [
        site.annotated_manifests(0, STATUS_ANNOTATION, &running.to_string())
            + &site.lab.image_yaml(),
        site.manifests(1) + &site.lab.image_yaml(),
        object("HostFirmwareComponents", "host-1", json!({"updates": updates})),
        object("DataImage", "host-1", json!({"url": site.lab.files.url("data.iso")})),
        secret("headers", json!({"X-Token": "x"})),
        object("BMCEventSubscription", "alerts", alerts),
        site.manifests(2),
        site.manifests(3),
    ];
    site.apply(&manifests.concat()).await;
    site.kubectl("delete secret host-2-bmc").await;
    site.kubectl("label bmh host-0 host-1 host-2 rack=a").await;
    let before = site.versions("").await;

    // One of them may write, and the other has no more rights than the manual asks for.
    ManualRoles::install(&site.cluster, &site.namespace).await.bind_observer().await;
    let flags = "--observe --host-selector=rack=a --preprovisioning-images=build";
    let read_only =
        format!("{flags} --kubeconfig={}", site.cluster.kubeconfig("observer").display());
    let observers = [
        site.mesh.another_gateway_with(flags).await,
        site.mesh.another_gateway_with(&read_only).await,
    ];
    for observer in &observers {
        says(observer, "/host-0:", ["provisioned", "left as it is"]).await;
        says(observer, "/host-0:", ["writes", HOST_FINALIZER]).await;
        says(observer, "/host-1:", ["ERASES", ""]).await;
        says(observer, "/host-1:", ["DISRUPTS", "flash bios"]).await;
        says(observer, "/host-1:", ["writes", "DataImage"]).await;
        says(observer, "/host-1:", ["PreprovisioningImage", "created"]).await;
        says(observer, "/host-2:", ["INVALID", "host-2-bmc does not exist"]).await;
        says(
            observer,
            "summary: hosts in scope: 3;",
            ["erased: 1;", "invalid: 1; outside the selector: 1"],
        )
        .await;
    }
    assert_eq!(site.versions("").await, before);

    site.patch("bmh host-0", json!({"spec": {"image": null}})).await;
    site.kubectl("delete secret headers").await;
    let before = site.versions("").await;
    for mut observer in observers {
        says(&observer, "/host-0:", ["ERASES", ""]).await;
        says(&observer, "/host-1:", ["INVALID", "headers does not exist"]).await;
        says(&observer, "summary:", ["in scope: 3;", "erased: 2;"]).await;
        assert!(observer.terminate().await.success());
        let log = observer.log();
        assert!(!log.contains("/host-3:") && !log.contains(&site.lab.rack.host(0).password()));
        assert!(!log.contains("only observes"), "{log}");
    }
    assert_eq!(site.versions("").await, before);
    assert_eq!(site.kubectl("get leases,events -o name").await, "");
    assert!(site.stored(0).await.is_none() && site.stored_secrets().await.is_empty());
    assert_eq!(site.lab.rack.requests(), 0);
}
