//! The owner's side of a claim: renewing, working, reporting and releasing.

use std::cell::Cell;
use std::convert::Infallible;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use rackwright_mesh::status;
use rackwright_proto::maintenance::v1::{
    Claim, ClaimState, ClaimStatus, RenewClaimRequest, Report, ReportClaimRequest,
};
use rackwright_store::Key;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tonic::Code;

use super::Setback;
use super::job::Job;
use crate::client::{Follower, Query, Server, Update};
use crate::kinds::{CLAIM, downcast};
use crate::output;

const RENEWALS_PER_LEASE: u32 = 5;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// For each call that is made on the way out.
const PARTING_PATIENCE: Duration = Duration::from_secs(10);

pub struct Holder<'a> {
    server: &'a Server,
    key: Key,
    lease: Duration,
    command: &'a [OsString],
    /// When the last renewal that succeeded was sent.
    renewed: Cell<Instant>,
}

impl<'a> Holder<'a> {
    pub fn new(server: &'a Server, key: Key, lease: Duration, command: &'a [OsString]) -> Self {
        Self { server, key, lease, command, renewed: Cell::new(Instant::now()) }
    }

    /// However the claim ends, the command has ended and the claim is deleted.
    pub async fn see_through(&self, interruption: impl Future<Output = ()>) -> Result<()> {
        let outcome = tokio::select! {
            outcome = self.hold(interruption) => outcome,
            never = self.keep_renewing() => match never {},
        };
        let object = CLAIM.reference(&self.key);
        let deletion = CLAIM.verbs.delete(self.server, &self.key, false);
        if !matches!(timeout(PARTING_PATIENCE, deletion).await, Ok(Ok(_))) {
            output::note(format_args!("warning: {object} could not be deleted"));
        }
        outcome.inspect(|()| output::note(format_args!("{object} done")))
    }

    async fn hold(&self, interruption: impl Future<Output = ()>) -> Result<()> {
        let query = Query::covering(std::slice::from_ref(&self.key));
        let follower = Follower::start(self.server, &CLAIM, query).await?;
        let (mut news, mut job) = (News { follower, shown: None }, None);
        let outcome = tokio::select! {
            biased;
            () = interruption => Err(Setback::Interrupted.into()),
            outcome = self.take_turns(&mut news, &mut job) => outcome,
        };
        let Err(error) = &outcome else { return outcome };
        let half_done =
            job.is_some() || matches!(error.downcast_ref(), Some(Setback::CommandFailed(_)));
        if let Some(job) = job {
            output::note("stopping the command");
            job.stop().await;
        }
        if half_done {
            let _ = timeout(PARTING_PATIENCE, self.fail_window(&mut news, error.to_string())).await;
        }
        outcome
    }

    /// `job` holds the command for as long as it runs.
    async fn take_turns(&self, news: &mut News, job: &mut Option<Job>) -> Result<()> {
        let mut command = self.command.split_first();
        loop {
            let status = news.next().await?;
            match status.state() {
                ClaimState::Working => {
                    if let Some((program, arguments)) = command.take() {
                        let started =
                            Job::start(program, arguments).map_err(Setback::CommandFailed)?;
                        let ended = self.supervise(job.insert(started), news).await?;
                        *job = None;
                        ended.map_err(Setback::CommandFailed)?;
                    }
                    self.report(Report::Staged, status.reboots, String::new()).await?;
                }
                ClaimState::Verifying => {
                    self.report(Report::Verified, status.reboots, String::new()).await?;
                }
                ClaimState::Done => return Ok(()),
                _ => {}
            }
        }
    }

    /// How the command ended, or an error as soon as the node may no longer be ours.
    async fn supervise(&self, job: &mut Job, news: &mut News) -> Result<Result<(), String>> {
        // The wait for the turn may have outlasted an outage, which the service forgives.
        let began = Instant::now();
        let expiry = || self.renewed.get().max(began) + self.lease;
        loop {
            tokio::select! {
                ended = job.finish() => return Ok(ended),
                status = news.next() => drop(status?),
                () = sleep_until(expiry()) => {}
            }
            if expiry() <= Instant::now() {
                return Err(Setback::Lost("the claim could not be renewed in time".into()).into());
            }
        }
    }

    /// Waits until the window has taken it in: a claim that is deleted sooner counts as released,
    /// and the others would go on to their reboot.
    async fn fail_window(&self, news: &mut News, cause: String) -> Result<()> {
        if self.report(Report::Failed, 0, cause).await? {
            while news.next().await?.state() != ClaimState::Done {}
        }
        Ok(())
    }

    /// False if the claim has moved on, which the watch then tells.
    async fn report(&self, report: Report, reboots: u32, message: String) -> Result<bool> {
        let Key { namespace, name } = self.key.clone();
        let request =
            ReportClaimRequest { namespace, name, report: report.into(), message, reboots };
        loop {
            let Err(failure) = self.server.claims().report_claim(request.clone()).await else {
                return Ok(true);
            };
            match failure.code() {
                Code::FailedPrecondition | Code::NotFound => return Ok(false),
                Code::InvalidArgument | Code::PermissionDenied | Code::Unauthenticated => {
                    let cause = format!("cannot report: {}", status::describe(&failure));
                    return Err(Setback::Lost(cause).into());
                }
                _ => sleep(RETRY_PAUSE).await,
            }
        }
    }

    async fn keep_renewing(&self) -> Infallible {
        let (period, Key { namespace, name }) = (self.lease / RENEWALS_PER_LEASE, self.key.clone());
        let request = RenewClaimRequest { namespace, name };
        let mut claims = self.server.claims();
        loop {
            let sent = Instant::now();
            if let Ok(Ok(_)) = timeout(self.lease, claims.renew_claim(request.clone())).await {
                self.renewed.set(sent);
                sleep(period).await;
            } else {
                sleep(RETRY_PAUSE.min(period)).await;
            }
        }
    }
}

/// Follows the claim, and shows each change.
struct News {
    follower: Follower,
    shown: Option<String>,
}

impl News {
    /// The claim's next status, or an error if it has ended badly.
    async fn next(&mut self) -> Result<ClaimStatus> {
        let deleted = || Setback::Lost("the claim was deleted".into()).into();
        let item = loop {
            match self.follower.next().await? {
                Update::Put(item) => break item,
                Update::Removed(_) => return Err(deleted()),
                Update::Synced if self.shown.is_none() => return Err(deleted()),
                Update::Synced => {}
                Update::Interrupted(cause) => {
                    output::note(format_args!("warning: reconnecting to the server: {cause}"));
                }
            }
        };
        let claim = downcast::<Claim>(&*item).cloned().unwrap_or_default();
        let (spec, status) = (claim.spec.unwrap_or_default(), claim.status.unwrap_or_default());
        // The window says this until it has taken in our own report.
        let is_stale = status.message.starts_with(&format!("waiting for {} to ", spec.owner));
        let line = format!("{} {}", CLAIM.reference(&item.key()), item.progress());
        match status.state() {
            ClaimState::Denied => return Err(Setback::Denied(status.message).into()),
            ClaimState::Failed | ClaimState::Expired => return Err(Setback::Lost(line).into()),
            ClaimState::Done => {}
            _ if is_stale || self.shown.as_ref() == Some(&line) => {}
            _ => output::note(&line),
        }
        self.shown = Some(line);
        Ok(status)
    }
}
