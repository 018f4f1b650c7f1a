//! Writes that answer 202, and the jobs behind an iDRAC's.

use std::collections::VecDeque;

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::LOCATION;
use serde_json::{Value, json};

use super::Refusal;
use super::resources::resource;
use crate::Vendor;

/// Older tasks are purged, as on real BMCs.
const KEPT: usize = 16;
const SCHEDULED: &str = "Task successfully scheduled.";

/// The latest tasks of one BMC.
#[derive(Default)]
pub(crate) struct Tasks(VecDeque<Task>);

pub(crate) struct Task {
    pub id: u64,
    purpose: Purpose,
    progress: Progress,
    /// An iDRAC's job, which outlasts both its task and a restart of the BMC.
    is_job: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Write,
    Update,
    Settings,
    Volumes,
}

pub(crate) enum Progress {
    Running,
    /// A job whose image is written, and which is about to say so.
    Written,
    /// A job that waits for a boot.
    Scheduled,
    /// A job that this boot has taken up.
    Applying,
    Ended(Result<(), Refusal>),
}

impl Tasks {
    pub fn start(&mut self, vendor: Vendor, purpose: Purpose, progress: Progress) -> &Task {
        let id = self.0.back().map_or(1, |task| task.id + 1);
        if self.0.len() >= KEPT
            && let Some(oldest) = self.0.iter().position(Task::has_ended)
        {
            self.0.remove(oldest);
        }
        let is_job = vendor.is_dell() && purpose != Purpose::Write;
        self.0.push_back_mut(Task { id, purpose, progress, is_job })
    }

    pub fn finish(&mut self, id: u64, outcome: Result<(), Refusal>) {
        self.advance(|task| (task.id == id).then(|| Progress::Ended(outcome.clone())));
    }

    pub fn mark_written(&mut self, id: u64) {
        self.advance(|task| (task.id == id).then_some(Progress::Written));
    }

    pub fn schedule(&mut self, id: u64) {
        let is_written = |task: &Task| matches!(task.progress, Progress::Written);
        self.advance(|task| (task.id == id && is_written(task)).then_some(Progress::Scheduled));
    }

    pub fn begin_jobs(&mut self) {
        let waits = |task: &Task| matches!(task.progress, Progress::Written | Progress::Scheduled);
        self.advance(|task| waits(task).then_some(Progress::Applying));
    }

    pub fn suspend_jobs(&mut self) {
        self.advance(|task| task.is_applying().then_some(Progress::Scheduled));
    }

    pub fn finish_jobs(&mut self) {
        self.advance(|task| task.is_applying().then_some(Progress::Ended(Ok(()))));
    }

    /// The BMC goes away. Without jobs, it numbers its tasks from 1 again.
    pub fn interrupt(&mut self) {
        self.0.retain(|task| task.is_job);
        self.advance(|task| match task.progress {
            Progress::Running => Some(Progress::Ended(Err(Refusal::lost()))),
            Progress::Written => Some(Progress::Scheduled),
            _ => None,
        });
    }

    pub fn is_updating(&self) -> bool {
        let is_busy = |task: &Task| matches!(task.progress, Progress::Running | Progress::Written);
        self.0.iter().any(|task| task.purpose == Purpose::Update && is_busy(task))
    }

    /// The job that holds the pending BIOS settings.
    pub fn settings_job(&self) -> Option<&Task> {
        self.0.iter().find(|task| task.purpose == Purpose::Settings && !task.has_ended())
    }

    pub(super) fn by_id(&self, id: u64) -> Option<&Task> {
        self.0.iter().find(|task| task.id == id)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Task> {
        self.iter().find(|task| task.name() == name)
    }

    /// Those that the task service shows. A job's task is purged as it ends.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Task> {
        self.0.iter().filter(|task| !(task.is_job && task.has_ended()))
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Task> {
        self.0.iter().filter(|task| task.is_job)
    }

    fn advance(&mut self, next: impl Fn(&Task) -> Option<Progress>) {
        for task in &mut self.0 {
            if let Some(progress) = next(task) {
                task.progress = progress;
            }
        }
    }
}

impl Task {
    /// Its `Id`.
    pub fn name(&self) -> String {
        if self.is_job { format!("JID_{:012}", self.id) } else { self.id.to_string() }
    }

    pub fn is_applying(&self) -> bool {
        matches!(self.progress, Progress::Applying)
    }

    /// The answer to the request that started it. An iDRAC names the task, and sends no body.
    pub fn accepted(&self) -> Response {
        match self.is_job {
            true => (StatusCode::ACCEPTED, [(LOCATION, self.path())]).into_response(),
            false => self.unfinished(),
        }
    }

    /// 202 while it runs, and then the operation's own answer.
    pub fn monitor(&self) -> Response {
        match &self.progress {
            Progress::Ended(outcome) => {
                outcome.clone().map(|()| StatusCode::NO_CONTENT).into_response()
            }
            _ => self.unfinished(),
        }
    }

    pub fn resource(&self) -> Value {
        let (state, status, message) = match &self.progress {
            Progress::Running | Progress::Written | Progress::Applying => ("Running", "OK", None),
            Progress::Scheduled => {
                let id = if self.is_job { "IDRAC.2.8.JCP001" } else { "Base.1.16.ResetRequired" };
                let message = json!({"MessageId": id, "Message": SCHEDULED});
                ("Starting", "OK", Some(message))
            }
            Progress::Ended(Ok(())) => ("Completed", "OK", None),
            Progress::Ended(Err(refusal)) => ("Exception", "Critical", Some(refusal.message())),
        };
        let mut body = json!({
            "Name": self.title(),
            "TaskState": state,
            "TaskStatus": status,
            "TaskMonitor": self.monitor_path(),
            "Messages": message.as_slice(),
        });
        if self.is_job {
            body["Oem"] = json!({"Dell": self.job()});
        }
        resource(&self.path(), "Task.v1_7_0", body)
    }

    /// Its properties as a `DellJob`.
    pub fn job(&self) -> Value {
        let (state, message) = match &self.progress {
            Progress::Running | Progress::Written if self.purpose == Purpose::Update => {
                ("Downloading", "The image is on its way.")
            }
            Progress::Scheduled => ("Scheduled", SCHEDULED),
            Progress::Running | Progress::Written | Progress::Applying => {
                ("Running", "The job is under way.")
            }
            Progress::Ended(Ok(())) => ("Completed", "The job is done."),
            Progress::Ended(Err(refusal)) => ("Failed", refusal.text()),
        };
        let kind = match self.purpose {
            Purpose::Settings => "BIOSConfiguration",
            Purpose::Volumes => "RAIDConfiguration",
            Purpose::Write | Purpose::Update => "FirmwareUpdate",
        };
        json!({"Name": self.title(), "JobType": kind, "JobState": state, "Message": message})
    }

    fn has_ended(&self) -> bool {
        matches!(self.progress, Progress::Ended(_))
    }

    fn unfinished(&self) -> Response {
        let location = [(LOCATION, self.monitor_path())];
        (StatusCode::ACCEPTED, location, Json(self.resource())).into_response()
    }

    fn title(&self) -> &'static str {
        match self.purpose {
            Purpose::Write => "Task",
            Purpose::Update => "Firmware Update",
            Purpose::Settings => "Configure: BIOS.Setup.1-1",
            Purpose::Volumes => "Configure: RAID.1",
        }
    }

    fn path(&self) -> String {
        format!("/redfish/v1/TaskService/Tasks/{}", self.name())
    }

    fn monitor_path(&self) -> String {
        format!("/redfish/v1/TaskService/TaskMonitors/{}", self.name())
    }
}
