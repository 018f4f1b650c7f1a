//! `rackwright demo`: the whole job, on simulated racks.

mod fleet;
mod nodes;
mod progress;
mod tally;

use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, FromArgMatches};
use rackwright_dashboard::{Access, Dashboard};
use rackwright_manifests::Document;
use rackwright_mesh::{Role, Tasks};
use tempfile::TempDir;

use self::fleet::Fleet;
use self::progress::Progress;
use self::tally::Baseline;
use super::up::Services;
use super::{Storage, bind, supervise};
use crate::client::Server;
use crate::commands::apply::Batch;
use crate::commands::plan;
use crate::output::{self, count};

const EXAMPLE: &str = include_str!("../../../deploy/examples/rollout.yaml");
/// Where the example expects the simulator.
const EXAMPLE_SIMULATOR: &str = "http://127.0.0.1:8000";
/// The example's Rollout.
const ROLLOUT: &str = "tune-up";

/// The defaults give people and their tools time to add to a change. Here all comes at once.
const HASTE: [&str; 2] = ["--gather-time=200ms", "--rollout-gather-time=500ms"];

#[derive(Args)]
pub struct Demo {
    /// How many servers
    #[arg(long, env = "RACKWRIGHT_HOSTS", value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    hosts: u16,

    /// Stay up afterwards, to try the dashboard and the other commands
    #[arg(long, env = "RACKWRIGHT_KEEP", value_parser = BoolishValueParser::new())]
    keep: bool,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        let directory = TempDir::with_prefix("rackwright-demo-")?;
        // The fleet outlives the services, so that they can log out of its BMCs.
        let fleet = Fleet::start(self.hosts.into(), &directory.path().join("boot-image")).await?;
        let mut is_told = false;
        supervise(async |tasks| {
            self.tell_story(directory.path(), &fleet, tasks).await?;
            is_told = true;
            if self.keep {
                std::future::pending::<()>().await;
            }
            Ok(())
        })
        .await?;
        ensure!(is_told, "interrupted");
        Ok(())
    }

    async fn tell_story(&self, directory: &Path, fleet: &Fleet, tasks: &Tasks) -> Result<()> {
        let progress = Progress::start(self.hosts);
        let (storage, boot_image) = (Storage::within(directory), directory.join("boot-image"));
        let options = [OsStr::new("--boot-image"), boot_image.as_os_str()];
        let services: Services = defaults(options.into_iter().chain(HASTE.map(OsStr::new)))?;
        let listener = bind((Ipv4Addr::LOCALHOST, 0).into(), false).await?;
        let mesh = services.start(listener, false, &storage, tasks).await?;
        let address = mesh.address.to_string();
        let server = Server::new(&address, &mesh.identity(Role::Admin)?)?;
        let (servers, racks) = (count(self.hosts.into(), "simulated server"), fleet.racks().len());
        let url = fleet.bmcs.url();
        output::print(format!("Redfish for {servers} in {} at {url}", count(racks, "rack")))?;
        output::print(format!("All services at {address}, over mutual TLS"))?;
        let mut login_link = None;
        if self.keep {
            let dashboard = Dashboard::bind(defaults([])?, &storage.data_dir.dashboard()).await?;
            let link = login_link.insert(dashboard.login_link(Access::Admin));
            dashboard.start(mesh.dashboard_peers()?, tasks);
            output::print(format!("Watch at {link}"))?;
        }

        output::print("\n== Provision ==")?;
        apply(&server, &save(directory, "nodes.yaml", &fleet.node_manifests())?).await?;
        apply(&server, &save(directory, "hosts.yaml", &fleet.host_manifests())?).await?;
        progress.follow_hosts(&server).await?;
        let nodes = nodes::join(&server, fleet, tasks).await?;
        progress.follow_nodes(&server).await?;
        output::print(tally::of_provisioning(fleet)?)?;

        output::print("\n== Plan deploy/examples/rollout.yaml ==")?;
        let baseline = Baseline::take(fleet);
        let example = save(directory, "rollout.yaml", &EXAMPLE.replace(EXAMPLE_SIMULATOR, &url))?;
        plan::print(&server, &example).await?;

        output::print("\n== Roll it out ==")?;
        apply(&server, &example).await?;
        progress.follow_rollout(&server, ROLLOUT).await?;

        output::print("\n== What the simulator counted ==")?;
        baseline.judge(fleet, &nodes)?;
        login_link.map_or(Ok(()), |link| output::print(suggestions(directory, &address, &link)))
    }
}

/// Options as they are by default, whatever RACKWRIGHT_* variables a real installation has set here.
fn defaults<'a, T: Args + FromArgMatches>(but: impl IntoIterator<Item = &'a OsStr>) -> Result<T> {
    let command = T::augment_args(clap::Command::new("demo").no_binary_name(true));
    Ok(T::from_arg_matches(&command.mut_args(|it| it.env(None)).try_get_matches_from(but)?)?)
}

/// The file stays for the user of a demo that is kept.
fn save(directory: &Path, name: &str, manifests: &str) -> Result<Vec<Document>> {
    let file = directory.join(name);
    fs::write(&file, manifests).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(rackwright_manifests::read(&[file], &Default::default())?)
}

async fn apply(server: &Server, documents: &[Document]) -> Result<()> {
    Batch::of(documents)?.apply(server, false, |_| Ok(())).await
}

fn suggestions(directory: &Path, address: &str, login_link: &str) -> String {
    let program = std::env::args().next().unwrap_or_else(|| "rackwright".into());
    let directory = directory.display();
    format!(
        "
Everything stays up until Ctrl-C. This link logs you in to the dashboard:

  {login_link}

In another terminal, try:

  export RACKWRIGHT_SERVER={address} RACKWRIGHT_TLS_DIR={directory}/pki/admin
  {program} describe host host-0
  {program} get firmware
  {program} describe rollout {ROLLOUT}
  {program} plan -f {directory}/rollout.yaml
  {program} power reboot host-0 --wait

For another rollout, edit that file and apply it. The simulator serves any version that a URL names.
With `approval: Manual` in its MaintenancePolicy, each window waits for you in the dashboard."
    )
}
