//! The config and the policies as they are in effect, and which nodes a change of them touches.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::{
    AgentSettings, NodePolicySpec, OperatorConfigSpec, SupportedNic,
};
use rackwright_rules::sriov::{self, DEFAULT_NAME, has_labels};
use rackwright_store::{Collection, Key, Proto};

use crate::holds::{Had, Hold, Version};
use crate::record::{ConfigRecord, NodeRecord, PolicyRecord};
use crate::{Options, State};

/// Policies that are applied together take effect together, with no drain for a state in between.
const GATHER_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Default, PartialEq)]
pub struct Rulebook {
    pub synced: bool,
    pub config: Option<OperatorConfigSpec>,
    pub supported: Vec<SupportedNic>,
    pub allows_unsupported: bool,
    /// In merge order: the weakest first.
    pub policies: Vec<Policy>,
    /// The policies that cannot be carried out, and have no earlier spec that could.
    pub broken: Vec<String>,
    /// Those of `policies` that reach a node only through a rollout.
    pub held: Vec<HeldPolicy>,
    pub has_kubernetes_policies: bool,
}

#[derive(Clone, PartialEq)]
pub struct Policy {
    pub name: String,
    pub spec: NodePolicySpec,
}

#[derive(Clone, PartialEq)]
pub struct HeldPolicy {
    pub name: String,
    pub rollout: String,
    pub version: Arc<Version>,
    pub hold: Hold,
}

pub fn merge_order(a: &Policy, b: &Policy) -> Ordering {
    (Reverse(a.spec.priority()), &a.name).cmp(&(Reverse(b.spec.priority()), &b.name))
}

impl Rulebook {
    pub fn read(
        options: &Options,
        policies: &Collection<PolicyRecord>,
        configs: &Collection<ConfigRecord>,
        synced: bool,
    ) -> Self {
        let config = configs.get(&Key::new(&options.sriov_namespace, DEFAULT_NAME));
        let policies = policies.scan(Unbounded, usize::MAX, |it| options.heeds_policy(&it.key));
        let config = config.map(|stored| stored.record.spec.0.clone());
        let rulebook = Self::new(config, policies.iter().map(|stored| &stored.record));
        Self { synced, allows_unsupported: options.allow_unsupported_nics, ..rulebook }
    }

    pub fn new<'a>(
        config: Option<OperatorConfigSpec>,
        policies: impl Iterator<Item = &'a PolicyRecord>,
    ) -> Self {
        let listed =
            config.as_ref().map(|it| it.supported_nics.clone()).filter(|it| !it.is_empty());
        let mut this = Self {
            config,
            supported: listed.unwrap_or_else(sriov::builtin_nics),
            ..Self::default()
        };
        for policy in policies {
            let name = policy.metadata.name.clone();
            this.has_kubernetes_policies |= policy.metadata.origin() == Origin::Kubernetes;
            let Some(spec) = this.spec_in_effect(policy) else {
                this.broken.push(name);
                continue;
            };
            if let Some(hold) = policy.hold.clone().filter(|_| !spec.rollout.is_empty()) {
                let (name, rollout) = (name.clone(), spec.rollout.clone());
                this.held.push(HeldPolicy { name, rollout, version: Version::of(spec), hold });
            }
            this.policies.push(Policy { name, spec: spec.clone() });
        }
        this.policies.sort_by(merge_order);
        this
    }

    /// The record that follows `current` when it is given another spec.
    pub fn successor(
        &self,
        current: Option<&PolicyRecord>,
        metadata: Metadata,
        spec: NodePolicySpec,
        now: SystemTime,
    ) -> PolicyRecord {
        let in_effect = current.and_then(|current| self.spec_in_effect(current));
        // Once the new spec is in effect, no later change of the config may bring the old one back.
        let is_broken = sriov::obstacle(&spec, self.manages_bridges()).is_some();
        let last_good = in_effect.filter(|_| is_broken);
        let is_held = |spec: &NodePolicySpec| !spec.rollout.is_empty();
        let hold = (is_held(&spec) || last_good.is_some_and(is_held)).then(|| {
            let going_on = current.filter(|_| in_effect.is_some_and(is_held));
            let before = match (current, in_effect) {
                (None, _) => Had::Nothing,
                (_, Some(spec)) => Had::Version(Version::of(spec)),
                (_, None) => Had::Unknown,
            };
            going_on.and_then(|it| it.hold.clone()).unwrap_or(Hold { since: now, before })
        });
        PolicyRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            last_good: last_good.cloned().map(Proto),
            hold,
            status: current.map(|current| current.status.clone()).unwrap_or_default(),
        }
    }

    pub fn held(&self, name: &str) -> Option<&HeldPolicy> {
        self.held.iter().find(|held| held.name == name)
    }

    pub fn digest_of(&self, name: &str) -> Option<String> {
        let policy = self.policies.iter().find(|policy| policy.name == name)?;
        Some(Version::of(&policy.spec).digest.clone())
    }

    pub fn awaits_gateway(&self) -> bool {
        self.has_kubernetes_policies && !self.synced
    }

    pub fn skips_drains(&self) -> bool {
        self.config.as_ref().is_some_and(|config| config.disable_drain)
    }

    pub fn spec_in_effect<'a>(&self, policy: &'a PolicyRecord) -> Option<&'a NodePolicySpec> {
        let mut specs = [Some(&*policy.spec), policy.last_good.as_deref()].into_iter().flatten();
        specs.find(|spec| sriov::obstacle(spec, self.manages_bridges()).is_none())
    }

    pub fn manages_bridges(&self) -> bool {
        self.config.as_ref().is_some_and(sriov::manages_bridges)
    }

    /// For admission and for agents, to whom an empty list means any NIC.
    pub fn admitted_nics(&self) -> &[SupportedNic] {
        if self.allows_unsupported { &[] } else { &self.supported }
    }

    pub fn own_selector(&self) -> Option<&BTreeMap<String, String>> {
        self.config.as_ref().map(|config| &config.node_selector).filter(|it| !it.is_empty())
    }

    /// `None` while that cannot be known.
    pub fn manages(&self, node: &NodeRecord) -> Option<bool> {
        let labels = &node.metadata.labels;
        match self.own_selector() {
            _ if node.is_from_kubernetes() && !(self.synced && self.config.is_some()) => None,
            Some(selector) => Some(has_labels(labels, selector)),
            None => Some(
                !node.is_from_kubernetes() || has_labels(labels, &sriov::default_node_selector()),
            ),
        }
    }

    pub fn agent_settings(&self, node: &NodeRecord) -> AgentSettings {
        let config = self.config.as_ref();
        let gate = |name: &str| config.is_some_and(|it| it.feature_gates.get(name) == Some(&true));
        AgentSettings {
            supported_nics: self.admitted_nics().to_vec(),
            log_level: config.map_or(0, |it| it.log_level),
            systemd_mode: config.is_some_and(|it| it.configuration_mode == "systemd"),
            manage_mellanox_firmware: config
                .is_none_or(|it| !it.disabled_plugins.iter().any(|it| it == "mellanox")),
            reset_mellanox_firmware: gate("mellanoxFirmwareReset"),
            parallel: gate("parallelNicConfig"),
            manage_bridges: self.manages_bridges(),
            virtual_nics: node.is_virtual(),
        }
    }

    /// The node selectors of the policies that differ, or `None` if every node may be touched.
    fn changes_from<'a>(&'a self, before: &'a Self) -> Option<Vec<&'a BTreeMap<String, String>>> {
        // A node may have any earlier version of a held policy, whatever that selected.
        let is_alike = (self.synced, &self.config, &self.broken, &self.held)
            == (before.synced, &before.config, &before.broken, &before.held);
        let only_in = |one: &'a Self, other: &'a Self| {
            one.policies.iter().filter(|it| !other.policies.contains(it))
        };
        let changed = only_in(self, before).chain(only_in(before, self));
        is_alike.then(|| changed.map(|policy| &policy.spec.node_selector).collect())
    }
}

impl Options {
    pub(crate) fn heeds_policy(&self, policy: &Key) -> bool {
        policy.namespace == self.sriov_namespace && policy.name != DEFAULT_NAME
    }

    pub(crate) fn why_unheeded(&self, policy: &Key) -> Option<String> {
        (!self.heeds_policy(policy)).then(|| match policy.name.as_str() {
            DEFAULT_NAME => "a policy named default is ignored".into(),
            _ => format!("only policies in the namespace {} take effect", self.sriov_namespace),
        })
    }
}

pub async fn keep_current(state: Arc<State>) {
    let (mut policies, mut configs) = (state.policies.changes(), state.configs.changes());
    let mut synced = state.synced.subscribe();
    loop {
        // The flag comes first: what the gateway sent before raising it is then sure to be read.
        let is_synced = *synced.borrow_and_update();
        let rulebook =
            Arc::new(Rulebook::read(&state.options, &state.policies, &state.configs, is_synced));
        if **state.rulebook.borrow() != *rulebook {
            let before = state.rulebook.send_replace(rulebook.clone());
            state.assignment_waker.wake_all();
            match rulebook.changes_from(&before) {
                None => {
                    state.waker.wake_all();
                    state.agents.orders_changed_for_all();
                }
                Some(selectors) => {
                    let is_touched = |labels: &_| selectors.iter().any(|it| has_labels(labels, it));
                    let nodes = state
                        .nodes
                        .scan(Unbounded, usize::MAX, |it| is_touched(&it.record.metadata.labels));
                    nodes.iter().for_each(|node| state.waker.wake(&node.key));
                }
            }
        }
        tokio::select! {
            _ = policies.changed() => tokio::time::sleep(GATHER_TIME).await,
            _ = configs.changed() => {}
            _ = synced.changed() => {}
        }
    }
}
