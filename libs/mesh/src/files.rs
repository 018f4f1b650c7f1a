//! Files that must never be seen half-written, or by other users.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Replaces `path` in one step with a file that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content)?.persist(path)?;
    sync_parent(path)
}

/// Reads `path`, first filling it from `make` if it is missing. Racing processes agree on one content.
pub fn read_or_create(
    path: &Path,
    make: impl FnOnce() -> io::Result<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    if !path.try_exists()? {
        match stage(path, &make()?)?.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(lost.error);
            }
            _ => sync_parent(path)?,
        }
    }
    fs::read(path)
}

fn stage(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    fs::create_dir_all(parent(path))?;
    let mut file = NamedTempFile::new_in(parent(path))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
