//! Random fleets, limits and mishaps. The oracle counts in the plainest way, with none of the scheduler's code.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use rackwright_proto::maintenance::v1::*;

use super::model::{GROUP, MINUTE, Model, claim_on, key};
use crate::record::{ClaimRecord, NodeRecord};

const SEEDS: u64 = 60;
const EVENTS: usize = 150;
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// Daylight saving ends in these two and nine days after the model starts.
const ZONES: [&str; 2] = ["Europe/Berlin", "America/New_York"];

fn random_policy(rng: &mut Rng) -> PolicySpec {
    let amount = |rng: &mut Rng| ["", "1", "2", "3", "25%", "50%"][rng.usize(..6)].to_owned();
    let mut topology = Vec::new();
    topology.extend(rng.bool().then(|| TopologyLimit {
        label: "rack".into(),
        max_unavailable: "1".into(),
        max_domains: 0,
    }));
    topology.extend((rng.u8(..4) == 0).then(|| TopologyLimit {
        label: "zone".into(),
        max_unavailable: amount(rng),
        max_domains: 1,
    }));
    let hours = (rng.u8(..3) == 0).then(|| {
        let period = WeeklyPeriod {
            days: Vec::new(),
            start: format!("{}:00", rng.u8(..24)),
            end: format!("{}:00", rng.u8(..24)),
        };
        Hours { time_zone: ZONES[rng.usize(..2)].into(), periods: vec![period] }
    });
    PolicySpec {
        selector: ["", "", "zone=0", "zone=1"][rng.usize(..4)].into(),
        max_unavailable: amount(rng),
        topology,
        hours,
        manual_approval: rng.u8(..8) == 0,
        paused: rng.u8(..12) == 0,
        ..PolicySpec::default()
    }
}

fn random_event(model: &mut Model, rng: &mut Rng, nodes: usize) {
    let node = format!("n{}", rng.usize(..nodes));
    let claim = rng.choice(model.claims.keys().map(|key| key.name.clone()).collect::<Vec<_>>());
    match (rng.u8(..26), claim) {
        (0..=6, _) => {
            let (owner, is_request) = (format!("owner{}", rng.u8(..3)), rng.u8(..3) == 0);
            let name = format!("{node}-{owner}");
            let lease =
                Duration::from_hours(if rng.u8(..5) == 0 { 1 } else { 24 * 365 }).try_into().ok();
            let spec = ClaimSpec {
                reboot: rng.bool(),
                exclusive: is_request,
                unlimited_by_default: is_request,
                pool_group: if !is_request && rng.bool() { GROUP } else { "" }.into(),
                lease,
                ..claim_on(&node, &owner)
            };
            if !model.claims.contains_key(&key(&name)) {
                model.file(&name, spec);
            }
        }
        (7..=10, _) => model.do_turns(),
        (11, Some(claim)) => model.release(&claim),
        (12, Some(claim)) if model.claim(&claim).has_turn() => model.report(&claim, Report::Failed),
        (13, Some(claim)) => model.claim(&claim).inbox.approved_by = Some("admin".into()),
        (14, Some(claim)) => {
            model.claim(&claim).inbox.emergency_until = Some(model.now + 90 * MINUTE)
        }
        (15, _) => model
            .node(&node)
            .spec
            .set_readiness([Readiness::NotReady, Readiness::Unspecified][rng.usize(..2)]),
        (16 | 17, _) => model.node(&node).spec.set_readiness(Readiness::Ready),
        (18, _) => model.policy(&format!("p{}", rng.u8(..2)), random_policy(rng)),
        (19, _) => model.limit(rng.i64(0..=60), &["NotReady", "Unschedulable"][..rng.usize(..3)]),
        (20, _) => model.now += rng.u32(..60 * 40) * MINUTE,
        (21, _) => model.now -= rng.u32(..90) * MINUTE,
        (22, _) => model.started = model.now,
        (23, _) if rng.u8(..3) == 0 => model.lose_stores(),
        (24 | 25, _) => model.pool(
            &format!("pool{}", rng.u8(..2)),
            ["", "zone=0", "zone=1", "rack=0"][rng.usize(..4)],
            ["", "0", "1", "2", "25%", "50%"][rng.usize(..6)],
        ),
        _ => model.now += MINUTE,
    }
}

fn label<'a>(node: &'a NodeRecord, label: &str) -> Option<&'a str> {
    node.metadata.labels.get(label).map(String::as_str)
}

fn selects(selector: &str, node: &NodeRecord) -> bool {
    selector.split_once('=').is_none_or(|(name, value)| label(node, name) == Some(value))
}

fn covers(policy: &PolicySpec, node: &NodeRecord) -> bool {
    selects(&policy.selector, node)
}

fn is_counted(model: &Model, node: &NodeRecord) -> bool {
    !model.limits.is_empty() || has_policy_limit(model, node)
}

fn has_policy_limit(model: &Model, node: &NodeRecord) -> bool {
    let limits = |policy: &PolicySpec| {
        covers(policy, node) && (!policy.max_unavailable.is_empty() || !policy.topology.is_empty())
    };
    model.policies.values().any(|policy| limits(&policy.spec))
}

fn pools_of<'a>(model: &'a Model, node: &NodeRecord) -> Vec<&'a PoolSpec> {
    model.pools.values().map(|it| &it.spec.0).filter(|it| selects(&it.selector, node)).collect()
}

/// The nodes whose windows hold a slot for a claim of the pools' group.
fn held_for_pools(model: &Model) -> BTreeSet<String> {
    let windows = model.windows.values().filter(|it| it.holds_slot());
    let pooled = windows.filter(|it| {
        it.any_claim(|claim| claim.pool_group == GROUP) || !it.status.pool_groups.is_empty()
    });
    pooled.map(|it| it.target().node.unwrap().name).collect()
}

/// Whether the node's pools, if it has any, allow it together with the `others`.
fn within_pool(model: &Model, others: &BTreeSet<String>, node: &NodeRecord) -> bool {
    let pools = pools_of(model, node);
    let [pool] = pools[..] else { return pools.is_empty() };
    let members = || model.nodes.values().filter(|it| selects(&pool.selector, it));
    let allowed = match pool.max_unavailable.strip_suffix('%') {
        Some(percent) => percent.parse::<usize>().unwrap() * members().count() / 100,
        None => pool.max_unavailable.parse().unwrap_or(usize::MAX),
    };
    members().filter(|it| *it == node || others.contains(&it.metadata.name)).count() <= allowed
}

/// Whether `held`, which includes `node`, keeps within every limit on that node.
fn within_limits(model: &Model, held: &[String], node: &NodeRecord, claim: &ClaimSpec) -> bool {
    let not_ready = |it: &NodeRecord| it.spec.readiness() != Readiness::Ready;
    let down = |it: &NodeRecord| not_ready(it) || it.spec.unschedulable;
    let fits = |amount: &str,
                member: &dyn Fn(&NodeRecord) -> bool,
                down: &dyn Fn(&NodeRecord) -> bool,
                by: Option<&str>| {
        let members: Vec<_> = model.nodes.values().filter(|it| member(it)).collect();
        let allowed = match amount.strip_suffix('%') {
            _ if amount.is_empty() => return true,
            Some(percent) => (percent.parse::<usize>().unwrap() * members.len() / 100).max(1),
            None => amount.parse().unwrap(),
        };
        let count = |wanted: &dyn Fn(&NodeRecord) -> bool| {
            let names = members
                .iter()
                .filter(|it| wanted(it))
                .map(|it| by.map_or(Some(it.metadata.name.as_str()), |by| label(it, by)));
            names.collect::<BTreeSet<_>>().len()
        };
        let in_window = |it: &NodeRecord| held.contains(&it.metadata.name);
        count(&in_window) <= allowed
            && (down(node) || count(&|it| in_window(it) || down(it)) <= allowed)
    };

    let policies: Vec<_> = model
        .policies
        .values()
        .map(|policy| &policy.spec.0)
        .filter(|policy| covers(policy, node))
        .collect();
    let by_policies = policies.iter().all(|policy| {
        fits(&policy.max_unavailable, &|it| covers(policy, it), &down, None)
            && policy.topology.iter().all(|limit| {
                let neighbour = |it: &NodeRecord| {
                    covers(policy, it) && label(it, &limit.label) == label(node, &limit.label)
                };
                fits(&limit.max_unavailable, &neighbour, &down, None)
                    && (limit.max_domains == 0
                        || fits("1", &|it| covers(policy, it), &down, Some(&limit.label)))
            })
    });
    let by_limit = model.limits.values().all(|limit| {
        let lists = |policy: &str| limit.spec.policies.iter().any(|it| it == policy);
        let down = |it: &NodeRecord| {
            lists("NotReady") && it.spec.readiness() == Readiness::NotReady
                || lists("Unschedulable") && it.spec.unschedulable
        };
        fits(&format!("{}%", limit.spec.percent), &|_| true, &down, None)
    });
    let is_unpooled =
        |it: &NodeRecord| pools_of(model, it).is_empty() && !has_policy_limit(model, it);
    let by_default = if claim.pool_group.is_empty() {
        claim.unlimited_by_default
            || is_counted(model, node)
            || fits("1", &|it| !is_counted(model, it), &down, None)
    } else {
        !is_unpooled(node) || fits("1", &is_unpooled, &|_| false, None)
    };
    let is_control_plane = |it: &NodeRecord| label(it, CONTROL_PLANE).is_some();
    let by_quorum = !is_control_plane(node)
        || claim.unlimited_by_default && policies.is_empty()
        || fits("1", &is_control_plane, &not_ready, None);
    by_policies && by_limit && by_default && by_quorum
}

/// Whether pauses, approvals and hours let the claim open a window.
fn may_start(model: &Model, node: &NodeRecord, claim: &ClaimRecord) -> bool {
    let is_open = |hours: &Hours| {
        let hour = Timestamp::try_from(model.now).unwrap().in_tz(&hours.time_zone).unwrap().hour();
        let [start, end] = [&hours.periods[0].start, &hours.periods[0].end]
            .map(|time| time.trim_end_matches(":00").parse::<i8>().unwrap());
        if start < end { (start..end).contains(&hour) } else { hour >= start || hour < end }
    };
    model.policies.values().map(|policy| &policy.spec).filter(|policy| covers(policy, node)).all(
        |policy| {
            !policy.paused
                && (!policy.manual_approval || claim.inbox.approved_by.is_some())
                && (policy.hours.as_ref().is_none_or(is_open)
                    || claim.inbox.emergency_until > Some(model.now))
        },
    )
}

fn node_of<'a>(model: &'a Model, claim: &ClaimSpec) -> &'a NodeRecord {
    &model.nodes[&key(&claim.target.as_ref().unwrap().node.as_ref().unwrap().name)]
}

/// Runs the scheduler once, and checks each window that it opens against what was held before it.
fn schedule_checked(model: &mut Model, seed: u64) -> usize {
    let (known, granted) = (model.windows.keys().cloned().collect::<Vec<_>>(), model.history.len());
    let pooled_before = held_for_pools(model);
    model.schedule();
    let pooled = held_for_pools(model);
    for name in pooled.difference(&pooled_before) {
        let fits = within_pool(model, &pooled, &model.nodes[&key(name)]);
        assert!(fits, "seed {seed}: {name} exceeds its pool with {pooled:?}");
    }
    let opened =
        |entry: &&Entry| entry.action() == Action::Granted && !known.contains(&key(&entry.window));
    let mut windows: Vec<_> = model.history[granted..]
        .iter()
        .filter(opened)
        .map(|entry| &model.windows[&key(&entry.window)])
        .collect();
    windows.dedup_by_key(|window| window.metadata.name.clone());
    let mut held = model.held();
    // The last one opened comes first, so each is checked with just its predecessors.
    for window in &windows {
        let first = window.status.participants[0].metadata.as_ref().unwrap();
        let claim = &model.claims[&key(&first.name)];
        let node = node_of(model, &claim.spec);
        assert!(
            within_limits(model, &held, node, &claim.spec),
            "seed {seed}: {} exceeds a limit with {held:?}",
            first.name
        );
        assert!(may_start(model, node, claim), "seed {seed}: {} may not start", first.name);
        held.retain(|name| *name != node.metadata.name);
    }
    assert!(
        model.held().windows(2).all(|pair| pair[0] != pair[1]),
        "seed {seed}: two windows on one node"
    );
    windows.len()
}

fn assert_nobody_waits_needlessly(model: &Model, seed: u64) {
    for claim in model.claims.values().filter(|claim| claim.is_queued()) {
        let node = node_of(model, &claim.spec);
        let busy = model
            .windows
            .values()
            .any(|it| !it.concluded && it.target().node.unwrap().name == node.metadata.name);
        let held = [model.held(), vec![node.metadata.name.clone()]].concat();
        let servable = !busy
            && may_start(model, node, claim)
            && (claim.spec.pool_group.is_empty()
                || within_pool(model, &held_for_pools(model), node))
            && within_limits(model, &held, node, &claim.spec);
        assert!(
            !servable,
            "seed {seed}: {} could start, but is {}",
            claim.metadata.name, claim.status.message
        );
    }
}

#[test]
fn no_grant_exceeds_a_limit_and_every_claim_that_can_be_served_is() {
    let mut grants = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let nodes = rng.usize(2..14);
        let mut model = Model::new(nodes);
        for index in 0..nodes {
            let node = format!("n{index}");
            model.label(&node, "rack", &(index / 2).to_string());
            model.label(&node, "zone", &(index / 2 % 2).to_string());
            if index % 5 == 0 {
                model.label(&node, CONTROL_PLANE, "");
            }
            if index % 3 == 1 {
                model.servers.remove(&key(&format!("h{index}")));
                model.add_agent(&node);
            }
        }
        for _ in 0..EVENTS {
            random_event(&mut model, &mut rng, nodes);
            grants += schedule_checked(&mut model, seed);
            assert_nobody_waits_needlessly(&model, seed);
            (0..3).filter(|_| rng.u8(..4) > 0).for_each(|part| _ = model.advance(part));
        }

        // With the nodes mended and every door open, the queue must run dry.
        model.policies.values_mut().for_each(|policy| policy.spec.paused = false);
        model.pools.clear();
        model.pool("all", "", "1");
        model.claims.values_mut().for_each(|claim| claim.inbox.approved_by = Some("admin".into()));
        model.nodes.values_mut().for_each(|node| node.spec.set_readiness(Readiness::Ready));
        for round in 0.. {
            if model.windows.is_empty() && model.claims.values().all(ClaimRecord::is_final) {
                break;
            }
            assert!(
                round < 3000,
                "seed {seed}: {:?} are never served",
                model
                    .claims
                    .values()
                    .filter(|it| !it.is_final())
                    .map(|it| &it.status.message)
                    .collect::<Vec<_>>()
            );
            if model.windows.is_empty() {
                model.now += 60 * MINUTE;
            }
            model.now += MINUTE;
            model.policies.values_mut().skip(1).for_each(|policy| policy.spec.hours = None);
            model.do_turns();
            grants += schedule_checked(&mut model, seed);
            (0..3).for_each(|part| _ = model.advance(part));
        }
        assert!(
            model.nodes.values().all(|node| !node.spec.unschedulable),
            "seed {seed}: a cordon was left behind"
        );
    }
    assert!(grants > 10 * SEEDS as usize, "only {grants} grants were checked");
}
