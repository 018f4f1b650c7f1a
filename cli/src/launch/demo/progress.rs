//! Following the demo's work, a line for each step.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rackwright_mesh::Role;
use rackwright_proto::rollout::v1::{HostPhase, Phase, RolloutStatus, WatchRolloutsRequest};

use crate::client::{Goal, Pursuit, Query, Seen, Server, Targets};
use crate::kinds::{HOST, NODE_STATE, Object};
use crate::output::{self, one_line};

/// The steps of provisioning are the same everywhere, so only this host's are told.
const FIRST_HOST: &str = "host-0";

pub struct Progress {
    started: Instant,
    /// For each stage.
    patience: Duration,
}

/// What was last said of each subject.
#[derive(Default)]
struct Told(HashMap<String, String>);

impl Progress {
    pub fn start(hosts: u16) -> Self {
        Self { started: Instant::now(), patience: Duration::from_secs(120 + 5 * u64::from(hosts)) }
    }

    pub async fn follow_hosts(&self, server: &Server) -> Result<()> {
        let mut told = Told::default();
        let tell = |seen: Seen| match seen {
            Seen::Reached(key) => self.tell(&mut told, &key.name, "provisioned"),
            Seen::Pending(host) if host.key().name == FIRST_HOST => {
                self.tell(&mut told, FIRST_HOST, &host.progress().words)
            }
            Seen::Pending(_) => Ok(()),
        };
        let pursuit = Pursuit {
            kind: &HOST,
            targets: Targets::Matching(Query::default()),
            goal: Goal::Until(&|host: &dyn Object| host.state() == "provisioned"),
            words: "provisioned",
            timeout: self.patience,
        };
        pursuit.run(server, tell).await
    }

    /// A policy is judged against the NICs that the agents have reported.
    pub async fn follow_nodes(&self, server: &Server) -> Result<()> {
        let pursuit = Pursuit {
            kind: &NODE_STATE,
            targets: Targets::Matching(Query::default()),
            goal: Goal::Until(&|node: &dyn Object| node.state() == "succeeded"),
            words: "have reported their NICs",
            timeout: self.patience,
        };
        pursuit.run(server, |_| Ok(())).await?;
        self.tell(&mut Told::default(), "nodes", "each agent has reported its NICs")
    }

    pub async fn follow_rollout(&self, server: &Server, name: &str) -> Result<()> {
        let explain = |failure| server.explain(Role::Rollout, failure);
        let request = WatchRolloutsRequest { name: name.into(), ..Default::default() };
        let changes = server.rollouts().watch_rollouts(request).await;
        let (mut changes, mut told) = (changes.map_err(explain)?.into_inner(), Told::default());
        let mut last = RolloutStatus::default();
        while last.phase() != Phase::Completed {
            // The user of a kept demo may pause it, for any time.
            let patience =
                if last.phase() == Phase::Paused { Duration::MAX } else { self.patience };
            let change = tokio::time::timeout(patience, changes.message()).await;
            let change =
                change.ok().with_context(|| format!("{name} is stuck: {}", last.message))?;
            let change = change.map_err(explain)?.context("the server ended the watch")?;
            let Some(status) = change.rollout.and_then(|rollout| rollout.status) else { continue };
            self.tell_rollout(&mut told, name, &status)?;
            if matches!(status.phase(), Phase::Halted | Phase::Aborted) {
                bail!("{name} has stopped: {}", status.message);
            }
            last = status;
        }
        Ok(())
    }

    /// Hosts that have ended come before what follows from that, and hosts that begin after it.
    fn tell_rollout(&self, told: &mut Told, name: &str, status: &RolloutStatus) -> Result<()> {
        for host in &status.hosts {
            match host.phase() {
                HostPhase::Done => self.tell(told, &host.name, "done")?,
                HostPhase::Failed | HostPhase::Blocked => {
                    self.tell(told, &host.name, &host.message)?
                }
                _ => {}
            }
        }
        let RolloutStatus { wave, waves, message, .. } = status;
        match status.phase() {
            Phase::Unspecified | Phase::Soaking => {}
            Phase::Canary => self.tell(told, name, "wave 1, the canary")?,
            Phase::Rolling => self.tell(told, name, &format!("wave {wave} of {waves}"))?,
            Phase::Completed => self.tell(told, name, "completed")?,
            Phase::Blocked | Phase::Paused | Phase::Halted | Phase::Aborted => {
                self.tell(told, name, message)?;
            }
        }
        for host in status.hosts.iter().filter(|host| host.phase() == HostPhase::Working) {
            self.tell(
                told,
                &host.name,
                if host.wave == 1 { &host.message } else { "in its window" },
            )?;
        }
        Ok(())
    }

    fn tell(&self, told: &mut Told, subject: &str, words: &str) -> Result<()> {
        if words.is_empty()
            || told.0.insert(subject.into(), words.into()).is_some_and(|last| last == words)
        {
            return Ok(());
        }
        let seconds = self.started.elapsed().as_secs_f64();
        output::print(format!("{seconds:5.1}s  {subject:<8} {}", one_line(words)))
    }
}
