//! `--observe`: what the gateway would do about each host, as text on standard output.
//!
//! It reads the same [`Objects`] and calls the same pure functions as the gateway that acts. Its
//! client lets only reads through, and its one call to a service is `PreviewHost`.

mod findings;
mod report;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rackwright_store::Key;
use tokio::sync::Notify;
use tokio::time::sleep;

use self::findings::Observer;
use self::report::Fleet;
use super::Settings;
use super::objects::host_of;
use super::view::{Changed, Objects};
use crate::channel::Channel;
use crate::cluster::{Cluster, Object};
use crate::error::{Error, Result};
use crate::firmware::Wishes;
use crate::{read_only, session};

const INTRODUCTION: &str = "\
observing: nothing is written, to Kubernetes or to a service, and no BMC is called
observing: besides the writes listed, the status and events of each host and its objects would be kept up
observing: the maintenance, SR-IOV, chart and machine kinds are not looked at
";
/// Changes that come within this time share one summary.
const MERGE_WINDOW: Duration = Duration::from_millis(250);
const MOST_AT_ONCE: usize = 16;

pub async fn run(
    cluster: Cluster,
    inventory: Channel,
    settings: Settings,
    with_firmware: bool,
) -> Infallible {
    let cluster = Cluster { client: read_only::client(cluster.client), ..cluster };
    // It outlasts the sessions, so that a new one prints only what has changed.
    let fleet = Mutex::new(Fleet::default());
    let _ = print(INTRODUCTION);
    session::repeat("inventory", || {
        let objects = Objects::new(cluster.hosts.clone(), settings.image_mode);
        let observer =
            Observer::new(cluster.clone(), inventory.clone(), objects, Wishes::new(with_firmware));
        observe(observer, &fleet)
    })
    .await
}

/// Ends well when a CRD comes or goes.
async fn observe(observer: Observer, fleet: &Mutex<Fleet>) -> Result<()> {
    let Observer { cluster, objects, wishes, .. } = &observer;
    let (stale, woken) = (Mutex::new(BTreeSet::from_iter(fleet.lock().keys())), Notify::new());
    let wake = |key: Key| {
        stale.lock().insert(key);
        woken.notify_one();
    };
    let changed = |changed: Changed| match changed {
        Changed::Host(host) => wake(host.key()),
        Changed::PartOf(key) | Changed::AgentImage(key) => wake(key),
        Changed::Subscription(it) => it.0.iter().map(host_of).for_each(wake),
        Changed::Secret(secret) => {
            let users = objects.hosts.referring_to(&secret.key());
            users.iter().for_each(|host| wake(host.key()));
            let subscriptions = objects.subscriptions.referring_to(&secret.key());
            subscriptions.iter().flat_map(|it| &it.0).map(host_of).for_each(wake);
        }
    };
    let report = async {
        tokio::join!(objects.ready(), wishes.ready());
        loop {
            let keys = std::mem::take(&mut *stale.lock());
            let reports = stream::iter(keys).map(|key| observer.look_at(key));
            let reports: Vec<_> = reports.buffered(MOST_AT_ONCE).try_collect().await?;
            let news = fleet.lock().update(reports);
            print(&news)?;
            woken.notified().await;
            sleep(MERGE_WINDOW).await;
        }
    };
    tokio::select! {
        failed = report => failed,
        () = Box::pin(objects.follow(cluster, changed)) => Ok(()),
        () = Box::pin(wishes.follow(cluster, wake)) => Ok(()),
    }
}

fn print(text: &str) -> Result<()> {
    let written = std::io::stdout().write_all(text.as_bytes());
    written.map_err(|error| Error::Failed(format!("cannot write to standard output: {error}")))
}
