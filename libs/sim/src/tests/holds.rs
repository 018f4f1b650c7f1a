use super::*;
use crate::HoldPoint::{After, Before};
use crate::Power;
use crate::RedfishWrite::{PowerOff, PowerOn};

#[tokio::test]
async fn a_write_held_before_takes_effect_though_its_sender_died() {
    let (_rack, bmc) = plain_rack().await;
    let hold = bmc.server.hold(Before(PowerOn));
    let sender = tokio::spawn(bmc.reset_request("On").send());
    hold.reached(LIMIT).await.unwrap();
    sender.abort();
    assert_eq!(bmc.get("").await.body["PowerState"], "Off");
    hold.release();
    bmc.until(|status| status.power == Power::On).await;
}

#[tokio::test]
async fn a_discarded_write_is_lost_and_the_next_one_passes() {
    let (_rack, bmc) = plain_rack().await;
    let hold = bmc.server.hold(Before(PowerOn));
    let sender = tokio::spawn(bmc.reset_request("On").send());
    hold.reached(LIMIT).await.unwrap();
    hold.discard();
    assert!(sender.await.unwrap().is_err());
    assert_eq!(bmc.server.counts().boots, 0);
    assert_eq!(bmc.boot("On").await.counts.boots, 1);
}

#[tokio::test]
async fn a_write_held_after_has_its_effect_but_no_answer() {
    let (_rack, bmc) = plain_rack().await;
    drop(bmc.server.hold(After(PowerOff)));
    let hold = bmc.server.hold(After(PowerOff));
    bmc.boot("On").await;
    let sender = tokio::spawn(bmc.reset_request("ForceOff").send());
    hold.reached(LIMIT).await.unwrap();
    assert_eq!(bmc.get("").await.body["PowerState"], "Off");
    assert!(!sender.is_finished());
    hold.release();
    assert_eq!(sender.await.unwrap().unwrap().status(), 204);
}

#[tokio::test]
async fn a_wait_in_vain_tells_how_the_server_is() {
    let (rack, _) = plain_rack().await;
    let result = rack.host(1).wait_until(Duration::ZERO, |status| status.power == Power::On).await;
    let error = result.unwrap_err().to_string();
    assert!(error.starts_with("host-1 did not") && error.contains("power: Off"), "{error}");
}
