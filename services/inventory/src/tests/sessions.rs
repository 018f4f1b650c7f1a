use rackwright_proto::inventory::v1::HostSpec;
use rackwright_sim::{Fault, Rack, RackOptions};

use super::rig::*;

#[tokio::test]
async fn crashes_take_no_session_slots() {
    let (rack, mut rig) = (rack().await, Rig::start("--poll-interval 100ms").await);
    let server = rack.host(0);
    let crash = async |rig: &mut Rig| {
        rig.kill().await;
        let requests = server.counts().requests;
        rig.revive().await;
        until("some polls", || server.counts().requests > requests + 4).await;
        (server.counts().logins, server.status().open_sessions)
    };
    rig.enrol(server).await;
    for _ in 0..2 {
        assert_eq!(crash(&mut rig).await, (1, 1));
    }

    rig.kill().await;
    server.expire_sessions();
    rig.revive().await;
    until("another login", || server.counts().logins == 2).await;
    let requests = server.counts().requests;
    until("its use", || server.counts().requests > requests).await;
    assert_eq!(crash(&mut rig).await, (2, 1));

    rig.delete_host("host").await;
    until("the logout", || server.status().open_sessions == 0).await;
    assert_eq!(server.counts().failed_logins, 0);
}

#[tokio::test]
async fn a_session_that_a_crash_has_orphaned_is_ended() {
    let rack = Rack::start(RackOptions { tls: true, ..RackOptions::default() }).await.unwrap();
    let (server, mut rig) = (rack.host(0), Rig::start("").await);
    let mut spec = spec_of(server);
    spec.bmc.as_mut().unwrap().disable_certificate_verification = true;
    rig.apply_login("login", server).await;
    rig.apply_host("host", spec.clone()).await;
    rig.settled("host").await;

    // The logout that a detachment brings must not arrive.
    server.inject(Fault::Hang);
    let requests = server.counts().requests;
    rig.apply_host("host", HostSpec { detach: Some(Default::default()), ..spec }).await;
    until("a request", || server.counts().requests > requests).await;
    rig.kill().await;
    server.clear(Fault::Hang);
    assert_eq!(server.status().open_sessions, 1);
    rig.revive().await;
    until("the logout", || server.status().open_sessions == 0).await;
    assert_eq!(server.counts().logins, 1);
}
