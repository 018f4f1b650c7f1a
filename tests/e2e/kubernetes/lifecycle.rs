//! From `kubectl apply` to a provisioned server, and back.

use std::fs;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use rackwright_manifests::metal3::HardwareData;
use rackwright_manifests::metal3::firmware::HostFirmwareSettings;
use rackwright_manifests::metal3::keys::*;
use rackwright_sim::Power;

use super::firmware::provision_with_firmware;
use super::site::{Site, is_on, state};
use crate::support::{Cluster, Lab, ManualRoles, Mesh, Part, corpus, eventually, rackwright};

/// On the way to `available` and on, if a slow machine lets no two changes share a write.
const STATUSES: u32 = 8;
/// A step that lasts this long is shown, with one more write.
const PROGRESS_LAG: Duration = Duration::from_secs(5);

#[tokio::test]
async fn a_host_is_provisioned_and_deleted_with_our_crds() {
    provision_and_delete(&rackwright(["crds"]).succeeds().await).await;
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn a_host_is_provisioned_and_deleted_with_the_upstream_crds() {
    let files = fs::read_dir(corpus("metal3/crds")).unwrap();
    let crds: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    provision_and_delete(&crds.join("\n---\n")).await;
}

async fn provision_and_delete(crds: &str) {
    let site = Site::serving_all_of(Cluster::start().await).await;
    eventually("the gateway to miss the CRDs", async || {
        site.gateway().log().contains("CRD is not installed").then_some(())
    })
    .await;
    site.cluster.install_crds(crds).await;

    enrol_with_few_writes(&site).await;
    provision_with_firmware(&site).await;
    let host = site.state(0, "provisioned").await;
    let (status, server) = (host.status.as_ref().unwrap(), site.lab.rack.host(0));
    assert!(server.disk(0).holds(&site.lab.image).unwrap());
    assert_eq!(server.counts().image_writes, 1);
    assert_eq!(host.finalizers(), [HOST_FINALIZER]);
    assert_eq!(host.spec.architecture, "x86_64");
    site.kubectl("wait bmh/host-0 --for=condition=Provisioned --for=condition=Ready").await;
    assert!(site.kubectl("get bmh").await.contains("provisioned"));

    let secret = site.api::<Secret>().get("host-0-bmc").await.unwrap();
    assert_eq!(secret.labels()[ENVIRONMENT_LABEL], ENVIRONMENT_LABEL_VALUE);
    assert_eq!(secret.finalizers(), [SECRET_FINALIZER]);
    let owner = &secret.owner_references()[0];
    assert_eq!((Some(owner.uid.clone()), owner.controller), (host.uid(), None));
    assert_eq!(
        Some(status.good_credentials.credentials_version.clone()),
        secret.resource_version()
    );

    let data = site.api::<HardwareData>().get("host-0").await.unwrap();
    assert_eq!(data.spec.hardware, status.hardware);
    assert_eq!(data.spec.hardware.as_ref().unwrap().nics[0].mac, server.mac());
    assert_eq!(data.finalizers(), [HARDWARE_DATA_FINALIZER]);
    assert_eq!(data.owner_references()[0].controller, Some(true));

    for reason in ["Registered", "InspectionComplete", "ProvisioningComplete"] {
        let events = site.events(reason).await;
        assert_eq!(events.len(), 1, "{events:?}");
        assert_eq!(events[0].involved_object.uid, host.uid());
        assert_eq!(events[0].type_.as_deref(), Some("Normal"));
    }
    eventually("one trace from the reconcile to the BMC", async || {
        site.traces.paths_to("redfish").into_iter().find(|path| {
            path[0] == "rackwright-gateway:reconcile"
                && path.iter().any(|span| span.ends_with("/ApplyHost"))
                && path[path.len() - 1] == "rackwright-inventory:redfish"
        })
    })
    .await;

    site.kubectl("delete bmh host-0").await;
    assert!(!server.disk(0).is_bootable().unwrap());
    assert_eq!(server.status().power, Power::Off);
    site.events("DeprovisioningComplete").await;
    site.gone::<Secret>("host-0-bmc").await;
    site.gone::<HardwareData>("host-0").await;
    site.gone::<HostFirmwareSettings>("host-0").await;
    site.inventory_empties().await;
    assert!(!site.gateway().log().contains("answered 403"));
    assert!(!site.gateway().log().contains(&server.password()));
}

/// The gateway registers its webhooks meanwhile, which is not the host's cost.
async fn enrol_with_few_writes(site: &Site) {
    let started = Instant::now();
    site.enrol(0, "").await;
    site.host_where(0, "available and on", |host| state(host) == "available" && is_on(host)).await;
    for (kind, verb, wanted) in [
        ("BareMetalHost", "patch", 2),
        ("Secret", "patch", 1),
        ("HardwareData", "create", 1),
        ("HardwareData", "update", 0),
    ] {
        assert_eq!(site.writes(kind, verb).await, wanted, "{verb} of {kind}");
    }
    let statuses = site.writes("BareMetalHost", "status").await;
    let most = STATUSES + started.elapsed().div_duration_f64(PROGRESS_LAG) as u32;
    assert!((1..=most).contains(&statuses), "{statuses} statuses took the host to available");
}

#[tokio::test]
async fn deleting_a_namespace_cleans_its_hosts_and_finishes() {
    // A Lease in the namespace would go with it, so this gateway serves the whole cluster.
    let site = Site::serving_all_of(Cluster::private().await).await;
    site.provision(0).await;
    site.kubectl(&format!("delete namespace {}", site.namespace)).await;
    assert!(!site.lab.rack.host(0).disk(0).is_bootable().unwrap());
    site.inventory_empties().await;
}

#[tokio::test]
async fn up_runs_the_gateway_when_it_is_given_a_kubeconfig() {
    let (cluster, lab) = (Cluster::shared().await, Lab::start(1).await);
    let namespace = cluster.own_namespace().await;
    ManualRoles::install(&cluster, &namespace).await.bind_gateway().await;
    let _mesh = Mesh::builder()
        .tls()
        .boot_image(&lab)
        .kubeconfig(cluster.kubeconfig("gateway"))
        .flags(Part::Gateway, ["--watch-namespace", &namespace, "--lease-namespace", &namespace])
        .start()
        .await;
    let manifests = lab.manifests_with_image().replace(": default", &format!(": {namespace}"));
    cluster.kubectl("apply -f -").stdin(manifests).succeeds().await;
    let wait = format!("wait bmh/host-0 -n {namespace} --for=condition=Provisioned --timeout=2m");
    cluster.kubectl(&wait).succeeds().await;
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
}
