//! A small cache of things that are slow to fetch and never change.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

const MOST_ENTRIES: usize = 256;

/// The entry that was used last is at the back.
#[derive(Default)]
pub struct Cache<V>(Mutex<VecDeque<(String, Arc<OnceCell<V>>)>>);

impl<V: Clone> Cache<V> {
    /// Those who ask at the same time share one fetch. A failure is not kept.
    pub async fn get_or(&self, key: &str, fetch: impl Future<Output = Result<V>>) -> Result<V> {
        self.cell(key).get_or_try_init(|| fetch).await.cloned()
    }

    fn cell(&self, key: &str) -> Arc<OnceCell<V>> {
        let mut entries = self.0.lock();
        let known = entries.iter().position(|(it, _)| it == key).and_then(|at| entries.remove(at));
        let (key, cell) = known.unwrap_or_else(|| (key.to_owned(), Arc::default()));
        if entries.len() == MOST_ENTRIES {
            entries.pop_front();
        }
        entries.push_back((key, cell.clone()));
        cell
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn drops_what_was_used_longest_ago() {
        let cache = Cache::default();
        let get = async |key: usize, value| {
            cache.get_or(&key.to_string(), async { Ok(value) }).await.unwrap()
        };
        for key in (0..MOST_ENTRIES).chain([0, MOST_ENTRIES]) {
            get(key, "first").await;
        }
        assert_eq!((get(0, "second").await, get(1, "second").await), ("first", "second"));
    }
}
