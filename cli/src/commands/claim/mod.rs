//! `rackwright claim`: a command or a reboot, within the budget.

mod holder;
mod job;

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use clap::builder::BoolishValueParser;
use rackwright_mesh::Role;
use rackwright_mesh::Tasks;
use rackwright_proto::maintenance::v1::{
    self as api, ApplyClaimRequest, ClaimSpec, Drain, DrainMode, DrainOptions, HostName, NodeName,
    Target, Timing,
};
use rackwright_proto::meta::v1::{Effect, Metadata};
use rackwright_store::Key;
use uuid::Uuid;

use self::holder::Holder;
use super::decide::login_name;
use crate::client::{Connection, Namespace, Server};
use crate::kinds::{CLAIM, Object};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target").args(["node", "host"]).required(true)))]
#[command(after_help = "Exit codes: 0 done, 1 the claim was not filed, 3 the command failed, \
    4 denied, 5 the window failed or the claim was lost, 130 interrupted")]
pub struct Claim {
    /// The node, or CLUSTER/NODE in another cluster
    node: Option<String>,

    /// A host, in place of a node
    #[arg(long, env = "RACKWRIGHT_HOST", value_name = "NAME")]
    host: Option<String>,

    /// Restart the host, after the command if there is one
    #[arg(long, env = "RACKWRIGHT_REBOOT", value_parser = BoolishValueParser::new())]
    reboot: bool,

    /// Share the window with no other claim
    #[arg(long, env = "RACKWRIGHT_EXCLUSIVE", value_parser = BoolishValueParser::new())]
    exclusive: bool,

    /// Why, for the history
    #[arg(long, env = "RACKWRIGHT_REASON", value_name = "TEXT")]
    reason: Option<String>,

    /// Who does the work [default: your login name, a slash and a random word]
    #[arg(long, env = "RACKWRIGHT_OWNER", value_name = "NAME")]
    owner: Option<String>,

    /// How long the claim outlives this process, should that be killed
    #[arg(long, env = "RACKWRIGHT_LEASE", value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    lease: Duration,

    #[command(flatten)]
    namespace: Namespace,

    /// What to run, on this machine, once the node is drained
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    drain: DrainFlags,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drain")]
struct DrainFlags {
    /// Neither cordon nor drain; a host that has no node needs this
    #[arg(long, env = "RACKWRIGHT_SKIP_DRAIN", value_parser = BoolishValueParser::new())]
    skip_drain: bool,

    /// Evict only the pods with these labels
    #[arg(long, env = "RACKWRIGHT_POD_SELECTOR", value_name = "LABELS")]
    pod_selector: Option<String>,

    /// Also evict pods that have no controller
    #[arg(long, env = "RACKWRIGHT_DRAIN_FORCE", value_parser = BoolishValueParser::new())]
    force: bool,

    /// Also evict pods that have an emptyDir volume
    #[arg(long, env = "RACKWRIGHT_DELETE_EMPTYDIR_DATA", value_parser = BoolishValueParser::new())]
    delete_emptydir_data: bool,

    /// How long each pod gets to end [default: its own setting]
    #[arg(long, env = "RACKWRIGHT_GRACE_PERIOD", value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    grace_period: Option<Duration>,

    /// When the drain fails; 0 sets no limit [default: that of the node's policies, or 1h]
    #[arg(long, env = "RACKWRIGHT_DRAIN_TIMEOUT", value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    drain_timeout: Option<Duration>,
}

/// Why a claim did not end well. Each has an exit code of its own.
#[derive(Debug)]
pub enum Setback {
    CommandFailed(String),
    Denied(String),
    Lost(String),
    Interrupted,
}

impl Setback {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::CommandFailed(_) => 3,
            Self::Denied(_) => 4,
            Self::Lost(_) => 5,
            Self::Interrupted => 130,
        }
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandFailed(cause) | Self::Denied(cause) | Self::Lost(cause) => cause.fmt(f),
            Self::Interrupted => "interrupted".fmt(f),
        }
    }
}

impl std::error::Error for Setback {}

impl Claim {
    pub async fn run(self) -> Result<()> {
        ensure!(self.reboot || !self.command.is_empty(), "give --reboot, or a command after --");
        let (server, claim) = (self.connection.open()?, self.claim()?);
        // Before it is filed, so that no signal leaves the claim behind.
        let signals = Tasks::default();
        signals.stop_on_signals()?;
        let key = file(&server, claim).await?;
        let holder = Holder::new(&server, key, self.lease, &self.command);
        holder.see_through(signals.stop_token().cancelled()).await
    }

    fn claim(&self) -> Result<api::Claim> {
        let node = self.node.as_ref().map(|node| {
            let (cluster, name) = node.split_once('/').unwrap_or(("", node));
            NodeName { cluster: cluster.into(), name: name.into() }
        });
        let host = self.host.as_ref().map(|host| self.namespace.host(host)).transpose()?;
        let host = host.map(|Key { namespace, name }| HostName { namespace, name });
        // Each run is a claim of its own, and one user's runs share a turn in the queue.
        let this_run = || format!("{}/{:08x}", login_name(), Uuid::new_v4().as_fields().0);
        let timing = if self.command.is_empty() { Timing::Never } else { Timing::BeforeReboot };
        let spec = ClaimSpec {
            owner: self.owner.clone().unwrap_or_else(this_run),
            target: Some(Target { node, host }),
            reason: self.reason.clone().unwrap_or_default(),
            drain: Some(self.drain.drain()?),
            reboot: self.reboot,
            timing: timing.into(),
            exclusive: self.exclusive,
            lease: Some(self.lease.try_into()?),
            ..ClaimSpec::default()
        };
        let metadata = Metadata { namespace: self.namespace.name().into(), ..Metadata::default() };
        Ok(api::Claim { metadata: Some(metadata), spec: Some(spec), status: None })
    }
}

impl DrainFlags {
    fn drain(&self) -> Result<Drain> {
        let options = DrainOptions {
            force: self.force,
            delete_empty_dir_data: self.delete_emptydir_data,
            timeout: self.drain_timeout.map(TryInto::try_into).transpose()?,
            grace_period: self.grace_period.map(TryInto::try_into).transpose()?,
            skip_wait_for_delete: None,
        };
        Ok(Drain {
            mode: if self.skip_drain { DrainMode::Skip } else { DrainMode::Evict }.into(),
            pod_selector: self.pod_selector.clone().unwrap_or_default(),
            options: Some(options),
            ..Drain::default()
        })
    }
}

/// Leaves alone a claim that exists, for another process may be working under it.
async fn file(server: &Server, claim: api::Claim) -> Result<Key> {
    let send = async |validate_only| {
        let request = ApplyClaimRequest { claim: Some(claim.clone()), validate_only };
        let reply = server.claims().apply_claim(request).await;
        let reply =
            reply.map_err(|failure| server.explain(Role::Maintenance, failure))?.into_inner();
        let (effect, key) = (reply.effect(), reply.claim.unwrap_or_default().key());
        ensure!(
            effect == Effect::Created,
            "this owner already has {}; delete it, or give another --owner",
            CLAIM.reference(&key)
        );
        Ok(key)
    };
    send(true).await?;
    send(false).await
}
