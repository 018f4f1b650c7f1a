//! All that one store holds, still sealed and the same for both backends.

use crate::keys::random;
use crate::seal::Opened;
use crate::{Error, Key, StoreKey};

/// The kind of an empty record, whose revision parts what came out of a backup from what followed.
pub(crate) const RESTORATION: &str = "restoration";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Contents {
    pub service: String,
    pub schema_version: usize,
    pub id: String,
    pub revision: i64,
    pub last_removal: i64,
    pub records: Vec<Sealed>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sealed {
    pub kind: String,
    pub key: Key,
    pub revision: i64,
    pub bytes: Vec<u8>,
}

pub(crate) type Columns = (String, String, String, i64, Vec<u8>);

impl From<Columns> for Sealed {
    fn from((kind, namespace, name, revision, bytes): Columns) -> Self {
        Self { kind, key: Key { namespace, name }, revision, bytes }
    }
}

impl Sealed {
    pub fn open(&self, key: &StoreKey) -> Result<Opened, Error> {
        key.decrypt(&self.kind, &self.key, &self.bytes)
    }
}

impl Contents {
    /// Those that the service wrote.
    pub fn count(&self) -> usize {
        self.records.iter().filter(|it| it.kind != RESTORATION).count()
    }

    pub fn check_key(&self, key: &StoreKey) -> Result<(), Error> {
        self.records.iter().try_for_each(|record| record.open(key).map(drop))
    }

    /// Makes it another store. The original went on after the copy was taken, so watchers and other
    /// services must not take the copy for it, and its records must be known to be old.
    pub fn fork(&mut self, key: &StoreKey) -> Result<(), Error> {
        self.id = hex::encode(random::<16>()?);
        self.revision += 1;
        self.last_removal = self.revision;
        self.records.retain(|it| it.kind != RESTORATION);
        let name = Key::new("", "store");
        let bytes = key.encrypt(RESTORATION, &name, Vec::new())?;
        let kind = RESTORATION.into();
        self.records.push(Sealed { kind, key: name, revision: self.revision, bytes });
        Ok(())
    }
}
