//! Being one of a service's replicas.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Error, Result, ensure};
use clap::builder::BoolishValueParser;
use rackwright_mesh::{Role, Tasks, parse_duration};
use rackwright_store::{self as store, Card, Database, Division, Leases, Share, StoreKey};

/// The name of the listener that every service has.
pub const GRPC: &str = "grpc";
const WAIT_VARIABLE: &str = "RACKWRIGHT_WAIT_FOR_DATABASE";
const TRY_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Replicas")]
pub struct ReplicaOptions {
    /// Keep the records in PostgreSQL. Give a password in the variable or in PGPASSWORD, since
    /// arguments show in the list of processes
    #[arg(long, env = "RACKWRIGHT_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,

    /// Wait for a database that does not answer, instead of failing
    #[arg(long, env = WAIT_VARIABLE, value_parser = BoolishValueParser::new())]
    wait_for_database: bool,

    /// The name or IP address at which the other replicas reach this one [default: that of each
    /// listener]
    #[arg(long, env = "RACKWRIGHT_REPLICA_HOST", value_name = "HOST")]
    replica_host: Option<String>,

    /// How long a replica may be silent before another takes its work
    #[arg(long, env = "RACKWRIGHT_REPLICA_LEASE", value_name = "TIME")]
    #[arg(default_value = "5s", value_parser = parse_duration)]
    replica_lease: Duration,

    /// Work only on the hosts whose label rackwright.io/site has this value [default: on those
    /// without the label]
    #[arg(long, env = "RACKWRIGHT_SITE", value_name = "NAME")]
    site: Option<String>,
}

impl ReplicaOptions {
    pub async fn join(
        &self,
        service: Role,
        listeners: &BTreeMap<&str, SocketAddr>,
        key: &StoreKey,
        tasks: &Tasks,
    ) -> Result<Leases> {
        let (shortest, longest) = (Duration::from_secs(1), Duration::from_mins(10));
        ensure!(
            (shortest..=longest).contains(&self.replica_lease),
            "--replica-lease must be from 1s to 10m"
        );
        let addresses =
            listeners.iter().map(|(name, it)| Ok(((*name).into(), self.reach(name, *it)?)));
        let card = Card {
            site: self.site.clone().unwrap_or_default(),
            addresses: addresses.collect::<Result<_>>()?,
            synced: false,
        };
        let attempt = async || {
            let url = self.database_url.as_deref().unwrap_or_default();
            let database = Database::connect_for(url, service.name(), key).await?;
            Leases::join(
                database,
                service.name(),
                division(service),
                self.replica_lease,
                card.clone(),
            )
            .await
        };
        let mut is_told = false;
        let leases = loop {
            match attempt().await {
                Err(error @ (store::Error::Unreachable { .. } | store::Error::Database(_)))
                    if self.wait_for_database =>
                {
                    if !std::mem::replace(&mut is_told, true) {
                        tracing::warn!(%error, "waiting for the database");
                    }
                    tokio::time::sleep(TRY_EVERY).await;
                }
                outcome => break outcome?,
            }
        };
        let (kept, stop) = (leases.clone(), tasks.stop_token());
        tasks.spawn("the replica", async move {
            stop.run_until_cancelled(kept.keep()).await.map_or(Ok(()), |loss| Err(loss.into()))
        });
        Ok(leases)
    }

    fn reach(&self, name: &str, listener: SocketAddr) -> Result<String> {
        let port = listener.port();
        ensure!(port != 0, "a replica needs a fixed port in --{name}-listen");
        match &self.replica_host {
            Some(host) if host.contains(':') => Ok(format!("[{host}]:{port}")),
            Some(host) => Ok(format!("{host}:{port}")),
            None => {
                let is_dialable = !listener.ip().is_unspecified();
                ensure!(
                    is_dialable,
                    "--replica-host is needed, because others cannot dial {listener}"
                );
                Ok(listener.to_string())
            }
        }
    }
}

fn division(service: Role) -> Division {
    match service {
        Role::Inventory | Role::Firmware => Division::ByHost,
        _ => Division::None,
    }
}

pub fn may_work(service: Role, leases: &Leases) -> bool {
    division(service) == Division::ByHost || leases.holds(&Share::lead())
}

/// A replica that has lost its lease becomes a new process, so that no task, connection or
/// observation of the old one is left. Returns any other error, or why that failed.
pub fn start_afresh_if_lapsed(error: Error) -> Error {
    let Some(loss @ store::Error::LeaseLost(_)) = error.downcast_ref() else { return error };
    tracing::warn!("{loss}; starting afresh");
    let mut arguments = env::args_os();
    let mut command = Command::new("/proc/self/exe");
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(WAIT_VARIABLE, "true");
    error.context(format!("cannot start afresh ({})", command.exec()))
}

/// Linux names a process after the file that was run, which for one that started afresh is `exe`.
pub fn restore_process_name() {
    const NAME: &str = "/proc/self/comm";
    if fs::read(NAME).is_ok_and(|name| name == b"exe\n")
        && let Some(name) = env::args_os().next().map(PathBuf::from).unwrap_or_default().file_name()
    {
        // Only `ps` and its like would miss it.
        let _ = fs::write(NAME, name.as_bytes());
    }
}
