//! Boot media: one ISO on disk for all hosts, with a slot that is filled in while it is served.

mod template;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use prost::Message;
use rackwright_mesh::status;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::image::v1::{BootMedium, BootMediumStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, Reader, View};
use rackwright_store::{Proto, Record, Resource};
use serde::{Deserialize, Serialize};
use tonic::Status;

pub use template::Template;

use crate::link::{BaseUrl, Link, Linked};

/// The rest of the slot is for the archive's own headers.
const LARGEST_CONFIG: usize = template::SLOT_SIZE - 1024;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Medium {
    metadata: Proto<Metadata>,
    config: Proto<BootConfig>,
    link: Link,
    /// Outlives a change of the boot image, because a BMC may be in the middle of reading it.
    pub template: Template,
    pub first_fetch: Option<SystemTime>,
}

impl Medium {
    /// What goes at the start of the slot: an initramfs with one file.
    pub fn initramfs(&self) -> io::Result<Vec<u8>> {
        let config = self.config.encode_to_vec();
        let entry = cpio::NewcBuilder::new(BOOT_CONFIG_PATH).ino(1).mode(0o100_400);
        let mut file = entry.write(Vec::new(), config.len() as u32);
        file.write_all(&config)?;
        cpio::newc::trailer(file.finish()?)
    }
}

impl Record for Medium {
    const KIND: &'static str = "boot medium";

    fn terms(&self) -> Vec<String> {
        vec![self.link.token.clone()]
    }
}

impl Resource for Medium {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }
}

impl Linked for Medium {
    fn link(&self) -> &Link {
        &self.link
    }
}

pub struct Media {
    /// For new media. `None` without a boot image.
    pub template: Option<Template>,
    pub templates_dir: PathBuf,
    pub base_url: BaseUrl,
    pub lifetime: Duration,
}

impl View for Media {
    type Record = Medium;
    type Message = BootMedium;

    fn view(&self, medium: &Medium, reader: Reader) -> BootMedium {
        let url = match reader {
            Reader::Author => self.base_url.join(&format!("/boot/{}.iso", medium.link.token)),
            Reader::Anyone => String::new(),
        };
        let status = BootMediumStatus {
            url,
            base_url: self.base_url.origin(),
            expire_time: Some(medium.link.expires.into()),
            first_fetch_time: medium.first_fetch.map(Into::into),
            size_bytes: medium.template.size,
        };
        BootMedium { status: Some(status), ..BootMedium::default() }
    }
}

impl Kind for Media {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &BootMedium,
        current: Option<&Medium>,
        now: SystemTime,
    ) -> Result<Medium, Status> {
        let config = sent.spec.as_ref().and_then(|spec| spec.config.as_ref());
        let config = config.ok_or_else(|| status::invalid("spec.config", "is required"))?;
        if config.encoded_len() > LARGEST_CONFIG {
            let cause = format!("is over the limit of {} KiB", LARGEST_CONFIG >> 10);
            return Err(status::invalid("spec.config", cause));
        }
        let template = self.template.as_ref().ok_or_else(|| {
            status::unmet("boot_image", "the image service has no boot image (set --boot-image)")
        })?;
        let same = current.filter(|medium| {
            *medium.config == *config
                && medium.link.is_live(now)
                && medium.template.path(&self.templates_dir).exists()
        });
        Ok(Medium {
            metadata: Proto(metadata),
            config: Proto(config.clone()),
            link: Link::following(same.map(Medium::link), self.lifetime, now)?,
            template: same.map_or(template, |medium| &medium.template).clone(),
            first_fetch: same.and_then(|medium| medium.first_fetch),
        })
    }

    fn same_spec(a: &Medium, b: &Medium) -> bool {
        a.config == b.config
    }
}
