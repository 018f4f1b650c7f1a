//! The three kinds that say what is wanted of a host, and what each is sent as.

use std::fmt::Debug;

use kube::api::ObjectMeta;
use rackwright_manifests::metal3::firmware::{
    HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy, components_to_proto,
    settings_to_proto, update_policy_to_proto,
};
use rackwright_proto::Named;
use rackwright_proto::firmware::v1::{
    BiosIntent, BiosIntentSpec, UpdateIntent, UpdateIntentSpec, UpdatePolicy, UpdatePolicySpec,
};
use rackwright_proto::meta::v1::Origin;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cluster::Object;
use crate::verbs::Writable;

pub trait Intent: Object + Clone + Debug + Default + Serialize + DeserializeOwned {
    type Message: Writable;
    /// Tells the kinds apart in what is kept for a host.
    const PLACE: usize;

    fn message(&self) -> Self::Message;

    /// Replaces the spec with one that changes no server, and that shows `cause` if it can.
    fn void(message: &mut Self::Message, cause: &str);

    /// What is sent for an object that the service refuses.
    fn stand_in(&self, cause: &str) -> Self::Message {
        let mut message = self.message();
        Self::void(&mut message, cause);
        // They may be what was refused.
        message.metadata_mut().labels.clear();
        message.metadata_mut().annotations.clear();
        message
    }

    /// An object with an empty spec.
    fn blank(metadata: ObjectMeta) -> Self {
        let mut object = Self::default();
        *object.meta_mut() = metadata;
        object
    }
}

impl Intent for HostFirmwareSettings {
    type Message = BiosIntent;
    const PLACE: usize = 0;

    fn message(&self) -> BiosIntent {
        settings_to_proto(self, Origin::Kubernetes)
    }

    /// No BIOS has a setting of this name, so it is reported as invalid.
    fn void(message: &mut BiosIntent, cause: &str) {
        let settings = [(format!("<{cause}>"), String::new())].into();
        message.spec = Some(BiosIntentSpec { settings });
    }
}

impl Intent for HostFirmwareComponents {
    type Message = UpdateIntent;
    const PLACE: usize = 1;

    fn message(&self) -> UpdateIntent {
        components_to_proto(self, Origin::Kubernetes)
    }

    fn void(message: &mut UpdateIntent, cause: &str) {
        message.spec =
            Some(UpdateIntentSpec { updates: Vec::new(), unreadable_settings: vec![cause.into()] });
    }
}

impl Intent for HostUpdatePolicy {
    type Message = UpdatePolicy;
    const PLACE: usize = 2;

    fn message(&self) -> UpdatePolicy {
        update_policy_to_proto(self, Origin::Kubernetes)
    }

    fn void(message: &mut UpdatePolicy, _: &str) {
        message.spec = Some(UpdatePolicySpec::default());
    }
}
