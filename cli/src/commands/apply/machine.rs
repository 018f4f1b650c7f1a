//! What `rackwright apply` sends for the Azure Stack HCI kinds.

use rackwright_manifests::hci;
use rackwright_manifests::hci::mirror::{self, CLUSTER_NAME_LABEL, Version, text};
use rackwright_manifests::kubernetes::secret_to_proto;
use rackwright_manifests::{Document, Manifest};
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::{Effect, Metadata, Origin};
use rackwright_rules::machine::{OWN_LOGIN, SHARED_LOGIN, own_balancer};
use rackwright_store::Key;
use serde_json::Value;
use tonic::Status;

use crate::client::Server;
use crate::commands::files::{about, key, warn};
use crate::kinds::{HCI_BALANCER, HCI_CLUSTER, HCI_LOGIN, HCI_VM, Kind};
use crate::output::Failures;

/// Each depends only on the kinds before it.
pub static ORDER: [&Kind; 4] = [&HCI_LOGIN, &HCI_CLUSTER, &HCI_BALANCER, &HCI_VM];

pub enum Machinery {
    Login(Login),
    Cluster(Cluster),
    Balancer(LoadBalancer),
    Vm(VirtualMachine),
}

/// `None` for a document that the machine service does not take.
pub fn kind(document: &Document) -> Option<&'static Kind> {
    match &document.manifest {
        Manifest::Secret(_) => {
            [OWN_LOGIN, SHARED_LOGIN].contains(&&*document.object.name).then_some(&HCI_LOGIN)
        }
        Manifest::Hci(object) => match object.kind {
            hci::Kind::Cluster => Some(&HCI_CLUSTER),
            hci::Kind::LoadBalancer | hci::Kind::OldLoadBalancer => Some(&HCI_BALANCER),
            hci::Kind::VirtualMachine => Some(&HCI_VM),
            hci::Kind::Machine | hci::Kind::MachineTemplate | hci::Kind::ClusterTemplate => None,
        },
        _ => None,
    }
}

pub fn warn_if_skipped(document: &Document) {
    if kind(document).is_none() {
        let cause = "skipped, because it needs Cluster API; apply it with kubectl";
        warn(document, cause);
    }
}

/// What the load balancers in the same files need to know of a cluster.
struct Site<'a> {
    document: &'a Document,
    name: String,
    spec: &'a Value,
}

pub fn among<'a>(
    documents: &'a [Document],
    failures: &mut Failures,
) -> Vec<(&'a Document, Machinery)> {
    let (mut found, mut sites) = (Vec::new(), Vec::new());
    let of_kind = |wanted| documents.iter().filter(move |it| kind(it) == Some(wanted));
    for document in ORDER.into_iter().flat_map(of_kind) {
        let object = match &document.manifest {
            Manifest::Hci(object) => object,
            Manifest::Secret(secret) => {
                let mut secret = secret_to_proto(secret, Origin::Direct);
                match secret.data.remove("value") {
                    None => failures.push(about(document, "data: needs the key \"value\"")),
                    Some(value) => {
                        let spec = Some(LoginSpec { document: value });
                        let login = Login { metadata: secret.metadata, spec, status: None };
                        found.push((document, Machinery::Login(login)));
                    }
                }
                continue;
            }
            _ => continue,
        };
        let (meta, json) = (&object.metadata, &object.spec);
        let metadata = mirror::metadata(meta, Origin::Direct);
        if object.kind == hci::Kind::VirtualMachine {
            let (metadata, spec) = (Some(metadata), Some(mirror::virtual_machine_spec(meta, json)));
            found.push((document, Machinery::Vm(VirtualMachine { metadata, spec, status: None })));
        } else if object.kind == hci::Kind::Cluster {
            let name = mirror::cluster_name(meta).unwrap_or(&metadata.name).to_owned();
            let spec = Some(mirror::cluster_spec(meta, json));
            let cluster = Cluster { metadata: Some(metadata.clone()), spec, status: None };
            found.push((document, Machinery::Cluster(cluster)));
            let site = Site { document, name, spec: json };
            if let own @ Value::Object(_) = &json["azureStackHCILoadBalancer"] {
                let metadata = Metadata { name: own_balancer(&site.name), ..metadata };
                let spec = mirror::load_balancer_spec(meta, own);
                found.push((document, balancer(metadata, spec, Some(&site))));
            }
            sites.push(site);
        } else {
            let spec = mirror::load_balancer_spec(meta, json);
            let site = sites.iter().find(|site| site.has(document, &spec));
            if site.is_none() && spec.cluster_name.is_empty() {
                let cause =
                    format!("its cluster is not known; give it the label {CLUSTER_NAME_LABEL}");
                failures.push(about(document, cause));
            } else if site.is_some_and(|site| site.makes(&metadata.name)) {
                failures.push(about(document, "its cluster's spec makes one of the same name"));
            }
            found.push((document, balancer(metadata, spec, site)));
        }
    }
    found
}

impl Site<'_> {
    fn has(&self, balancer: &Document, spec: &LoadBalancerSpec) -> bool {
        let is_named = self.spec["loadBalancerRef"]["name"] == *balancer.object.name;
        key(self.document).namespace == key(balancer).namespace
            && (spec.cluster_name == self.name || spec.cluster_name.is_empty() && is_named)
    }

    fn makes(&self, balancer: &str) -> bool {
        self.spec["azureStackHCILoadBalancer"].is_object() && own_balancer(&self.name) == balancer
    }
}

fn balancer(mut metadata: Metadata, mut spec: LoadBalancerSpec, site: Option<&Site>) -> Machinery {
    if let Some(site) = site {
        let version = if spec.single { Version::V1Alpha3 } else { Version::V1Beta2 };
        let image = spec.image.get_or_insert_default();
        mirror::default_image(image, version, text(&site.spec["version"]));
        // Only this label names the cluster in what `get` prints.
        metadata.labels.insert(CLUSTER_NAME_LABEL.into(), site.name.clone());
        spec.cluster_name = site.name.clone();
        // Without Cluster API there is no Cluster to name the API server's port.
        let port = site.spec["controlPlaneEndpoint"]["port"].as_u64();
        spec.port = port.map_or(0, |port| port.try_into().unwrap_or(u32::MAX));
    }
    Machinery::Balancer(LoadBalancer { metadata: Some(metadata), spec: Some(spec), status: None })
}

impl Machinery {
    /// Such as `hcilogin/caphlogintoken`.
    pub fn reference(&self) -> String {
        let (kind, metadata) = match self {
            Self::Login(it) => (&HCI_LOGIN, &it.metadata),
            Self::Cluster(it) => (&HCI_CLUSTER, &it.metadata),
            Self::Balancer(it) => (&HCI_BALANCER, &it.metadata),
            Self::Vm(it) => (&HCI_VM, &it.metadata),
        };
        kind.reference(&Key::of(&metadata.clone().unwrap_or_default()))
    }

    /// A field of the API, as the manifest of `document` has it.
    pub fn spell(&self, document: &Document, api_field: &str) -> String {
        let field = mirror::respell(&format!("{api_field}:"));
        let field = field.trim_end_matches(':');
        match self {
            Self::Login(_) => field.replace("spec.document", "data[value]"),
            Self::Balancer(_) if kind(document) == Some(&HCI_CLUSTER) => {
                field.replacen("spec.", "spec.azureStackHCILoadBalancer.", 1)
            }
            _ => field.into(),
        }
    }

    pub async fn send(&self, server: &Server, validate_only: bool) -> Result<Effect, Status> {
        Ok(match self {
            Self::Login(it) => {
                let request = ApplyLoginRequest { login: Some(it.clone()), validate_only };
                server.hci_logins().apply_login(request).await?.get_ref().effect()
            }
            Self::Cluster(it) => {
                let request = ApplyClusterRequest { cluster: Some(it.clone()), validate_only };
                server.hci_clusters().apply_cluster(request).await?.get_ref().effect()
            }
            Self::Balancer(it) => {
                let load_balancer = Some(it.clone());
                let request = ApplyLoadBalancerRequest { load_balancer, validate_only };
                server.hci_balancers().apply_load_balancer(request).await?.get_ref().effect()
            }
            Self::Vm(it) => {
                let virtual_machine = Some(it.clone());
                let request = ApplyVirtualMachineRequest { virtual_machine, validate_only };
                server.hci_vms().apply_virtual_machine(request).await?.get_ref().effect()
            }
        })
    }
}
