//! Cordons and evictions on a real API server.

use rackwright_proto::maintenance::v1::{ClaimState, Drain, DrainOptions};
use serde_json::{Value, json};

use super::fleet::{Fleet, create, get, node, pod, pod_names, start_pod};
use crate::support::{Cluster, tool};

async fn is_cordoned(cluster: &Cluster, node: &str) -> bool {
    get(cluster, &format!("node {node}")).await["spec"]["unschedulable"] == true
}

fn budget(name: &str) -> Value {
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec})
}

async fn a_disruption_budget_holds_a_drain_until_it_allows_it(fleet: &Fleet) {
    let home = &*fleet.home;
    let flags =
        ["--secure-port=0", "--leader-elect=false", "--controllers=disruption", "--kubeconfig"];
    let _controller = tool("kube-controller-manager", flags).arg(home.kubeconfig("admin")).spawn();
    let (mut db, mut replica) = (pod("db", "a"), pod("replica", "b"));
    db["spec"]["terminationGracePeriodSeconds"] = json!(600);
    replica["metadata"]["labels"]["app"] = json!("db");

    create(home, &[node("a"), node("b"), db, replica, budget("quorum")]).await;
    create(home, &[pod("web", "a")]).await;
    start_pod(home, "db").await;
    home.kubectl("wait pdb/quorum --for=jsonpath={.status.currentHealthy}=1 --timeout=100s")
        .succeeds()
        .await;

    // Only now: when a pod changes, the controller updates just one of its budgets.
    create(home, &[budget("twin")]).await;
    let claim = fleet.claim("kernel", "a", Drain::default()).await;
    let several = "pod default/db cannot be evicted under several PodDisruptionBudgets: \
                   default/quorum, default/twin";
    fleet.until_told(&claim, several).await;
    home.kubectl("delete pdb twin").succeeds().await;
    fleet.until_told(&claim, "pod default/db is held by PodDisruptionBudget default/quorum").await;
    assert!(is_cordoned(home, "a").await);
    assert_eq!(pod_names(home).await, "db replica");
    let metrics = home.kubectl("get --raw /metrics").succeeds().await;
    let is_refusal = |line: &str| line.contains(r#"code="429""#) && line.contains(r#""eviction""#);
    assert!(metrics.lines().any(is_refusal));

    start_pod(home, "replica").await;
    fleet.until_told(&claim, "waiting for 1 evicted pods to go: default/db").await;
    home.kubectl("delete pod db --force").succeeds().await;
    fleet.finish(&claim).await;
    assert!(!is_cordoned(home, "a").await);
}

/// They share a cluster, which is slow to start.
#[tokio::test]
async fn drains_keep_to_disruption_budgets_to_kubectls_rules_and_to_their_own_cordons() {
    let fleet = Fleet::start().await;
    a_disruption_budget_holds_a_drain_until_it_allows_it(&fleet).await;
    fleet.home.kubectl("delete pdb/quorum pod/replica node/b").succeeds().await;
    kubectls_rules_hold(&fleet).await;
    anothers_cordon_stays(&fleet).await;
    a_deleted_node_frees_its_slot(&fleet).await;
}

async fn kubectls_rules_hold(fleet: &Fleet) {
    let home = &*fleet.home;
    let [web, mut bare, mut cache, mut daemon, mut mirror] =
        ["web", "bare", "cache", "daemon", "mirror"].map(|name| pod(name, "a"));
    let labels = json!({"app": "daemon"});
    let template = json!({"metadata": {"labels": labels}, "spec": web["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "daemon"}, "spec": spec});
    create(home, &[set]).await;
    let uid = &get(home, "daemonset daemon").await["metadata"]["uid"];
    daemon["metadata"]["ownerReferences"][0] = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "daemon", "uid": uid, "controller": true});
    bare["metadata"]["ownerReferences"] = json!([]);
    cache["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    cache["spec"]["terminationGracePeriodSeconds"] = json!(600);
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    create(home, &[web, bare, cache, daemon, mirror]).await;

    let careful = fleet.claim("careful", "a", Drain::default()).await;
    let blockers = "pod default/bare has no controller, and force is not set; \
                    pod default/cache has an emptyDir volume, and deleting its data is not allowed";
    fleet.until_told(&careful, blockers).await;
    assert_eq!(pod_names(home).await, "bare cache daemon mirror web");

    // With no kubelet, only a grace period of zero makes a pod go.
    let options = Some(DrainOptions {
        force: true,
        delete_empty_dir_data: true,
        grace_period: Some(Default::default()),
        ..DrainOptions::default()
    });
    let bold = fleet.claim("bold", "a", Drain { options, ..Drain::default() }).await;
    fleet.until(&careful, ClaimState::Working).await;
    assert_eq!(pod_names(home).await, "daemon mirror");
    tokio::join!(fleet.finish(&careful), fleet.finish(&bold));
    assert!(!is_cordoned(home, "a").await);
}

async fn anothers_cordon_stays(fleet: &Fleet) {
    let home = &*fleet.home;
    home.kubectl("cordon a").succeeds().await;
    fleet.finish(&fleet.claim("second", "a", Drain::default()).await).await;
    assert!(is_cordoned(home, "a").await);

    home.kubectl("uncordon a").succeeds().await;
    let claim = fleet.claim("first", "a", Drain::default()).await;
    fleet.until(&claim, ClaimState::Working).await;
    assert!(is_cordoned(home, "a").await);
    home.kubectl("uncordon a").succeeds().await;
    home.kubectl("cordon a").succeeds().await;
    fleet.finish(&claim).await;
    assert!(is_cordoned(home, "a").await);
    assert_eq!(get(home, "node a").await["metadata"]["annotations"], Value::Null);
    home.kubectl("uncordon a").succeeds().await;
}

async fn a_deleted_node_frees_its_slot(fleet: &Fleet) {
    create(&fleet.home, &[node("b")]).await;
    let holder = fleet.claim("holder", "a", Drain::default()).await;
    fleet.until(&holder, ClaimState::Working).await;
    let next = fleet.claim("next", "b", Drain::default()).await;
    fleet.until(&next, ClaimState::Queued).await;
    fleet.home.kubectl("delete node a").succeeds().await;
    assert_eq!(fleet.until(&holder, ClaimState::Failed).await.message, "the node was deleted");
    fleet.finish(&next).await;
}
