//! `rackwright rollout`: following a rollout, and steering it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use rackwright_mesh::Role;
use rackwright_proto::rollout::v1::{self as api, HostPhase, Order, Phase, SteerRolloutRequest};
use rackwright_store::Key;
use uuid::Uuid;

use super::decide::login_name;
use crate::client::{Connection, Follower, Goal, Pursuit, Query, Server, Targets, Update, found};
use crate::kinds::{Object, ROLLOUT, describe_rollout_status, downcast, rollout_tally};
use crate::output::{self, Sheet, one_line};

#[derive(clap::Subcommand)]
pub enum Rollout {
    /// Show how far a rollout has come, and which hosts it works on or has trouble with
    Status(Status),
    /// Open no further window; those that are open run to their end
    Pause(Steer),
    /// Lift a pause or a halt, and try blocked hosts again; those that have failed no longer count
    Resume(Steer),
    /// Resume, and try the hosts that have failed again
    Retry(Steer),
    /// End a rollout for good, once its open windows have closed
    Abort(Steer),
}

impl Rollout {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(status) => status.run().await,
            Self::Pause(steer) => steer.give(Order::Pause, "paused").await,
            Self::Resume(steer) => steer.give(Order::Resume, "resumed").await,
            Self::Retry(steer) => steer.give(Order::Retry, "resumed").await,
            Self::Abort(steer) => steer.give(Order::Abort, "aborted").await,
        }
    }
}

#[derive(clap::Args)]
pub struct Steer {
    /// The name of the rollout
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,

    /// Why, for the rollout's status
    #[arg(long, env = "RACKWRIGHT_REASON", value_name = "TEXT")]
    reason: Option<String>,

    /// Who decides [default: your login name]
    #[arg(long, env = "RACKWRIGHT_ACTOR", value_name = "NAME")]
    actor: Option<String>,

    #[command(flatten)]
    connection: Connection,
}

impl Steer {
    async fn give(self, order: Order, done: &str) -> Result<()> {
        let (server, key) = (self.connection.open()?, Key::new("", &self.name));
        let request = SteerRolloutRequest {
            name: self.name,
            order: order.into(),
            order_id: Uuid::new_v4().to_string(),
            reason: self.reason.unwrap_or_default(),
            actor: self.actor.unwrap_or_else(login_name),
        };
        let reply = found(server.rollouts().steer_rollout(request).await)
            .map_err(|failure| server.explain(Role::Rollout, failure))?
            .with_context(|| not_found(&key))?;
        let status = reply.into_inner().rollout.and_then(|it| it.status).unwrap_or_default();
        if status.phase() == Phase::Halted && matches!(order, Order::Resume | Order::Retry) {
            until_it_goes_on(&server, &key, status.checkpoint).await?;
        }
        output::print(format!("{} {done}", ROLLOUT.reference(&key)))
    }
}

/// Otherwise a `status -w` that follows at once would fail on the halt that was just lifted.
async fn until_it_goes_on(server: &Server, key: &Key, checkpoint: u64) -> Result<()> {
    let has_gone_on = |object: &dyn Object| {
        let status = downcast::<api::Rollout>(object).and_then(|it| it.status.as_ref());
        status.is_some_and(|it| it.phase() != Phase::Halted || it.checkpoint > checkpoint)
    };
    let (targets, goal) = (Targets::Named(vec![key.clone()]), Goal::Until(&has_gone_on));
    let timeout = Duration::from_secs(120);
    Pursuit { kind: &ROLLOUT, targets, goal, words: "resumed", timeout }
        .run(server, |_| Ok(()))
        .await
}

#[derive(clap::Args)]
pub struct Status {
    /// The name of the rollout
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,

    /// Follow it to its end, and fail if it halts or is aborted
    #[arg(short, long, env = "RACKWRIGHT_WATCH", value_parser = BoolishValueParser::new())]
    watch: bool,

    /// How long to follow it; 0 sets no limit
    #[arg(long, env = "RACKWRIGHT_TIMEOUT", value_name = "DURATION", default_value = "0s")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    connection: Connection,
}

impl Status {
    async fn run(self) -> Result<()> {
        let (server, key) = (self.connection.open()?, Key::new("", &self.name));
        if self.watch {
            let timeout = if self.timeout.is_zero() { Duration::MAX } else { self.timeout };
            let followed = tokio::time::timeout(timeout, follow(&server, &key)).await;
            return followed
                .map_err(|_| anyhow!("timed out waiting for {}", ROLLOUT.reference(&key)))?;
        }
        let item = (ROLLOUT.verbs.get(&server, &key).await)
            .map_err(|failure| server.explain(Role::Rollout, failure))?;
        let mut sheet = Sheet::default();
        let rollout = item.as_deref().and_then(downcast).with_context(|| not_found(&key))?;
        describe_rollout_status(rollout, &mut sheet);
        output::print(sheet.text())
    }
}

fn not_found(key: &Key) -> String {
    format!("{} {:?} not found", ROLLOUT.name, key.name)
}

/// Prints each line that is news, until the rollout has ended or needs a person.
async fn follow(server: &Server, key: &Key) -> Result<()> {
    let query = Query::covering(std::slice::from_ref(key));
    let mut follower = Follower::start(server, &ROLLOUT, query).await?;
    let (name, mut shown) = (ROLLOUT.reference(key), Vec::new());
    loop {
        let item = match follower.next().await? {
            Update::Put(item) => item,
            Update::Synced if shown.is_empty() => bail!(not_found(key)),
            Update::Synced => continue,
            Update::Removed(_) => bail!("{name} was deleted"),
            Update::Interrupted(cause) => {
                output::note(format_args!("warning: waiting for the server: {cause}"));
                continue;
            }
        };
        let Some(rollout) = downcast::<api::Rollout>(&*item) else { continue };
        let lines = lines(rollout);
        for line in lines.iter().filter(|line| !shown.contains(*line)) {
            output::print(one_line(line))?;
        }
        shown = lines;
        match rollout.status.as_ref().filter(|_| rollout.is_current()).map(|it| it.phase()) {
            Some(Phase::Completed) => return Ok(()),
            Some(Phase::Halted) => {
                bail!("{name} has halted; `rackwright rollout retry` or `resume` goes on")
            }
            Some(Phase::Aborted) => bail!("{name} was aborted"),
            _ => {}
        }
    }
}

/// What is wrong, and then how it stands.
fn lines(rollout: &api::Rollout) -> Vec<String> {
    let mut lines = rollout.footnotes();
    let hosts = rollout.status.iter().flat_map(|status| &status.hosts);
    for host in hosts.filter(|host| host.phase() == HostPhase::Failed) {
        lines.push(format!("{}/{} failed: {}", host.namespace, host.name, host.message));
    }
    lines.push(match (rollout.progress().words, rollout_tally(rollout)) {
        (words, tally) if tally.is_empty() => words,
        (words, tally) => format!("{words} ({tally})"),
    });
    lines
}
