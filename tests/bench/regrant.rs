//! From the release of a claim to the grant of its slot to the next, in a long queue.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Change, Metadata};

use crate::support::{Mesh, Part};
use crate::usage;

const NODES: usize = 5000;
const SLOTS: usize = 50;
const SAMPLES: usize = 500;
const ROUNDS: usize = 2;
/// Entries that are added to the history between rounds.
const PADDING: usize = 20_000;
const AT_ONCE: usize = 64;

type Claims = claim_service_client::ClaimServiceClient<rackwright_mesh::Channel>;

fn named(name: &str) -> Option<Metadata> {
    Some(Metadata { name: name.into(), ..Metadata::default() })
}

async fn file(claims: &Claims, node: &str) -> String {
    let target =
        Target { node: Some(NodeName { cluster: String::new(), name: node.into() }), host: None };
    let lease = Duration::from_hours(24).try_into().ok();
    let spec = Some(ClaimSpec {
        owner: "bench".into(),
        target: Some(target),
        lease,
        ..ClaimSpec::default()
    });
    let request =
        ApplyClaimRequest { claim: Some(Claim { spec, ..Claim::default() }), validate_only: false };
    claims
        .clone()
        .apply_claim(request)
        .await
        .unwrap()
        .into_inner()
        .claim
        .unwrap()
        .metadata
        .unwrap()
        .name
}

async fn fill(mesh: &Mesh) {
    let (nodes, claims) = (mesh.nodes(), mesh.claims());
    let rack = TopologyLimit { label: "rack".into(), max_unavailable: "1".into(), max_domains: 0 };
    let spec = Some(PolicySpec {
        max_unavailable: SLOTS.to_string(),
        topology: vec![rack],
        ..PolicySpec::default()
    });
    let policy = Some(Policy { metadata: named("fleet"), spec, status: None });
    mesh.policies()
        .apply_policy(ApplyPolicyRequest { policy, validate_only: false })
        .await
        .unwrap();
    let add = async |index: usize| {
        let name = format!("node-{index}");
        let mut metadata = named(&name);
        metadata.as_mut().unwrap().labels.insert("rack".into(), (index % 250).to_string());
        let node = Some(Node {
            metadata,
            spec: Some(NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() }),
        });
        nodes.clone().apply_node(ApplyNodeRequest { node, validate_only: false }).await.unwrap();
        file(&claims, &name).await;
    };
    stream::iter(0..NODES + SLOTS).for_each_concurrent(AT_ONCE, add).await;
}

/// Each expediting is an entry. It is over at once, so the queue stays as it is.
async fn pad_history(claims: &Claims, queued: &[String]) {
    let expedite = async |name: &String| {
        let duration = Duration::from_nanos(1).try_into().ok();
        let request = ExpediteClaimRequest {
            name: name.clone(),
            reason: "padding".into(),
            duration,
            ..Default::default()
        };
        claims.clone().expedite_claim(request).await.unwrap();
    };
    stream::iter(queued.iter().cycle().take(PADDING)).for_each_concurrent(AT_ONCE, expedite).await;
}

pub async fn freed_slots() {
    let mut mesh = Mesh::builder().tls().start().await;
    fill(&mesh).await;
    let claims = mesh.claims();
    println!("\n{NODES} queued claims  history  p50 ms  p99 ms  max ms  peak MiB");

    for round in 0..ROUNDS {
        let mut watch =
            claims.clone().watch_claims(WatchClaimsRequest::default()).await.unwrap().into_inner();
        let (mut working, mut queued, mut synced) = (VecDeque::new(), Vec::new(), false);
        let mut next = async || {
            let message = watch.message().await.unwrap().unwrap();
            let claim = message.claim.clone().unwrap_or_default();
            let node = claim.spec.and_then(|spec| spec.target?.node).unwrap_or_default().name;
            (
                message.change(),
                claim.status.unwrap_or_default().state(),
                claim.metadata.unwrap_or_default().name,
                node,
            )
        };
        while !synced || working.len() < SLOTS {
            match next().await {
                (Change::Synced, ..) => synced = true,
                (_, ClaimState::Working, name, node) => working.push_back((name, node)),
                _ => {}
            }
        }

        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            let (name, node) = working.pop_front().unwrap();
            let freed = Instant::now();
            claims
                .clone()
                .delete_claim(DeleteClaimRequest { name, ..Default::default() })
                .await
                .unwrap();
            let mut granted = next().await;
            while !matches!(granted.1, ClaimState::Waiting | ClaimState::Working) {
                granted = next().await;
            }
            samples.push(freed.elapsed().as_secs_f64() * 1000.0);
            while granted.1 != ClaimState::Working {
                granted = next().await;
            }
            working.push_back((granted.2, granted.3));
            // The queue keeps its length.
            let refiled = file(&claims, &node).await;
            while !matches!(next().await, (_, ClaimState::Queued, name, _) if name == refiled) {}
            queued.push(refiled);
        }
        let history = SLOTS + round * (2 * SAMPLES + PADDING);
        samples.sort_by(f64::total_cmp);
        let [p50, p99, max] =
            [SAMPLES / 2, SAMPLES * 99 / 100, SAMPLES - 1].map(|rank| samples[rank]);
        let peak = usage::peak_mebibytes(mesh.process(Part::Maintenance));
        println!("{:<18}{history:>9}{p50:>8.1}{p99:>8.1}{max:>8.1}{peak:>10.1}", "");

        drop(watch);
        if round + 1 < ROUNDS {
            pad_history(&claims, &queued).await;
        }
    }
}
