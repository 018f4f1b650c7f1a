//! The command line, as a user runs it.

mod apply;
mod chart;
mod check;
mod delete;
mod doctor;
mod firmware;
mod grpcurl;
mod launchers;
mod leftovers;
mod machine;
mod orders;
mod plan;
mod probe;
mod reading;
mod rollout;
mod smaller_kinds;
mod sriov;

use rackwright_proto::inventory::v1::HostState;

use crate::support::{Lab, Mesh};

/// A host with no BMC, on which the services have nothing to do. It ends inside `spec`.
fn unmanaged(name: &str) -> String {
    format!(
        "---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: {name}
spec:
  online: false
"
    )
}

async fn available(hosts: usize) -> (Lab, Mesh) {
    let (lab, mesh) = (Lab::start(hosts).await, Mesh::builder().start().await);
    mesh.apply(&lab.rack.manifests()).await;
    mesh.cli(words("wait hosts --all --for=state=available --timeout 2m")).succeeds().await;
    (lab, mesh)
}

async fn provisioned() -> (Lab, Mesh) {
    let lab = Lab::start(1).await;
    let mesh = Mesh::builder().boot_image(&lab).start().await;
    mesh.apply(&lab.manifests_with_image()).await;
    mesh.wait_for_state("host-0", HostState::Provisioned).await;
    (lab, mesh)
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
