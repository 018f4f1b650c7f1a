//! The overlays, the components and the registry setting.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;

use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use serde_json::{Value, json};
use x509_parser::extensions::GeneralName;

use super::built::{Built, container, edit, options, pod, selects, variable, with_components};
use super::kubelet::Kubelet;
use super::{NAMESPACE, items, policies, project, text};
use crate::support::{Cluster, eventually, name_of};

/// Each component `without-*`: the ends of the names of its CRDs, and the Deployments that go.
const GROUPS: [(&str, &[&str], &[&str]); 7] = [
    ("charts", &[".sro.openshift.io"], &["chart"]),
    ("machines", &[".infrastructure.cluster.x-k8s.io"], &["machine"]),
    (
        "metal3",
        &[".metal3.io", "rollouts.rackwright.io"],
        &["firmware", "image", "inventory", "rollout"],
    ),
    ("node-maintenances", &[".maintenance.nvidia.com"], &[]),
    ("repairman", &[".repairman.k8s.io"], &[]),
    ("rollouts", &["rollouts.rackwright.io"], &["rollout"]),
    ("sriov", &[".sriovnetwork.openshift.io", ".k8s.cni.cncf.io"], &["network"]),
];

fn names<'a>(built: &'a Built, kind: &'static str) -> BTreeSet<&'a str> {
    built.all(kind).map(name_of).collect()
}

#[tokio::test]
async fn replicas_find_each_other_and_hold_up_no_drain() {
    let built = Built::of(project("deploy/overlays/site")).await;
    policies::assert_mirror_the_calls(&built);
    assert_eq!(built.all("PersistentVolumeClaim").count(), 0);
    for deployment in built.all("Deployment") {
        let name = name_of(deployment);
        let selecting =
            |kind| built.all(kind).filter(|it| selects(&it["spec"]["selector"], deployment));
        assert_eq!(Vec::from_iter(selecting("Deployment").map(name_of)), [name]);
        assert!(
            items(&pod(deployment)["spec"]["volumes"]).all(|it| it["emptyDir"].is_null()),
            "{name}"
        );
        // The API server evicts no pod that is under two.
        let budgets = selecting("PodDisruptionBudget").map(|it| &it["spec"]["maxUnavailable"]);
        assert_eq!(
            Vec::from_iter(budgets),
            Vec::from_iter((name != "dashboard").then_some(&json!(1))),
            "{name}"
        );

        for (option, address) in options(deployment) {
            if let "--inventory-server" | "--firmware-server" = option {
                let service = built.get("Service", address.split(':').next().unwrap()).unwrap();
                assert_eq!(service["spec"]["clusterIP"], "None", "{name} {option}");
                assert_eq!(policies::behind(&built, address).len(), 2, "{name} {option}");
            }
        }
        if container(deployment)["args"][0] == "serve" {
            let source = |name| &variable(deployment, name)["valueFrom"];
            let secret = json!({"name": "rackwright-database", "key": "url"});
            assert_eq!(source("RACKWRIGHT_DATABASE_URL")["secretKeyRef"], secret);
            assert_eq!(source("RACKWRIGHT_REPLICA_HOST")["fieldRef"]["fieldPath"], "status.podIP");
            assert_eq!(deployment["spec"]["replicas"], 2, "{name}");
            // However long the database is away, no container ends soon enough for a back-off.
            assert_eq!(variable(deployment, "RACKWRIGHT_WAIT_FOR_DATABASE")["value"], "true");
            for probe in ["startupProbe", "livenessProbe"] {
                let number = |field| container(deployment)[probe][field].as_u64().unwrap();
                assert!(number("periodSeconds") * number("failureThreshold") > 600, "{name}");
            }
            assert_eq!(
                options(deployment).any(|it| it == ("--site", "east")),
                name.ends_with("-east")
            );
        }
    }
}

#[tokio::test]
async fn cert_manager_is_asked_for_what_the_built_in_authority_issues() {
    let built = Built::of(project("deploy/overlays/cert-manager")).await;
    let bootstrap = container(built.get("Job", "bootstrap").unwrap());
    assert!(items(&bootstrap["args"]).any(|it| it == "--store-key-only"));
    assert_eq!(built.all("CronJob").count(), 0);
    let authority = Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap();
    for role in Role::ALL {
        let name = format!("rackwright-tls-{role}");
        let asked = &built.get("Certificate", &name).unwrap_or_else(|| panic!("no {name}"))["spec"];
        assert_eq!(asked["secretName"], name);
        let issuer = built.get("Issuer", text(&asked["issuerRef"]["name"])).unwrap();
        let root = &issuer["spec"]["ca"]["secretName"];
        assert!(
            built
                .all("Certificate")
                .any(|it| it["spec"]["secretName"] == *root && it["spec"]["isCA"] == true)
        );
        let fields = ["uris", "dnsNames", "ipAddresses", "usages"];
        let asked = fields
            .into_iter()
            .flat_map(|field| items(&asked[field]).map(move |it| (field, text(it).to_owned())));
        assert_eq!(
            BTreeSet::from_iter(asked),
            contents(&authority.issue(role).unwrap().certificate_pem)
        );
    }
}

/// In the words of a Certificate's spec.
fn contents(pem: &str) -> BTreeSet<(&'static str, String)> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let names = &certificate.subject_alternative_name().unwrap().unwrap().value.general_names;
    let names = names.iter().map(|name| match *name {
        GeneralName::URI(uri) => ("uris", uri.into()),
        GeneralName::DNSName(name) => ("dnsNames", name.into()),
        GeneralName::IPAddress(bytes) => {
            let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let address = short.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
            ("ipAddresses", address.unwrap().to_string())
        }
        _ => panic!("unexpected {name}"),
    });
    let extended = certificate.extended_key_usage().unwrap().unwrap().value;
    let usages = [
        ("digital signature", certificate.key_usage().unwrap().unwrap().value.digital_signature()),
        ("client auth", extended.client_auth),
        ("server auth", extended.server_auth),
    ];
    names.chain(usages.into_iter().filter(|it| it.1).map(|it| ("usages", it.0.into()))).collect()
}

#[tokio::test]
async fn one_setting_names_the_registry_of_every_image() {
    let components = ["dnsmasq", "components/site", "components/high-availability"];
    let copy = with_components(&components).await;
    let setting = "\nRACKWRIGHT_IMAGE_REGISTRY=";
    edit(
        &copy.path().join("settings/settings.env"),
        setting,
        &format!("{setting}near.example:5000/a"),
    );
    let built = Built::of(copy.path()).await;
    let image = concat!("near.example:5000/a/rackwright:", env!("CARGO_PKG_VERSION"));
    assert_eq!(
        BTreeSet::from_iter(built.workloads().map(|it| text(&container(it)["image"]))),
        [image].into()
    );
    let gateway = built.get("Deployment", "gateway").unwrap();
    assert_eq!(variable(gateway, "RACKWRIGHT_NODE_AGENT_IMAGE")["value"], image);
    let settings =
        built.get("ConfigMap", text(&container(gateway)["envFrom"][0]["configMapRef"]["name"]));
    assert_eq!(settings.unwrap()["data"]["RACKWRIGHT_IMAGE_REGISTRY"], "near.example:5000/a");
}

#[tokio::test]
async fn a_group_takes_its_crds_rights_and_services_along_and_no_others() {
    let whole = Built::of(project("deploy")).await;
    policies::assert_mirror_the_calls(&whole);
    for (group, kinds, services) in GROUPS {
        let copy = with_components(&[format!("components/without-{group}")]).await;
        let built = Built::of(copy.path()).await;
        policies::assert_mirror_the_calls(&built);
        let gone = |kind| Vec::from_iter(&names(&whole, kind) - &names(&built, kind));
        let is_of_group = |name: &str| kinds.iter().any(|end| name.ends_with(end));
        let crds =
            names(&whole, "CustomResourceDefinition").into_iter().filter(|it| is_of_group(it));
        assert_eq!(gone("CustomResourceDefinition"), Vec::from_iter(crds));
        for kind in ["Deployment", "PersistentVolumeClaim", "ServiceAccount"] {
            assert_eq!(gone(kind), services, "{group}");
        }
        for rule in built.0.iter().flat_map(|object| items(&object["rules"])) {
            assert!(!granted(rule).any(|it| is_of_group(&it)), "{group} leaves {rule}");
        }
        for role in built.0.iter().filter_map(|object| object.get("roleRef")) {
            let is_it =
                |it: &Value| it["kind"] == role["kind"] && it["metadata"]["name"] == role["name"];
            assert!(
                role["name"] == "cluster-admin" || built.0.iter().any(is_it),
                "{group}: {role}"
            );
        }
    }
}

/// What a rule is about, as CRDs are named.
fn granted(rule: &Value) -> impl Iterator<Item = String> {
    items(&rule["apiGroups"]).flat_map(|group| {
        let plurals = items(&rule["resources"]).filter_map(|it| text(it).split('/').next());
        plurals.map(move |plural| format!("{plural}.{}", text(group)))
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn with_every_group_off_the_gateway_misses_no_right_and_no_service() {
    let components = GROUPS.map(|(group, ..)| format!("components/without-{group}"));
    let (cluster, copy) = tokio::join!(Cluster::start(), with_components(&components));
    // The kubelet refuses the variables of services that are gone, as it would misspelt ones.
    fs::write(copy.path().join("settings/settings.env"), "RACKWRIGHT_IMAGE_REGISTRY=").unwrap();
    super::apply(&cluster, copy.path()).await;
    cluster.crds_are_established().await;
    cluster.kubectl(&format!("-n {NAMESPACE} delete deployment dashboard")).succeeds().await;
    let kubelet = Kubelet::new(&cluster, copy.path()).await;
    kubelet.run_jobs().await;
    let mut pods = kubelet.start_deployments().await;

    let is_synced = async || pods.iter().any(|it| it.log().contains("maintenance is in sync"));
    eventually("the sync", async || is_synced().await.then_some(())).await;
    for pod in &mut pods {
        assert!(pod.terminate().await.success(), "{}", pod.log());
        let log = pod.log().to_lowercase().replace("waiting for maintenance", "");
        assert!(
            !["forbidden", "waiting for", "may not"].iter().any(|it| log.contains(it)),
            "{log}"
        );
    }
}
