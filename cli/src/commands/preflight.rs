//! `rackwright preflight`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use rackwright_mesh::{Role, parse_duration};
use rackwright_proto::chart::v1::{
    Finding, PreflightSpec, PreflightStatus, RunPreflightRequest, Verdict,
};
use serde_json::{Value, json};
use tonic::Request;

use crate::client::Connection;
use crate::kinds::{FINDING_COLUMNS, finding_cells};
use crate::output::{self, Syntax, Table, count};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("next").args(["kernel", "image"]).required(true)))]
pub struct Preflight {
    /// The SpecialResources to check [default: all]
    #[arg(value_name = "RELEASE")]
    releases: Vec<String>,

    /// The next kernel, as `uname -r` prints it
    #[arg(long, env = "RACKWRIGHT_KERNEL", value_name = "VERSION")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    kernel: Option<String>,

    /// Its operating system, such as ubuntu24.04 [default: that of each release's nodes]
    #[arg(long, env = "RACKWRIGHT_OS", conflicts_with = "image")]
    os: Option<String>,

    /// The OpenShift release image that has the next kernel
    #[arg(long, env = "RACKWRIGHT_UPDATE_IMAGE", value_name = "REF")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,

    /// How long the check may take
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "30m")]
    #[arg(value_parser = parse_duration)]
    timeout: Duration,

    /// How to print the verdicts
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

impl Preflight {
    pub async fn run(self) -> Result<()> {
        let spec = PreflightSpec {
            update_image: self.image.unwrap_or_default(),
            kernel_version: self.kernel.unwrap_or_default(),
            operating_system: self.os.unwrap_or_default(),
            debug: false,
        };
        let mut request =
            Request::new(RunPreflightRequest { spec: Some(spec), releases: self.releases });
        request.set_timeout(self.timeout);
        let server = self.connection.open()?;
        let reply = server.preflights().run_preflight(request).await;
        let reply = reply.map_err(|failure| server.explain(Role::Chart, failure))?;
        let status = reply.into_inner().status.unwrap_or_default();
        ensure!(status.error.is_empty(), "{}", status.error);

        match self.output {
            Format::Json => output::print(Syntax::Json.render(&document(&status))?)?,
            Format::Yaml => output::print(Syntax::Yaml.render(&document(&status))?)?,
            Format::Table if status.findings.is_empty() => output::note("No releases found"),
            Format::Table => output::print(table(&status.findings))?,
        }
        conclude(&status)
    }
}

fn conclude(PreflightStatus { kernel_version, findings, .. }: &PreflightStatus) -> Result<()> {
    let unready = findings.iter().filter(|it| it.verdict() != Verdict::Ready).count();
    let all = count(findings.len(), "release");
    ensure!(unready == 0, "not ready for kernel {kernel_version}: {unready} of {all}");
    Ok(())
}

fn table(findings: &[Finding]) -> String {
    let rows = findings.iter().map(finding_cells);
    let rows = [FINDING_COLUMNS.map(String::from)].into_iter().chain(rows);
    Table::default().lines(rows.map(Vec::from)).join("\n")
}

fn document(status: &PreflightStatus) -> Value {
    let entry = |finding| -> Value {
        FINDING_COLUMNS.map(str::to_lowercase).into_iter().zip(finding_cells(finding)).collect()
    };
    json!({
        "kernel": status.kernel_version,
        "ready": conclude(status).is_ok(),
        "findings": status.findings.iter().map(entry).collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_verdict_but_ready_fails_the_check() {
        let finding = |verdict: Verdict| Finding { verdict: verdict.into(), ..Finding::default() };
        let beside_a_ready_one = |verdict| PreflightStatus {
            kernel_version: "6.8.0".into(),
            findings: vec![finding(Verdict::Ready), finding(verdict)],
            ..PreflightStatus::default()
        };
        assert_eq!(document(&beside_a_ready_one(Verdict::Ready))["ready"], true);
        for verdict in [Verdict::NotReady, Verdict::Error, Verdict::Unspecified] {
            let failure = conclude(&beside_a_ready_one(verdict)).unwrap_err();
            assert_eq!(failure.to_string(), "not ready for kernel 6.8.0: 1 of 2 releases");
        }
    }
}
