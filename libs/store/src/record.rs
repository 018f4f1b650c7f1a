//! What a store holds.

use std::fmt;
use std::ops::{Deref, DerefMut};

use rackwright_mesh::TraceParent;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::meta::v1::Metadata;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A value that can be stored. Its fields are stored by name, so renaming one needs a migration,
/// and a new one needs `#[serde(default)]`.
pub trait Record: Serialize + DeserializeOwned + Clone + PartialEq + Send + Sync + 'static {
    /// Names the collection, on disk and in messages.
    const KIND: &'static str;

    /// The terms under which [`crate::Collection::find`] finds this record.
    fn terms(&self) -> Vec<String> {
        Vec::new()
    }

    /// Applied to a record that came out of a backup, each time it is loaded, until it is written
    /// again. What it says is still to be done may have been done since.
    fn distrust(&mut self) {}
}

/// A record that the API serves.
pub trait Resource: Record {
    fn metadata(&self) -> &Metadata;
    fn metadata_mut(&mut self) -> &mut Metadata;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    /// An empty namespace is the default one.
    pub fn new(namespace: &str, name: &str) -> Self {
        let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self::new(&metadata.namespace, &metadata.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The number of a write, unique within a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);

/// A record as last written.
#[derive(Debug)]
pub struct Stored<T> {
    pub key: Key,
    pub revision: Revision,
    pub record: T,
    /// The span that wrote it, so that the work it causes joins that trace.
    pub cause: TraceParent,
}

/// A protobuf message inside a record, stored in its wire form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proto<M>(pub M);

impl<M> Deref for Proto<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.0
    }
}

impl<M> DerefMut for Proto<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.0
    }
}

impl<M: prost::Message> Serialize for Proto<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.encode_to_vec())
    }
}

impl<'de, M: prost::Message + Default> Deserialize<'de> for Proto<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        M::decode(bytes.as_slice()).map(Self).map_err(D::Error::custom)
    }
}

/// Implements [`Resource`] for records that have a field `metadata: Proto<Metadata>`.
#[macro_export]
macro_rules! resources {
    ($($record:ty),*) => {$(
        impl $crate::Resource for $record {
            fn metadata(&self) -> &rackwright_proto::meta::v1::Metadata {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut rackwright_proto::meta::v1::Metadata {
                &mut self.metadata
            }
        }
    )*};
}
