//! The few paths of a layer that tell of kernels, and how layers cover each other.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;
use rackwright_oci::Zstd;
use serde_json::Value;

pub const TOOLKIT_RELEASE: &str = "etc/driver-toolkit-release.json";
pub const IMAGE_REFERENCES: &str = "release-manifests/image-references";
pub const RELEASE_METADATA: &str = "release-manifests/release-metadata";

/// Each with its largest size.
const FILES: [(&str, u64); 3] =
    [(TOOLKIT_RELEASE, 64 << 10), (IMAGE_REFERENCES, 1 << 20), (RELEASE_METADATA, 256 << 10)];
const MODULE_DIRECTORIES: [&str; 2] = ["lib/modules", "usr/lib/modules"];
const LONGEST_NAME: usize = 255;
const MOST_PATHS: usize = 1024;
const LARGEST_HEADER: u64 = 1 << 20;
const LARGEST_LAYER: u64 = 64 << 30;

#[derive(Default)]
pub struct Layer {
    /// Files, and each kernel's directory of modules as if it were an empty one.
    paths: BTreeMap<String, Vec<u8>>,
    /// What it removes from older layers, with all that is below. Empty is the root.
    whiteouts: BTreeSet<String>,
}

impl Layer {
    /// Blocks. Reads `blob` to its end, where its digest is verified.
    pub fn scan(mut blob: impl BufRead) -> Result<Self> {
        let mut magic = [0; 4];
        blob.read_exact(&mut magic)?;
        let mut blob = magic.as_slice().chain(blob);
        // Media types are often wrong about this, so container runtimes look too.
        let layer = match magic {
            [0x1f, 0x8b, ..] => Self::scan_tar(MultiGzDecoder::new(&mut blob)),
            [0x28, 0xb5, 0x2f, 0xfd] => Self::scan_tar(Zstd::new(&mut blob)),
            _ => Self::scan_tar(&mut blob),
        }?;
        io::copy(&mut blob, &mut io::sink())?;
        Ok(layer)
    }

    fn scan_tar(tar: impl Read) -> Result<Self> {
        // The tar crate reads long names and extended headers into memory, whatever their size.
        let allowance = Cell::new(LARGEST_HEADER);
        let source = BufReader::with_capacity(64 << 10, tar);
        let mut archive = tar::Archive::new(Rationed { source, allowance: &allowance });
        let (mut layer, mut total) = (Self::default(), 0u64);
        for entry in archive.entries()? {
            let mut entry = entry?;
            total = total.saturating_add(entry.size());
            ensure!(total <= LARGEST_LAYER, "it unpacks to more than 64 GiB");
            allowance.set(u64::MAX);
            layer.note(&mut entry)?;
            io::copy(&mut entry, &mut io::sink())?;
            allowance.set(LARGEST_HEADER);
            let count = layer.paths.len() + layer.whiteouts.len();
            ensure!(count <= MOST_PATHS, "it has modules for more than {MOST_PATHS} kernels");
        }
        Ok(layer)
    }

    fn note(&mut self, entry: &mut tar::Entry<impl Read>) -> Result<()> {
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path = path.trim_start_matches("./").trim_matches('/');
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let kind = entry.header().entry_type();
        if let Some(name) = name.strip_prefix(".wh.") {
            let gone =
                if name == ".wh..opq" { directory.into() } else { format!("{directory}/{name}") };
            let gone = gone.trim_start_matches('/');
            let mut known = FILES.iter().map(|(file, _)| *file).chain(MODULE_DIRECTORIES);
            if known.any(|it| covers(gone, it)) || kernel_directory(gone) == Some(gone) {
                self.whiteouts.insert(gone.into());
            }
        } else if let Some((_, largest)) = FILES.iter().find(|(file, _)| *file == path) {
            ensure!(entry.size() <= *largest, "{path} is over {} KiB", largest >> 10);
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            self.paths.insert(path.into(), content);
        } else if let Some(kernel) = kernel_directory(if kind.is_dir() { path } else { directory })
        {
            self.paths.entry(kernel.into()).or_default();
        }
        Ok(())
    }
}

/// Layers as a container would see them.
#[derive(Default)]
pub struct Stack(Layer);

impl Stack {
    pub fn put_under(&mut self, older: &Layer) {
        let Layer { paths, whiteouts } = &mut self.0;
        for (path, content) in &older.paths {
            if !whiteouts.iter().any(|gone| covers(gone, path)) {
                paths.entry(path.clone()).or_insert_with(|| content.clone());
            }
        }
        whiteouts.extend(older.whiteouts.iter().cloned());
    }

    pub fn has(&self, file: &str) -> bool {
        self.0.paths.contains_key(file)
    }

    pub fn json(&self, file: &str) -> Result<Value> {
        let content = self.0.paths.get(file).with_context(|| format!("no layer has {file}"))?;
        serde_json::from_slice(content).with_context(|| format!("{file} is not JSON"))
    }

    pub fn kernels(&self) -> BTreeSet<String> {
        let directories = self.0.paths.keys().filter_map(|path| kernel_directory(path));
        directories.filter_map(|it| it.rsplit('/').next()).map(str::to_owned).collect()
    }
}

fn covers(directory: &str, path: &str) -> bool {
    let rest = path.strip_prefix(directory);
    directory.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Cuts a path after `lib/modules/KERNEL`.
fn kernel_directory(path: &str) -> Option<&str> {
    let rest = MODULE_DIRECTORIES.iter().find_map(|it| path.strip_prefix(it)?.strip_prefix('/'))?;
    let kernel = rest.split('/').next().filter(|it| (1..=LONGEST_NAME).contains(&it.len()))?;
    path.get(..path.len() - rest.len() + kernel.len())
}

struct Rationed<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a tar header is over 1 MiB"))?);
        Ok(count)
    }
}
