//! What a host's firmware objects ask for that is not done yet, going by their own status. This is
//! for a gateway that only observes, whose firmware service has read no BMC.

use std::future::pending;

use kube::Resource;
use rackwright_manifests::kubernetes::Truth;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::firmware::{HostFirmwareComponents, HostFirmwareSettings};
use rackwright_manifests::metal3::keys::CHANGE_DETECTED_CONDITION;
use rackwright_proto::firmware::v1::Moment;
use rackwright_proto::inventory::v1::{Consequence, HostState};
use rackwright_store::Key;

use super::objects::{ComponentsObject, PolicyObject, SettingsObject};
use super::plan;
use crate::cache::{Cache, Cached};
use crate::cluster::{Cluster, Object};
use crate::patch::with_owner;

#[derive(Default)]
pub struct Wishes {
    watched: bool,
    settings: Cache<SettingsObject>,
    components: Cache<ComponentsObject>,
    policies: Cache<PolicyObject>,
}

impl Wishes {
    /// Unless they are `watched`, there are none.
    pub fn new(watched: bool) -> Self {
        Self { watched, ..Self::default() }
    }

    pub async fn ready(&self) {
        if self.watched {
            tokio::join!(self.settings.ready(), self.components.ready(), self.policies.ready());
        }
    }

    /// Returns when a CRD comes or goes.
    pub async fn follow(&self, cluster: &Cluster, changed: impl Fn(Key)) {
        if !self.watched {
            return pending().await;
        }
        tokio::select! {
            () = self.settings.watch_if_installed(cluster.served(), |it| changed(it.key())) => {}
            () = self.components.watch_if_installed(cluster.served(), |it| changed(it.key())) => {}
            () = self.policies.watch_if_installed(cluster.served(), |it| changed(it.key())) => {}
        }
    }

    pub fn consequences(&self, key: &Key, state: HostState) -> Vec<Consequence> {
        let policy = self.policies.get(key);
        let policy = policy.as_ref().and_then(|it| it.0.as_ref().ok()).map(|it| &it.spec);
        let consequence = |work: String, moment: Option<Moment>| {
            let installed = plan::is_installed(state);
            let when = match moment {
                _ if !installed => "before it is next available",
                Some(Moment::OnReboot) => "when somebody next reboots it",
                _ => "once it has been deprovisioned",
            };
            Consequence { message: format!("{work}, {when}"), disrupts: !installed, erases: false }
        };
        let mut found = Vec::new();
        if self.settings.get(key).is_some_and(|it| it.0.as_ref().is_ok_and(may_differ)) {
            let moment = policy.and_then(|it| it.firmware_settings.known());
            found.push(consequence("change the BIOS settings that differ".into(), moment));
        }
        let components = self.components.get(key);
        for component in components.iter().flat_map(|it| &it.0).flat_map(unflashed) {
            let moment = policy.and_then(|it| it.firmware_updates.known());
            found.push(consequence(format!("flash {component}"), moment));
        }
        found
    }

    /// The objects that would be made, or get the host as an owner.
    pub fn writes(&self, host: &BareMetalHost) -> Vec<String> {
        if host.meta().deletion_timestamp.is_some() {
            return Vec::new();
        }
        let writes = [
            write(&self.settings, host, Some("created, once the BMC has been read")),
            write(&self.components, host, Some("created, if the BMC takes images")),
            write(&self.policies, host, None),
        ];
        writes.into_iter().flatten().collect()
    }
}

fn write<K: Cached>(
    cache: &Cache<K>,
    host: &BareMetalHost,
    if_missing: Option<&str>,
) -> Option<String> {
    let what = match cache.get(&host.key()) {
        Some(object) => {
            with_owner(object.meta(), host.owner_ref(&())?).map(|_| "the host as an owner")
        }
        None => if_missing.filter(|_| cache.is_installed() && !host.spec.bmc.address.is_empty()),
    };
    what.map(|what| format!("{}: {what}", K::kind(&())))
}

/// Unless the status says, of this very spec, that it is met or that it is invalid.
fn may_differ(settings: &HostFirmwareSettings) -> bool {
    let mut conditions =
        settings.status.as_ref().map(|it| it.conditions.clone()).unwrap_or_default();
    conditions.retain(|it| Some(it.observed_generation) == settings.metadata.generation);
    let met = conditions
        .iter()
        .any(|it| it.type_ == CHANGE_DETECTED_CONDITION && it.status.known() == Some(Truth::False));
    !settings.spec.settings.is_empty() && !met && plan::objection(&conditions).is_none()
}

fn unflashed(object: &HostFirmwareComponents) -> impl Iterator<Item = &str> {
    let recorded = object.status.as_ref().map_or(&[][..], |status| &status.updates);
    object.spec.updates.iter().filter(|it| !recorded.contains(it)).map(|it| it.component.as_str())
}
