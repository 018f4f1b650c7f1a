//! What is stored about an OS image.

use std::time::SystemTime;

use rackwright_proto::image::v1::OsImageSpec;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Proto, Record, resources};
use serde::{Deserialize, Serialize};

use super::cache::Blob;
use super::checksum::Checksum;
use super::source::{Purpose, Source, served_name};
use crate::link::{Link, Linked};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub(super) metadata: Proto<Metadata>,
    pub(super) spec: Proto<OsImageSpec>,
    pub(super) link: Link,
    pub(super) state: State,
    /// Since it was last ready.
    pub(super) failures: u32,
    pub(super) mismatch: Option<Mismatch>,
    /// The files whose URLs are live. When a checksum file moves on to a newer image, agents may
    /// still be writing the older one.
    pub(super) served: Vec<Served>,
    /// The files of a deleted image, from when they are no longer served until they are removed.
    #[serde(default)]
    pub(super) unwanted: Vec<Blob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    Resolving,
    Downloading { checksum: Option<Checksum>, percent: u32 },
    Ready { blob: Blob, since: SystemTime },
    Failed { message: String, since: SystemTime },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Served {
    pub blob: Blob,
    pub until: SystemTime,
}

/// A download that had the wrong checksum, and would have it again while its ETag stays the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub etag: String,
    pub actual: Checksum,
    pub seen: SystemTime,
}

impl Image {
    /// The secret path at which `blob` is served.
    pub(super) fn path(&self, blob: &Blob) -> String {
        let (token, blake3) = (&self.link.token, &blob.blake3);
        match Source::of(&self.spec) {
            Ok(Source { url, purpose: Purpose::Firmware, .. }) => {
                format!("/firmware/{token}/{blake3}/{}", served_name(&url))
            }
            _ if blob.expanded.is_some() => format!("/os/{token}/{blake3}.sparse"),
            _ => format!("/os/{token}/{blake3}.raw"),
        }
    }

    pub fn serving(&self, path: &str, now: SystemTime) -> Option<&Blob> {
        let served = self.served.iter().find(|served| self.path(&served.blob) == path)?;
        (now < served.until).then_some(&served.blob)
    }

    /// Notes that a file is no longer in the cache.
    pub fn lose(&mut self, lost: &Blob) {
        match &self.state {
            State::Ready { blob, .. } if blob == lost => self.state = State::Resolving,
            State::Ready { .. } => self.served.retain(|served| served.blob != *lost),
            _ => {}
        }
    }

    /// Keeps the URL of a ready image working for as long as the link.
    pub(super) fn serve_if_ready(&mut self) {
        if let State::Ready { blob, .. } = &self.state {
            self.served.retain(|served| served.blob != *blob);
            self.served.push(Served { blob: blob.clone(), until: self.link.expires });
        }
    }
}

impl Record for Image {
    const KIND: &'static str = "OS image";

    /// The token, and the BLAKE3 of each file that the cache must keep.
    fn terms(&self) -> Vec<String> {
        let files = self.served.iter().map(|served| served.blob.blake3.clone());
        files.chain([self.link.token.clone()]).collect()
    }
}

resources!(Image);

impl Linked for Image {
    fn link(&self) -> &Link {
        &self.link
    }
}
