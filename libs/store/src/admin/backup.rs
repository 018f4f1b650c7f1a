//! A backup, and its file: lines of JSON, of which the last has the SHA-256 of all before it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::contents::{Contents, Sealed};
use super::{Location, directory};
use crate::{Error, Key, schema};

const FORMAT: u32 = 1;

/// The stores of some services, each as it was at one moment.
#[derive(Debug, PartialEq)]
pub struct Backup(pub(crate) Vec<Contents>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    RackwrightBackup(u32),
    Store { service: String, schema_version: i64, id: String, revision: i64, last_removal: i64 },
    Record { kind: String, namespace: String, name: String, revision: i64, sealed: String },
    Sha256(String),
}

impl Backup {
    /// The services may be running. A store that was moved is refused, or a backup job that was
    /// not told of the move would go on succeeding with the records of that day.
    pub async fn take(location: &Location) -> Result<Self, Error> {
        if let Location::Directory(root) = location {
            directory::list(root)?.iter().try_for_each(|it| directory::check_marks(it))?;
        }
        let stores = location.read().await?;
        if stores.is_empty() { Err(Error::NoStore(location.to_string())) } else { Ok(Self(stores)) }
    }

    /// Each service, with the number of its records.
    pub fn services(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|it| (it.service.as_str(), it.count()))
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|it| is_wanted(&it.service));
    }

    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Line::RackwrightBackup(FORMAT).append_to(&mut bytes)?;
        for store in &self.0 {
            let heading = Line::Store {
                service: store.service.clone(),
                schema_version: store.schema_version as i64,
                id: store.id.clone(),
                revision: store.revision,
                last_removal: store.last_removal,
            };
            heading.append_to(&mut bytes)?;
            for Sealed { kind, key, revision, bytes: sealed } in &store.records {
                let (Key { namespace, name }, kind) = (key.clone(), kind.clone());
                let (revision, sealed) = (*revision, BASE64_STANDARD.encode(sealed));
                Line::Record { kind, namespace, name, revision, sealed }.append_to(&mut bytes)?;
            }
        }
        Line::Sha256(hash(&bytes)).append_to(&mut bytes)?;
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let parse = |line: &[u8]| serde_json::from_slice::<Line>(line).ok();
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        match lines.next().and_then(parse) {
            Some(Line::RackwrightBackup(FORMAT)) => {}
            Some(Line::RackwrightBackup(_)) => {
                return Err(Error::BadBackup("is from a newer release"));
            }
            _ => return Err(Error::BadBackup("was not written by `rackwright store backup`")),
        }
        let damaged = || Error::BadBackup("is cut short or damaged");
        let last = lines.next_back().ok_or_else(damaged)?;
        let expected = hash(&bytes[..bytes.len() - last.len()]);
        if !matches!(parse(last), Some(Line::Sha256(found)) if found == expected) {
            return Err(damaged());
        }
        let mut stores = Vec::<Contents>::new();
        for line in lines {
            match parse(line) {
                Some(Line::Store { service, schema_version, id, revision, last_removal })
                    if is_directory_name(&service) =>
                {
                    let (schema_version, records) = (schema::known(schema_version)?, Vec::new());
                    stores.push(Contents {
                        service,
                        schema_version,
                        id,
                        revision,
                        last_removal,
                        records,
                    });
                }
                Some(Line::Record { kind, namespace, name, revision, sealed }) => {
                    let bytes = BASE64_STANDARD.decode(sealed).map_err(|_| damaged())?;
                    let record = (kind, namespace, name, revision, bytes).into();
                    stores.last_mut().ok_or_else(damaged)?.records.push(record);
                }
                _ => return Err(damaged()),
            }
        }
        Ok(Self(stores))
    }
}

impl Line {
    fn append_to(&self, bytes: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(&mut *bytes, self)?;
        bytes.push(b'\n');
        Ok(())
    }
}

pub(super) fn is_directory_name(service: &str) -> bool {
    !service.is_empty() && service.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
