mod reconcile;
mod records;
mod replicas;
#[allow(dead_code)]
mod server;
mod verbs;

use std::path::Path;

use rackwright_proto::meta::v1::Metadata;
use serde::{Deserialize, Serialize};

use crate::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Note {
    metadata: Proto<Metadata>,
    text: String,
    done: u32,
}

impl Record for Note {
    const KIND: &'static str = "note";

    fn terms(&self) -> Vec<String> {
        self.text.split_whitespace().map(String::from).collect()
    }
}

impl Resource for Note {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }
}

fn key(name: &str) -> Key {
    Key::new("", name)
}

fn note(text: &str) -> Note {
    Note { text: text.into(), ..Note::default() }
}

/// Waits out the moment in which a dropped store still holds its lock.
async fn open_with(directory: &Path, key_file: &str) -> Result<Collection<Note>, Error> {
    loop {
        match Store::open(directory, &directory.join(key_file)).await {
            Err(Error::InUse(_)) => tokio::task::yield_now().await,
            store => return store?.collection().await,
        }
    }
}

async fn open(directory: &Path) -> Collection<Note> {
    open_with(directory, "key").await.unwrap()
}

async fn set(notes: &Collection<Note>, name: &str, text: &str) -> Revision {
    notes
        .update::<Error>(&key(name), |_| Ok(Edit::Put(note(text))))
        .await
        .unwrap()
        .unwrap()
        .revision
}

async fn remove(notes: &Collection<Note>, name: &str) {
    notes.update::<Error>(&key(name), |_| Ok(Edit::Remove)).await.unwrap();
}
