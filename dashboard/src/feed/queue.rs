//! The queue, with one row for all the claims that would share a window.

use std::collections::{BTreeMap, HashMap, HashSet};

use rackwright_mesh::Channel;
use rackwright_proto::maintenance::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::maintenance::v1::{
    Claim, ClaimState, DrainMode, ListUnitsRequest, Target, Unit,
};
use serde::Serialize;
use tonic::Status;

use crate::wording::{host_path, node_name, seconds};

/// How maintenance begins the message of a claim that lacks only a person's approval.
const AWAITS_APPROVAL: &str = "waiting for approval";
/// Of each list. The queue is sent whole with each change.
const MOST_ROWS: usize = 200;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    /// Oldest first.
    undecided: Vec<Request>,
    undecided_count: usize,
    /// Those that wait for anything else.
    waiting: Vec<Request>,
    waiting_count: usize,
}

#[derive(Debug, PartialEq, Serialize)]
struct Request {
    host: Option<String>,
    node: Option<String>,
    /// Those that are carried come last.
    claims: Vec<Queued>,
}

/// A claim, if it is queued.
#[derive(Clone, PartialEq)]
pub struct Filed(pub Option<Queued>);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Queued {
    namespace: String,
    name: String,
    uid: String,
    owner: String,
    reason: String,
    message: String,
    filed: Option<i64>,
    drains: bool,
    reboots: bool,
    /// Another claim expects this one, and its approval counts for both.
    carried: bool,
    #[serde(skip)]
    target: Target,
    #[serde(skip)]
    exclusive: bool,
    #[serde(skip)]
    expected: Vec<String>,
}

impl From<Claim> for Filed {
    fn from(claim: Claim) -> Self {
        let (metadata, spec) = (claim.metadata.unwrap_or_default(), claim.spec.unwrap_or_default());
        let status = claim.status.unwrap_or_default();
        let mode = spec.drain.map(|drain| drain.mode());
        Self((status.state() == ClaimState::Queued).then(|| Queued {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            owner: spec.owner,
            reason: spec.reason,
            message: status.message,
            filed: seconds(metadata.create_time),
            drains: !matches!(mode, Some(DrainMode::Skip | DrainMode::Cordon)),
            reboots: spec.reboot,
            carried: false,
            target: spec.target.unwrap_or_default(),
            exclusive: spec.exclusive,
            expected: spec.expected_owners,
        }))
    }
}

/// Each of these nodes or hosts that maintenance knows, together with its other half.
pub async fn linked(maintenance: &Channel, targets: Vec<Target>) -> Result<Vec<Unit>, Status> {
    let mut found = Vec::new();
    // To ask for none is to ask for all.
    if !targets.is_empty() {
        let mut service = PreviewServiceClient::new(maintenance.clone());
        let mut pages = service.list_units(ListUnitsRequest { targets }).await?.into_inner();
        while let Some(page) = pages.message().await? {
            found.extend(page.units);
        }
    }
    Ok(found)
}

pub async fn make(maintenance: &Channel, claims: Vec<Queued>) -> Result<Queue, Status> {
    let targets = claims.iter().map(|claim| claim.target.clone()).collect();
    Ok(arrange(claims, &linked(maintenance, targets).await?))
}

fn arrange(claims: Vec<Queued>, units: &[Unit]) -> Queue {
    let host_of: HashMap<_, _> = (units.iter().filter_map(|unit| unit.target.as_ref()))
        .filter_map(|it| Some((node_name(it.node.as_ref()?), host_path(it.host.as_ref()?))))
        .collect();
    // Only a node of a cluster has pods to evict.
    let podless: HashSet<_> = (units.iter())
        .filter_map(|unit| unit.target.as_ref().filter(|it| unit.direct_node || it.node.is_none()))
        .map(|it| row_key(it.host.as_ref().map(host_path), it.node.as_ref().map(node_name)))
        .collect();
    let mut rows = BTreeMap::new();
    for mut claim in claims {
        let node = claim.target.node.as_ref().map(node_name);
        let host = claim.target.host.as_ref().map(host_path);
        let host = host.or_else(|| host_of.get(node.as_ref()?).cloned());
        let unit = row_key(host.clone(), node.clone());
        claim.drains &= !podless.contains(&unit);
        let alone = claim.exclusive.then(|| claim.uid.clone());
        let row = rows.entry((unit, alone)).or_insert(Request { host, node: None, claims: vec![] });
        row.node = row.node.take().or(node);
        row.claims.push(claim);
    }
    let mut rows: Vec<_> = rows.into_values().map(mark_carried).collect();
    rows.sort_by_key(|row| row.claims.first().and_then(|claim| claim.filed));
    let (mut undecided, mut waiting): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| {
        row.claims.iter().any(|it| !it.carried && it.message.starts_with(AWAITS_APPROVAL))
    });
    let (undecided_count, waiting_count) = (undecided.len(), waiting.len());
    undecided.truncate(MOST_ROWS);
    waiting.truncate(MOST_ROWS);
    Queue { undecided, undecided_count, waiting, waiting_count }
}

/// A node goes by its host, if it has one.
fn row_key(host: Option<String>, node: Option<String>) -> (Option<String>, Option<String>) {
    let node = node.filter(|_| host.is_none());
    (host, node)
}

fn mark_carried(mut row: Request) -> Request {
    let expected: Vec<_> = row.claims.iter().flat_map(|claim| claim.expected.clone()).collect();
    for claim in &mut row.claims {
        // Of two that expect each other, neither is left to the other.
        claim.carried = claim.expected.is_empty() && expected.contains(&claim.owner);
    }
    row.claims.sort_by_cached_key(|claim| (claim.carried, claim.filed, claim.name.clone()));
    row
}

#[cfg(test)]
mod tests {
    use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimStatus, HostName, NodeName};
    use rackwright_proto::meta::v1::Metadata;

    use super::*;

    const ASKS: &str = "waiting for approval, as policy all asks";

    fn node(name: &str) -> Target {
        Target { node: Some(NodeName { cluster: String::new(), name: name.into() }), host: None }
    }

    fn host(name: &str) -> Target {
        Target { host: Some(HostName { namespace: String::new(), name: name.into() }), node: None }
    }

    fn unit(target: Target, direct_node: bool) -> Unit {
        Unit { target: Some(target), up: true, direct_node }
    }

    fn queued(owner: &str, target: Target, message: &str) -> Queued {
        let (name, state) = (owner.to_owned(), ClaimState::Queued.into());
        let claim = Claim {
            metadata: Some(Metadata { uid: name.clone(), name, ..Metadata::default() }),
            spec: Some(ClaimSpec { owner: owner.into(), target: Some(target), ..<_>::default() }),
            status: Some(ClaimStatus { state, message: message.into(), ..<_>::default() }),
        };
        Filed::from(claim).0.unwrap()
    }

    fn owners(rows: &[Request]) -> Vec<Vec<(&str, bool)>> {
        let rows = rows.iter().map(|row| row.claims.iter());
        rows.map(|claims| claims.map(|it| (it.owner.as_str(), it.carried)).collect()).collect()
    }

    #[test]
    fn a_rollout_carries_the_claims_on_its_host_and_on_that_hosts_node() {
        let expected = vec!["firmware".into(), "network".into()];
        let claims = vec![
            queued("network", node("n1"), "waiting for rollout/r"),
            queued("firmware", host("h1"), "waiting for rollout/r"),
            Queued { expected, ..queued("rollout/r", host("h1"), ASKS) },
            queued("network", node("n2"), "waiting for budget"),
        ];
        let queue = arrange(claims, &[unit(Target { host: host("h1").host, ..node("n1") }, false)]);
        let together = [("rollout/r", false), ("firmware", true), ("network", true)];
        assert_eq!(owners(&queue.undecided), [together]);
        assert_eq!(queue.undecided[0].host.as_deref(), Some("default/h1"));
        assert_eq!(queue.undecided[0].node.as_deref(), Some("n1"));
        assert_eq!(owners(&queue.waiting), [[("network", false)]]);
    }

    #[test]
    fn only_a_node_of_a_cluster_is_said_to_be_drained() {
        let on = |name, node| Target { host: host(name).host, ..node };
        let units = [
            unit(on("h1", node("n1")), false),
            unit(on("h2", node("n2")), true),
            unit(host("h3"), false),
            unit(node("n4"), true),
            unit(node("n5"), false),
        ];
        for (target, drains) in [
            (host("h1"), true),
            (node("n1"), true),
            (host("h2"), false),
            (node("n2"), false),
            (host("h3"), false),
            (node("n4"), false),
            (node("n5"), true),
        ] {
            let queue = arrange(vec![queued("a", target.clone(), ASKS)], &units);
            assert_eq!(queue.undecided[0].claims[0].drains, drains, "{target:?}");
        }
    }

    #[test]
    fn an_exclusive_claim_is_decided_by_itself() {
        let alone = Queued { exclusive: true, ..queued("c", node("n1"), ASKS) };
        let claims = vec![queued("a", node("n1"), ASKS), alone, queued("b", node("n1"), ASKS)];
        let rows = [vec![("a", false), ("b", false)], vec![("c", false)]];
        assert_eq!(owners(&arrange(claims, &[]).undecided), rows);
    }

    #[test]
    fn a_long_queue_shows_its_oldest_and_counts_all() {
        let claim =
            |at: i64| Queued { filed: Some(-at), ..queued("a", node(&format!("n{at}")), ASKS) };
        let queue = arrange((0..1000).map(claim).collect(), &[]);
        assert_eq!((queue.undecided.len(), queue.undecided_count), (MOST_ROWS, 1000));
        assert_eq!(queue.undecided[0].node.as_deref(), Some("n999"));
    }
}
