//! Indexes and charts that have been decoded, so that an unchanged one costs nothing again.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use http::HeaderValue;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::task::spawn_blocking;

const MOST_ENTRIES: usize = 256;

pub trait Decode: Sized + Send + Sync + 'static {
    /// The most bytes that are read for one.
    const LARGEST: usize;

    fn decode(bytes: &[u8]) -> Result<Self>;

    /// About how many bytes of memory it takes.
    fn weight(&self) -> usize;
}

pub struct Content {
    bytes: Vec<u8>,
    etag: Option<HeaderValue>,
    pub digest: String,
}

impl Content {
    pub async fn new(bytes: Vec<u8>, etag: Option<HeaderValue>) -> Result<Self> {
        Ok(spawn_blocking(move || Self { digest: sha256(&bytes), bytes, etag }).await?)
    }
}

pub struct Kept<T> {
    pub value: Arc<T>,
    /// Of the bytes that it was decoded from.
    pub digest: String,
    pub etag: Option<HeaderValue>,
}

pub struct Cache<T> {
    capacity: usize,
    /// With their keys and weights. The last was used most recently.
    entries: Mutex<VecDeque<(String, usize, Kept<T>)>>,
    /// Bounds memory, and lets those who want the same bytes share the work.
    decoding: tokio::sync::Mutex<()>,
}

impl<T: Decode> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default(), decoding: tokio::sync::Mutex::default() }
    }

    pub fn get(&self, key: &str) -> Option<Kept<T>> {
        let mut entries = self.entries.lock();
        let at = entries.iter().position(|entry| entry.0 == key)?;
        let entry = entries.remove(at)?;
        let Kept { value, digest, etag } = &entry.2;
        let kept = Kept { value: value.clone(), digest: digest.clone(), etag: etag.clone() };
        entries.push_back(entry);
        Some(kept)
    }

    pub async fn decode(&self, key: &str, content: Content) -> Result<Arc<T>> {
        let Content { bytes, etag, digest } = content;
        let unchanged = || self.get(key).filter(|kept| kept.digest == digest);
        let _turn = if unchanged().is_none() { Some(self.decoding.lock().await) } else { None };
        let value = match unchanged() {
            Some(kept) => kept.value,
            None => Arc::new(spawn_blocking(move || T::decode(&bytes)).await??),
        };
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.0 != key);
        entries.push_back((
            key.into(),
            value.weight(),
            Kept { value: value.clone(), digest, etag },
        ));
        while entries.len() > MOST_ENTRIES
            || entries.iter().map(|entry| entry.1).sum::<usize>() > self.capacity
        {
            entries.pop_front();
        }
        Ok(value)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// A SHA-256 digest, with or without its prefix, as [`sha256`] writes it.
pub fn read_digest(text: &str) -> Option<String> {
    let bytes = hex::decode(text.strip_prefix("sha256:").unwrap_or(text)).ok()?;
    (bytes.len() == 32).then(|| hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Decode for usize {
        const LARGEST: usize = 0;

        fn decode(bytes: &[u8]) -> Result<Self> {
            Ok(bytes.len())
        }

        fn weight(&self) -> usize {
            *self
        }
    }

    #[tokio::test]
    async fn the_least_recently_used_makes_room() {
        let cache = Cache::<usize>::new(10);
        for key in ["a", "b", "a", "c"] {
            cache.decode(key, Content::new(vec![0; 4], None).await.unwrap()).await.unwrap();
        }
        assert_eq!(["a", "b", "c"].map(|key| cache.get(key).is_some()), [true, false, true]);
    }
}
