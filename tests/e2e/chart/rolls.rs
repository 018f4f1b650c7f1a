//! New kernels and new drivers.

use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, Claim, ClaimSpec, ClaimState, ListClaimsRequest, NodeName, Report,
    ReportClaimRequest, Target,
};
use serde_json::{Value, json};

use super::kubelet::{BAD_TAG, Kubelet, node_of};
use super::pool::{Pool, image_of, is_ready};
use super::rig::*;
use crate::support::{Part, eventually};

const NEXT_KERNEL: &str = "6.8.0-47-generic";

#[track_caller]
fn assert_each_node_had_one_window(pool: &Pool, budget: usize, pods_lost: usize) {
    let history = pool.history();
    let losses: Vec<_> = pool.nodes.iter().flat_map(|it| vec![it.clone(); pods_lost]).collect();
    assert_eq!([&history.losses, &history.cordons], [&losses, &pool.nodes], "{history:?}");
    assert!(history.losses_in_the_open.is_empty(), "{history:?}");
    assert!((1..=budget).contains(&history.most_disrupted), "{history:?}");
}

pub async fn a_kernel_upgrade_removes_the_old_driver_last(site: &Site) {
    let (api, pool) = (&site.api, Pool::start(site, "kernel", 10, 1).await);
    let [old] = &pool.sets().await[..] else { panic!("one kernel has one DaemonSet") };
    assert_eq!(old["spec"]["updateStrategy"]["type"], "OnDelete");
    let old_set = format!("DaemonSet kernel/{}", name_of(old));
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
    let cordon = json!({"spec": {"unschedulable": true, "taints": [taint]}});
    // For a while the old kernel runs on nothing but a cordoned node.
    api.patch("Node kernel-9", cordon.clone()).await;

    for (done, node) in pool.nodes.iter().enumerate() {
        let what = format!("Node {node}");
        api.patch(&what, cordon.clone()).await;
        site.release("kernel", "the nodes of the old kernel", |status| {
            status.kernels.iter().any(|it| it.version == KERNEL && it.nodes as usize == 10 - done)
        })
        .await;
        assert_eq!(uid(&api.get(&old_set).await), uid(old));
        assert_eq!(pool.sets().await.len(), if done == 0 { 1 } else { 2 });

        api.set_status(&what, json!({"nodeInfo": {"kernelVersion": NEXT_KERNEL}})).await;
        let is_new = |pod: &&Value| {
            node_of(pod) == node && image_of(pod).contains(NEXT_KERNEL) && is_ready(pod)
        };
        pool.until(node, |_, pods| pods.iter().any(is_new)).await;
        api.patch(&what, json!({"spec": {"unschedulable": null, "taints": null}})).await;
    }
    api.goes(&old_set).await;
    pool.runs(&format!("{NEXT_KERNEL}-v1")).await;
    site.ready("kernel").await;
    let [new] = &pool.sets().await[..] else { panic!("one kernel has one DaemonSet") };
    assert_eq!(new["spec"]["template"]["spec"]["nodeSelector"][KERNEL_LABEL], NEXT_KERNEL);
    assert_each_node_had_one_window(&pool, 2, 1);
}

/// Waits until the claims on a node satisfy `is_met`.
async fn claims_on(site: &Site, node: &str, wish: &str, is_met: impl Fn(&[Claim]) -> bool) {
    let is_on_it = |claim: &Claim| {
        let target = claim.spec.as_ref().and_then(|spec| spec.target.as_ref()?.node.as_ref());
        target.is_some_and(|it| it.name == node)
    };
    eventually(wish, async || {
        let listed = site.mesh.claims().list_claims(ListClaimsRequest::default()).await.unwrap();
        let claims: Vec<_> = listed.into_inner().claims.into_iter().filter(is_on_it).collect();
        is_met(&claims).then_some(())
    })
    .await;
}

pub async fn a_driver_upgrade_keeps_to_the_budget(site: &mut Site, kubelet: &Kubelet) {
    let pool = Pool::start(site, "upgrade", 6, 2).await;
    let node = Some(NodeName { cluster: String::new(), name: "upgrade-5".into() });
    let target = Some(Target { node, host: None });
    let spec = Some(ClaimSpec { owner: "other-work".into(), target, ..ClaimSpec::default() });
    let request =
        ApplyClaimRequest { claim: Some(Claim { spec, ..Claim::default() }), validate_only: false };
    let filed = site.mesh.claims().apply_claim(request).await.unwrap().into_inner();
    let other = filed.claim.unwrap().metadata.unwrap().name;
    let has_its_turn = async |site: &Site, turn: ClaimState| {
        let is_it = |claim: &Claim| {
            claim.metadata.as_ref().is_some_and(|it| it.name == other)
                && claim.status.as_ref().is_some_and(|it| it.state() == turn)
        };
        claims_on(site, "upgrade-5", "the other's turn", |claims| claims.iter().any(is_it)).await;
    };
    has_its_turn(site, ClaimState::Working).await;

    let paused = kubelet.pause().await;
    site.edit("upgrade", json!({"set": {"tag": "v2"}})).await;
    claims_on(site, "upgrade-5", "a shared window", |claims| {
        let windows: Vec<_> =
            claims.iter().flat_map(|it| &it.status).map(|it| &it.window).collect();
        matches!(windows[..], [one, another] if one == another)
    })
    .await;
    pool.until("a first pod ends", |_, pods| !pods.iter().copied().all(is_ready)).await;
    site.mesh.process(Part::Chart).kill();
    drop(paused);
    let is_new = |pod: &&Value| is_ready(pod) && image_of(pod).ends_with("v2");
    pool.until("a first new pod", |_, pods| pods.iter().any(is_new)).await;
    site.mesh.process(Part::Chart).restart().await;

    for (turn, report) in
        [(ClaimState::Working, Report::Staged), (ClaimState::Verifying, Report::Verified)]
    {
        has_its_turn(site, turn).await;
        let (name, report) = (other.clone(), report.into());
        let request = ReportClaimRequest { name, report, ..Default::default() };
        site.mesh.claims().report_claim(request).await.unwrap();
    }
    pool.runs("v2").await;
    site.release("upgrade", "the end of the roll", |status| status.roll.is_none()).await;
    site.ready("upgrade").await;
    assert_each_node_had_one_window(&pool, 2, 1);
    assert_eq!(pool.history().most_disrupted, 2);
}

pub async fn a_renamed_driver_leaves_node_by_node(site: &Site) {
    let pool = Pool::start(site, "rename", 3, 1).await;
    let old = pool.sets().await.remove(0);
    site.edit("rename", json!({"set": {"name": "renamed", "tag": "v2"}})).await;
    site.api.goes(&format!("DaemonSet rename/{}", name_of(&old))).await;
    pool.runs("v2").await;
    site.ready("rename").await;
    // The new pod is restarted too, as the old one may unload its modules when it ends.
    assert_each_node_had_one_window(&pool, 1, 2);
}

/// Needs a service that gives a new driver little time.
pub async fn a_bad_driver_halts(site: &Site) {
    let pool = Pool::start(site, "halt", 3, 1).await;
    site.edit("halt", json!({"set": {"tag": BAD_TAG}})).await;
    site.release("halt", "a halt", |status| status.roll.as_ref().is_some_and(|it| it.halted)).await;
    let [victim] = &pool.history().losses[..] else { panic!("{:?}", pool.history()) };
    site.condition("halt", "Errored", "FailedToDeployChart", victim).await;
    assert_eq!(pool.history().losses.len(), 1);

    // Going back touches no node but the one.
    site.edit("halt", json!({"set": {"tag": "v1"}})).await;
    pool.runs("v1").await;
    site.ready("halt").await;
    let history = pool.history();
    assert_eq!(history.losses, [victim.as_str(); 2]);
    assert_eq!(history.most_disrupted, 1);
}
