//! A rollout's hosts in little more room than their names take, since etcd stores at most 1.5 MiB
//! for an object.

use std::collections::{BTreeMap, HashMap};

use rackwright_proto::rollout::v1::{HostPhase, HostProgress};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Word;
use crate::rackwright::count;
use crate::schema::is_default;

const MOST_TROUBLES: usize = 100;

/// Hosts of one namespace that have come equally far.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct HostGroup {
    /// Their wave, once they are released.
    #[serde(skip_serializing_if = "is_default")]
    pub wave: i64,
    /// Where they stand.
    pub phase: Word<HostPhase>,
    /// They have restarted under this rollout.
    #[serde(skip_serializing_if = "is_default")]
    pub rebooted: bool,
    /// Their failures no longer count, since somebody resumed the rollout.
    #[serde(skip_serializing_if = "is_default")]
    pub excused: bool,
    /// Their namespace.
    pub namespace: String,
    /// Their names.
    pub names: Vec<String>,
}

/// Hosts of one namespace that have failed or are blocked for the same cause.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct HostTrouble {
    /// Their namespace.
    pub namespace: String,
    /// Their names.
    pub names: Vec<String>,
    /// The cause.
    pub message: String,
}

/// Leaves out the hosts of which the service can find out everything again.
pub(super) fn groups(hosts: &[HostProgress]) -> Vec<HostGroup> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for host in hosts {
        let is_untouched = matches!(host.phase(), HostPhase::Pending | HostPhase::Skipped);
        if !is_untouched || host.rebooted || host.excused {
            let key = (host.wave, host.phase(), host.rebooted, host.excused, &host.namespace);
            names.entry(key).or_default().push(host.name.clone());
        }
    }
    let groups = names.into_iter().map(|((wave, phase, rebooted, excused, namespace), names)| {
        let (wave, phase, namespace) = (wave.into(), phase.into(), namespace.clone());
        HostGroup { wave, phase, rebooted, excused, namespace, names }
    });
    groups.collect()
}

pub(super) fn troubles(hosts: &[HostProgress]) -> Vec<HostTrouble> {
    let those = |phase| hosts.iter().filter(move |host| host.phase() == phase);
    let troubled = those(HostPhase::Failed).chain(those(HostPhase::Blocked));
    let mut troubles = Vec::<HostTrouble>::new();
    for host in troubled.take(MOST_TROUBLES) {
        let (namespace, message) = (host.namespace.clone(), super::status::clip(&host.message));
        match troubles.iter_mut().find(|it| it.namespace == namespace && it.message == message) {
            Some(trouble) => trouble.names.push(host.name.clone()),
            None => {
                troubles.push(HostTrouble { namespace, names: vec![host.name.clone()], message })
            }
        }
    }
    troubles
}

/// A phase from a newer version counts as failed, so that nothing is done to the host again.
pub(super) fn hosts(groups: &[HostGroup], troubles: &[HostTrouble]) -> Vec<HostProgress> {
    let messages: HashMap<_, _> = (troubles.iter())
        .flat_map(|it| it.names.iter().map(move |name| ((&it.namespace, name), &*it.message)))
        .collect();
    let mut hosts = Vec::new();
    for group in groups {
        hosts.extend(group.names.iter().map(|name| HostProgress {
            namespace: group.namespace.clone(),
            name: name.clone(),
            phase: group.phase.known().unwrap_or(HostPhase::Failed).into(),
            wave: count(group.wave),
            message: messages.get(&(&group.namespace, name)).copied().unwrap_or_default().into(),
            rebooted: group.rebooted,
            excused: group.excused,
        }));
    }
    hosts.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    hosts
}
