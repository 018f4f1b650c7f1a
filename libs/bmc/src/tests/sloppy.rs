//! BMCs that bend the protocol.

use serde_json::Value;

use super::assert_fails;
use super::fake::*;
use crate::AuthMethod;
use crate::ErrorKind::Refused;

#[tokio::test]
async fn a_final_slash_is_put_as_the_bmc_lists_it() {
    for (typed, listed) in [("/systems/1/", SYSTEM), (SYSTEM, "/systems/1/")] {
        let bmc = Bmc::start().await;
        bmc.edit("/systems", collection(&["/systems/10", listed]));
        bmc.on("GET", SYSTEM, move |call, _| {
            (call.slash != listed.ends_with('/')).then(|| answer(404, Value::Null))
        });
        let system = bmc.system_with(settings(), Some(typed));
        for _ in 0..2 {
            assert_eq!(system.read().await.unwrap().path, SYSTEM);
        }
        assert_eq!(bmc.calls("GET", SYSTEM).len(), 3);
    }
}

#[tokio::test]
async fn a_byte_order_mark_is_ignored() {
    let bmc = Bmc::start().await;
    bmc.rule(|call, state| {
        let document = &state.documents[&call.path];
        document.is_object().then(|| Answer::new(format!("\u{feff}{document}").into()))
    });
    let system = bmc.system();
    system.read().await.unwrap();
    assert_eq!(system.inventory().await.unwrap().disks.len(), 1);
}

#[tokio::test]
async fn the_root_may_answer_only_without_its_slash() {
    let bmc = Bmc::start().await;
    bmc.on("GET", ROOT, |call, _| call.slash.then(|| answer(404, Value::Null)));
    assert_eq!(bmc.system().probe().await.unwrap().bmc.redfish_version, "1.15.0");
}

#[tokio::test]
async fn a_broken_session_service_gives_way_to_basic_authentication() {
    let bmc = Bmc::start().await;
    bmc.on("POST", SESSIONS, |_, _| Some(answer(500, Value::Null)));
    let connector = crate::Connector::new(settings()).unwrap();
    let wrong = system_at(&connector, &bmc.endpoint, None, "wrong", crate::Trust::Verify);
    for _ in 0..2 {
        assert_fails(wrong.read().await, Refused, "user name or password");
    }
    assert_eq!(bmc.calls("GET", "/systems").len(), 1);
    assert_eq!(bmc.system().probe().await.unwrap().bmc.auth_method, AuthMethod::Basic);
}
