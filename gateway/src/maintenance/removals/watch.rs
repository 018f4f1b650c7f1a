//! Following Cluster API's Machines, in whichever version is served. Only removals are kept.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use kube::api::ListParams;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, ResourceExt};
use rackwright_store::{Backoff, Key};
use tokio::time::sleep;

use super::Removals;
use super::machine::{Machine, Removal};
use crate::cluster::Cluster;
use crate::error::describe;
use crate::guard::Guard;
use crate::metrics::WATCH_FAILURES;
use crate::session::apart;

const VERSIONS: [&str; 3] = ["v1beta2", "v1beta1", "v1alpha3"];
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(15) };

type Machines = Api<Guard<Machine>>;

impl Removals {
    pub async fn watch(&self, cluster: &Cluster) -> Infallible {
        let (mut attempts, mut told_of_refusal) = (0, false);
        loop {
            let started = Instant::now();
            match served(cluster).await {
                Ok(None) => self.replace(HashMap::new()),
                Ok(Some(machines)) => {
                    if let Err(error) = apart(self.follow(machines)).await {
                        note_failure(&error.to_string());
                    }
                }
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    if !std::mem::replace(&mut told_of_refusal, true) {
                        tracing::info!(
                            "removals by Cluster API are not counted: its Machines may not be read"
                        );
                    }
                    self.settle();
                }
                Err(error) => note_failure(&describe(&error)),
            }
            attempts = if started.elapsed() > BACKOFF.longest { 1 } else { attempts + 1 };
            sleep(BACKOFF.pause(attempts, fastrand::u16(..))).await;
        }
    }

    /// Ends with the first failure, after which another version may be the one that is served.
    async fn follow(&self, machines: Machines) -> watcher::Result<()> {
        let mut events = watcher::watcher(machines, Config::default()).boxed();
        let mut listing = HashMap::new();
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => listing.clear(),
                Event::InitApply(machine) => {
                    let key = key_of(&machine);
                    listing.extend(removal_of(machine).map(|removal| (key, removal)));
                }
                Event::InitDone => self.replace(std::mem::take(&mut listing)),
                Event::Apply(machine) => self.note(key_of(&machine), removal_of(machine)),
                Event::Delete(machine) => self.note(key_of(&machine), None),
            }
        }
        Ok(())
    }
}

async fn served(cluster: &Cluster) -> kube::Result<Option<Machines>> {
    for version in VERSIONS {
        let machines = match &cluster.namespace {
            Some(namespace) => {
                Machines::namespaced_with(cluster.client.clone(), namespace, &version)
            }
            None => Machines::all_with(cluster.client.clone(), &version),
        };
        match machines.list(&ListParams::default().limit(1)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            reply => return reply.map(|_| Some(machines)),
        }
    }
    Ok(None)
}

fn key_of(machine: &Guard<Machine>) -> Key {
    Key::new(&machine.namespace().unwrap_or_default(), &machine.name_any())
}

fn removal_of(machine: Guard<Machine>) -> Option<Removal> {
    Removal::of(machine.0.ok()?)
}

fn note_failure(cause: &str) {
    WATCH_FAILURES.with_label_values(&["Machine"]).inc();
    tracing::warn!("cannot watch Cluster API's Machines yet: {cause}");
}
