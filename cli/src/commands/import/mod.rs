//! `rackwright import`: a rack's spreadsheet as manifests.

mod columns;
mod server;
mod sheet;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use encoding_rs::Encoding;
use rackwright_manifests::MAX_FILE_BYTES;
use rackwright_mesh::files::write_private;
use serde_json::Value;

use self::columns::Choice;
use self::server::Server;
use self::sheet::Sheet;
use crate::client::Namespace;
use crate::output::{self, Failures, Syntax};

#[derive(clap::Args)]
pub struct Import {
    /// A spreadsheet saved as CSV or tab-separated text, or - for standard input
    file: PathBuf,

    /// Write the Secrets to this new file, which only you can read, and print only the hosts
    #[arg(long, env = "RACKWRIGHT_SECRETS", value_name = "FILE")]
    secrets: Option<PathBuf>,

    /// Take a field from the column with this heading, as in address="Mgmt IP", or with no heading
    /// from none; may be repeated
    #[arg(long, env = "RACKWRIGHT_COLUMN", value_name = "FIELD=HEADING")]
    column: Vec<Choice>,

    /// The file's encoding, unless it starts with a byte-order mark
    #[arg(long, env = "RACKWRIGHT_ENCODING", default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,

    /// For BMC addresses that have none
    #[arg(long, env = "RACKWRIGHT_SCHEME", default_value = "redfish-virtualmedia")]
    scheme: String,

    /// The BMC user, for rows that name none
    #[arg(long, env = "RACKWRIGHT_USERNAME")]
    username: Option<String>,

    /// The rack, for a sheet that names none
    #[arg(long, env = "RACKWRIGHT_RACK")]
    rack: Option<String>,

    /// Have the hosts accept any certificate from their BMCs
    #[arg(long, env = "RACKWRIGHT_DISABLE_CERTIFICATE_VERIFICATION")]
    #[arg(value_parser = BoolishValueParser::new())]
    disable_certificate_verification: bool,

    /// The servers are in use, and must not be restarted for an inspection
    #[arg(long, env = "RACKWRIGHT_EXTERNALLY_PROVISIONED", value_parser = BoolishValueParser::new())]
    externally_provisioned: bool,

    #[command(flatten)]
    namespace: Namespace,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes()).ok_or("expected a name such as utf-8 or windows-1252")
}

impl Import {
    pub fn run(self) -> Result<()> {
        let bytes = self.load().with_context(|| format!("cannot read {}", self.file.display()))?;
        let (servers, notes) = self.servers(&bytes)?;
        let render = |objects: Vec<Value>| -> Result<String> {
            let documents = objects.iter().map(|object| Syntax::Yaml.render_next(object));
            Ok(documents.collect::<Result<Vec<_>>>()?.join("\n") + "\n")
        };
        let secrets = render(servers.iter().map(|server| server.secret(&self)).collect())?;
        let hosts = render(servers.iter().map(|server| server.host(&self)).collect())?;
        notes.iter().for_each(output::note);
        match &self.secrets {
            Some(path) => {
                // It may hold the only copy of other passwords.
                ensure!(!path.exists(), "{} exists; remove it first", path.display());
                write_private(path, secrets.as_bytes())
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            None => output::print_script(secrets.as_bytes())?,
        }
        output::print_script(hosts.as_bytes())
    }

    fn load(&self) -> Result<Vec<u8>> {
        let source: Box<dyn Read> = match self.file.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.file)?),
        };
        let mut bytes = Vec::new();
        source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_FILE_BYTES, "it is over the limit of 64 MiB");
        ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a workbook; save its sheet as CSV");
        Ok(bytes)
    }

    /// Every server and what the user should know of the reading, or else everything that is wrong.
    fn servers(&self, bytes: &[u8]) -> Result<(Vec<Server>, Vec<String>)> {
        let file = self.file.display();
        let (text, ..) = self.encoding.decode(bytes);
        let sheet = Sheet::read(&text, &self.column).with_context(|| file.to_string())?;
        let mut notes = vec![format!("{file}: {}", sheet.columns)];
        notes.extend(sheet.notes.iter().map(|(line, note)| format!("{file}:{line}: {note}")));

        let (mut servers, mut failures) = (Vec::new(), Failures::default());
        let mut first_lines = HashMap::new();
        for row in &sheet.rows {
            let line = row.line;
            match Server::of(row, self) {
                Ok(server) => {
                    for (what, value) in server.identifiers() {
                        let first = *first_lines.entry((what, value.clone())).or_insert(line);
                        if first != line {
                            failures.push(format!(
                                "{file}:{line}: the {what} {value} is also in line {first}"
                            ));
                        }
                    }
                    servers.push(server);
                }
                Err(error) => failures.push(format!("{file}:{line}: {error:#}")),
            }
        }
        failures.into_result()?;
        ensure!(!servers.is_empty(), "{file}: there is no server under the headings");
        Ok((servers, notes))
    }
}
