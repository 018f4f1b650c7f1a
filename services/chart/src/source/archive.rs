//! Unpacks a chart in memory, within limits that count its subcharts too.

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use ring::digest::{self, SHA256};
use serde::Deserialize;
use tar::{Archive, EntryType};

use super::Chart;
use super::cache::Decode;
use super::index::yaml;

const MOST_BYTES: u64 = 32 << 20;
/// Helm refuses a larger file too, but without naming it or the cause.
const LARGEST_FILE: u64 = 5 << 20;
const MOST_ENTRIES: u64 = 10_000;
const DEEPEST_SUBCHART: usize = 8;
const LONGEST_PATH: usize = 1024;
const LARGEST_METADATA: usize = 1 << 20;
const TOO_LARGE: &str = "it is over the limit of 32 MiB when unpacked";

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Deserialize)]
struct Metadata {
    name: Option<String>,
    version: Option<String>,
    r#type: Option<String>,
}

impl Decode for Chart {
    const LARGEST: usize = MOST_BYTES as usize;

    fn decode(bytes: &[u8]) -> Result<Self> {
        let stream = MOST_BYTES + MOST_ENTRIES * 2048;
        let files =
            Allowance { bytes: MOST_BYTES, entries: MOST_ENTRIES, stream }.unpack(bytes, 0)?;
        let metadata = files.get("Chart.yaml").context("it has no Chart.yaml")?;
        ensure!(metadata.len() <= LARGEST_METADATA, "its Chart.yaml is over the limit of 1 MiB");
        let Metadata { name, version, r#type } = yaml(metadata).context("Chart.yaml")?;
        ensure!(
            r#type.as_deref() != Some("library"),
            "it is a library chart, which installs nothing"
        );
        ensure!(name.is_some(), "its Chart.yaml has no name");
        let version = version.context("its Chart.yaml has no version")?;

        let mut digest = digest::Context::new(&SHA256);
        for part in files.iter().flat_map(|(path, content)| [path.as_bytes(), content]) {
            digest.update(&(part.len() as u64).to_be_bytes());
            digest.update(part);
        }
        Ok(Self { version, digest: hex::encode(digest.finish()), files })
    }

    fn weight(&self) -> usize {
        self.files.iter().map(|(path, content)| path.len() + content.len()).sum()
    }
}

/// What is left of the limits.
struct Allowance {
    bytes: u64,
    entries: u64,
    /// Includes what no file shows: headers, long names and padding.
    stream: u64,
}

impl Allowance {
    fn unpack(&mut self, archive: &[u8], depth: usize) -> Result<Files> {
        ensure!(
            depth <= DEEPEST_SUBCHART,
            "subcharts are over the limit of {DEEPEST_SUBCHART} levels"
        );
        let mut stream = GzDecoder::new(archive).take(self.stream);
        let files = self.read(&mut stream);
        self.stream = stream.limit();
        ensure!(self.stream > 0, TOO_LARGE);
        // tar's errors quote the bytes that it could not read.
        let files = files.map_err(|error| match error.is::<io::Error>() {
            true => anyhow::anyhow!("it is not a whole gzipped tar archive"),
            false => error,
        })?;
        // Helm unpacks these when it renders.
        for (path, content) in files.iter().filter(|(path, _)| is_subchart(path)) {
            self.unpack(content, depth + 1).with_context(|| format!("{path:.100}"))?;
        }
        Ok(files)
    }

    fn read(&mut self, stream: &mut impl Read) -> Result<Files> {
        let mut files = Files::new();
        for entry in Archive::new(&mut *stream).entries()? {
            let mut entry = entry?;
            self.entries =
                self.entries.checked_sub(1).context("it is over the limit of 10,000 files")?;
            self.bytes = self.bytes.checked_sub(entry.size()).context(TOO_LARGE)?;
            ensure!(
                entry.path_bytes().len() <= LONGEST_PATH,
                "a path is over the limit of 1024 bytes"
            );
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => continue,
                EntryType::Regular => {}
                EntryType::Symlink | EntryType::Link => bail!("{name:?} is a link"),
                _ => bail!("{name:?} is not a regular file"),
            }
            let path =
                inner_path(&name).with_context(|| format!("{name:?} is outside the chart"))?;
            ensure!(
                entry.size() <= LARGEST_FILE,
                "{name:?} is over Helm's limit of 5 MiB for a file"
            );
            let mut content = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut content)?;
            // Helm drops it from every file.
            if content.starts_with("\u{feff}".as_bytes()) {
                content.drain(..3);
            }
            files.insert(path, content);
        }
        // The checksum comes last.
        io::copy(stream, &mut io::sink())?;
        Ok(files)
    }
}

/// Drops the directory that holds the chart, whatever its name.
fn inner_path(name: &str) -> Option<String> {
    let mut parts = name.split(['/', '\\']);
    parts.next().filter(|root| !matches!(*root, "" | ".."))?;
    let parts: Vec<_> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.is_empty() && !parts.contains(&"..") && !name.contains('\0')).then(|| parts.join("/"))
}

/// As in `charts/a.tgz` and `charts/a/charts/b.tgz`.
fn is_subchart(path: &str) -> bool {
    let parts: Vec<_> = path.split('/').collect();
    let is_step = |step: &[&str]| matches!(step, ["charts", name] if !name.starts_with(['_', '.']));
    path.ends_with(".tgz") && parts.chunks(2).all(is_step)
}
