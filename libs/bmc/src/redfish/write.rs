//! Writes: preconditions, and the tasks that they may start.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::account::Account;
use super::fault::Fault;
use super::resource::{Json, Resource};
use super::transport::{Reply, Request, local_part};
use crate::error::{Error, ErrorKind};

/// How a write ended, if it did not fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Its task is gone or was never named. Only the resource itself can tell.
    Unknown,
    StillRunning,
}

impl Account {
    /// Sends a write and waits for its task, if it starts one.
    pub async fn write(self: &Arc<Self>, request: &Request<'_>) -> Result<Outcome, Error> {
        let reply = self.send(request).await?;
        let patience = self.settings().task_timeout;
        match self.follow_task(request, reply, patience).await? {
            Outcome::StillRunning => {
                let what = request.describe();
                let message =
                    format!("the BMC's task for {what} is still running after {patience:?}");
                Err(Error::new(ErrorKind::Busy, message).with_unknown_outcome(true))
            }
            outcome => Ok(outcome),
        }
    }

    /// Patches `resource`. A BMC may take only part of `body`, so the caller reads back.
    pub async fn patch(
        self: &Arc<Self>,
        resource: &Resource,
        body: &Value,
        secrets: &[&str],
    ) -> Result<Outcome, Error> {
        let request =
            &Request { secrets, ..Request::new(Method::PATCH, &resource.path, Some(body)) };
        self.with_etag(resource, |etag| async move {
            self.write(&Request { if_match: etag.as_deref(), ..request.clone() }).await
        })
        .await
    }

    /// Sends a PATCH of `resource` and returns the reply, without waiting for any task.
    pub async fn patch_at_once(
        self: &Arc<Self>,
        resource: &Resource,
        request: &Request<'_>,
    ) -> Result<Reply, Error> {
        self.with_etag(resource, |etag| async move {
            self.send(&Request { if_match: etag.as_deref(), ..request.clone() }).await
        })
        .await
    }

    /// Runs `write` with each `If-Match` that the BMC may want for `resource`, until one passes.
    pub async fn with_etag<T, F>(
        self: &Arc<Self>,
        resource: &Resource,
        write: impl Fn(Option<String>) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut result = write(resource.etag().map(str::to_owned)).await;
        if !failed_precondition(&result) {
            return result;
        }
        // The ETag was stale, or this BMC does not recognise its own.
        let fresh = self.find(&resource.path).await?;
        let fresh = fresh.as_ref().and_then(Resource::etag);
        let mut tried = vec![resource.etag()];
        let strong = fresh.map(|etag| etag.trim_start_matches("W/"));
        for if_match in [fresh, strong, None, Some("*")] {
            if failed_precondition(&result) && !tried.contains(&if_match) {
                tried.push(if_match);
                result = write(if_match.map(str::to_owned)).await;
            }
        }
        result
    }

    /// Follows the task that `reply` to `request` announces, for no longer than `patience`.
    pub async fn follow_task(
        self: &Arc<Self>,
        request: &Request<'_>,
        mut reply: Reply,
        patience: Duration,
    ) -> Result<Outcome, Error> {
        if reply.status != StatusCode::ACCEPTED {
            return Ok(Outcome::Done);
        }
        let (origin, mut task) = (self.origin()?, reply.json());
        let own_link = task.link().filter(|_| !task["TaskState"].is_null());
        let location = reply.header("location").or(task["TaskMonitor"].text()).or(own_link);
        let Some(monitor) = location.and_then(|location| local_part(origin, location)) else {
            return Ok(Outcome::Unknown);
        };
        let poll = Request { secrets: request.secrets, ..Request::get(&monitor) };
        let started = Instant::now();
        let mut pause = Duration::ZERO;
        loop {
            let state = &task["TaskState"];
            let failed = ["Exception", "Killed", "Cancelled"].iter().any(|end| state.is(end));
            if failed || state.is("Completed") && task["TaskStatus"].is("Critical") {
                return Err(self.task_failure(request, &task)?);
            }
            if state.is("Completed") || state.is_null() && reply.status != StatusCode::ACCEPTED {
                return Ok(Outcome::Done);
            }
            let Some(left) = patience.checked_sub(started.elapsed()) else {
                return Ok(Outcome::StillRunning);
            };
            sleep(reply.retry_after().unwrap_or_default().max(pause).min(left)).await;
            pause = self.settings().poll_interval;
            reply = match self.read(&poll).await {
                Ok(reply) => reply,
                Err(error) if error.is_absence() => return Ok(Outcome::Unknown),
                // A monitor ends by giving the operation's own answer.
                Err(error) if matches!(error.status(), Some(400 | 409 | 412)) => return Err(error),
                Err(error) => return Err(error.lasting().with_unknown_outcome(true)),
            };
            task = reply.json();
        }
    }

    fn task_failure(&self, request: &Request<'_>, task: &Value) -> Result<Error, Error> {
        let session = self.current_session();
        let peer = self.peer(session.as_ref().map(|session| &session.authorization))?;
        let fault = Fault::new(None, task, &peer.secrets(request));
        Ok(Error::from_fault(&format!("the task for {}", request.describe()), fault))
    }
}

fn failed_precondition<T>(result: &Result<T, Error>) -> bool {
    result.as_ref().is_err_and(|error| matches!(error.status(), Some(412 | 428)))
}
