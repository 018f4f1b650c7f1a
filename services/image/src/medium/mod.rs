//! Boot media: one ISO on disk for all hosts, with a slot that is filled in while it is served.

mod boot_images;
mod disc;
pub mod ipxe;
mod kind;
mod machine_name;
mod platform;
mod recipe;
mod template;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Collection, Proto, Record, Stored, resources};
use serde::{Deserialize, Serialize};

pub use boot_images::{BootImages, check_boot_image};
pub use disc::{Disc, INITRD_NAME, KERNEL_NAME};
pub use kind::Media;
pub use machine_name::MachineName;
pub use platform::{Architecture, Platform};
pub use recipe::{ForeignInitrd, Payload, Recipe};
pub use template::Template;

use crate::link::{BaseUrl, Link, Linked};

/// Where an agent asks for its config in its machine's name.
pub const CONFIG_PATH: &str = "/machine/config";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Medium {
    metadata: Proto<Metadata>,
    pub config: Proto<BootConfig>,
    #[serde(default)]
    pub recipe: Recipe,
    link: Link,
    /// Outlives a change of the boot image, because a BMC may be in the middle of reading it.
    /// Another's ISO has none.
    pub template: Option<Template>,
    pub first_fetch: Option<SystemTime>,
}

/// A medium for whoever boots it without its ISO.
#[derive(Default)]
struct LinuxUrls {
    kernel: String,
    initrd: String,
    arguments: String,
}

impl Medium {
    /// The live media that have any of `names`.
    pub fn naming(
        media: &Collection<Self>,
        names: &BTreeSet<MachineName>,
        now: SystemTime,
    ) -> Vec<Arc<Stored<Self>>> {
        let found = names.iter().flat_map(|name| media.find(&name.to_string()));
        let live = found.filter(|medium| medium.record.link.is_live(now));
        let distinct: BTreeMap<_, _> = live.map(|medium| (medium.key.clone(), medium)).collect();
        distinct.into_values().collect()
    }

    fn iso_url(&self, base: &BaseUrl) -> String {
        base.join(&format!("/boot/{}.iso", self.link.token))
    }

    fn linux_urls(&self, base: &BaseUrl) -> Option<LinuxUrls> {
        let url = |name| base.join(&format!("/boot/{}/{name}", self.link.token));
        let arguments = self.kernel_arguments(self.template.as_ref()?);
        Some(LinuxUrls { kernel: url(KERNEL_NAME), initrd: url(INITRD_NAME), arguments })
    }

    pub fn kernel_arguments(&self, template: &Template) -> String {
        let own = &template.linux.arguments;
        match &self.recipe.payload {
            Payload::ForeignInitrd(foreign) => {
                format!("{own} {}", foreign.kernel_arguments).trim_end().into()
            }
            _ => own.clone(),
        }
    }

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
        let names = self.recipe.names.iter().map(ToString::to_string);
        names.chain([self.link.token.clone()]).collect()
    }
}

resources!(Medium);

impl Linked for Medium {
    fn link(&self) -> &Link {
        &self.link
    }
}
