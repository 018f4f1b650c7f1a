//! The service's certificate at the agent.

use std::time::{Duration, Instant};

use rackwright_sim::moc::{CloudAgent, Kind, Options};

use super::rig::{direct, using};
use crate::support::{Mesh, eventually};

/// The last 30% must be enough to make an RSA key on a busy machine.
const LIFETIME: Duration = Duration::from_secs(20);

pub async fn the_certificate_outlives_the_token() {
    let options = Options { certificate_lifetime: LIFETIME, ..Options::default() };
    let agent = CloudAgent::start(options).await.unwrap();
    let mesh = using(&agent, Mesh::builder()).start().await;
    direct::log_in(&mesh, &agent).await;
    direct::provision(&mesh, "early").await;
    let first_expiry = Instant::now() + LIFETIME;
    agent.expire_token();

    let count = |kind| agent.calls().iter().filter(|it| it.kind == kind && it.took_effect).count();
    eventually("a renewal, and the end of the first certificate", async || {
        (count(Kind::Renewal) > 0 && Instant::now() > first_expiry).then_some(())
    })
    .await;
    direct::provision(&mesh, "late").await;
    assert_eq!((count(Kind::Login), agent.contents().groups.len()), (1, 2));
}
