//! `rackwright apply`.
//!
//! A `batch` orders the manifests into stages of `change`s, and sending each gives an `outcome`.
//! The other files serve the kinds that take more than one plain call.

mod batch;
mod bios;
mod change;
pub(super) mod chart;
mod host;
pub(super) mod machine;
mod node;
mod outcome;
mod rehearsal;
pub(super) mod sriov;

use anyhow::Result;

pub use self::batch::Batch;
pub use self::rehearsal::{Fate, Verdict};
use super::files::{Files, Purpose};
use crate::client::{Connection, Namespace, Selector};
use crate::output;

#[derive(clap::Args)]
#[command(mut_arg("filename", |option| option.required(true)))]
pub struct Apply {
    #[command(flatten)]
    files: Files,

    /// Have the server check everything and say what would change, but change nothing
    #[arg(long, env = "RACKWRIGHT_DRY_RUN", value_parser = dry_run)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(default_value_t = false, hide_default_value = true, value_name = "BOOL")]
    #[arg(action = clap::ArgAction::Set)]
    dry_run: bool,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    selector: Selector,

    #[command(flatten)]
    connection: Connection,
}

/// Also takes kubectl's words.
fn dry_run(word: &str) -> Result<bool, &'static str> {
    match word {
        "true" | "1" | "client" | "server" => Ok(true),
        "false" | "0" | "none" => Ok(false),
        _ => Err("expected true or false"),
    }
}

impl Apply {
    pub async fn run(self) -> Result<()> {
        let documents = self.files.read(&self.namespace, &self.selector, Purpose::Create)?;
        let batch = Batch::of(&documents)?;
        let server = self.connection.open()?;
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let tell = |line| output::print(format!("{line}{suffix}"));
        batch.apply(&server, self.dry_run, tell).await
    }
}
