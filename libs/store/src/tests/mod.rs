mod faults;
mod ground;
mod keys;
mod reconcile;
mod records;
mod relay;
mod replicas;
#[allow(dead_code)]
mod server;
#[allow(dead_code)]
mod shared_server;
mod transfers;
mod verbs;

use rackwright_proto::meta::v1::Metadata;
use serde::{Deserialize, Serialize};

use self::ground::*;
use self::server::PostgresServer;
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

    fn distrust(&mut self) {
        self.text = self.text.replace("pending", "doubted");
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

fn leases(notes: &Collection<Note>) -> &Leases {
    notes.store().leases().unwrap()
}

fn texts(notes: &Collection<Note>) -> Vec<String> {
    notes.snapshot().0.iter().map(|it| format!("{}={}", it.key.name, it.record.text)).collect()
}

async fn create(notes: &Collection<Note>, name: &str) -> Result<Revision, Error> {
    notes.store().commit([notes.put(key(name), None, note(""))?]).await
}

async fn try_set(notes: &Collection<Note>, name: &str, text: &str) -> Result<Revision, Error> {
    let stored = notes.update::<Error>(&key(name), |_| Ok(Edit::Put(note(text)))).await?;
    Ok(stored.unwrap().revision)
}

async fn set(notes: &Collection<Note>, name: &str, text: &str) -> Revision {
    try_set(notes, name, text).await.unwrap()
}

async fn remove(notes: &Collection<Note>, name: &str) {
    notes.update::<Error>(&key(name), |_| Ok(Edit::Remove)).await.unwrap();
}
