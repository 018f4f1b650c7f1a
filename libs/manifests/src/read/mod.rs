//! Reading manifests: files to text, text to trees, trees to checked objects.

mod files;
mod kinds;
mod object;
mod scalar;
mod settings;
mod syntax;
mod tree;

use std::io;
use std::path::Path;

use crate::{Document, Error, Errors};

/// The largest file that is read, and the most that its aliases may expand to.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// How deep mappings and lists may nest.
pub const MAX_DEPTH: usize = 64;

/// A key or value takes over 100 bytes in memory, and as few as 2 in a file.
const MAX_DOCUMENT_NODES: usize = 6_000_000;

/// One for each host of a large fleet. A file of rubbish has millions.
const MAX_ERRORS: usize = 10_000;

/// How manifests are read.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether a directory's subdirectories are read too. Off by default.
    pub recursive: bool,
    /// For objects that name none. An object that names its own keeps it.
    pub namespace: String,
    /// Whether objects must be fit to be created, as by default. Without this only their fields and
    /// types are checked, which is enough to delete them.
    pub admit: bool,
}

impl Default for Options {
    fn default() -> Self {
        let namespace = rackwright_proto::DEFAULT_NAMESPACE.into();
        Self { recursive: false, namespace, admit: true }
    }
}

/// Reads files, directories and, for `-`, standard input.
///
/// Returns every object in order, or else everything that is wrong. Finding no object is an error.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Vec<Document>, Errors> {
    let mut reader = Reader::new(options);
    for path in paths {
        reader.path(path.as_ref());
    }
    let names: Vec<String> = paths.iter().map(|path| files::name(path.as_ref())).collect();
    reader.finish(&names.join(", "))
}

/// Like [`read`], for the content of one file.
pub fn read_bytes(file: &str, bytes: &[u8], options: &Options) -> Result<Vec<Document>, Errors> {
    let mut reader = Reader::new(options);
    reader.bytes(file, bytes);
    reader.finish(file)
}

struct Reader<'a> {
    options: &'a Options,
    documents: Vec<Document>,
    errors: Vec<Error>,
    errors_left_out: usize,
}

impl<'a> Reader<'a> {
    fn new(options: &'a Options) -> Self {
        Self { options, documents: Vec::new(), errors: Vec::new(), errors_left_out: 0 }
    }

    fn path(&mut self, path: &Path) {
        let name = files::name(path);
        if let Err(error) = self.try_path(path, &name) {
            self.errors.push(Error::in_file(name, error));
        }
    }

    fn try_path(&mut self, path: &Path, name: &str) -> io::Result<()> {
        if files::is_directory(path) {
            files::list(path, self.options.recursive)?.iter().for_each(|entry| self.path(entry));
        } else {
            self.bytes(name, &files::load(path)?);
        }
        Ok(())
    }

    fn bytes(&mut self, file: &str, bytes: &[u8]) {
        if bytes.len() > MAX_FILE_BYTES {
            return self.errors.push(Error::in_file(file, files::too_large()));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            let message = "is neither UTF-8 nor UTF-16 with a byte-order mark";
            return self.errors.push(Error::in_file(file, message));
        }
        // Files that were joined with `cat` bring their byte-order marks along.
        let text = text.replace("\n\u{feff}", "\n");
        if let Err(error) =
            syntax::parse(&text, MAX_DOCUMENT_NODES, |root| self.document(file, root))
        {
            self.errors
                .push(Error { line: Some(error.line), ..Error::in_file(file, error.message) });
        }
    }

    fn finish(mut self, inputs: &str) -> Result<Vec<Document>, Errors> {
        if self.documents.is_empty() && self.errors.is_empty() {
            self.errors.push(Error::in_file(inputs, "no objects found"));
        }
        if self.errors_left_out > 0 {
            let message = format!("{} more errors are not shown", self.errors_left_out);
            self.errors.push(Error::in_file(inputs, message));
        }
        if self.options.admit {
            self.errors.extend(settings::unfit(&self.documents));
        }
        if self.errors.is_empty() { Ok(self.documents) } else { Err(Errors(self.errors)) }
    }
}
