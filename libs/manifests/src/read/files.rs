//! Finding manifest files and loading them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::MAX_FILE_BYTES;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn is_directory(path: &Path) -> bool {
    !is_standard_input(path) && path.is_dir()
}

pub(super) fn name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

/// The entries of `directory` that are to be read, sorted. Links to directories, which can form a
/// loop, are not among them.
pub(super) fn list(directory: &Path, recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        let wanted = if path.is_dir() {
            recursive && !entry.file_type()?.is_symlink()
        } else {
            EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        };
        if wanted {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// Stops one byte past the limit, for a pipe tells no size in advance.
pub(super) fn load(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_FILE_BYTES as u64;
    let mut bytes = Vec::new();
    if is_standard_input(path) {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large());
        }
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

pub(super) fn too_large() -> io::Error {
    io::Error::other(format!(
        "is over the limit of {} MiB for a manifest file",
        MAX_FILE_BYTES >> 20
    ))
}
