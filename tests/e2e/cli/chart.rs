//! The chart kinds, with no Kubernetes.

use serde_json::json;

use super::{assert_mentions, words};
use crate::support::{Mesh, rackwright};

const MANIFESTS: &str = "
apiVersion: sro.openshift.io/v1beta1
kind: SpecialResource
metadata: {name: gpu}
spec:
  namespace: gpu
  chart:
    name: driver
    version: 1.0.0
    repository: {name: own, url: 'cm://gpu/charts', username: reader, password: hunter2}
---
apiVersion: sro.openshift.io/v1beta1
kind: SpecialResourceModule
metadata: {name: hub}
spec:
  namespace: hub
  chart: {name: builds, version: 1.0.0, repository: {name: own, url: 'cm://hub/charts'}}
  watch: [{apiVersion: v1, kind: ConfigMap, name: versions, namespace: hub, path: $.data.version}]
---
apiVersion: sro.openshift.io/v1beta1
kind: PreflightValidation
metadata: {name: next}
spec: {updateImage: 'registry.example/release:4.11.0'}
";

#[tokio::test]
async fn without_a_cluster_the_kinds_are_kept_and_say_that_they_need_one() {
    let mesh = Mesh::builder().separate().chart().tls().start().await;
    let run = |line| mesh.chart_cli(words(line));
    assert_mentions(&mesh.cli(words("get sr")).fails().await, &["at the chart service"]);
    for effect in [" created\n", " unchanged\n"] {
        assert_eq!(run("apply -f -").stdin(MANIFESTS).succeeds().await.matches(effect).count(), 3);
    }

    run("wait sr gpu --for=condition=Errored").succeeds().await;
    run("wait srm hub --for=state=errored -n elsewhere").succeeds().await;
    assert_mentions(&run("get specialresources").succeeds().await, &["driver", "errored"]);
    let described = run("describe sr gpu").succeeds().await;
    assert_mentions(&described, &["cm://gpu/charts", "errored: ", "cluster"]);
    assert_mentions(&run("describe pv next").succeeds().await, &["release:4.11.0"]);
    let printed = run("get sr,srm,pv -o yaml").succeeds().await;
    assert_mentions(&printed, &["kind: SpecialResourceModule", "kind: PreflightValidation"]);
    assert!(!(printed + &described + &mesh.logs()).contains("hunter2"));
    assert_mentions(&run("preflight --kernel 6.8.0").fails().await, &["cluster"]);

    run("delete -f -").stdin(MANIFESTS).succeeds().await;
    assert_eq!(run("get sr,srm,pv -o json").json().await["items"], json!([]));
}

#[tokio::test]
async fn preflight_takes_a_kernel_or_an_image() {
    for line in ["preflight", "preflight --kernel 6.8 --image a", "preflight --image a --os rhel9"]
    {
        assert_mentions(&rackwright(words(line)).exits_with(2).await.stderr, &["--image"]);
    }
}
