//! `kill -9` at each step of provisioning.

use futures::future::join_all;
use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::RedfishWrite::{EjectMedia, InsertMedia, PowerOff, PowerOn, SetBoot};
use rackwright_sim::{HoldPoint, RedfishWrite, Running, Server};

use crate::support::{DEADLINE, Lab, Mesh, Part};

/// The writes of one provisioning, in order, for a host that starts powered on. `None` is the disk's.
const WRITES: [Option<RedfishWrite>; 9] = [
    Some(PowerOff),
    Some(InsertMedia),
    Some(SetBoot),
    Some(PowerOn),
    None,
    Some(PowerOff),
    Some(EjectMedia),
    Some(SetBoot),
    Some(PowerOn),
];

const BOOTS_AGENT: usize = 3;

/// One provisioning in which the services are killed at every write.
async fn provision_through_kills(point: fn(RedfishWrite) -> HoldPoint) {
    let lab = Lab::start(1).await;
    let server = lab.rack.host(0);
    let mut mesh = Mesh::builder().separate().tls().boot_image(&lab).start().await;
    let manifests = server.manifests() + "  inspectionMode: disabled\n";
    mesh.apply(&manifests).await;
    mesh.wait_for("host-0", |status| status.powered_on && status.activity.is_none()).await;

    let hold_at =
        |write: Option<RedfishWrite>| server.hold(write.map_or(HoldPoint::DiskWrite, point));
    let mut hold = Some(hold_at(WRITES[0]));
    mesh.apply(&(manifests + &lab.image_yaml())).await;
    for (step, write) in WRITES.iter().enumerate() {
        let held = hold.take().unwrap();
        held.reached(DEADLINE).await.unwrap_or_else(|_| panic!("write {step} never came"));
        mesh.process(Part::Inventory).kill();
        // Firmware that finds no ISO boots something else, which only the boot timeout would mend.
        let booting = step == BOOTS_AGENT;
        if !booting {
            mesh.process(Part::Image).kill();
        }
        hold = WRITES.get(step + 1).copied().map(hold_at);
        // A request is lost with its sender. The agent, which was not killed, goes on.
        if write.is_some() {
            held.discard()
        } else {
            held.release()
        }
        if !booting {
            mesh.process(Part::Image).restart().await;
        }
        mesh.process(Part::Inventory).restart().await;
    }

    mesh.wait_for_state("host-0", HostState::Provisioned).await;
    assert_installed_once(&lab, server).await;
    assert_eq!(server.counts().boots, 3, "once when enrolled, once the agent, once the image");
    assert_eq!(lab.files.downloads(Lab::IMAGE_FILE), 1);
}

async fn assert_installed_once(lab: &Lab, server: &Server) {
    server.wait_until(DEADLINE, |status| status.running == Running::OperatingSystem).await.unwrap();
    assert!(server.disk(0).holds(&lab.image).unwrap());
    let counts = server.counts();
    assert_eq!(
        (counts.disk_writes, counts.image_writes, counts.agent_boots),
        (1, 1, 1),
        "{}",
        server.name()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_before_each_write_resumes() {
    provision_through_kills(HoldPoint::Before).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_after_each_write_repeats_none() {
    provision_through_kills(HoldPoint::After).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_ends_while_inventory_is_dead_is_not_repeated() {
    let lab = Lab::start(3).await;
    let mut mesh = Mesh::builder().separate().boot_image(&lab).start().await;
    let holds: Vec<_> =
        lab.rack.hosts().iter().map(|server| server.hold(HoldPoint::DiskWrite)).collect();
    mesh.apply(&lab.manifests_with_image()).await;
    join_all(holds.iter().map(async |hold| hold.reached(DEADLINE).await.unwrap())).await;

    mesh.process(Part::Inventory).kill();
    drop(holds);
    for server in lab.rack.hosts() {
        server.wait_until(DEADLINE, |status| status.counts.image_writes == 1).await.unwrap();
    }
    mesh.process(Part::Inventory).restart().await;
    for server in lab.rack.hosts() {
        mesh.wait_for_state(&server.name(), HostState::Provisioned).await;
        assert_installed_once(&lab, server).await;
    }
}
