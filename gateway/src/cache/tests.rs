use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use serde_json::json;

use super::*;

impl Cached for ServiceAccount {
    fn references(&self) -> Vec<Key> {
        self.labels().values().map(|name| Key::new("", name)).collect()
    }
}

fn object(version: u32, uses: &str) -> ServiceAccount {
    let version = version.to_string();
    let metadata =
        json!({"name": "a", "uid": "1", "resourceVersion": version, "labels": {"uses": uses}});
    serde_json::from_value(json!({"metadata": metadata})).unwrap()
}

fn version(cache: &Cache<ServiceAccount>) -> Option<String> {
    cache.get(&Key::new("", "a"))?.resource_version()
}

#[test]
fn a_late_event_does_not_undo_a_write() {
    let cache = Cache::default();
    cache.tables.write().take(Event::Apply(object(8, "x")));
    cache.wrote(object(10, "x"));
    cache.tables.write().take(Event::Apply(object(9, "x")));
    assert_eq!(version(&cache).unwrap(), "10");
}

#[test]
fn a_late_reply_does_not_undo_a_deletion() {
    let cache = Cache::default();
    cache.tables.write().take(Event::Apply(object(1, "x")));
    cache.tables.write().take(Event::Delete(object(3, "x")));
    cache.wrote(object(2, "x"));
    assert_eq!(version(&cache), None);
}

#[test]
fn a_list_replaces_everything_but_the_writes_that_it_missed() {
    let cache = Cache::default();
    cache.tables.write().take(Event::Apply(object(50, "x")));
    // As after a restore of etcd.
    for event in [Event::Init, Event::InitApply(object(5, "x")), Event::InitDone] {
        cache.tables.write().take(event);
    }
    assert_eq!(version(&cache).unwrap(), "5");

    cache.tables.write().take(Event::Init);
    cache.wrote(object(6, "x"));
    cache.tables.write().take(Event::InitApply(object(5, "x")));
    cache.tables.write().take(Event::InitDone);
    assert_eq!(version(&cache).unwrap(), "6");

    cache.tables.write().take(Event::Init);
    assert_eq!(cache.tables.write().take(Event::InitDone).len(), 1);
    assert_eq!(version(&cache), None);
}

#[test]
fn references_follow_the_latest_version() {
    let cache = Cache::default();
    cache.tables.write().take(Event::Apply(object(1, "x")));
    assert_eq!(cache.tables.write().take(Event::Apply(object(2, "y"))).len(), 2);
    assert!(cache.referring_to(&Key::new("", "x")).is_empty());
    assert_eq!(cache.referring_to(&Key::new("", "y")).len(), 1);
}

#[test]
fn what_was_made_is_there_at_once_unless_the_watch_knows_better() {
    let cache = Cache::default();
    cache.tables.write().made(object(2, "x"), 0);
    assert_eq!(version(&cache).unwrap(), "2");
    cache.tables.write().take(Event::Delete(object(5, "x")));
    cache.tables.write().made(object(4, "x"), 0);
    assert_eq!(version(&cache), None);
    cache.tables.write().take(Event::Init);
    cache.tables.write().take(Event::InitDone);
    cache.tables.write().made(object(6, "x"), 0);
    assert_eq!(version(&cache), None);
}
