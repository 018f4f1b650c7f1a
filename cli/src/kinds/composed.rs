//! The verbs of a kind whose objects are put together from those of several services.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use rackwright_store::Key;
use rackwright_store::api::Filter;
use tonic::Status;

use super::verbs::Reply;
use super::{Item, Notice, Notices, Verbs};
use crate::client::{Query, Server};

/// How many changes of a watch are taken in before the objects are put together again.
const BATCH: usize = 1024;

/// The objects of one source.
pub(super) type Shelf = BTreeMap<Key, Item>;

pub(super) struct Composed<const N: usize> {
    /// A deletion goes to the first.
    pub sources: [&'static dyn Verbs; N],
    /// The objects, in the order to show them in.
    pub compose: fn(&[Shelf; N]) -> Vec<Item>,
    /// Whether an object also depends on those of other names.
    pub compares: bool,
}

impl<const N: usize> Composed<N> {
    /// What to ask the sources for. Labels can be judged only on the whole.
    fn ingredients(&self, query: &Query) -> Query {
        let name = if self.compares { String::new() } else { query.name.clone() };
        Query { namespace: query.namespace.clone(), name, selector: String::new() }
    }

    async fn find(&self, server: Server, query: Query) -> Result<Vec<Item>, Status> {
        let filter = Filter::new(&query.namespace, &query.name, &query.selector)?;
        let query = self.ingredients(&query);
        let mut shelves = [const { Shelf::new() }; N];
        for (source, shelf) in self.sources.iter().zip(&mut shelves) {
            let items = if query.name.is_empty() {
                source.list(&server, &query).await?
            } else {
                Vec::from_iter(source.get(&server, &Key::new(&query.namespace, &query.name)).await?)
            };
            shelf.extend(items.into_iter().map(|item| (item.key(), item)));
        }
        let mut items = (self.compose)(&shelves);
        items.retain(|item| filter.matches(item.metadata()));
        Ok(items)
    }
}

impl<const N: usize> Verbs for Composed<N> {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
        let found = self.find(server.clone(), Query::covering(std::slice::from_ref(key)));
        async { Ok(found.await?.pop()) }.boxed_local()
    }

    fn page(&self, server: &Server, query: &Query, _: String) -> Reply<'_, (Vec<Item>, String)> {
        let found = self.find(server.clone(), query.clone());
        async { Ok((found.await?, String::new())) }.boxed_local()
    }

    fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices> {
        let filter = Filter::new(&query.namespace, &query.name, &query.selector);
        let watches = self.sources.map(|source| source.watch(server, &self.ingredients(query)));
        async move {
            let mut view = View::new(self.compose, filter?);
            let watches = future::try_join_all(watches).await?.into_iter().enumerate();
            let numbered = watches.map(|(source, notices)| {
                let end = stream::iter([Err(Status::unavailable("the watch ended"))]);
                notices.chain(end).map_ok(move |notice| (source, notice))
            });
            let batches = stream::select_all(numbered).ready_chunks(BATCH);
            let notices = batches.map(move |batch| {
                let batch = batch.into_iter().collect::<Result<_, Status>>()?;
                Ok::<_, Status>(stream::iter(view.take(batch)).map(Ok))
            });
            Ok(notices.try_flatten().boxed_local())
        }
        .boxed_local()
    }

    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
        let (deletion, rest) = (self.sources[0].delete(server, key, forget), self.get(server, key));
        async {
            match deletion.await? {
                // An object that is made of the other sources alone is already as it would be left.
                None => Ok(rest.await?.map(|_| true)),
                gone => Ok(gone),
            }
        }
        .boxed_local()
    }
}

/// Turns the notices of the sources into those of the composed kind.
struct View<const N: usize> {
    compose: fn(&[Shelf; N]) -> Vec<Item>,
    filter: Filter,
    shelves: [Shelf; N],
    synced: [bool; N],
    /// `None` until every source has sent its current state, for half an object would mislead.
    told: Option<Shelf>,
}

impl<const N: usize> View<N> {
    fn new(compose: fn(&[Shelf; N]) -> Vec<Item>, filter: Filter) -> Self {
        Self {
            compose,
            filter,
            shelves: [const { Shelf::new() }; N],
            synced: [false; N],
            told: None,
        }
    }

    fn take(&mut self, batch: Vec<(usize, Notice)>) -> Vec<Notice> {
        for (source, notice) in batch {
            match notice {
                Notice::Put(item) => drop(self.shelves[source].insert(item.key(), item)),
                Notice::Removed(key) => drop(self.shelves[source].remove(&key)),
                Notice::Synced => self.synced[source] = true,
            }
        }
        if self.synced.contains(&false) {
            return Vec::new();
        }
        let is_first = self.told.is_none();
        let mut before = self.told.take().unwrap_or_default();
        let (mut now, mut notices) = (Shelf::new(), Vec::new());
        for item in (self.compose)(&self.shelves) {
            if self.filter.matches(item.metadata()) {
                if !before.remove(&item.key()).is_some_and(|earlier| item.repeats(&*earlier)) {
                    notices.push(Notice::Put(item.clone()));
                }
                now.insert(item.key(), item);
            }
        }
        self.told = Some(now);
        notices.extend(before.into_keys().map(Notice::Removed));
        notices.extend(is_first.then_some(Notice::Synced));
        notices
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use rackwright_proto::inventory::v1::Host;
    use rackwright_proto::meta::v1::Metadata;

    use super::*;

    #[test]
    fn a_watch_tells_nothing_until_all_sources_are_in_and_then_only_news() {
        let put = |name: &str| {
            let metadata = Some(Metadata { name: name.into(), ..Metadata::default() });
            Notice::Put(Rc::new(Host { metadata, ..Host::default() }))
        };
        let union =
            |shelves: &[Shelf; 2]| shelves.iter().flat_map(Shelf::values).cloned().collect();
        let mut view = View::new(union, Filter::new("", "", "").unwrap());
        let mut take = |batch| {
            let words = view.take(batch).into_iter().map(|notice| match notice {
                Notice::Put(item) => format!("+{}", item.key().name),
                Notice::Removed(key) => format!("-{}", key.name),
                Notice::Synced => "synced".into(),
            });
            words.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(take(vec![(0, put("a")), (0, Notice::Synced), (1, put("b"))]), "");
        assert_eq!(take(vec![(1, Notice::Synced)]), "+a +b synced");
        assert_eq!(take(vec![(1, put("c")), (0, Notice::Removed(Key::new("", "a")))]), "+c -a");
    }
}
