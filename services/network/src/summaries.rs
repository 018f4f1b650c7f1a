//! What follows from all nodes together: why each policy has the effect that it has, and where the
//! device plugin is needed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::Unbounded;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::IntGaugeVec;
use rackwright_mesh::metrics;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::{self, DEFAULT_NAME, Field, has_labels};
use rackwright_store::{Edit, Error, Key, Proto};

use crate::holds::{Had, Kept, Version};
use crate::plan::held;
use crate::record::{ConfigRecord, NodeRecord, PolicyRecord};
use crate::rulebook::{HeldPolicy, Rulebook};
use crate::{Options, State};

/// For the nodes to be planned, and to keep a busy fleet from being summed up without a pause.
const PAUSE: Duration = Duration::from_millis(300);
const MOST_FINDINGS: usize = 20;
const NODES_NAMED: usize = 5;

static NODES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge(
        "rackwright_sriov_nodes",
        "Managed nodes, by how their last change went.",
        &["state"],
    )
});

pub async fn keep_current(state: Arc<State>) {
    let (mut nodes, mut policies) = (state.nodes.changes(), state.policies.changes());
    let (mut configs, mut rulebook) = (state.configs.changes(), state.rulebook.subscribe());
    loop {
        tokio::time::sleep(PAUSE).await;
        [&mut nodes, &mut policies, &mut configs].into_iter().for_each(|it| it.mark_unchanged());
        let current = rulebook.borrow_and_update().clone();
        if let Err(error) = sum_up(&state, &current).await {
            tracing::error!(%error, "cannot save the status of the policies");
            continue;
        }
        tokio::select! {
            _ = nodes.changed() => {}
            _ = policies.changed() => {}
            _ = configs.changed() => {}
            _ = rulebook.changed() => {}
        }
    }
}

async fn sum_up(state: &State, rulebook: &Rulebook) -> Result<(), Error> {
    let nodes =
        state.nodes.scan(Unbounded, usize::MAX, |it| rulebook.manages(&it.record) == Some(true));
    let nodes: Vec<_> = nodes.iter().map(|stored| &stored.record).collect();
    for (sync_state, label) in [
        (SyncState::InProgress, "in_progress"),
        (SyncState::Succeeded, "succeeded"),
        (SyncState::Failed, "failed"),
    ] {
        NODES
            .with_label_values(&[label])
            .set(nodes.iter().filter(|it| it.sync_state() == sync_state).count() as i64);
    }

    let effects = Effects::of(&nodes);
    for stored in state.policies.scan(Unbounded, usize::MAX, |_| true) {
        let decide = |policy: Option<&PolicyRecord>| {
            let status =
                policy.and_then(|it| policy_status(it, &state.options, rulebook, &nodes, &effects));
            let changed = policy
                .zip(status)
                .map(|(it, status)| PolicyRecord { status: Proto(status), ..it.clone() });
            Ok::<_, Error>(changed.map_or(Edit::Keep, Edit::Put))
        };
        state.policies.update(&stored.key, decide).await?;
    }
    let decide = |config: Option<&ConfigRecord>| {
        let is_known = |it: &&ConfigRecord| {
            rulebook.config.as_ref() == Some(&it.spec)
                && (rulebook.synced || !is_from_kubernetes(&it.metadata))
        };
        Ok(config.filter(is_known).map_or(Edit::Keep, |config| {
            let status = config_status(config.metadata.generation, rulebook, &nodes);
            Edit::Put(ConfigRecord { status: Some(Proto(status)), ..config.clone() })
        }))
    };
    state
        .configs
        .update(&Key::new(&state.options.sriov_namespace, DEFAULT_NAME), decide)
        .await
        .map(drop)
}

fn is_from_kubernetes(metadata: &Metadata) -> bool {
    metadata.origin() == Origin::Kubernetes
}

/// What the nodes' layouts and findings say of each policy.
#[derive(Default)]
struct Effects<'a> {
    nics: HashMap<&'a str, u32>,
    findings: HashMap<&'a str, BTreeMap<&'a str, Finding>>,
}

impl<'a> Effects<'a> {
    fn of(nodes: &[&'a NodeRecord]) -> Self {
        let mut this = Self::default();
        for node in nodes {
            let interfaces = node.status.layout.iter().flat_map(|layout| &layout.interfaces);
            for group in interfaces.flat_map(|pf| &pf.vf_groups) {
                *this.nics.entry(&group.policy_name).or_default() += 1;
            }
            for finding in &node.status.findings {
                let of_policy = this.findings.entry(&finding.policy).or_default();
                let sum = of_policy.entry(&finding.message).or_insert_with(|| finding.clone());
                sum.node_count += 1;
                sum.nodes
                    .extend((sum.nodes.len() < NODES_NAMED).then(|| node.metadata.name.clone()));
            }
        }
        this
    }
}

/// `None` while the rulebook lags behind the policy.
fn policy_status(
    policy: &PolicyRecord,
    options: &Options,
    rulebook: &Rulebook,
    nodes: &[&NodeRecord],
    effects: &Effects<'_>,
) -> Option<NodePolicyStatus> {
    let (name, key) = (policy.metadata.name.as_str(), Key::of(&policy.metadata));
    let idle = |message: &str| Finding {
        kind: FindingKind::NoEffect.into(),
        policy: name.into(),
        message: message.into(),
        ..Finding::default()
    };
    let mut status =
        NodePolicyStatus { observed_generation: policy.metadata.generation, ..Default::default() };
    if let Some(cause) = options.why_unheeded(&key) {
        return Some(NodePolicyStatus { findings: vec![idle(&cause)], ..status });
    }
    let spec = rulebook.spec_in_effect(policy);
    let listed = rulebook.policies.iter().find(|it| it.name == name).map(|it| &it.spec);
    let is_from_kubernetes = is_from_kubernetes(&policy.metadata);
    if spec != listed || is_from_kubernetes && !rulebook.synced {
        return None;
    }
    if let Some(obstacle) = sriov::obstacle(&policy.spec, rulebook.manages_bridges()) {
        let fate = if spec.is_some() {
            "its last good spec stays in effect"
        } else {
            "no NIC is changed for it"
        };
        status.error = format!("{obstacle}; {fate}");
    } else {
        status.digest.clone_from(&Version::of(&policy.spec).digest);
    }
    if let Some(held) = rulebook.held(name) {
        let waiting = nodes.iter().filter(|node| !had_of(node, held).is(&held.version));
        status.held_nodes = waiting.count() as u32;
    }
    let mut on_nodes: Vec<_> =
        effects.findings.get(name).into_iter().flat_map(BTreeMap::values).collect();
    on_nodes.sort_by_key(|finding| std::cmp::Reverse(finding.node_count));
    let Some(spec) = spec else {
        return Some(NodePolicyStatus {
            findings: on_nodes.into_iter().cloned().collect(),
            ..status
        });
    };

    let selected =
        nodes.iter().filter(|node| has_labels(&node.metadata.labels, &spec.node_selector));
    status.selected_nodes = selected.count() as u32;
    status.configured_nics = effects.nics.get(name).copied().unwrap_or(0);
    let is_had = |(key, value): &(&String, &String)| {
        nodes.iter().any(|it| it.metadata.labels.get(*key) == Some(value))
    };
    let no_node = match spec.node_selector.iter().find(|label| !is_had(label)) {
        _ if is_from_kubernetes && rulebook.config.is_none() => {
            "there is no SriovOperatorConfig named default".into()
        }
        Some((key, value)) => {
            format!("nodeSelector selects no node: no managed node has the label {key}={value}")
        }
        None => "nodeSelector selects no managed node".into(),
    };
    let reasons = [
        (status.selected_nodes == 0, no_node.as_str()),
        (
            spec.nic_selector.iter().flat_map(Field::given).next().is_none(),
            "nicSelector is empty, and selects no NIC",
        ),
        (spec.num_vfs == 0, "numVfs is 0, so no NIC is changed"),
        (
            spec.bridge.is_some() && !rulebook.manages_bridges(),
            "bridge is ignored without the feature gate manageSoftwareBridges",
        ),
    ];
    status
        .findings
        .extend(reasons.into_iter().filter(|(holds, _)| *holds).map(|(_, cause)| idle(cause)));
    status
        .findings
        .extend(on_nodes.into_iter().take(MOST_FINDINGS - status.findings.len()).cloned());
    Some(status)
}

fn had_of(node: &NodeRecord, held: &HeldPolicy) -> Had {
    let kept = node.kept().iter().find(|kept| kept.policy == held.name);
    kept.map_or_else(|| held::at_first(node, held), Kept::in_effect)
}

/// A policy for every node adds no term, so the terms are dropped as soon as they would keep the
/// device plugin from one of its nodes.
fn config_status(
    observed_generation: i64,
    rulebook: &Rulebook,
    nodes: &[&NodeRecord],
) -> OperatorConfigStatus {
    // The device plugin stays on the nodes that wait with an earlier version of a held policy.
    let before = rulebook.held.iter().map(|held| &held.hold.before);
    let kept = nodes.iter().flat_map(|node| node.kept()).map(|kept| &kept.had);
    let earlier = before.chain(kept).filter_map(Had::version).map(|version| &*version.spec);
    let specs = rulebook.policies.iter().map(|it| &it.spec).chain(earlier);
    let mut selectors: BTreeSet<_> = specs.map(|spec| &spec.node_selector).collect();
    let is_for_all = selectors.iter().any(|it| it.is_empty()) || !rulebook.broken.is_empty();
    selectors.retain(|it| !it.is_empty());
    let is_left_out =
        |node: &&NodeRecord| !selectors.iter().any(|it| has_labels(&node.metadata.labels, it));
    let has_lost_version =
        |node: &NodeRecord| rulebook.held.iter().any(|held| had_of(node, held) == Had::Unknown);
    if nodes.iter().any(|node| (is_for_all || has_lost_version(node)) && is_left_out(node)) {
        selectors.clear();
    }
    OperatorConfigStatus {
        observed_generation,
        node_selector: rulebook
            .own_selector()
            .cloned()
            .unwrap_or_else(sriov::default_node_selector),
        needs_device_plugin: !rulebook.policies.is_empty() || !rulebook.broken.is_empty(),
        device_plugin_terms: selectors
            .into_iter()
            .map(|labels| NodeTerm { labels: labels.clone() })
            .collect(),
    }
}
