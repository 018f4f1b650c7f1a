//! `rackwright diff`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::GetFirmwareReportRequest;
use rackwright_store::Key;
use serde::Serialize;
use serde_json::json;

use crate::client::{Bios, Connection, Namespace, Server};
use crate::output::{self, Syntax, Table, count};

/// As `diff` has them.
const DIFFERENT: u8 = 1;
const TROUBLE: u8 = 2;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing differs, 1 if something does, and 2 on a failure.")]
pub struct Diff {
    /// What to compare
    subject: Subject,

    /// One host
    #[arg(value_name = "HOST")]
    left: String,

    /// The other
    #[arg(value_name = "HOST")]
    right: String,

    /// Also compare the settings that are particular to one server, such as its serial number
    #[arg(long, env = "RACKWRIGHT_UNIQUE", value_parser = BoolishValueParser::new())]
    unique: bool,

    /// How to print the differences
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// The BIOS settings in effect
    Bios,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

#[derive(Debug, PartialEq, Serialize)]
struct Difference<'a> {
    setting: &'a str,
    /// `None` where the host has no such setting.
    left: Option<&'a str>,
    right: Option<&'a str>,
}

impl Diff {
    pub async fn run(self) -> ExitCode {
        let compared = match self.subject {
            Subject::Bios => self.compare_bios().await,
        };
        match compared {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => DIFFERENT.into(),
            Err(error) => {
                output::report(&error);
                TROUBLE.into()
            }
        }
    }

    /// Whether the hosts are alike.
    async fn compare_bios(&self) -> Result<bool> {
        let server = self.connection.open()?;
        let keys = [self.namespace.host(&self.left)?, self.namespace.host(&self.right)?];
        let (left, right) = (read(&server, &keys[0]).await?, read(&server, &keys[1]).await?);
        let is_unique = |setting: &str| {
            [&left, &right].iter().any(|it| it.attributes.get(setting).is_some_and(|a| a.unique()))
        };
        let (shown, hidden): (Vec<_>, Vec<_>) = differences(&left.settings, &right.settings)
            .partition(|difference| self.unique || !is_unique(difference.setting));

        let [left, right] = keys.map(|key| key.name);
        let document = json!({ "left": left, "right": right, "differences": shown });
        match self.output {
            Format::Json => output::print(Syntax::Json.render(&document)?)?,
            Format::Yaml => output::print(Syntax::Yaml.render(&document)?)?,
            Format::Table if shown.is_empty() => {}
            Format::Table => {
                let rows =
                    shown.iter().map(|it| vec![it.setting.into(), cell(it.left), cell(it.right)]);
                let rows = [vec!["SETTING".into(), left, right]].into_iter().chain(rows);
                output::print(Table::default().lines(rows).join("\n"))?;
            }
        }
        if !hidden.is_empty() {
            let hidden = count(hidden.len(), "per-server setting");
            output::note(format_args!("{hidden} left out; --unique compares those too"));
        }
        Ok(shown.is_empty())
    }
}

async fn read(server: &Server, key: &Key) -> Result<Bios> {
    let Key { namespace, name } = key;
    let bios = Bios::of(server, key, &mut BTreeMap::new())
        .await
        .map_err(|e| server.explain(Role::Firmware, e))?;
    let bios =
        bios.with_context(|| format!("namespace {namespace} has no host {name:?} that has a BMC"))?;
    ensure!(bios.is_read, "the BMC of {name} has not been read yet");
    let request = GetFirmwareReportRequest { namespace: namespace.clone(), name: name.clone() };
    let reply = server.firmware_reports().get_firmware_report(request).await;
    let report = reply
        .map_err(|failure| server.explain(Role::Firmware, failure))?
        .into_inner()
        .firmware_report;
    if let Some(cause) = report.map(|it| it.unreachable).filter(|cause| !cause.is_empty()) {
        output::note(format_args!("warning: these are the last known settings of {name}: {cause}"));
    }
    Ok(bios)
}

fn differences<'a>(
    left: &'a BTreeMap<String, String>,
    right: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = Difference<'a>> {
    let settings: BTreeSet<_> = left.keys().chain(right.keys()).collect();
    let compared = settings.into_iter().map(|setting| Difference {
        setting,
        left: left.get(setting).map(String::as_str),
        right: right.get(setting).map(String::as_str),
    });
    compared.filter(|it| it.left != it.right)
}

/// Quotes a value whose difference could not be seen otherwise.
fn cell(value: Option<&str>) -> String {
    const ABSENT: &str = "<absent>";
    match value {
        None => ABSENT.into(),
        Some(text) if ["", ABSENT].contains(&text) || text != text.trim() => format!("{text:?}"),
        Some(text) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_empty_and_padded_values_are_told_apart() {
        let settings = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
        };
        let left = settings(&[("Alike", "1"), ("Empty", ""), ("Padded", "a")]);
        let right = settings(&[("Alike", "1"), ("New", "x"), ("Padded", "a ")]);
        let rows = differences(&left, &right)
            .map(|it| format!("{} {} {}", it.setting, cell(it.left), cell(it.right)));
        assert_eq!(
            rows.collect::<Vec<_>>(),
            [r#"Empty "" <absent>"#, "New <absent> x", r#"Padded a "a ""#]
        );
    }
}
