//! Config drives. Only their files are stored: the volume is made anew for each request.

use std::time::{Duration, SystemTime};

use rackwright_mesh::status;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{ConfigDrive, ConfigDriveSpec, ConfigDriveStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::{Proto, Record, resources};
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::link::{BaseUrl, Link, Linked};
use crate::volume::{File, iso};

const LARGEST_FILE: usize = 1 << 20;
const DIRECTORIES: [&str; 2] = ["openstack/2012-08-10", "openstack/latest"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Drive {
    metadata: Proto<Metadata>,
    spec: Proto<ConfigDriveSpec>,
    link: Link,
    size: u64,
    blake3: String,
}

impl Drive {
    pub fn volume(&self) -> Vec<u8> {
        volume(&self.spec)
    }
}

fn volume(spec: &ConfigDriveSpec) -> Vec<u8> {
    let named = [
        ("meta_data.json", &spec.meta_data),
        ("network_data.json", &spec.network_data),
        ("user_data", &spec.user_data),
    ];
    let contents: Vec<_> = DIRECTORIES
        .iter()
        .flat_map(|directory| named.map(|(name, bytes)| (format!("{directory}/{name}"), bytes)))
        .filter(|(_, bytes)| !bytes.is_empty())
        .collect();
    let files: Vec<_> =
        contents.iter().map(|(path, bytes)| File { path, size: bytes.len() as u32 }).collect();

    let layout = iso::layout("config-2", &files, iso::Boot::None);
    let mut volume = layout.head;
    volume.resize(layout.size as usize, 0);
    for (offset, (_, bytes)) in layout.offsets.into_iter().zip(contents) {
        volume[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    volume
}

impl Record for Drive {
    const KIND: &'static str = "config drive";

    fn terms(&self) -> Vec<String> {
        vec![self.link.token.clone()]
    }
}

resources!(Drive);

impl Linked for Drive {
    fn link(&self) -> &Link {
        &self.link
    }
}

pub struct Drives {
    pub base_url: BaseUrl,
    pub lifetime: Duration,
}

impl View for Drives {
    type Record = Drive;
    type Message = ConfigDrive;

    fn view(&self, drive: &Drive, reader: Reader) -> ConfigDrive {
        let url = match reader {
            Reader::Author => self.base_url.join(&format!("/config/{}.iso", drive.link.token)),
            Reader::Anyone => String::new(),
        };
        let status = ConfigDriveStatus {
            download: Some(Download {
                url,
                size_bytes: drive.size,
                blake3: drive.blake3.clone(),
                ..Download::default()
            }),
            expire_time: Some(drive.link.expires.into()),
        };
        ConfigDrive { status: Some(status), ..ConfigDrive::default() }
    }
}

impl Kind for Drives {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &ConfigDrive,
        current: Option<&Drive>,
        now: SystemTime,
    ) -> Result<Drive, Status> {
        let spec = sent.spec.as_ref().ok_or_else(|| status::invalid("spec", "is required"))?;
        check(spec)?;
        let volume = volume(spec);
        let blake3 = blake3::hash(&volume).to_string();
        let same = current.filter(|drive| drive.blake3 == blake3 && drive.link.is_live(now));
        Ok(Drive {
            metadata: Proto(metadata),
            spec: Proto(spec.clone()),
            link: Link::following(same.map(Drive::link), self.lifetime, now)?,
            size: volume.len() as u64,
            blake3,
        })
    }

    fn same_spec(a: &Drive, b: &Drive) -> bool {
        a.spec == b.spec
    }
}

fn check(spec: &ConfigDriveSpec) -> Result<(), Status> {
    if spec.meta_data.is_empty() {
        return Err(status::invalid("spec.meta_data", "is required"));
    }
    let fields = [
        ("spec.meta_data", &spec.meta_data),
        ("spec.user_data", &spec.user_data),
        ("spec.network_data", &spec.network_data),
    ];
    match fields.into_iter().find(|(_, bytes)| bytes.len() > LARGEST_FILE) {
        Some((field, _)) => Err(status::invalid(field, "is over the limit of 1 MiB")),
        None => Ok(()),
    }
}
