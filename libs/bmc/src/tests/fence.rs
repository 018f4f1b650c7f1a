use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;

use super::assert_fails;
use super::fake::*;
use crate::{Connector, ErrorKind, Fence, Reset, Trust};

#[tokio::test]
async fn a_fence_stops_the_repeat_of_a_write_and_no_other_system_of_the_account() {
    let (bmc, connector) = (Bmc::start().await, Connector::new(settings()).unwrap());
    let open = |it: &Connector| system_at(it, &bmc.endpoint, None, PASSWORD, Trust::Any);
    let has_lease = Arc::new(AtomicBool::new(true));
    let asked = has_lease.clone();
    let (ours, other) =
        (open(&connector.fenced(Fence::new(move || asked.load(SeqCst)))), open(&connector));
    bmc.on("POST", RESET, move |_, _| {
        has_lease.swap(false, SeqCst).then(|| answer(503, Value::Null))
    });

    let error = assert_fails(ours.reset(Reset::On).await, ErrorKind::Busy, "was not sent");
    assert!(!error.outcome_unknown());
    assert_eq!(bmc.calls("POST", RESET).len(), 1);

    other.reset(Reset::On).await.unwrap();
    assert_eq!((bmc.calls("POST", RESET).len(), bmc.calls("POST", SESSIONS).len()), (2, 1));
    other.close().await;
    ours.read().await.unwrap();
    ours.close().await;
    assert!(bmc.state().sessions.is_empty());
}
