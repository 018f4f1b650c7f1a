//! The kind `rollout` and the command of that name.

use super::{assert_mentions, words};
use crate::support::{Mesh, rackwright};

const ROLLOUT: &str = "
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata: {name: spring}
spec:
  selector: {matchLabels: {rack: absent}}
  reboot: true
  strategy: {waveSize: 10%, soak: 1m}
";

#[tokio::test]
async fn a_rollout_is_applied_shown_steered_and_deleted() {
    let check = rackwright(words("check -f -")).stdin(ROLLOUT.replace("1m", "soon")).fails().await;
    assert_mentions(&check, &["Rollout spring", "spec.strategy.soak"]);

    let mesh = Mesh::builder().start().await;
    let run = async |line: &str| mesh.cli(words(line)).succeeds().await;
    assert_eq!(mesh.apply(ROLLOUT).await.trim(), "rollout.rackwright.io/spring created");
    run("wait rollout spring --for=state=blocked --timeout=2m").await;
    assert_mentions(&run("get rollouts -n elsewhere").await, &["SKIPPED", "spring", "blocked"]);
    assert_mentions(&mesh.apply(&run("get rollout spring -o yaml").await).await, &["unchanged"]);
    assert_mentions(&run("describe rollout spring").await, &["waveSize", "10%", "blocked"]);

    run("rollout pause spring --reason=lunch --actor=ann").await;
    assert_mentions(&run("rollout status spring").await, &["pause", "lunch", "ann"]);
    run("rollout retry spring").await;
    assert!(!run("rollout status spring").await.contains("lunch"));
    run("rollout abort spring").await;
    assert_mentions(&mesh.cli(words("rollout status spring -w")).fails().await, &["was aborted"]);
    run("wait rollout spring --for=condition=Stalled --timeout=2m").await;

    mesh.cli(words("delete -f -")).stdin(ROLLOUT).succeeds().await;
    for command in ["status", "status -w", "pause"] {
        let refusal = mesh.cli(words(&format!("rollout {command} spring"))).fails().await;
        assert_mentions(&refusal, &["\"spring\" not found"]);
    }
}
