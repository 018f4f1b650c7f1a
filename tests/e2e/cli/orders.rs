//! `power` and `retry`.

use rackwright_proto::inventory::v1::{HostState, Step};
use rackwright_sim::{Fault, Power};

use super::{assert_mentions, provisioned, words};
use crate::support::{Lab, Mesh, Part};

#[tokio::test]
async fn power_returns_once_the_server_has_obeyed() {
    let (lab, mesh) = provisioned().await;
    let server = lab.rack.host(0);
    let boots = server.counts().boots;
    for (order, power, more_boots) in [
        ("off", Power::Off, 0),
        ("on", Power::On, 1),
        ("reboot", Power::On, 2),
        ("reboot --hard", Power::On, 3),
    ] {
        mesh.cli(["power"]).args(words(order)).args(["host-0", "--wait"]).succeeds().await;
        assert_eq!(
            (server.status().power, server.counts().boots),
            (power, boots + more_boots),
            "{order}"
        );
    }
    assert_mentions(
        &mesh.cli(words("power off host-0 --hard")).fails().await,
        &["only for a reboot"],
    );
    assert_mentions(&mesh.cli(words("power on nope")).fails().await, &["nope not found"]);
}

#[tokio::test]
async fn retry_ends_a_back_off() {
    let lab = Lab::start(1).await;
    let patient = words("--first-backoff 1h --longest-backoff 1h");
    let mesh = Mesh::builder().flags(Part::Inventory, patient).start().await;
    lab.rack.inject(Fault::Html);
    mesh.apply(&lab.rack.manifests()).await;
    mesh.wait_for("host-0", |status| {
        status.activity.as_ref().is_some_and(|it| it.step() == Step::BackingOff)
    })
    .await;

    lab.rack.clear(Fault::Html);
    mesh.cli(words("retry bmh/host-0")).succeeds().await;
    mesh.wait_for_state("host-0", HostState::Available).await;
}
