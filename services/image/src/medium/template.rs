//! The ISO on disk that all hosts of a platform share.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ring::digest::{self, SHA256};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::disc::{Disc, Loader};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// A digest of the content.
    id: String,
    pub size: u64,
    pub slot_offset: u64,
    #[serde(default)]
    pub linux: Linux,
}

/// What it takes to boot a template's kernel without its loader.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Linux {
    pub kernel: Range<u64>,
    pub initrd_offset: u64,
    pub arguments: String,
}

impl Template {
    /// Writes a template into `directory`. The same files give the same template.
    pub fn build(
        loader: &Loader,
        kernel: &[u8],
        initrd: &[u8],
        arguments: &str,
        directory: &Path,
    ) -> Result<Self> {
        let disc = Disc::lay_out(loader, kernel.len() as u64, initrd.len() as u64, arguments)?;
        let mut pieces: Vec<_> = disc.structures.iter().map(|(at, it)| (*at, &it[..])).collect();
        pieces.extend([(disc.kernel.start, kernel), (disc.initrd_offset, initrd)]);
        let mut digest = digest::Context::new(&SHA256);
        pieces.iter().for_each(|(_, bytes)| digest.update(bytes));
        let template = Self {
            id: hex::encode(digest.finish()),
            size: disc.size,
            slot_offset: disc.slot_offset,
            linux: Linux {
                kernel: disc.kernel,
                initrd_offset: disc.initrd_offset,
                arguments: arguments.into(),
            },
        };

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
