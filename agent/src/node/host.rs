//! The node's files and programs, wherever its root is mounted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::programs::{Call, Output, Programs};

/// Paths are given as the host knows them, such as "/proc/cmdline". Every method blocks.
#[derive(Clone)]
pub struct Host {
    root: PathBuf,
    programs: Arc<dyn Programs>,
}

impl Host {
    pub fn new(root: impl Into<PathBuf>, programs: Arc<dyn Programs>) -> Self {
        Self { root: root.into(), programs }
    }

    /// Where the agent finds it. A link to an absolute path, as /var/run often is, leads out of
    /// the host's root.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        unless_absent(fs::read_to_string(self.path(path)))
            .with_context(|| format!("cannot read {path}"))
    }

    pub fn read_json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let parsed = self.read(path)?.map(|text| serde_json::from_str(&text));
        parsed.transpose().with_context(|| format!("{path} is damaged"))
    }

    /// Replaces a file whole and durably, making its directories. Tells whether that changed it.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<bool> {
        let (file, contents) = (self.path(path), contents.as_ref());
        if fs::read(&file).is_ok_and(|present| present == contents) {
            return Ok(false);
        }
        replace(&file, contents, 0o666).with_context(|| format!("cannot write {path}"))?;
        Ok(true)
    }

    /// The same, for a file that only its owner may read.
    pub fn write_private(&self, path: &str, contents: &str) -> Result<()> {
        replace(&self.path(path), contents.as_bytes(), 0o600)
            .with_context(|| format!("cannot write {path}"))
    }

    pub fn write_json(&self, path: &str, value: &impl Serialize) -> Result<bool> {
        self.write(path, serde_json::to_vec(value)?)
    }

    /// Tells whether the file was there.
    pub fn remove(&self, path: &str) -> Result<bool> {
        let removed = unless_absent(fs::remove_file(self.path(path)));
        Ok(removed.with_context(|| format!("cannot remove {path}"))?.is_some())
    }

    /// What the program printed. It must be installed, and succeed.
    pub fn run(&self, call: &Call) -> Result<String> {
        let Some(output) = self.try_run(call)? else {
            bail!("cannot run `{call}`: the program is not installed");
        };
        let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
        ensure!(output.status == 0, "`{call}` failed: {}", said.trim());
        Ok(output.stdout)
    }

    /// See [`Programs::run`].
    pub fn try_run(&self, call: &Call) -> Result<Option<Output>> {
        tracing::debug!("running {call}");
        self.programs.run(call)
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn replace(file: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let directory = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(directory)?;
    let draft = file.with_added_extension("new");
    let mut written =
        File::options().write(true).create(true).truncate(true).mode(mode).open(&draft)?;
    written.write_all(contents)?;
    written.sync_all()?;
    fs::rename(draft, file)?;
    File::open(directory)?.sync_all()
}
