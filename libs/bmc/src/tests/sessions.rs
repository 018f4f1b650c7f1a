use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use super::fake::*;
use super::{assert_fails, eventually};
use crate::ErrorKind::{Busy, Unauthorized, Unsupported};
use crate::{AuthMethod, Connector, Settings, System, Trust};

fn open(connector: &Connector, bmc: &Bmc, password: &str) -> System {
    system_at(connector, &bmc.endpoint, Some(SYSTEM), password, Trust::Verify)
}

#[tokio::test]
async fn systems_share_one_session_until_the_last_is_closed() {
    let (bmc, connector) = (Bmc::start().await, Connector::new(settings()).unwrap());
    let mut systems: Vec<_> = (0..10).map(|_| open(&connector, &bmc, PASSWORD)).collect();
    assert!(join_all(systems.iter().map(System::read)).await.iter().all(Result::is_ok));
    assert_eq!(bmc.requests(), 2 + 10, "the root, a login, and one request for each read");
    let last = systems.pop().unwrap();
    join_all(systems.into_iter().map(System::close)).await;
    assert_eq!(bmc.state().sessions.len(), 1);
    last.close().await;
    assert!(bmc.state().sessions.is_empty());
}

#[tokio::test]
async fn dropping_a_system_logs_out() {
    let bmc = Bmc::start().await;
    bmc.system().read().await.unwrap();
    eventually(async || bmc.state().sessions.is_empty()).await;
}

#[tokio::test]
async fn close_all_is_not_held_up_by_a_dead_bmc() {
    let (alive, dead) = (Bmc::start().await, Bmc::start().await);
    let forever = Duration::from_secs(86400);
    let settings = Settings {
        close_timeout: Duration::from_millis(200),
        request_timeout: forever,
        ..settings()
    };
    let connector = Connector::new(settings).unwrap();
    let systems = [open(&connector, &dead, PASSWORD), open(&connector, &alive, PASSWORD)];
    assert!(join_all(systems.iter().map(System::read)).await.iter().all(Result::is_ok));
    dead.rule(|_, _| Some(hang()));
    connector.close_all().await;
    eventually(async || alive.state().sessions.is_empty()).await;
}

#[tokio::test]
async fn a_lost_session_is_replaced_once_for_everyone() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    system.read().await.unwrap();
    bmc.state().sessions.clear();
    assert!(join_all((0..5).map(|_| system.read())).await.iter().all(Result::is_ok));
    assert_eq!(bmc.calls("POST", SESSIONS).len(), 2);
}

#[tokio::test]
async fn endless_401s_leak_no_sessions() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    system.read().await.unwrap();
    bmc.on("GET", SYSTEM, |_, _| Some(answer(401, Value::Null)));
    for _ in 0..3 {
        assert_fails(system.read().await, Unauthorized, "accepts the login");
    }
    assert_eq!(bmc.state().sessions.len(), 1);
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_even_by_new_handles() {
    let (bmc, connector) = (Bmc::start().await, Connector::new(settings()).unwrap());
    for _ in 0..3 {
        let system = open(&connector, &bmc, "wrong");
        assert_fails(system.read().await, Unauthorized, "refused the user name or password");
        system.close().await;
    }
    assert_eq!(bmc.calls("POST", SESSIONS).len(), 1);
    open(&connector, &bmc, PASSWORD).read().await.unwrap();
}

#[tokio::test]
async fn a_refused_password_is_tried_again_later() {
    let bmc = Bmc::start().await;
    bmc.script("POST", SESSIONS, [fault(400, "UnauthorizedLoginAttempt", &[])]);
    let system =
        bmc.system_with(Settings { login_backoff: Duration::from_millis(20), ..settings() }, None);
    assert_fails(system.read().await, Unauthorized, "password");
    eventually(async || system.read().await.is_ok()).await;
}

#[tokio::test]
async fn basic_is_used_without_a_session_service() {
    let (bmc, connector) = (Bmc::start().await, Connector::new(settings()).unwrap());
    bmc.on("POST", SESSIONS, |_, _| Some(answer(404, Value::Null)));
    let wrong = open(&connector, &bmc, "wrong");
    for _ in 0..3 {
        assert_fails(wrong.read().await, Unauthorized, "password");
    }
    assert_eq!(bmc.calls("GET", SYSTEM).len(), 1);
    assert_eq!(bmc.system().probe().await.unwrap().bmc.auth_method, AuthMethod::Basic);
}

#[tokio::test]
async fn a_root_behind_a_login_is_read_with_basic() {
    let bmc = Bmc::start().await;
    bmc.on("GET", ROOT, |call, _| {
        call.header("authorization").is_none().then(|| answer(401, Value::Null))
    });
    bmc.system().read().await.unwrap();
}

#[tokio::test]
async fn a_session_that_needs_a_password_change_is_given_back() {
    let bmc = Bmc::start().await;
    bmc.on("POST", SESSIONS, |call, state| {
        let message =
            json!({"@Message.ExtendedInfo": [{"MessageId": "Base.1.5.PasswordChangeRequired"}]});
        Some(state.behave(call).map(|_| message.to_string().into()))
    });
    assert_fails(bmc.system().read().await, Unauthorized, "PasswordChangeRequired");
    assert!(bmc.state().sessions.is_empty());
}

#[tokio::test]
async fn a_403_is_no_reason_to_log_in_again() {
    let bmc = Bmc::start().await;
    bmc.script(
        "GET",
        SYSTEM,
        [fault(403, "OemLicenseNotPassed", &[]), fault(403, "InsufficientPrivilege", &[])],
    );
    let system = bmc.system();
    assert_fails(system.read().await, Unsupported, "licence");
    assert_fails(system.read().await, Unauthorized, "privilege");
    assert_eq!(bmc.calls("POST", SESSIONS).len(), 1);
}

#[tokio::test]
async fn full_session_slots_give_way_to_basic_authentication() {
    let bmc = Bmc::start().await;
    bmc.script("POST", SESSIONS, [fault(503, "SessionLimitExceeded", &[])]);
    bmc.system().read().await.unwrap();
    assert_eq!(bmc.calls("POST", SESSIONS).len(), 1);
}

#[tokio::test]
async fn full_session_slots_are_otherwise_left_alone_for_a_while() {
    let bmc = Bmc::start().await;
    bmc.script("GET", "/systems", [fault(503, "RAC0218", &[])]);
    bmc.script("POST", SESSIONS, [fault(503, "RAC0218", &[])]);
    let system =
        bmc.system_with(Settings { busy_pause: Duration::from_secs(3600), ..settings() }, None);
    for _ in 0..2 {
        assert_fails(system.read().await, Busy, "session slots");
    }
    assert_eq!(bmc.calls("POST", SESSIONS).len(), 1);
}

#[tokio::test]
async fn hpe_gets_a_second_chance_after_a_401() {
    let bmc = Bmc::made_by("HPE").await;
    bmc.script("POST", SESSIONS, [answer(401, Value::Null)]);
    bmc.script("GET", SYSTEM, [answer(401, Value::Null)]);
    let system = bmc.system();
    system.read().await.unwrap();
    assert_eq!((bmc.calls("POST", SESSIONS).len(), bmc.calls("GET", SYSTEM).len()), (2, 2));
}

#[tokio::test]
async fn a_session_named_by_another_origin_is_deleted_at_ours() {
    let (bmc, other) = (Bmc::start().await, Bmc::start().await);
    let elsewhere = other.endpoint.clone();
    bmc.on("POST", SESSIONS, move |call, state| {
        let created = state.behave(call);
        let location = format!("{elsewhere}{}", created.headers()["location"].to_str().unwrap());
        Some(with_header(created, "location", &location))
    });
    let system = bmc.system();
    system.read().await.unwrap();
    system.close().await;
    assert_eq!((bmc.state().sessions.len(), other.requests()), (0, 0));
}

#[tokio::test]
async fn errors_quote_neither_password_nor_token() {
    let bmc = Bmc::start().await;
    bmc.on("GET", SYSTEM, |call, _| {
        let text =
            format!("{PASSWORD}\n{}{}", call.header("x-auth-token").unwrap(), " long".repeat(9999));
        Some(answer(400, json!({"error": {"message": text}})))
    });
    let error = bmc.system().read().await.unwrap_err();
    let (line, all) = (error.to_string(), format!("{error:?}"));
    assert!(line.contains("[hidden] [hidden] long") && line.len() < 400, "{line}");
    assert!(!all.contains(PASSWORD) && !all.contains("token-"), "{all}");
}
