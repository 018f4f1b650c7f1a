//! What Cluster API's provider for Metal3 and `clusterctl move` do to a host, step by step.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::metal3::firmware::HostFirmwareSettings;
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BareMetalHost, HardwareData};
use rackwright_sim::Power;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::site::{Site, effects, is_on, object, secret, state};
use crate::support::{eventually, side_by_side};

const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

#[tokio::test]
async fn the_provider_and_clusterctl_get_what_they_rely_on() {
    let (site, target) = tokio::join!(Site::of(3), Site::of(1));
    side_by_side!(
        a_machine_takes_a_host_fences_it_and_gives_it_back(&site),
        a_move_touches_no_server(&site, &target),
        an_externally_provisioned_host_is_released_by_powering_it_off(&site),
    );
}

async fn a_machine_takes_a_host_fences_it_and_gives_it_back(site: &Site) {
    let server = site.lab.rack.host(0);
    site.apply(&site.manifests(0).replace("online: true", "online: false")).await;
    site.kubectl(&format!("annotate bmh host-0 {LAST_APPLIED_ANNOTATION}-")).await;

    // Choose.
    let free = site.state(0, "available").await;
    assert_eq!(free.status.as_ref().unwrap().error_message, "");
    assert!(free.spec.consumer_ref.is_none() && free.annotations().is_empty());

    // Claim. The owner has to exist, or the garbage collector would take the host.
    let owner = site.kubectl("create configmap machine -o jsonpath={.metadata.uid}").await;
    let data = json!({"userData": "#cloud-config tiger-lily", "metaData": "role: worker", "networkData": "links: []"});
    site.apply(&secret("machine-data", data)).await;
    let (data, labels) = (
        json!({"name": "machine-data", "namespace": site.namespace}),
        json!({CLUSTER_LABEL: "one"}),
    );
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "machine", "uid": owner, "controller": true}]);
    let consumer = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "Metal3Machine", "name": "machine"});
    let claim = json!({
        "metadata": {"labels": labels, "annotations": {"example.com/theirs": "x"}, "ownerReferences": owners},
        "spec": {
            "consumerRef": consumer, "online": true, "automatedCleaningMode": "metadata",
            "image": {"url": site.lab.image_url(), "checksum": site.lab.image.sha256},
            "userData": data, "metaData": data, "networkData": data,
            "taints": [{"key": "theirs", "effect": "NoSchedule"}],
        },
    });
    site.patch("secret host-0-bmc", json!({"metadata": {"labels": labels}})).await;
    site.patch("bmh host-0", claim.clone()).await;

    // Wait.
    let host =
        site.host_where(0, "running", |host| state(host) == "provisioned" && is_on(host)).await;
    let written = json!(host);
    for part in ["metadata", "spec"] {
        for (field, value) in claim[part].as_object().unwrap() {
            assert_eq!(&written[part][field], value, "{part}.{field}");
        }
    }
    assert_eq!(
        site.api::<Secret>().get("host-0-bmc").await.unwrap().labels()[CLUSTER_LABEL],
        "one"
    );
    let hardware = host.status.as_ref().unwrap().hardware.as_ref().unwrap();
    let (nic, found) = (&hardware.nics[0], server.hardware());
    assert_eq!((&nic.name, &nic.mac), (&found.nics[0].name, &server.mac()));
    assert_eq!(hardware.hostname, found.hostname);
    let event = eventually("an event of this host", async || {
        let events = site.events("ProvisioningComplete").await;
        events.into_iter().find(|it| it.involved_object.uid == host.uid())
    })
    .await;
    assert_eq!(event.related.unwrap().kind.as_deref(), Some("Metal3Machine"));

    // Find the Node.
    let drive =
        String::from_utf8_lossy(&server.disk(0).config_drive().unwrap().unwrap()).into_owned();
    assert!(drive.contains(&format!(r#""uuid":"{}""#, host.uid().unwrap())));
    assert!(drive.contains("tiger-lily") && drive.contains(r#""role":"worker""#));

    // Remediate.
    let fence = "annotate bmh host-0 reboot.metal3.io/metal3-remediation-1";
    site.kubectl(&format!(r#"{fence}={{"mode":"hard"}}"#)).await;
    site.host_where(0, "off", |host| !is_on(host)).await;
    assert_eq!(server.status().power, Power::Off);
    site.polled(0).await;
    assert_eq!(server.status().power, Power::Off);
    site.kubectl(&format!("{fence}-")).await;
    site.host_where(0, "on", is_on).await;
    assert_eq!(server.status().power, Power::On);

    // Pause, during which even a release does nothing.
    site.polled(0).await;
    let before = site.effects(0);
    pause(site, 0).await;
    let release = json!({"image": null, "userData": null, "metaData": null, "networkData": null, "online": false});
    site.patch("bmh host-0", json!({"spec": release})).await;
    eventually("inventory to hear of it", async || {
        site.stored(0).await?.spec.filter(|it| it.paused && !it.online)
    })
    .await;
    let paused = site.state(0, "provisioned").await;
    assert_eq!(paused.annotations()[PAUSED_ANNOTATION], "metal3.io/capm3");
    assert!(paused.annotations().contains_key(STATUS_ANNOTATION));
    assert_eq!(site.effects(0), before);

    // Release.
    site.kubectl(&format!("annotate bmh host-0 {PAUSED_ANNOTATION}-")).await;
    let free = site
        .host_where(0, "free and off", |host| {
            state(host) == "available"
                && !is_on(host)
                && !host.annotations().contains_key(STATUS_ANNOTATION)
        })
        .await;
    assert_eq!(free.status.unwrap().error_message, "");
    assert!(free.spec.consumer_ref.is_some() && !server.disk(0).is_bootable().unwrap());
}

async fn an_externally_provisioned_host_is_released_by_powering_it_off(site: &Site) {
    // The provider reads addresses from the status, never from HardwareData.
    let nic = json!({"name": "eth0", "mac": site.lab.rack.host(2).mac(), "ip": "192.0.2.7"});
    let hardware = json!({"hostname": "seven", "nics": [nic]});
    site.apply(&object("HardwareData", "host-2", json!({"hardware": hardware}))).await;
    site.enrol(2, "  externallyProvisioned: true\n").await;
    site.host_where(2, "on", |host| state(host) == "externally provisioned" && is_on(host)).await;
    site.patch("bmh host-2", json!({"spec": {"online": false}})).await;
    let host = site.host_where(2, "off", |host| !is_on(host)).await;
    assert_eq!(state(&host), "externally provisioned");
    let hardware = host.status.unwrap().hardware.unwrap();
    assert_eq!((hardware.hostname.as_str(), hardware.nics[0].ip.as_str()), ("seven", "192.0.2.7"));
    site.events("UpdateHardwareDetails").await;
    assert_eq!((site.effects(2).agent_boots, site.effects(2).disk_writes), (0, 0));
}

async fn a_move_touches_no_server(source: &Site, target: &Site) {
    let server = source.lab.rack.host(1);
    source.provision(1).await;
    source.object_where("host-1", "made", |it: &HostFirmwareSettings| it.status.is_some()).await;
    source.polled(1).await;
    let before = effects(server);
    let original = pause(source, 1).await;

    // The host comes first, and the target sees it before anything that it owns.
    let uid = copy::<BareMetalHost>(source, target, "host-1", None).await;
    assert_ne!(Some(&uid), original.metadata.uid.as_ref());
    eventually("the target to have the copy", async || target.stored(1).await).await;
    copy::<Secret>(source, target, "host-1-bmc", Some(&uid)).await;
    copy::<HardwareData>(source, target, "host-1", Some(&uid)).await;
    copy::<HostFirmwareSettings>(source, target, "host-1", Some(&uid)).await;
    assert_eq!(target.api::<BareMetalHost>().get("host-1").await.unwrap().status, None);

    // On the source, the pause goes with all other annotations.
    let replace = json!([{"op": "add", "path": "/metadata/annotations", "value": {DELETE_FOR_MOVE_ANNOTATION: ""}}]);
    source.kubectl(&format!("patch bmh host-1 --type=json -p {replace}")).await;
    source.kubectl("delete bmh host-1 --wait=false").await;
    let strip = kube::api::Patch::Merge(json!({"metadata": {"finalizers": null}}));
    let stripped = source.api::<BareMetalHost>().patch("host-1", &Default::default(), &strip).await;
    if let Err(error) = stripped {
        // The gateway was quicker.
        assert!(matches!(&error, kube::Error::Api(status) if status.code == 404), "{error}");
    }
    source.gone::<BareMetalHost>("host-1").await;
    source.forgotten(1).await;

    target.kubectl(&format!("annotate bmh host-1 {PAUSED_ANNOTATION}-")).await;
    let login = target.api::<Secret>().get("host-1-bmc").await.unwrap().resource_version();
    let adopted = target
        .host_where(1, "adopted with the new Secret", |host| {
            let good =
                host.status.as_ref().map(|it| it.good_credentials.credentials_version.clone());
            good == login && !host.annotations().contains_key(STATUS_ANNOTATION)
        })
        .await;
    target.polled_as(1, server).await;
    let (old, new) = (original.status.unwrap(), adopted.status.unwrap());
    assert_eq!((new.provisioning.state.as_str(), new.powered_on), ("provisioned", true));
    assert_eq!((new.provisioning.image, new.hardware), (old.provisioning.image, old.hardware));
    assert_eq!(effects(server), before);
}

/// As the provider does: with the status, less the hardware, in an annotation.
async fn pause(site: &Site, index: usize) -> BareMetalHost {
    let name = format!("host-{index}");
    let host = site.api::<BareMetalHost>().get(&name).await.unwrap();
    let mut status = json!(host.status);
    status.as_object_mut().unwrap().remove("hardware").unwrap();
    let annotations =
        json!({PAUSED_ANNOTATION: "metal3.io/capm3", STATUS_ANNOTATION: status.to_string()});
    site.patch(&format!("bmh {name}"), json!({"metadata": {"annotations": annotations}})).await;
    host
}

/// A plain create, with the owner's new UID. Returns the UID of the copy.
async fn copy<K>(source: &Site, target: &Site, name: &str, owner: Option<&str>) -> String
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + Serialize + DeserializeOwned,
{
    let mut object = source.api::<K>().get(name).await.unwrap();
    let ObjectMeta { name, labels, annotations, finalizers, owner_references, .. } =
        object.meta().clone();
    *object.meta_mut() = ObjectMeta {
        name,
        labels,
        annotations,
        finalizers,
        owner_references,
        ..ObjectMeta::default()
    };
    for reference in object.owner_references_mut() {
        reference.uid = owner.unwrap().into();
    }
    target.api::<K>().create(&PostParams::default(), &object).await.unwrap().uid().unwrap()
}
