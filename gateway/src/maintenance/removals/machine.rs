//! The little that is read of a Cluster API Machine, and the claim that its removal stands for.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use rackwright_proto::claim_name;
use rackwright_proto::maintenance::v1::{Claim, ClaimSpec, Drain, DrainMode, NodeName, Target};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;
use serde::{Deserialize, Deserializer};

use crate::maintenance::claims::ENDLESS_LEASE;

const OWNER_PREFIX: &str = "cluster-api/";
const INFRASTRUCTURE_KIND: &str = "AzureStackHCIMachine";
const MACHINE_ANNOTATION: &str = "cluster.x-k8s.io/machine";
const NAMESPACE_ANNOTATION: &str = "cluster.x-k8s.io/cluster-namespace";

/// These fields are the same in every version.
#[derive(Clone, Debug, Deserialize)]
pub struct Machine {
    #[serde(deserialize_with = "identity")]
    metadata: ObjectMeta,
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    cluster_name: String,
    infrastructure_ref: Reference,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node_ref: Option<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Reference {
    kind: String,
    name: String,
    /// v1beta2 has none.
    uid: Option<String>,
}

/// Skips the labels, annotations and managed fields, which are most of a Machine.
fn identity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        deletion_timestamp: Option<Time>,
    }
    let Identity { namespace, name, uid, resource_version, deletion_timestamp } =
        Identity::deserialize(deserializer)?;
    let rest = ObjectMeta::default();
    Ok(ObjectMeta { namespace, name, uid, resource_version, deletion_timestamp, ..rest })
}

impl Resource for Machine {
    /// The version.
    type DynamicType = &'static str;
    type Scope = DynamicResourceScope;

    fn kind(_: &Self::DynamicType) -> Cow<'_, str> {
        "Machine".into()
    }

    fn group(_: &Self::DynamicType) -> Cow<'_, str> {
        "cluster.x-k8s.io".into()
    }

    fn version(version: &Self::DynamicType) -> Cow<'_, str> {
        Cow::Borrowed(version)
    }

    fn plural(_: &Self::DynamicType) -> Cow<'_, str> {
        "machines".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// A Machine of Azure Stack HCI that has a node, and is being deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    uid: String,
    cluster: String,
    node: Reference,
}

impl Removal {
    pub fn of(machine: Machine) -> Option<Self> {
        machine.metadata.deletion_timestamp?;
        let spec = machine.spec.filter(|it| it.infrastructure_ref.kind == INFRASTRUCTURE_KIND)?;
        let node = machine.status?.node_ref.filter(|node| !node.name.is_empty())?;
        Some(Self { uid: machine.metadata.uid?, cluster: spec.cluster_name, node })
    }

    pub fn node_name(&self) -> &str {
        &self.node.name
    }

    /// `namesake` is the node of that name in the cluster that Rackwright runs in.
    pub fn claim(&self, machine: &Key, namesake: Option<&ObjectMeta>) -> Claim {
        let is_at_home = namesake.is_some_and(|node| self.is_its_node(machine, node));
        let cluster = if is_at_home {
            String::new()
        } else {
            format!("{}.{}", machine.namespace, self.cluster)
        };
        let node = Some(NodeName { cluster, name: self.node.name.clone() });
        let spec = ClaimSpec {
            owner: format!("{OWNER_PREFIX}{}/{}", machine.namespace, machine.name),
            target: Some(Target { node, host: None }),
            reason: format!("Cluster API is removing the Machine {machine}"),
            drain: Some(Drain { mode: DrainMode::Skip.into(), ..Drain::default() }),
            exclusive: true,
            lease: ENDLESS_LEASE.try_into().ok(),
            already_granted: true,
            ..ClaimSpec::default()
        };
        let metadata = Metadata {
            name: claim_name(&spec),
            uid: self.uid.clone(),
            origin: Origin::Kubernetes.into(),
            generation: 1,
            ..Metadata::default()
        };
        Claim { metadata: Some(metadata), spec: Some(spec), status: None }
    }

    fn is_its_node(&self, machine: &Key, node: &ObjectMeta) -> bool {
        if self.node.uid.is_some() {
            return self.node.uid == node.uid;
        }
        let annotation = |name: &str| node.annotations.as_ref()?.get(name);
        annotation(NAMESPACE_ANNOTATION) == Some(&machine.namespace)
            && annotation(MACHINE_ANNOTATION) == Some(&machine.name)
    }
}

/// The Machine that a claim with this owner stands for.
pub fn machine_of_owner(owner: &str) -> Option<Key> {
    let (namespace, name) = owner.strip_prefix(OWNER_PREFIX)?.split_once('/')?;
    Some(Key::new(namespace, name))
}
