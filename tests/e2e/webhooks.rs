//! Admission of Metal3's kinds on a real API server. No service runs, so no BMC is ever called.

use std::fs;
use std::sync::Arc;

use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BareMetalHost, host_to_proto, status_from_proto};
use rackwright_proto::inventory::v1::HostStatus;
use rackwright_proto::meta::v1::Origin;
use serde_json::{Value, json};

use crate::support::{Cluster, Mesh, Objects, Part, Port, corpus, eventually, name_of, resource};

const HOST: &str = "metal3.io/v1alpha1/BareMetalHost";
const CONFIGURATION: &str = "validatingwebhookconfigurations/rackwright-metal3-admission";
const DENIAL: &str = "denied the request";

struct Site {
    cluster: Arc<Cluster>,
    client: Client,
    objects: Objects,
    namespace: &'static str,
    /// Where every BMC is said to be. Nothing listens there.
    nowhere: Port,
}

impl Site {
    async fn new(cluster: Arc<Cluster>, namespace: &'static str) -> Self {
        let client = cluster.client().await;
        let objects = Objects(client.clone());
        objects.create(&format!("Namespace {namespace}"), json!({})).await;
        Self { cluster, client, objects, namespace, nowhere: Port::reserve() }
    }

    /// Returns once the API server calls it. `deploy/` allows one such gateway in a cluster.
    async fn gateway(&self, flags: &[&str]) -> Mesh {
        let mesh = Mesh::builder().gateway_alone().cluster(&self.cluster);
        let mesh = mesh.flags(Part::Gateway, flags).start().await;
        let invalid = self.host("probe", json!({"online": false, "disablePowerOff": true}));
        let refusal =
            async || self.try_create(&invalid).await.err().filter(|it| it.contains(DENIAL));
        eventually("the webhook", refusal).await;
        mesh
    }

    fn host(&self, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": {"rack": "a"}});
        json!({"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "metadata": metadata, "spec": spec})
    }

    fn api(&self, object: &Value) -> Api<DynamicObject> {
        let kind = resource(&format!("metal3.io/v1alpha1/{}", object["kind"].as_str().unwrap()));
        Api::namespaced_with(
            self.client.clone(),
            object["metadata"]["namespace"].as_str().unwrap(),
            &kind,
        )
    }

    /// Stores a host, with its status if it has one, and returns its name for [`Objects`].
    async fn store(&self, host: &Value) -> String {
        let what = format!("{HOST} {}/{}", self.namespace, name_of(host));
        self.objects.create(&what, host.clone()).await;
        if let Some(status) = host.get("status") {
            self.objects.set_status(&what, status.clone()).await;
        }
        what
    }

    /// Stores nothing.
    async fn try_create(&self, object: &Value) -> Result<(), String> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let body = serde_json::from_value(object.clone()).unwrap();
        verdict(self.api(object).create(&params, &body).await)
    }

    /// Stores nothing.
    async fn try_patch(&self, object: &Value, patch: Value) -> Result<(), String> {
        let params = PatchParams::default().dry_run();
        verdict(self.api(object).patch(name_of(object), &params, &Patch::Merge(patch)).await)
    }
}

fn verdict<T>(reply: kube::Result<T>) -> Result<(), String> {
    match reply {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) => Err(status.message),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
fn assert_refused(verdict: Result<(), String>, fields: &[&str]) {
    let message = verdict.unwrap_err();
    for part in fields.iter().chain([&DENIAL]) {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn recorded_cases_get_their_verdicts_from_their_layers() {
    let site = Site::new(Cluster::private().await, "rack").await;
    let _gateway = site.gateway(&[]).await;
    let recorded = fs::read_to_string(corpus("metal3/admission.json")).unwrap();
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    let cases = recorded["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let mut object = case["object"].clone();
        let outcome = if case["operation"] == "update" {
            let what = site.store(&case["old"]).await;
            let stored = site.objects.get(&what).await;
            object["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            let (api, body) = (site.api(&object), serde_json::from_value(object.clone()).unwrap());
            let outcome =
                verdict(api.replace(name_of(&object), &PostParams::default(), &body).await);
            site.objects.delete(&what).await;
            outcome
        } else {
            site.try_create(&object).await
        };
        let layer =
            outcome.as_ref().err().map(|it| if it.contains(DENIAL) { "webhook" } else { "schema" });
        assert_eq!(layer, case["layer"].as_str(), "{}: {outcome:?}", case["name"]);
        assert_eq!(outcome.is_ok(), case["verdict"] == "accept", "{}", case["name"]);
    }

    // The recorded verdicts are those of v0.13.2, which refuses this. We follow v0.14.
    let external = site.host("external", json!({"online": true, "externallyProvisioned": true}));
    site.store(&external).await;
    site.try_patch(&external, json!({"spec": {"externallyProvisioned": false}})).await.unwrap();

    let spec = json!({"hostName": "external", "destination": format!("http://{}/", site.nowhere)});
    let what = "metal3.io/v1alpha1/BMCEventSubscription rack/events";
    let subscription = site.objects.create(what, json!({"spec": spec})).await;
    let change = site.try_patch(&subscription, json!({"spec": {"context": "other"}})).await;
    assert_refused(change, &["spec: cannot change"]);
}

#[tokio::test]
async fn the_served_hosts_are_checked_and_none_is_trapped() {
    // The other gateways of this cluster have their Leases elsewhere, and register no webhook.
    let site = Site::new(Cluster::shared().await, "admission").await;
    let bmc = json!({"address": format!("redfish://{}", site.nowhere), "credentialsName": "bmc"});
    let unchecked = json!({"url": format!("http://{}/os", site.nowhere)});
    let mut invalid = site.host("invalid", json!({"online": true, "bmc": bmc, "image": unchecked}));
    invalid["metadata"]["finalizers"] = json!([HOST_FINALIZER]);
    invalid["metadata"]["annotations"] = json!({REBOOT_ANNOTATION: "", ERASE_ANNOTATION: "all"});
    let stored_before = site.store(&invalid).await;
    let mut mesh = site.gateway(&["--watch-namespace=admission", "--host-selector=rack=a"]).await;

    invalid["metadata"]["name"] = "another".into();
    let everything = ["spec.bootMACAddress", "spec.image.checksum", ERASE_ANNOTATION];
    assert_refused(site.try_create(&invalid).await, &everything);
    for (field, value) in [("labels", json!({"rack": "b"})), ("namespace", json!("default"))] {
        let mut foreign = invalid.clone();
        foreign["metadata"][field] = value;
        site.try_create(&foreign).await.unwrap();
    }

    // What the gateway itself writes, down to the end of a deletion.
    let spent = json!({"annotations": {REBOOT_ANNOTATION: null}});
    site.objects
        .patch(&stored_before, json!({"metadata": spent, "spec": {"architecture": "x86_64"}}))
        .await;
    site.objects.delete(&stored_before).await;
    site.objects.patch(&stored_before, json!({"metadata": {"finalizers": null}})).await;
    site.objects.lacks(&stored_before).await;

    let mut valid = site.host("valid", json!({"online": false, "bmc": bmc}));
    valid["metadata"]["annotations"] = json!({DISCOVER_BOOT_MAC_ANNOTATION: "true"});
    let what = site.store(&valid).await;
    let misspelt = json!({"metadata": {"annotations": {"rackwright.io/spare-disk": "[]"}}});
    assert_refused(site.try_patch(&valid, misspelt).await, &["did you mean"]);
    cluster_api_claims_and_moves(&site, &what).await;
    raid_lists_keep_their_meaning(&site).await;
    a_gateway_with_a_url_withdraws_its_hooks(&site, &mut mesh).await;
}

/// Behind its Service a gateway withdraws nothing, so `deploy/` gives no right to.
async fn a_gateway_with_a_url_withdraws_its_hooks(site: &Site, mesh: &mut Mesh) {
    let (kind, name) = CONFIGURATION.split_once('/').unwrap();
    for line in [
        format!("clusterrole withdraw --verb=delete --resource={kind} --resource-name={name}"),
        "clusterrolebinding withdraw --clusterrole=withdraw --serviceaccount=rackwright:gateway"
            .into(),
    ] {
        site.cluster.kubectl(&format!("create {line}")).succeeds().await;
    }
    let may = format!(
        "auth can-i delete {CONFIGURATION} -A --as=system:serviceaccount:rackwright:gateway"
    );
    eventually("the binding to count", async || {
        site.cluster.kubectl(&may).output().await.code.filter(|code| *code == 0)
    })
    .await;
    assert!(mesh.process(Part::Gateway).terminate().await.success());
    let gone = site.cluster.kubectl(&format!("get {CONFIGURATION}"));
    assert!(gone.fails().await.contains("not found"));
}

async fn cluster_api_claims_and_moves(site: &Site, host: &str) {
    let secret = json!({"name": "data", "namespace": site.namespace});
    let claim = json!({
        "consumerRef": {"kind": "Metal3Machine", "name": "m", "namespace": site.namespace},
        "image": {"url": format!("http://{}/os", site.nowhere), "checksum": "ab", "format": "raw"},
        "userData": secret, "metaData": secret, "networkData": secret,
        "automatedCleaningMode": "disabled", "online": true,
    });
    // As Go spells what is unset.
    let status = json!({
        "operationalStatus": "OK", "errorMessage": "", "errorCount": 0, "poweredOn": true,
        "goodCredentials": {}, "operationHistory": {"inspect": {"start": null, "end": null}},
        "provisioning": {
            "ID": "1", "state": "provisioned", "image": {"url": ""},
            "raid": {"hardwareRAIDVolumes": null, "softwareRAIDVolumes": []},
        },
    });
    let annotations = |map: Value| json!({"metadata": {"annotations": map}});
    let fence = "reboot.metal3.io/metal3-remediation-1";
    for patch in [
        json!({"spec": claim}),
        annotations(json!({fence: r#"{"mode":"hard","force":false}"#})),
        annotations(
            json!({PAUSED_ANNOTATION: "metal3.io/capm3", STATUS_ANNOTATION: status.to_string()}),
        ),
        // Without the last of these, the host lacks a boot MAC.
        annotations(json!({
            DELETE_FOR_MOVE_ANNOTATION: "", fence: null, PAUSED_ANNOTATION: null,
            STATUS_ANNOTATION: null, DISCOVER_BOOT_MAC_ANNOTATION: null,
        })),
    ] {
        site.objects.patch(host, patch).await;
    }
}

/// An empty list deletes volumes, and any difference between spec and status rebuilds them.
async fn raid_lists_keep_their_meaning(site: &Site) {
    let hosts = Api::<BareMetalHost>::namespaced(site.client.clone(), site.namespace);
    let what = site.store(&site.host("raid", json!({"online": true}))).await;
    let mirror = json!([{"level": "1", "sizeGibibytes": 0}]);
    for (raid, hardware, software) in [
        (json!({"hardwareRAIDVolumes": mirror}), Some(1), None),
        (json!({"hardwareRAIDVolumes": [], "softwareRAIDVolumes": mirror}), Some(0), Some(1)),
        (json!({"hardwareRAIDVolumes": null, "softwareRAIDVolumes": []}), None, Some(0)),
        (json!({}), None, None),
    ] {
        // A replacement, since a merge patch cannot store a null.
        let mut object = site.objects.get(&what).await;
        object["spec"]["raid"] = raid.clone();
        let body = serde_json::from_value(object.clone()).unwrap();
        site.api(&object).replace("raid", &PostParams::default(), &body).await.unwrap();

        let mut host = hosts.get("raid").await.unwrap();
        let wanted = host_to_proto(&host, None, Origin::Kubernetes).spec.unwrap().raid.unwrap();
        assert_eq!(wanted.hardware.as_ref().map(|it| it.volumes.len()), hardware, "{raid}");
        assert_eq!(wanted.software.as_ref().map(|it| it.volumes.len()), software, "{raid}");

        let applied = HostStatus { raid: Some(wanted), ..HostStatus::default() };
        host.status = Some(status_from_proto(&applied, host.status.as_ref()));
        let stored = hosts.replace_status("raid", &PostParams::default(), &host).await.unwrap();
        let adopted = host_to_proto(&stored, None, Origin::Kubernetes).status.unwrap();
        assert_eq!(adopted.raid, applied.raid, "{raid}");
    }
}
