//! `rackwright doctor`: checks an installation, and says how to mend it. It changes nothing, and
//! dials no address that the user has not given.

mod bmc;
mod certificates;
mod cluster;
mod crds;
mod programs;
mod report;
mod rivals;
mod services;
mod stores;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use futures::future::join_all;

use self::report::{Area, Finding, Report};
use crate::client::Connection;
use crate::output::{self, Syntax};

#[derive(clap::Args)]
pub struct Doctor {
    /// Check only these, separated by commas
    #[arg(long, env = "RACKWRIGHT_ONLY", value_name = "AREA", value_delimiter = ',')]
    only: Vec<Area>,

    /// How to print the findings
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten, next_help_heading = "Stores")]
    stores: stores::StoreChecks,

    #[command(flatten, next_help_heading = "Cluster")]
    cluster: cluster::ClusterChecks,

    #[command(flatten, next_help_heading = "Programs")]
    programs: programs::ProgramChecks,

    #[command(flatten, next_help_heading = "BMCs")]
    bmc: bmc::BmcChecks,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    // Other commands read the same variable.
    #[value(alias = "table")]
    Text,
    Json,
}

impl Doctor {
    pub async fn run(self) -> Result<ExitCode> {
        let areas = Area::value_variants().iter().copied();
        let checks = areas.map(async |area| (area, self.check(area).await));
        let report = Report::new(join_all(checks).await);
        output::print(match self.output {
            Format::Text => report.text(),
            Format::Json => Syntax::Json.render(&report)?,
        })?;
        Ok(if report.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn check(&self, area: Area) -> Vec<Finding> {
        if !self.only.is_empty() && !self.only.contains(&area) {
            return vec![Finding::skipped("all", "--only leaves this out")];
        }
        match area {
            Area::Certificates => certificates::check(&self.connection),
            Area::Stores => self.stores.check(&self.connection.data_dir).await,
            Area::Services => services::check(&self.connection).await,
            Area::Cluster => self.cluster.check().await,
            Area::Programs => self.programs.check().await,
            Area::Bmc => self.bmc.check(&self.connection).await,
        }
    }
}
