//! `rackwright plan`.

mod json;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use futures::stream;
use rackwright_manifests::Document;
use rackwright_mesh::Role;
use rackwright_proto::rollout::v1::{HostPlan, PlanSummary, PreviewPlanRequest};
use tonic::{Request, Status};

use super::apply::{Batch, Fate, Verdict};
use super::files::{Files, Purpose};
use crate::client::{Connection, Namespace, Selector, Server};
use crate::output::{self, Syntax};

/// Rendering a chart and reading its images can take minutes.
const PATIENCE: Duration = Duration::from_mins(15);

#[derive(clap::Args)]
#[command(mut_arg("filename", |option| option.required(true)))]
#[command(
    after_help = "With --exit-code it exits with 0 if there is nothing to do, 2 if there are \
    changes, 3 if something is blocked or invalid, and 4 if a disk would be wiped; the highest \
    wins. Any error, a mistake on the command line included, is 1."
)]
pub struct Plan {
    #[command(flatten)]
    files: Files,

    /// How to print the plan
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Tell by the exit code what the plan holds
    #[arg(long, env = "RACKWRIGHT_EXIT_CODE", value_parser = BoolishValueParser::new())]
    exit_code: bool,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    selector: Selector,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// The gravest thing in a plan, as its exit code.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Gravity {
    Nothing = 0,
    Changes = 2,
    Blocked = 3,
    Wipes = 4,
}

impl Plan {
    pub async fn run(self) -> Result<ExitCode> {
        let documents = match self.files.read(&self.namespace, &self.selector, Purpose::Create) {
            Err(error) if self.files.filename.iter().all(|it| can_open(it)) => {
                return self.invalid(error);
            }
            read => read?,
        };
        let batch = match Batch::of(&documents) {
            Ok(batch) => batch,
            Err(error) => return self.invalid(error),
        };
        let forecast = Forecast::of(&self.connection.open()?, &batch).await?;
        output::print(match self.output {
            Format::Text => text::render(&forecast),
            Format::Json => Syntax::Json.render(&json::Document::of(&forecast))?,
        })?;
        Ok(if self.exit_code { (forecast.gravity() as u8).into() } else { ExitCode::SUCCESS })
    }

    /// For manifests of which no plan can be made.
    fn invalid(&self, error: anyhow::Error) -> Result<ExitCode> {
        if !self.exit_code {
            return Err(error);
        }
        output::report(&error);
        Ok((Gravity::Blocked as u8).into())
    }
}

fn can_open(path: &Path) -> bool {
    // Opening a pipe a second time would wait for a writer.
    path == "-" || path.exists() && (!path.is_file() || File::open(path).is_ok())
}

/// Prints the plan of `documents` as text.
pub async fn print(server: &Server, documents: &[Document]) -> Result<()> {
    output::print(text::render(&Forecast::of(server, &Batch::of(documents)?).await?))
}

#[derive(Default)]
struct Forecast {
    objects: Vec<Verdict>,
    summary: PlanSummary,
    /// In the order in which they would change.
    hosts: Vec<HostPlan>,
}

impl Forecast {
    async fn of(server: &Server, batch: &Batch<'_>) -> Result<Self> {
        let rehearsal = batch.rehearse(server).await?;
        let mut forecast = Self { objects: rehearsal.verdicts, ..Self::default() };
        if !rehearsal.resources.is_empty() {
            let reply = ask(server, rehearsal.resources).await;
            let (summary, hosts) = reply.map_err(|it| server.explain(Role::Rollout, it))?;
            forecast.summary = summary.context("the server sent a plan with no summary")?;
            forecast.hosts = hosts;
        }
        if rehearsal.grounds_change {
            forecast.summary.notes.push(
                "SR-IOV is planned for the nodes and the config as they are stored; what follows \
                 from changing those is not shown"
                    .into(),
            );
        }
        Ok(forecast)
    }

    fn count(&self, fate: Fate) -> usize {
        self.objects.iter().filter(|it| it.effect == fate).count()
    }

    /// Hosts that would change only after a wait that may not end.
    fn waiting(&self) -> usize {
        self.hosts.iter().filter(|it| !it.obstacles.is_empty()).count()
    }

    fn gravity(&self) -> Gravity {
        let summary = &self.summary;
        let is_invalid = !summary.problems.is_empty() || self.count(Fate::Refused) > 0;
        if summary.wipes > 0 {
            Gravity::Wipes
        } else if is_invalid || summary.blocked > 0 || self.waiting() > 0 {
            Gravity::Blocked
        } else if summary.changed > 0 || self.count(Fate::Unchanged) < self.objects.len() {
            Gravity::Changes
        } else {
            Gravity::Nothing
        }
    }
}

async fn ask(
    server: &Server,
    resources: Vec<PreviewPlanRequest>,
) -> Result<(Option<PlanSummary>, Vec<HostPlan>), Status> {
    let mut request = Request::new(stream::iter(resources));
    request.set_timeout(PATIENCE);
    let mut replies = server.plans().preview_plan(request).await?.into_inner();
    let (mut summary, mut hosts) = (None, Vec::new());
    while let Some(reply) = replies.message().await? {
        summary = summary.or(reply.summary);
        hosts.extend(reply.hosts);
    }
    Ok((summary, hosts))
}
