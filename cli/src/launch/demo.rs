//! `rackwright demo`: the whole job, on a simulated rack.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, FromArgMatches};
use rackwright_mesh::{Role, Tasks};
use rackwright_sim::{Counts, Rack, RackOptions};
use tempfile::TempDir;

use super::sim::Samples;
use super::up::Services;
use super::{Storage, supervise};
use crate::client::{Goal, Pursuit, Query, Seen, Server, Targets};
use crate::commands::apply::Batch;
use crate::commands::get::{Format, Printer};
use crate::kinds::{HOST, Object};
use crate::output::{self, count, one_line};

/// Long enough for the progress to be seen.
const BOOT_TIME: Duration = Duration::from_millis(400);

const USER_DATA: &str = "---
apiVersion: v1
kind: Secret
metadata:
  name: user-data
stringData:
  userData: |
    #cloud-config
    final_message: Provisioned by Rackwright
";

/// Set on every server before it is provisioned.
const BIOS_SETTING: (&str, &str) = ("SysProfile", "Performance");

#[derive(Args)]
pub struct Demo {
    /// How many servers
    #[arg(long, env = "RACKWRIGHT_HOSTS", value_name = "N", default_value_t = 6)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    hosts: u16,

    /// Stay up afterwards, to try the other commands
    #[arg(long, env = "RACKWRIGHT_KEEP", value_parser = BoolishValueParser::new())]
    keep: bool,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        let directory = TempDir::with_prefix("rackwright-demo-")?;
        // The rack outlives the services, so that they can log out of its BMCs.
        let options = RackOptions {
            hosts: self.hosts.into(),
            boot_time: BOOT_TIME,
            ..RackOptions::default()
        };
        let rack = Rack::start(options).await?;
        let samples = Samples::start(&directory.path().join("boot-image")).await?;
        let mut provisioned = false;
        supervise(async |tasks| {
            let address = self.provision(directory.path(), &rack, &samples, tasks).await?;
            provisioned = true;
            if self.keep {
                output::print(suggestions(directory.path(), &address))?;
                std::future::pending::<()>().await;
            }
            Ok(())
        })
        .await?;
        ensure!(provisioned, "interrupted");
        Ok(())
    }

    /// Returns the address of the services.
    async fn provision(
        &self,
        directory: &Path,
        rack: &Rack,
        samples: &Samples,
        tasks: &Tasks,
    ) -> Result<String> {
        let started = Instant::now();
        let storage = Storage::within(directory);
        let services = default_services(&directory.join("boot-image"))?;
        let mesh = services.start((Ipv4Addr::LOCALHOST, 0).into(), false, &storage, tasks).await?;
        let address = mesh.address.to_string();
        let server = Server::new(&address, &mesh.identity(Role::Admin)?)?;
        let servers = count(self.hosts.into(), "simulated server");
        output::print(format!("Redfish for {servers} at {}", rack.url()))?;
        output::print(format!("All services at {address}, over mutual TLS\n"))?;

        let file = directory.join("hosts.yaml");
        fs::write(&file, manifests(rack, samples))?;
        let documents = rackwright_manifests::read(&[file], &Default::default())?;
        Batch::of(&documents)?.apply(&server, false, |_| Ok(())).await?;

        let followed = self.follow(&server, started).await;
        output::print("")?;
        Printer::new(&HOST, Format::Table).print(&HOST.list(&server, &Query::default()).await?)?;
        followed?;
        output::print(summary(rack, samples, started.elapsed())?)?;
        Ok(address)
    }

    async fn follow(&self, server: &Server, started: Instant) -> Result<()> {
        let mut told = HashMap::new();
        let tell = |seen: Seen| {
            let (name, words) = match seen {
                Seen::Reached(key) => (key.name.clone(), "provisioned".into()),
                Seen::Pending(host) => (host.key().name, one_line(&host.progress().words)),
            };
            if told.insert(name.clone(), words.clone()).is_some_and(|last| last == words) {
                return Ok(());
            }
            output::print(format!("{:5.1}s  {name:<8} {words}", started.elapsed().as_secs_f64()))
        };
        let pursuit = Pursuit {
            kind: &HOST,
            targets: Targets::Matching(Query::default()),
            goal: Goal::Until(&|host: &dyn Object| host.state() == "provisioned"),
            words: "provisioned",
            timeout: Duration::from_secs(120 + u64::from(self.hosts)),
        };
        pursuit.run(server, tell).await
    }
}

/// The services' defaults, whatever RACKWRIGHT_* variables a real installation has set here.
fn default_services(boot_image: &Path) -> Result<Services> {
    let command = Services::augment_args(clap::Command::new("demo"));
    let matches = command.mut_args(|option| option.env(None)).try_get_matches_from([
        OsStr::new("demo"),
        OsStr::new("--boot-image"),
        boot_image.as_os_str(),
    ])?;
    Ok(Services::from_arg_matches(&matches)?)
}

fn manifests(rack: &Rack, samples: &Samples) -> String {
    let Samples { url, image, .. } = samples;
    let wanted = format!(
        "  image:\n    url: {url}\n    checksum: {}\n  userData:\n    name: user-data\n",
        image.sha256
    );
    let hosts = rack.hosts().iter().map(|host| host.manifests() + &wanted + &bios(&host.name()));
    hosts.collect::<String>() + USER_DATA
}

fn bios(host: &str) -> String {
    let (setting, value) = BIOS_SETTING;
    format!(
        "---
apiVersion: metal3.io/v1alpha1
kind: HostFirmwareSettings
metadata:
  name: {host}
spec:
  settings:
    {setting}: {value}
"
    )
}

/// Goes by the simulated disks and BIOSes, not by what the services claim.
fn summary(rack: &Rack, samples: &Samples, elapsed: Duration) -> Result<String> {
    let (setting, value) = BIOS_SETTING;
    for host in rack.hosts() {
        ensure!(host.bios_setting(setting) == value, "{} lacks its BIOS setting", host.name());
        let disk = host.disk(0);
        ensure!(disk.holds(&samples.image)?, "{} does not hold the image", host.name());
        disk.config_drive()?.with_context(|| format!("{} has no config drive", host.name()))?;
    }
    let total = |pick: fn(Counts) -> u64, noun| {
        count(rack.hosts().iter().map(|host| pick(host.counts())).sum::<u64>() as usize, noun)
    };
    Ok(format!(
        "\n{} provisioned in {:.1} s. Each disk holds the image and a config drive,\n\
         and each BIOS has {setting} set to {value}.\n\
         The simulator counted {}, {}, {} and {} of the image.",
        count(rack.hosts().len(), "host"),
        elapsed.as_secs_f64(),
        count(rack.requests() as usize, "Redfish request"),
        total(|counts| counts.boots, "boot"),
        total(|counts| counts.image_writes, "image write"),
        count(samples.downloads() as usize, "download"),
    ))
}

fn suggestions(directory: &Path, address: &str) -> String {
    let program = std::env::args().next().unwrap_or_else(|| "rackwright".into());
    let directory = directory.display();
    format!(
        "
Everything stays up until Ctrl-C. In another terminal, try:

  export RACKWRIGHT_SERVER={address} RACKWRIGHT_TLS_DIR={directory}/pki/admin
  {program} get hosts -o wide
  {program} describe host host-0
  {program} get firmware
  {program} power reboot host-0 --wait
  {program} delete -f {directory}/hosts.yaml"
    )
}
