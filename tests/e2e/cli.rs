//! The command line, as a user runs it.

use crate::support::rackwright;

#[tokio::test]
async fn the_demo_provisions_twelve_hosts() {
    let printed = rackwright(["demo", "--hosts", "12"]).succeeds().await;
    assert!(printed.contains("12 hosts provisioned"), "{printed}");
}
