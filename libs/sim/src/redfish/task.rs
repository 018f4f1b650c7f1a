//! Writes that answer 202.

use std::collections::VecDeque;

use axum::Json;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::LOCATION;
use serde_json::{Value, json};

use super::Refusal;

/// Older tasks are purged, as on real BMCs.
const KEPT: usize = 16;

/// The latest tasks of one BMC.
#[derive(Default)]
pub(crate) struct Tasks(VecDeque<Task>);

pub(super) struct Task {
    pub id: u64,
    /// Unset while it runs.
    outcome: Option<Result<(), Refusal>>,
}

impl Tasks {
    pub(super) fn start(&mut self) -> &Task {
        let id = self.0.back().map_or(1, |task| task.id + 1);
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back_mut(Task { id, outcome: None })
    }

    pub(super) fn finish(&mut self, id: u64, outcome: Result<(), Refusal>) {
        if let Some(task) = self.0.iter_mut().find(|task| task.id == id) {
            task.outcome = Some(outcome);
        }
    }

    pub(super) fn get(&self, id: &str) -> Option<&Task> {
        self.iter().find(|task| id.parse() == Ok(task.id))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Task> {
        self.0.iter()
    }
}

impl Task {
    /// 202 while it runs, and then the operation's own answer.
    pub fn monitor(&self) -> Response {
        match &self.outcome {
            None => {
                let location = [(LOCATION, self.monitor_path())];
                (StatusCode::ACCEPTED, location, Json(self.resource())).into_response()
            }
            Some(outcome) => outcome.clone().map(|()| StatusCode::NO_CONTENT).into_response(),
        }
    }

    pub fn resource(&self) -> Value {
        let (state, status, message) = match &self.outcome {
            None => ("Running", "OK", None),
            Some(Ok(())) => ("Completed", "OK", None),
            Some(Err(refusal)) => ("Exception", "Critical", Some(refusal.message())),
        };
        json!({
            "@odata.id": format!("/redfish/v1/TaskService/Tasks/{}", self.id),
            "@odata.type": "#Task.v1_7_0.Task",
            "Id": self.id.to_string(),
            "Name": "Task",
            "TaskState": state,
            "TaskStatus": status,
            "TaskMonitor": self.monitor_path(),
            "Messages": message.as_slice(),
        })
    }

    fn monitor_path(&self) -> String {
        format!("/redfish/v1/TaskService/TaskMonitors/{}", self.id)
    }
}
