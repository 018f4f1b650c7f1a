//! The config and the policies as they are in effect, and which nodes a change of them touches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use rackwright_proto::network::v1::{
    AgentSettings, NodePolicySpec, OperatorConfigSpec, SupportedNic,
};
use rackwright_rules::sriov::{self, DEFAULT_NAME, has_labels};
use rackwright_store::{Collection, Key};

use crate::records::{ConfigRecord, NodeRecord, PolicyRecord};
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
}

#[derive(Clone, PartialEq)]
pub struct Policy {
    pub name: String,
    pub spec: NodePolicySpec,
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
            match this.spec_in_effect(policy) {
                Some(spec) => this.policies.push(Policy { name, spec: spec.clone() }),
                None => this.broken.push(name),
            }
        }
        this.policies.sort_by_cached_key(|it| (Reverse(it.spec.priority()), it.name.clone()));
        this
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
            virtual_nics: node.spec.provider_id.to_lowercase().contains("openstack"),
        }
    }

    /// The node selectors of the policies that differ, or `None` if every node may be touched.
    fn changes_from<'a>(&'a self, before: &'a Self) -> Option<Vec<&'a BTreeMap<String, String>>> {
        let is_alike = (self.synced, &self.config, &self.broken)
            == (before.synced, &before.config, &before.broken);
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
