//! Discovery, retries, redirects, limits and telemetry.

use std::sync::Arc;

use axum::body::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{Busy, NotFound, Protocol};
use crate::{Health, Power, Reading, Reset};

#[tokio::test]
async fn the_one_host_is_found_among_its_accessories() {
    let bmc = Bmc::start().await;
    bmc.edit("/systems", collection(&["/systems/HGX_Baseboard_0", "/systems/card", SYSTEM]));
    bmc.edit("/systems/card", json!({"Id": "card"}));
    bmc.on("GET", "/systems/HGX_Baseboard_0", |_, _| Some(answer(503, Value::Null)));
    let expected = Reading { path: SYSTEM.into(), power: Power::Off, health: Some(Health::Ok) };
    assert_eq!(bmc.system_with(settings(), None).read().await.unwrap(), expected);
}

#[tokio::test]
async fn among_several_hosts_none_is_guessed() {
    let bmc = Bmc::start().await;
    bmc.edit("/systems", collection(&[SYSTEM, "/systems/2"]));
    bmc.edit("/systems/2", bmc.document(SYSTEM));
    let result = bmc.system_with(settings(), None).read().await;
    assert_fails(result, NotFound, "must name one: /systems/1, /systems/2");
    let overview = bmc.system_with(settings(), None).overview().await.unwrap();
    assert_eq!(overview.redfish_version, "1.15.0");
    assert_eq!(overview.systems, [SYSTEM, "/systems/2"]);
}

#[tokio::test]
async fn a_wrong_path_is_answered_with_the_right_ones() {
    let bmc = Bmc::start().await;
    bmc.edit("/manager", json!({"@odata.type": "#Manager.v1_0_0.Manager", "PowerState": "On"}));
    for path in ["/systems/7", "/systems", "/manager"] {
        let result = bmc.system_with(settings(), Some(path)).read().await;
        assert_fails(result, NotFound, &format!("no system {path}; it has /systems/1"));
    }
}

#[tokio::test]
async fn what_is_not_redfish_never_sees_the_password() {
    for root in [
        Answer::new("<html>Welcome</html>".into()),
        answer(404, Value::Null),
        answer(200, json!({"a": 1})),
        answer(200, json!([])),
    ] {
        let bmc = Bmc::start().await;
        let spellings = if root.status() == 404 { 2 } else { 1 };
        bmc.script("GET", ROOT, [root, answer(404, Value::Null)]);
        assert_fails(bmc.system().read().await, Protocol, "Redfish");
        assert_eq!(bmc.requests(), spellings);
    }
}

#[tokio::test]
async fn reads_are_retried_within_limits() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    bmc.script("GET", ROOT, [answer(502, Value::Null)]);
    system.read().await.unwrap();
    bmc.script(
        "GET",
        SYSTEM,
        [
            hang_up(),
            answer(500, Value::Null),
            with_header(answer(429, Value::Null), "retry-after", "0"),
        ],
    );
    system.read().await.unwrap();

    bmc.script("GET", SYSTEM, [with_header(answer(503, Value::Null), "retry-after", "3600")]);
    assert_fails(system.read().await, Busy, "HTTP 503");
    assert_eq!(bmc.calls("GET", SYSTEM).len(), 6);
    bmc.on("GET", SYSTEM, |_, _| Some(answer(503, Value::Null)));
    assert_fails(system.read().await, Busy, "busy or restarting");
    assert_eq!(bmc.calls("GET", SYSTEM).len(), 10);
}

#[tokio::test]
async fn redirects_are_followed_but_not_for_ever() {
    let bmc = Bmc::start().await;
    bmc.on("GET", "/old", |_, _| Some(with_header(answer(308, Value::Null), "location", SYSTEM)));
    bmc.on("GET", "/loop", |_, _| Some(with_header(answer(302, Value::Null), "location", "/loop")));
    bmc.system_with(settings(), Some("/old")).read().await.unwrap();
    assert_fails(bmc.system_with(settings(), Some("/loop")).read().await, Protocol, "without end");
}

#[tokio::test]
async fn nothing_is_sent_to_another_origin() {
    let (bmc, other) = (Bmc::start().await, Bmc::start().await);
    let elsewhere = format!("{}{RESET}", other.endpoint);
    for target in [&elsewhere, elsewhere.trim_start_matches("http:")] {
        bmc.edit(SYSTEM, json!({"Actions": {"#ComputerSystem.Reset": {"target": target}}}));
        assert_fails(bmc.system().reset(Reset::On).await, Protocol, "links to another origin");
    }
    bmc.script("POST", SESSIONS, [with_header(answer(307, Value::Null), "location", &elsewhere)]);
    assert_fails(bmc.system().read().await, Protocol, "redirects to another origin");
    assert_eq!(other.requests(), 0);
}

#[tokio::test]
async fn an_endless_reply_is_cut_off() {
    let bmc = Bmc::start().await;
    let endless = futures::stream::repeat(Ok::<_, String>(vec![b' '; 1 << 20]));
    bmc.script(
        "GET",
        SYSTEM,
        [Answer::new(Body::from_stream(endless)), Answer::new(vec![b' '; 17 << 20].into())],
    );
    for _ in 0..2 {
        assert_fails(bmc.system().read().await, Protocol, "over 16 MiB");
    }
}

#[tokio::test]
async fn the_identity_encoding_is_dropped_on_406() {
    let bmc = Bmc::start().await;
    bmc.on("GET", SYSTEM, |call, _| {
        call.header("accept-encoding").map(|_| answer(406, Value::Null))
    });
    bmc.system().read().await.unwrap();
    assert_eq!(bmc.calls("GET", SYSTEM)[0].header("accept-encoding"), Some("identity"));
}

struct SpanLog(Arc<Mutex<String>>);

impl<S: tracing::Subscriber> Layer<S> for SpanLog {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        *self.0.lock() += &format!("{} {}\n", span.metadata().name(), span.values());
    }

    fn on_record(&self, _: &Id, values: &Record<'_>, _: Context<'_, S>) {
        *self.0.lock() += &format!("{values:?}\n");
    }
}

#[tokio::test]
async fn requests_are_traced_and_counted_without_secrets() {
    let log = Arc::new(Mutex::new(String::new()));
    // Global, because tracing caches for all threads whether anyone listens to a span.
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(SpanLog(log.clone())),
    )
    .unwrap();
    let bmc = Bmc::start().await;
    let system = bmc.system();
    system.read().await.unwrap();
    system.close().await;
    let log = log.lock().clone();
    for words in ["redfish", "otel.kind", "client", "DELETE", SYSTEM, "status: 201"] {
        assert!(log.contains(words), "{words} is not in {log}");
    }
    assert!(!log.contains("token-") && !log.contains(PASSWORD));
    let metrics = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap();
    assert!(metrics.contains(r#"rackwright_bmc_requests_total{method="GET",status="2xx"}"#));
    assert!(metrics.contains(r#"rackwright_bmc_request_duration_seconds_count{method="POST"}"#));
}
