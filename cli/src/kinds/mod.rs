//! The kinds of object that the client knows. To add one, write its module and list it in [`KINDS`].

mod chart;
mod composed;
mod data_image;
mod disks;
mod firmware;
mod hardware_data;
mod host;
mod image;
mod machine;
mod maintenance;
mod rollout;
mod secret;
mod sriov;
mod subscription;
mod verbs;
mod words;

use std::any::Any;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;
use serde_json::Value;

pub use chart::{FINDING_COLUMNS, MODULE, PREFLIGHT, RELEASE, finding_cells};
pub use data_image::DATA_IMAGE;
pub use firmware::{FIRMWARE_COMPONENTS, FIRMWARE_SETTINGS, UPDATE_POLICY};
pub use hardware_data::{HARDWARE_DATA, describe_hardware};
pub use host::{HOST, secrets_of, with_firmware};
pub use machine::{HCI_BALANCER, HCI_CLUSTER, HCI_LOGIN, HCI_VM};
pub use maintenance::{CLAIM, LIMIT, NODE, POLICY, WINDOW, target_cells};
pub use rollout::{ROLLOUT, describe_rollout_status, rollout_tally};
pub use secret::{SECRET, WITHHELD_ANNOTATION};
pub use sriov::{
    IB_NETWORK, NODE_POLICY, NODE_STATE, OPERATOR_CONFIG, OVS_NETWORK, POOL, SRIOV_NETWORK,
    network_message,
};
pub use subscription::SUBSCRIPTION;
pub use verbs::{Notice, Notices, Verbs};
pub use words::plain_word;

use crate::client::{Query, Server};
use crate::output::{self, Progress, Sheet};

static KINDS: [&Kind; 33] = [
    &HOST,
    &HARDWARE_DATA,
    &SECRET,
    &image::IMAGE,
    &DATA_IMAGE,
    &SUBSCRIPTION,
    &CLAIM,
    &WINDOW,
    &POLICY,
    &LIMIT,
    &NODE,
    &maintenance::CLUSTER,
    &firmware::FIRMWARE,
    &FIRMWARE_SETTINGS,
    &FIRMWARE_COMPONENTS,
    &UPDATE_POLICY,
    &firmware::FIRMWARE_SCHEMA,
    &SRIOV_NETWORK,
    &IB_NETWORK,
    &OVS_NETWORK,
    &sriov::ATTACHMENT,
    &NODE_POLICY,
    &NODE_STATE,
    &POOL,
    &OPERATOR_CONFIG,
    &RELEASE,
    &MODULE,
    &PREFLIGHT,
    &ROLLOUT,
    &HCI_CLUSTER,
    &HCI_VM,
    &HCI_BALANCER,
    &HCI_LOGIN,
];

pub struct Kind {
    /// As kubectl prints it.
    pub name: &'static str,
    /// What users may type. The first is the one to suggest.
    aliases: &'static [&'static str],
    /// May follow an alias, after a dot.
    group: &'static str,
    /// The service that holds its objects.
    pub service: Role,
    /// Those between NAME and AGE.
    pub columns: &'static [Column],
    /// The widest that the cell under this title can become, if it is one of a few words.
    pub widest: fn(&str) -> String,
    /// What [`Object::state`] can return.
    pub states: fn() -> Vec<&'static str>,
    /// The types of the conditions in its status.
    pub conditions: &'static [&'static str],
    pub verbs: &'static dyn Verbs,
}

pub enum Column {
    Always(&'static str),
    Wide(&'static str),
}

/// The word to suggest for each kind.
pub fn listed() -> String {
    KINDS.map(|kind| kind.aliases[0]).join(", ")
}

pub fn find(word: &str) -> Result<&'static Kind> {
    let lower = word.to_lowercase();
    let (alias, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let group = ["v1alpha1.", "v1beta1.", "v1beta2.", "v1."]
        .iter()
        .find_map(|version| group.strip_prefix(version))
        .unwrap_or(group);
    let found = KINDS
        .into_iter()
        .find(|kind| kind.aliases.contains(&alias) && (group.is_empty() || group == kind.group));
    found.with_context(|| {
        let known = listed();
        match alias {
            "ppimg" | "preprovisioningimage" | "preprovisioningimages" => {
                "a PreprovisioningImage exists only under Kubernetes; use kubectl".into()
            }
            _ if word.is_empty() => format!("name a kind: one of {known}"),
            _ => format!("there is no kind {word:?}; the kinds are {known}"),
        }
    })
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Kind {
    /// Whether its objects are all in the default namespace, whichever one the user works in.
    pub fn is_cluster_scoped(&self) -> bool {
        [&WINDOW, &POLICY, &LIMIT, &ROLLOUT].contains(&self) || self.group == chart::GROUP
    }

    /// Whether its objects are in the operator namespace, unless the user names another.
    pub fn is_sriov(&self) -> bool {
        self.group == sriov::GROUP || self == &sriov::ATTACHMENT
    }

    /// Such as `baremetalhost.metal3.io/n1`.
    pub fn reference(&self, key: &Key) -> String {
        format!("{}/{}", self.name, key.name)
    }

    pub fn not_found(&self, key: &Key) -> String {
        format!("{} {:?} not found in namespace {}", self.name, key.name, key.namespace)
    }

    pub async fn list(&self, server: &Server, query: &Query) -> Result<Vec<Item>> {
        self.verbs
            .list(server, query)
            .await
            .map_err(|failure| server.explain(self.service, failure))
    }
}

pub type Item = Rc<dyn Object>;

/// One object, of any kind.
pub trait Object: Any {
    fn metadata(&self) -> &Metadata;

    /// As Kubernetes would show it.
    fn manifest(&self) -> Result<Value>;

    /// One for each of its kind's columns.
    fn cells(&self) -> Vec<String>;

    /// What the reader of its row should know too.
    fn footnotes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds all but the metadata.
    fn describe(&self, sheet: &mut Sheet) -> Result<()>;

    fn state(&self) -> &'static str {
        ""
    }

    /// False while its status is about an earlier spec.
    fn is_current(&self) -> bool {
        true
    }

    fn progress(&self) -> Progress {
        Progress { words: "it exists".into(), percent: None }
    }

    /// Whether nothing has changed since `earlier`, of the same name.
    fn repeats(&self, earlier: &dyn Object) -> bool {
        self.metadata() == earlier.metadata()
    }

    fn key(&self) -> Key {
        Key::of(self.metadata())
    }
}

pub fn downcast<T: Object>(object: &dyn Object) -> Option<&T> {
    (object as &dyn Any).downcast_ref()
}

pub fn describe(object: &dyn Object) -> Result<String> {
    let (metadata, mut sheet) = (object.metadata(), Sheet::default());
    let origin = if metadata.origin() == Origin::Kubernetes { "Kubernetes" } else { "direct" };
    sheet.field("Name", &metadata.name).field("Namespace", &metadata.namespace);
    sheet.field("UID", &metadata.uid).field("Origin", origin);
    sheet.field("Created", output::time(metadata.create_time));
    sheet.field("Deletion asked", output::time(metadata.delete_time));
    sheet.tree("Labels", &serde_json::to_value(&metadata.labels)?);
    sheet.tree("Annotations", &object.manifest()?["metadata"]["annotations"]);
    object.describe(&mut sheet)?;
    Ok(sheet.text())
}

/// A server leaves out no metadata, but its messages cannot promise that.
fn metadata_of(message: &impl rackwright_proto::Named) -> &Metadata {
    static BLANK: LazyLock<Metadata> = LazyLock::new(Metadata::default);
    message.metadata().unwrap_or(&BLANK)
}

/// The metadata of a manifest, for the kinds that have no custom resource to convert to.
fn plain_metadata(metadata: &Metadata) -> Value {
    let mut plain = serde_json::json!({
        "name": metadata.name,
        "namespace": metadata.namespace,
        "uid": metadata.uid,
        "creationTimestamp": output::time(metadata.create_time),
    });
    if !metadata.labels.is_empty() {
        plain["labels"] = metadata.labels.clone().into_iter().collect();
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_go_by_the_names_that_kubectl_takes() {
        let hosts = "host hosts bmh bmhost BareMetalHost baremetalhosts.metal3.io bmh.metal3.io \
                     baremetalhosts.v1alpha1.metal3.io";
        for word in hosts.split(' ') {
            assert!(find(word).unwrap() == &HOST, "{word}");
        }
        for kind in KINDS {
            assert!(find(kind.name).unwrap() == kind, "{}", kind.name);
        }
        let refusal = find("secret.metal3.io").err().unwrap().to_string();
        assert!(refusal.contains("the kinds are host, hardwaredata, secret, image"), "{refusal}");
    }
}
