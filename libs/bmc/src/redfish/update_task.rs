//! The tasks and jobs by which a BMC carries out firmware updates.

use rackwright_proto::hardware::v1::{UpdateTask, UpdateTaskState};
use reqwest::StatusCode;
use serde_json::Value;

use super::resource::{Json, Resource, last_segment};
use super::system::System;
use super::transport::{Reply, Request, local_part};
use super::{dell, messages, quirks};
use crate::error::Error;

const MAX_REASONS: usize = 3;

impl System {
    /// The URIs of the BMC's firmware updates, ended ones too. Each keeps its URI for good.
    pub async fn update_tasks(&self) -> Result<Vec<String>, Error> {
        let (list, tasks, jobs) = self.tasks_and_jobs(&self.known().await?).await?;
        let list = list.as_deref();
        let own_uri = |it: &Resource| self.local(it.link().unwrap_or(&it.path));
        let mut uris: Vec<_> =
            tasks.iter().filter(|task| is_update(task)).filter_map(own_uri).collect();
        for job in jobs.iter().filter(|job| is_update(job)) {
            if !uris.iter().any(|uri| last_segment(uri) == job.id()) {
                // Under its purged task's URI, or an old update would pass for a new one.
                let task = list.map(|list| format!("{}/{}", list.trim_end_matches('/'), job.id()));
                uris.extend(self.local(task.as_deref().unwrap_or(&job.path)));
            }
        }
        Ok(uris)
    }

    /// The path of the BMC's list of tasks, those tasks, and an iDRAC's jobs.
    pub(super) async fn tasks_and_jobs(
        &self,
        system: &Resource,
    ) -> Result<(Option<String>, Vec<Resource>, Vec<Resource>), Error> {
        let account = self.account();
        let service = self.find(account.session().await?.task_service.as_deref()).await?;
        let list = service.as_ref().and_then(|service| service["Tasks"].link());
        let tasks = match list {
            Some(list) => account.contents(list).await?,
            None => Vec::new(),
        };
        let jobs = match dell::job_list(&self.managers(system).await?) {
            Some(jobs) => account.contents(jobs).await?,
            None => Vec::new(),
        };
        Ok((list.map(str::to_owned), tasks, jobs))
    }

    /// How far an update has come. `task` is a task or its monitor.
    pub async fn update_task(&self, task: &str) -> Result<UpdateTask, Error> {
        let mut reply = self.account().read(&Request::get(task)).await;
        if reply.as_ref().is_err_and(Error::is_absence) && !task.contains('?') {
            // The BMC may insist on the final slash that `local` dropped.
            let respelled = self.account().read(&Request::get(&format!("{task}/"))).await;
            if respelled.as_ref().err().is_none_or(|error| error.status() != Some(400)) {
                reply = respelled;
            }
        }
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) if error.is_absence() => return self.purged(task).await,
            // A monitor ends by giving the operation's own answer.
            Err(error)
                if is_monitor(task)
                    && matches!(error.status(), Some(400 | 409 | 412 | 413 | 415 | 422)) =>
            {
                let message = error.fault().map(ToString::to_string).unwrap_or_default();
                return Ok(UpdateTask { state: UpdateTaskState::Failed.into(), message });
            }
            Err(error) => return Err(error),
        };
        let body = reply.json();
        if !body.is_object()
            && !reply.body.trim_ascii().is_empty()
            && reply.status == StatusCode::OK
        {
            // Such as the page that a BMC shows while it restarts.
            Resource::from_reply(task, &reply)?;
        }
        let ended = reply.status != StatusCode::ACCEPTED && is_monitor(task);
        let by_status = if ended { UpdateTaskState::Completed } else { UpdateTaskState::Running };
        Ok(self.report(state(&body).unwrap_or(by_status), &body))
    }

    /// The task that `reply` announces, or failing that its monitor.
    pub(super) async fn task_of(&self, reply: &Reply) -> Option<String> {
        let body = reply.json();
        if let Some(task) = task_link(&body) {
            return self.local(task);
        }
        let location = self.local(reply.header("location").or(body["TaskMonitor"].text())?)?;
        // An update of the BMC may cut this short, and the image is taken all the same.
        let shown = self.account().send(&Request::get(&location)).await.map(|reply| reply.json());
        let task = shown.ok().and_then(|shown| self.local(task_link(&shown)?));
        Some(task.unwrap_or(location))
    }

    async fn purged(&self, task: &str) -> Result<UpdateTask, Error> {
        let managers = self.managers(&self.known().await?).await?;
        let jobs = match dell::job_list(&managers) {
            Some(jobs) => self.account().contents(jobs).await?,
            None => Vec::new(),
        };
        let job = jobs.iter().find(|job| job.id() == last_segment(task));
        Ok(match job.and_then(|job| Some((dell::job_state(job)?, job))) {
            Some((state, job)) => self.report(state, job),
            None => UpdateTask { state: UpdateTaskState::Gone.into(), message: String::new() },
        })
    }

    /// With the reasons for a failure, and otherwise the latest news.
    fn report(&self, state: UpdateTaskState, task: &Value) -> UpdateTask {
        let mut said = messages::of_reply(task);
        if said.is_empty() {
            said.extend(
                [task, &task["Oem"]["Dell"]].into_iter().filter(|job| job["Message"].is_string()),
            );
        }
        let mut shown = 1;
        if state == UpdateTaskState::Failed {
            shown = MAX_REASONS;
            if said.iter().any(|message| messages::is_severe(message)) {
                said.retain(|message| messages::is_severe(message));
            }
        }
        let latest = said.iter().skip(said.len().saturating_sub(shown));
        let lines: Vec<_> = latest.map(|message| self.account().quote(message, &[])).collect();
        UpdateTask { state: state.into(), message: lines.join("; ") }
    }

    /// One spelling for each task: a BMC may add a final slash in lists and not elsewhere.
    fn local(&self, link: &str) -> Option<String> {
        local_part(self.account().origin().ok()?, link.trim_end_matches('/'))
    }
}

fn task_link(body: &Value) -> Option<&str> {
    body.link().filter(|link| !body["TaskState"].is_null() || !is_monitor(link))
}

/// A task is a member of `Tasks`; monitors are found anywhere else.
fn is_monitor(uri: &str) -> bool {
    let parent = uri.trim_end_matches('/').rsplit('/').nth(1);
    !parent.is_some_and(|parent| parent.eq_ignore_ascii_case("Tasks"))
}

fn is_update(task: &Value) -> bool {
    if let Some(kind) = task["JobType"].text().or(task["Oem"]["Dell"]["JobType"].text()) {
        return kind.contains("Update");
    }
    let tells = |text: &Value| {
        let text = text.text().unwrap_or_default().to_ascii_lowercase();
        ["update", "firmware", "flash"].iter().any(|word| text.contains(word))
    };
    // What was asked for says more than a name does.
    let asked = &task["Payload"]["TargetUri"];
    if asked.text().is_some() {
        return tells(asked);
    }
    tells(&task["Name"])
        || tells(&task["Description"])
        || task["Messages"].items().iter().any(|message| tells(&message["MessageId"]))
}

/// None if `task` is neither a task nor a job.
pub fn state(task: &Value) -> Option<UpdateTaskState> {
    let state = &task["TaskState"];
    let is_any = |names: &[&str]| names.iter().any(|name| state.is(name));
    if is_any(&["Exception", "Killed", "Cancelled"])
        || state.is("Completed") && task["TaskStatus"].is("Critical")
    {
        return Some(UpdateTaskState::Failed);
    }
    if let Some(job) = dell::job_state(task).or(dell::job_state(&task["Oem"]["Dell"])) {
        return Some(job);
    }
    state.text()?;
    if state.is("Completed") {
        return Some(UpdateTaskState::Completed);
    }
    // A task may also be pending behind another, or about to flash. A boot then could do harm, so
    // it takes the BMC's word.
    let awaits_boot = task["Messages"].items().last().is_some_and(|latest| {
        let text = latest["Message"].label().to_ascii_lowercase();
        let says_so = ["scheduled", "boot", "restart", "reset", "power"]
            .iter()
            .any(|word| text.contains(word));
        quirks::AWAITS_BOOT.contains(&messages::id(latest))
            || says_so && is_any(&["Pending", "Suspended", "Starting"])
    });
    Some(if awaits_boot { UpdateTaskState::AwaitsBoot } else { UpdateTaskState::Running })
}
