use super::*;
use crate::{Fault, Power};

#[test]
fn faults_go_by_name() {
    for &fault in Fault::ALL {
        assert_eq!(fault.to_string().parse::<Fault>().unwrap(), fault);
    }
    let error = "hung".parse::<Fault>().unwrap_err().to_string();
    assert!(error.starts_with("unknown fault \"hung\": expected one of unreachable, hang,"));
}

#[tokio::test]
async fn a_fault_strikes_one_host_or_the_rack_until_cleared() {
    let (rack, bmc) = plain_rack().await;
    let other = Bmc::of(&rack, 1);
    bmc.server.inject(Fault::Unreachable);
    assert!(bmc.reset_request("On").send().await.is_err());
    assert_eq!(other.get("").await.status, 200);
    bmc.server.clear(Fault::Unreachable);
    assert_eq!(bmc.get("").await.body["PowerState"], "Off");

    rack.inject(Fault::Unavailable);
    assert_eq!(other.get("").await.refusal(), (503, "ServiceTemporarilyUnavailable"));
    let root = Answer::of(bmc.anonymous(Method::GET, "/redfish/v1")).await;
    assert_eq!((root.status, root.header("retry-after")), (503, "1"));
    assert_eq!(Answer::of(bmc.anonymous(Method::GET, "/sim/hosts")).await.status, 200);
    rack.clear(Fault::Unavailable);
    assert_eq!(other.get("").await.status, 200);
}

#[tokio::test]
async fn a_hung_request_is_lost_when_the_fault_ends() {
    let (_rack, bmc) = plain_rack().await;
    bmc.server.inject(Fault::Hang);
    let request = tokio::spawn(bmc.reset_request("On").send());
    bmc.until(|status| status.counts.requests == 1).await;
    assert!(!request.is_finished());
    bmc.server.clear(Fault::Hang);
    assert!(request.await.unwrap().is_err());
    assert_eq!(bmc.server.status().power, Power::Off);
}

#[tokio::test]
async fn latency_keeps_one_host_waiting() {
    let (rack, bmc) = plain_rack().await;
    bmc.server.set_latency(Duration::from_secs(3600));
    let request = tokio::spawn(bmc.request(Method::GET, "").send());
    bmc.until(|status| status.counts.requests == 1).await;
    assert_eq!(Bmc::of(&rack, 1).get("").await.status, 200);
    assert!(!request.is_finished());
}

#[tokio::test]
async fn flaky_fails_every_third_request() {
    let (_rack, bmc) = rack(RackOptions { faults: vec![Fault::Flaky], ..Default::default() }).await;
    for status in [200, 200, 503, 200, 200, 503] {
        assert_eq!(bmc.get("").await.status, status);
    }
}

#[tokio::test]
async fn sessions_end_early() {
    let (_rack, bmc) = plain_rack().await;
    let login = bmc.log_in().await;
    bmc.server.expire_sessions();
    assert_eq!(bmc.in_session(&login, Method::GET, SESSIONS).await.status, 401);

    bmc.server.inject(Fault::ExpiringSessions);
    let login = bmc.log_in().await;
    for status in [200, 200, 200, 401] {
        assert_eq!(bmc.in_session(&login, Method::GET, SESSIONS).await.status, status);
    }
}

#[tokio::test]
async fn nonsense_comes_with_status_200() {
    let (_rack, bmc) = plain_rack().await;
    for fault in [Fault::Garbage, Fault::Html, Fault::Oversized] {
        bmc.server.inject(fault);
        let response = bmc.request(Method::GET, "").send().await.unwrap();
        assert_eq!(response.status(), 200);
        let body = response.bytes().await.unwrap();
        match fault {
            Fault::Oversized => assert!(body.len() > 32 << 20),
            _ => assert!(serde_json::from_slice::<Value>(&body).is_err()),
        }
        bmc.server.clear(fault);
    }
}

#[tokio::test]
async fn a_liar_accepts_and_does_nothing() {
    let faults = vec![Fault::LiesAboutPower, Fault::LiesAboutBoot, Fault::LiesAboutMedia];
    let (_rack, bmc) = rack(RackOptions { faults, ..RackOptions::default() }).await;
    let (_files, url) = serve_iso(vec![7; 10]).await;
    let before = bmc.get("?$expand=.($levels=2)").await.body;
    assert_eq!(bmc.boot_from(&url).await.power, Power::Off);
    assert_eq!(bmc.get("?$expand=.($levels=2)").await.body, before);
}

#[tokio::test]
async fn only_force_stops_a_system_that_ignores_shutdown() {
    let (_rack, bmc) = plain_rack().await;
    bmc.server.inject(Fault::IgnoresShutdown);
    for (kind, power) in
        [("On", Power::On), ("GracefulShutdown", Power::On), ("ForceOff", Power::Off)]
    {
        assert_eq!(bmc.boot(kind).await.power, power);
    }
}
