//! Keeping a cache current, through failures and the comings and goings of its CRD.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
use kube::runtime::watcher::{self, Config, Event};
use parking_lot::Mutex;
use rackwright_store::Backoff;
use tokio::time::sleep;

use super::{Cache, Cached};
use crate::error::describe;
use crate::metrics::WATCH_FAILURES;
use crate::session::apart;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(15) };
pub const NO_CRD: &str = "their CRD is not installed (`rackwright crds` prints it)";

/// The kinds whose CRD is known to be missing. It outlasts the sessions, so each is logged once.
static MISSING: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

impl<K: Cached> Cache<K> {
    /// Watches for ever. `changed` is told of both the old and the new version of an object.
    pub async fn watch(&self, api: Api<K>, changed: impl Fn(&K)) -> Infallible {
        self.watch_labelled(api, "", changed).await
    }

    /// Like [`Self::watch`], for the objects that match a label selector.
    pub async fn watch_labelled(
        &self,
        api: Api<K>,
        labels: &str,
        changed: impl Fn(&K),
    ) -> Infallible {
        let label_selector = (!labels.is_empty()).then(|| labels.to_owned());
        self.watch_selected(api, Config { label_selector, ..Config::default() }, changed).await
    }

    /// Like [`Self::watch`], for one object.
    pub async fn watch_named(&self, api: Api<K>, name: &str, changed: impl Fn(&K)) -> Infallible {
        let selection = Config::default().fields(&format!("metadata.name={name}"));
        self.watch_selected(api, selection, changed).await
    }

    /// Like [`Self::watch`], for a kind whose version is known only at run time.
    pub async fn watch_dynamic(
        &self,
        api: Api<DynamicObject>,
        kind: &str,
        changed: impl Fn(&K),
    ) -> Infallible
    where
        K: From<DynamicObject>,
    {
        let config = Config::default().page_size(K::PAGE);
        let start = || watcher::watcher(api.clone(), config.clone()).map_ok(converted).boxed();
        let mut failures = 0;
        loop {
            self.follow_events(kind, &start, &changed, &mut failures).await;
            failures += 1;
            sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
        }
    }

    async fn watch_selected(
        &self,
        api: Api<K>,
        selection: Config,
        changed: impl Fn(&K),
    ) -> Infallible {
        let mut failures = 0;
        loop {
            self.follow(&api, selection.clone(), &changed, &mut failures).await;
            note_missing::<K>();
            failures += 1;
            sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
        }
    }

    /// Like [`Self::watch`], but a kind without a CRD counts as empty. Returns when the CRD comes
    /// or goes, which leaves the cache out of date.
    pub async fn watch_if_installed(&self, api: Api<K>, changed: impl Fn(&K)) {
        self.follow(&api, Config::default(), &changed, &mut 0).await;
        if self.listed.set(false).is_err() {
            return;
        }
        note_missing::<K>();
        for looks in 1.. {
            sleep(BACKOFF.pause(looks, fastrand::u16(..))).await;
            if api.list_metadata(&ListParams::default().limit(1)).await.is_ok() {
                return;
            }
        }
    }

    /// Returns when the API server does not know the kind.
    async fn follow(
        &self,
        api: &Api<K>,
        selection: Config,
        changed: &impl Fn(&K),
        failures: &mut u32,
    ) {
        let config = selection.page_size(K::PAGE);
        // Boxed, since a session holds many watches, and is built on the stack.
        let start = || watcher::watcher(api.clone(), config.clone()).boxed();
        self.follow_events(&K::kind(&()), &start, changed, failures).await;
    }

    async fn follow_events(
        &self,
        kind: &str,
        start: &(dyn Fn() -> BoxStream<'static, watcher::Result<Event<K>>> + Sync),
        changed: &impl Fn(&K),
        failures: &mut u32,
    ) {
        let following = async {
            loop {
                let mut events = start();
                while let Some(event) = events.next().await {
                    match event {
                        Ok(event) => {
                            // Each attempt at a list begins with Init, so that is no sign of health.
                            if !matches!(event, Event::Init) {
                                *failures = 0;
                            }
                            self.take(event).iter().for_each(|object| changed(object));
                        }
                        Err(error) if is_unknown_kind(&error) => return,
                        Err(error) => back_off(kind, failures, &explain(&error)).await,
                    }
                }
            }
        };
        apart(following).await;
    }

    /// Returns the versions that came and went.
    fn take(&self, event: Event<K>) -> Vec<Arc<K>> {
        let ends_list = matches!(event, Event::InitDone);
        let touched = self.tables.write().take(event);
        if ends_list {
            MISSING.lock().remove(&*K::kind(&()));
            // Only the first list sets it.
            let _ = self.listed.set(true);
        }
        touched
    }
}

fn converted<K: From<DynamicObject>>(event: Event<DynamicObject>) -> Event<K> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.into()),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.into()),
        Event::Delete(object) => Event::Delete(object.into()),
    }
}

fn note_missing<K: Cached>() {
    let kind = K::kind(&());
    if MISSING.lock().insert(kind.to_string()) {
        tracing::info!("there are no {kind} objects: {NO_CRD}");
    }
}

async fn back_off(kind: &str, failures: &mut u32, cause: &str) {
    *failures += 1;
    WATCH_FAILURES.with_label_values(&[kind]).inc();
    tracing::warn!("cannot watch {kind} objects yet: {cause}");
    sleep(BACKOFF.pause(*failures, fastrand::u16(..))).await;
}

fn is_unknown_kind(error: &watcher::Error) -> bool {
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.code == 404,
        _ => false,
    }
}

fn explain(error: &watcher::Error) -> String {
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => describe(cause),
        other => other.to_string(),
    }
}
