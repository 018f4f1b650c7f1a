//! The ISO that is made from a boot image.
//!
//! ```text
//! ISO 9660, with an El Torito entry for
//! └ efiboot.img (FAT)
//!   ├ EFI/BOOT/BOOTX64.EFI, loader/    systemd-boot, and its one entry
//!   ├ vmlinuz, initrd.img              the same for every host
//!   └ host.img                         the slot: a second initrd, all zeros on disk
//! ```

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ring::digest::{self, SHA256};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::volume::{File, fat, iso};

pub const SLOT_SIZE: usize = 256 << 10;
const TOO_LARGE: &str = "it does not fit in a FAT16 volume of under 2 GiB";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// A digest of the content.
    id: String,
    pub size: u64,
    pub slot_offset: u64,
}

impl Template {
    /// Writes the template of `boot_image` into `directory`. The same files give the same template.
    pub fn build(boot_image: &Path, directory: &Path) -> Result<Self> {
        let contents = system_partition(boot_image)?;
        let mut files = Vec::new();
        for (path, bytes) in &contents {
            files.push(File { path, size: bytes.len().try_into().context(TOO_LARGE)? });
        }
        let partition = fat::layout(&files).context(TOO_LARGE)?;
        let image = File { path: "efiboot.img", size: partition.size.try_into()? };
        let disc = iso::layout("RACKWRIGHT", &[image], iso::Boot::Efi);

        let start = disc.offsets[0];
        let mut pieces = vec![(0, &disc.head), (start, &partition.head)];
        for (offset, (_, bytes)) in partition.offsets.iter().zip(&contents) {
            pieces.push((start + offset, bytes));
        }
        let mut digest = digest::Context::new(&SHA256);
        pieces.iter().for_each(|(_, bytes)| digest.update(bytes));
        let (slot_offset, _) = pieces[pieces.len() - 1];
        let template = Self { id: hex::encode(digest.finish()), size: disc.size, slot_offset };

        let write = || -> Result<()> {
            fs::create_dir_all(directory)?;
            let staged = NamedTempFile::new_in(directory)?;
            staged.as_file().set_len(disc.size)?;
            for (offset, bytes) in pieces {
                staged.as_file().write_all_at(bytes, offset)?;
            }
            staged.as_file().sync_all()?;
            staged.persist(template.path(directory))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write to {}", directory.display()))?;
        Ok(template)
    }

    /// Removes everything from `directory` but the templates `in_use`.
    pub fn prune<'a>(directory: &Path, in_use: impl Iterator<Item = &'a Self>) -> Result<()> {
        let kept: Vec<_> = in_use.map(|template| template.path(directory)).collect();
        fs::create_dir_all(directory)?;
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            if !kept.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    pub fn path(&self, directory: &Path) -> PathBuf {
        directory.join(format!("{}.iso", self.id))
    }
}

/// The files that the firmware sees. The slot is the last.
fn system_partition(boot_image: &Path) -> Result<[(&'static str, Vec<u8>); 6]> {
    let read = |name: &str| fs::read(boot_image.join(name)).context(format!("cannot read {name}"));
    let binary = |name: &str| {
        let bytes = read(name)?;
        ensure!(!bytes.is_empty(), "{name} is empty");
        Ok(bytes)
    };
    let (bootloader, kernel) = (binary("bootloader.efi")?, binary("vmlinuz")?);
    let mut initrd = binary("initrd.img")?;
    // The kernel finds the next archive only on a 4-byte boundary, and not every loader pads.
    initrd.resize(initrd.len().next_multiple_of(4), 0);

    let cmdline = String::from_utf8(read("cmdline")?).context("cannot read cmdline")?;
    let cmdline = cmdline.trim();
    ensure!(!cmdline.contains(['\n', '\r']), "cmdline has more than one line");
    let entry = format!(
        "title Rackwright agent\nlinux /vmlinuz\ninitrd /initrd.img\ninitrd /host.img\noptions {cmdline}\n"
    );
    Ok([
        ("EFI/BOOT/BOOTX64.EFI", bootloader),
        ("loader/loader.conf", b"default agent.conf\ntimeout 0\neditor no\n".into()),
        ("loader/entries/agent.conf", entry.into()),
        ("vmlinuz", kernel),
        ("initrd.img", initrd),
        ("host.img", vec![0; SLOT_SIZE]),
    ])
}
