//! Hardware RAID: [`survey`] reads the controllers, [`layout`] decides, and this carries it out.
//!
//! Each call starts from what the BMC shows and makes one write at most, so it can be repeated
//! after a crash. All that is remembered is the last write, to tell when that came to nothing.

mod layout;
mod level;
mod survey;

use std::time::Duration;

use rackwright_proto::hardware::v1::{HardwareRaid, UpdateTaskState};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::layout::{NewVolume, Plan};
use self::survey::{ApplyTime, Controller};
use super::firmware::boot_finished;
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::{Reply, Request};
use super::update_task;
use crate::error::{Error, ErrorKind};

const APPLY_TIME: &str = "@Redfish.OperationApplyTime";
/// How long a write may wait for its boot, where no task tells when that has been.
const LONGEST_BOOT: Duration = Duration::from_mins(30);

/// How far a layout has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaidProgress {
    Done,
    /// Ask again in a while.
    Working,
    /// The controller goes on at the next boot. Where the BMC shows no boot progress, this stays
    /// the answer for the first minutes of that boot.
    NeedsBoot,
}

#[derive(Clone)]
pub struct LastWrite {
    layout: HardwareRaid,
    /// How many writes the layout needed before this one.
    writes_needed: usize,
    task: Option<String>,
    on_reset: bool,
    /// When it was last known to be under way.
    seen_working: Instant,
}

impl System {
    /// Refuses a layout as [`Self::advance_raid`] would, and writes nothing.
    pub async fn check_raid(&self, layout: &HardwareRaid, may_delete: bool) -> Result<(), Error> {
        let controllers = self.raid_controllers(&self.fetch().await?).await?;
        layout::plan(layout, &controllers, may_delete).map(drop).map_err(impossible)
    }

    /// Takes one step towards `layout`, which is to be all the volumes of all RAID controllers.
    /// Volumes that match it are kept. Nothing is written unless the whole of it is possible.
    ///
    /// Without `may_delete` no volume is deleted, and no drive that the host sees as a plain disk
    /// is taken. Nor is one that may be such a disk, unless the layout names it.
    pub async fn advance_raid(
        &self,
        layout: &HardwareRaid,
        may_delete: bool,
    ) -> Result<RaidProgress, Error> {
        let system = self.fetch().await?;
        let last = self.last_raid_write.lock().as_deref().cloned();
        let last = last.filter(|last| last.layout == *layout);
        // Tasks first: one that ends between the two reads must not look as if it did nothing.
        let unfinished = self.unfinished_raid_task(&system, last.as_ref()).await?;
        let controllers = self.raid_controllers(&system).await;
        if let Some(state) = unfinished {
            if let Some(last) = self.last_raid_write.lock().as_mut() {
                last.seen_working = Instant::now();
            }
            // Volumes come and go while they are read, so nothing is planned from them.
            return match controllers {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(RaidProgress::Working),
                controllers => Ok(progress_of(state, &system, &controllers?)),
            };
        }
        let controllers = controllers?;
        let plan = layout::plan(layout, &controllers, may_delete).map_err(impossible)?;
        if let Some(last) = last {
            let shows = plan.writes() < last.writes_needed;
            let (patience, meanwhile) = match last.task {
                None if last.on_reset => (LONGEST_BOOT, RaidProgress::NeedsBoot),
                _ => (self.account().settings().settle_timeout, RaidProgress::Working),
            };
            if !shows && last.seen_working.elapsed() < patience {
                return Ok(meanwhile);
            }
            *self.last_raid_write.lock() = None;
            if !shows {
                let message = "the BMC accepted a change of its RAID volumes, but does not show it";
                return Err(Error::new(ErrorKind::Refused, message));
            }
            // Or the next write's wish for a boot would pass for that of the last.
            if last.on_reset && plan.writes() > 0 {
                return Ok(RaidProgress::Working);
            }
        }
        self.write_next(layout, &plan).await
    }

    /// The state of work on volumes that has yet to end, whoever began it.
    async fn unfinished_raid_task(
        &self,
        system: &Resource,
        last: Option<&LastWrite>,
    ) -> Result<Option<UpdateTaskState>, Error> {
        let mut states = Vec::new();
        if let Some(task) = last.and_then(|last| last.task.as_deref()) {
            let report = self.update_task(task).await?;
            if report.state() == UpdateTaskState::Failed {
                *self.last_raid_write.lock() = None;
                let message = format!("the BMC failed to change a RAID volume: {}", report.message);
                return Err(Error::new(ErrorKind::Refused, message));
            }
            states.push(report.state());
        }
        let (_, tasks, jobs) = self.tasks_and_jobs(system).await?;
        let about_volumes = tasks.iter().chain(&jobs).filter(|it| is_about_volumes(it));
        states.extend(about_volumes.filter_map(|task| update_task::state(task)));
        // A boot must not cut short what runs.
        let unfinished = [UpdateTaskState::Running, UpdateTaskState::AwaitsBoot];
        Ok(unfinished.into_iter().find(|state| states.contains(state)))
    }

    async fn write_next(
        &self,
        layout: &HardwareRaid,
        plan: &Plan<'_>,
    ) -> Result<RaidProgress, Error> {
        // Of volumes that share drives, some controllers delete only the last.
        let (controller, sent) = match (plan.delete.last(), plan.create.first()) {
            (Some((controller, volume)), _) => {
                (*controller, self.delete_volume(controller, &volume.path).await)
            }
            (None, Some(volume)) => (volume.controller, self.create_volume(volume).await),
            (None, None) => return Ok(RaidProgress::Done),
        };
        let task = match &sent {
            Ok(reply) if reply.status == StatusCode::ACCEPTED => self.task_of(reply).await,
            Err(error) if !error.outcome_unknown() => return Err(error.clone()),
            _ => None,
        };
        let on_reset = controller.apply_time == ApplyTime::OnReset;
        let (layout, writes_needed) = (layout.clone(), plan.writes());
        let write =
            LastWrite { layout, writes_needed, task, on_reset, seen_working: Instant::now() };
        *self.last_raid_write.lock() = Some(Box::new(write));
        sent.map(|_| if on_reset { RaidProgress::NeedsBoot } else { RaidProgress::Working })
    }

    async fn delete_volume(&self, controller: &Controller, path: &str) -> Result<Reply, Error> {
        let body = json!({APPLY_TIME: "OnReset"});
        let body = Some(&body).filter(|_| controller.apply_time == ApplyTime::OnReset);
        self.account().send(&Request::new(Method::DELETE, path, body)).await
    }

    async fn create_volume(&self, volume: &NewVolume<'_>) -> Result<Reply, Error> {
        let drives: Vec<_> = volume.drives.iter().map(|it| json!({"@odata.id": it.path})).collect();
        let mut body = json!({"RAIDType": volume.level.raid_type, "Links": {"Drives": drives}});
        if let Some(bytes) = volume.size_bytes {
            body["CapacityBytes"] = bytes.into();
        }
        match volume.controller.apply_time {
            ApplyTime::Immediate => body[APPLY_TIME] = "Immediate".into(),
            ApplyTime::OnReset => body[APPLY_TIME] = "OnReset".into(),
            ApplyTime::Unstated => {}
        }
        let post = async |body: &Value| {
            self.account().send(&Request::post(&volume.controller.volumes_path, body)).await
        };
        // Dell and Lenovo take the first, and HPE the second. A name is not worth failing for.
        for key in ["Name", "DisplayName"].into_iter().filter(|_| !volume.name.is_empty()) {
            let mut named = body.clone();
            named[key] = volume.name.into();
            match post(&named).await {
                Err(error) if error.status() == Some(400) => {}
                result => return result,
            }
        }
        post(&body).await
    }
}

fn impossible(why: String) -> Error {
    Error::new(ErrorKind::Refused, format!("impossible RAID layout: {why}"))
}

fn progress_of(
    state: UpdateTaskState,
    system: &Resource,
    controllers: &[Controller],
) -> RaidProgress {
    let needs_boot = match state {
        UpdateTaskState::AwaitsBoot => boot_finished(system) != Some(false),
        // Not every task says what it waits for.
        _ => {
            system["PowerState"].is("Off")
                && controllers.iter().any(|it| it.apply_time == ApplyTime::OnReset)
        }
    };
    if needs_boot { RaidProgress::NeedsBoot } else { RaidProgress::Working }
}

fn is_about_volumes(task: &Value) -> bool {
    if let Some(kind) = task["JobType"].text().or(task["Oem"]["Dell"]["JobType"].text()) {
        return matches!(kind, "RAIDConfiguration" | "RealTimeNoRebootConfiguration");
    }
    if let Some(target) = task["Payload"]["TargetUri"].text() {
        return target.contains("/Volumes") && !target.contains("/Actions/");
    }
    let name = task["Name"].label().to_ascii_lowercase();
    let is_change = ["creat", "delet", "configur"].iter().any(|word| name.contains(word));
    is_change && (name.contains("volume") || name.contains("raid"))
}
