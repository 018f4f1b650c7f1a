//! Watches, each shared by all who need it, and ended when nobody does.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::discovery::{self, Scope};
use kube::runtime::watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, ResourceExt};
use parking_lot::{Mutex, RwLock};
use rackwright_cluster::cause;
use rackwright_store::Backoff;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::desired::Kind;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(15) };
const LONGEST_FIRST_LIST: Duration = Duration::from_secs(60);
/// Enough for the deletions that can overtake the reply to a write.
const REMEMBERED_DELETIONS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    pub kind: Kind,
    /// Empty means all, here and for the name.
    pub namespace: String,
    pub name: String,
    /// A label that must be "true".
    pub label: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unopened {
    Unserved(Kind),
    Failed(String),
}

/// What a feed keeps of each object.
pub trait Sight: From<DynamicObject> + PartialEq + Send + Sync + 'static {}

impl<T: From<DynamicObject> + PartialEq + Send + Sync + 'static> Sight for T {}

pub struct Feeds {
    client: Client,
    open: Mutex<HashMap<(TypeId, Selection), Weak<dyn Any + Send + Sync>>>,
    changed: Arc<Notify>,
}

pub struct Feed<T> {
    resource: ApiResource,
    is_namespaced: bool,
    contents: Arc<RwLock<Contents<T>>>,
    following: Option<AbortOnDropHandle<()>>,
}

/// By `NAMESPACE/NAME`, or by name if they have no namespace.
type Objects<T> = BTreeMap<String, Arc<T>>;

struct Contents<T> {
    objects: Arc<Objects<T>>,
    versions: HashMap<String, u128>,
    /// The latest removals, with their versions.
    removed: VecDeque<(String, u128)>,
}

impl Selection {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: String::new(), name: String::new(), label: None }
    }

    pub fn within(namespace: &str, api_version: &str, kind: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::all(Kind::new(api_version, kind)) }
    }

    pub fn labelled(kind: &Kind, label: &'static str) -> Self {
        Self { label: Some(label), ..Self::all(kind.clone()) }
    }

    pub fn nodes() -> Self {
        Self::all(Kind::new("v1", "Node"))
    }

    pub fn pods(namespace: &str) -> Self {
        Self::within(namespace, "v1", "Pod")
    }
}

impl Feeds {
    /// `changed` is notified when what any feed keeps has changed.
    pub fn new(client: Client, changed: Arc<Notify>) -> Self {
        Self { client, open: Mutex::default(), changed }
    }

    /// The feed, if somebody has it open.
    pub fn peek<T: Sight>(&self, selection: &Selection) -> Option<Arc<Feed<T>>> {
        let feed = self.open.lock().get(&(TypeId::of::<T>(), selection.clone()))?.upgrade()?;
        feed.downcast().ok().filter(|feed: &Arc<Feed<T>>| !feed.has_ended())
    }

    /// Returns once the feed has its first complete list.
    pub async fn open<T: Sight>(&self, selection: &Selection) -> Result<Arc<Feed<T>>, Unopened> {
        if let Some(feed) = self.peek(selection) {
            return Ok(feed);
        }
        let silence = |_| Unopened::Failed("the cluster did not answer in time".into());
        let started =
            timeout(LONGEST_FIRST_LIST, self.start(selection)).await.map_err(silence)??;
        // Somebody else may have been quicker.
        let feed = self.peek(selection).unwrap_or_else(|| Arc::new(started));
        let mut open = self.open.lock();
        open.retain(|_, feed| feed.strong_count() > 0);
        let shared: Arc<dyn Any + Send + Sync> = feed.clone();
        open.insert((TypeId::of::<T>(), selection.clone()), Arc::downgrade(&shared));
        Ok(feed)
    }

    async fn start<T: Sight>(&self, selection: &Selection) -> Result<Feed<T>, Unopened> {
        let Selection { kind, namespace, name, label } = selection;
        let failed =
            |cause| Unopened::Failed(format!("cannot watch {} objects: {cause}", kind.kind));
        let (resource, capabilities) = match discovery::pinned_kind(&self.client, &gvk(kind)).await
        {
            Ok(found) => found,
            Err(error) if is_unserved(&error) => return Err(Unopened::Unserved(kind.clone())),
            Err(error) => return Err(failed(cause(&error))),
        };
        let is_namespaced = capabilities.scope == Scope::Namespaced;
        let mut feed = Feed { resource, is_namespaced, contents: Arc::default(), following: None };
        let config = Config {
            label_selector: label.map(|label| format!("{label}=true")),
            field_selector: (!name.is_empty()).then(|| format!("metadata.name={name}")),
            ..Config::default()
        };
        let (listed, first_list) = oneshot::channel();
        let api = feed.api(&self.client, namespace);
        let following = follow(api, config, feed.contents.clone(), listed, self.changed.clone());
        feed.following = Some(AbortOnDropHandle::new(tokio::spawn(following)));
        first_list.await.unwrap_or_else(|_| Err("the watch ended".into())).map_err(failed)?;
        Ok(feed)
    }
}

impl<T: Sight> Feed<T> {
    /// A feed that shows only what it is told.
    #[cfg(test)]
    pub fn detached(is_namespaced: bool) -> Self {
        Self::detached_of(&Kind::new("v1", "Object"), is_namespaced)
    }

    #[cfg(test)]
    pub fn detached_of(kind: &Kind, is_namespaced: bool) -> Self {
        let resource = ApiResource::from_gvk(&gvk(kind));
        Self { resource, is_namespaced, contents: Arc::default(), following: None }
    }

    /// Its kind is no longer served.
    pub fn has_ended(&self) -> bool {
        self.following.as_ref().is_some_and(AbortOnDropHandle::is_finished)
    }

    pub fn is_namespaced(&self) -> bool {
        self.is_namespaced
    }

    pub fn api(&self, client: &Client, namespace: &str) -> Api<DynamicObject> {
        if self.is_namespaced && !namespace.is_empty() {
            Api::namespaced_with(client.clone(), namespace, &self.resource)
        } else {
            Api::all_with(client.clone(), &self.resource)
        }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        let namespace = self.is_namespaced.then_some(namespace);
        self.contents.read().objects.get(&key(namespace, name)).cloned()
    }

    pub fn all(&self) -> Arc<Objects<T>> {
        self.contents.read().objects.clone()
    }

    /// Takes in the reply to a request, so that the next plan does not work from an older state.
    pub fn saw(&self, object: DynamicObject) {
        self.contents.write().put(object);
    }

    /// Takes in that an object is gone.
    pub fn lost(&self, object: &DynamicObject) {
        self.contents.write().remove(object);
    }
}

impl<T> Default for Contents<T> {
    fn default() -> Self {
        Self { objects: Arc::default(), versions: HashMap::new(), removed: VecDeque::new() }
    }
}

impl<T: Sight> Contents<T> {
    /// Returns whether it is news.
    fn put(&mut self, object: DynamicObject) -> bool {
        let (key, version) = (key_of(&object), version_of(&object));
        let is_gone = self.removed.iter().any(|(gone, at)| *gone == key && *at > version);
        if is_gone || self.versions.get(&key).is_some_and(|kept| *kept > version) {
            return false;
        }
        self.versions.insert(key.clone(), version);
        let sight = T::from(object);
        let is_news = self.objects.get(&key).is_none_or(|kept| **kept != sight);
        if is_news {
            Arc::make_mut(&mut self.objects).insert(key, Arc::new(sight));
        }
        is_news
    }

    fn remove(&mut self, object: &DynamicObject) {
        let key = key_of(object);
        let version = version_of(object);
        if version == 0 || self.versions.get(&key).is_none_or(|kept| *kept <= version) {
            self.versions.remove(&key);
            Arc::make_mut(&mut self.objects).remove(&key);
        }
        self.removed.truncate(REMEMBERED_DELETIONS);
        self.removed.push_front((key, version));
    }
}

/// Ends when the first list fails, or the kind is no longer served.
async fn follow<T: Sight>(
    api: Api<DynamicObject>,
    config: Config,
    contents: Arc<RwLock<Contents<T>>>,
    listed: oneshot::Sender<Result<(), String>>,
    changed: Arc<Notify>,
) {
    let mut events = watcher::watcher(api, config).boxed();
    let (mut listed, mut listing, mut failures) = (Some(listed), Contents::default(), 0);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listing = Contents::default(),
            Ok(Event::InitApply(object)) => _ = listing.put(object),
            Ok(Event::InitDone) => {
                (*contents.write(), failures) = (std::mem::take(&mut listing), 0);
                listed.take().into_iter().for_each(|it| _ = it.send(Ok(())));
                changed.notify_one();
            }
            Ok(Event::Apply(object)) => {
                failures = 0;
                if contents.write().put(object) {
                    changed.notify_one();
                }
            }
            Ok(Event::Delete(object)) => {
                contents.write().remove(&object);
                changed.notify_one();
            }
            Err(InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error))
                if listed.is_some() || is_unserved(&error) =>
            {
                listed.into_iter().for_each(|it| _ = it.send(Err(cause(&error))));
                return changed.notify_one();
            }
            Err(_) => {
                failures += 1;
                sleep(BACKOFF.pause(failures, u16::MAX)).await;
            }
        }
    }
}

fn gvk(kind: &Kind) -> GroupVersionKind {
    let version = kind.api_version.rsplit('/').next().unwrap_or_default();
    GroupVersionKind::gvk(kind.group(), version, &kind.kind)
}

fn is_unserved(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Discovery(_))
        || matches!(error, kube::Error::Api(status) if status.code == 404)
}

fn key(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

fn key_of(object: &DynamicObject) -> String {
    key(object.metadata.namespace.as_deref(), &object.name_any())
}

/// Versions of one kind are growing integers.
fn version_of(object: &DynamicObject) -> u128 {
    object.metadata.resource_version.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default()
}

impl fmt::Display for Unopened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unserved(Kind { api_version, kind }) => {
                write!(f, "the cluster does not serve the kind {kind} of {api_version}")
            }
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}
