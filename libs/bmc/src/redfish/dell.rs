//! What is Dell's own: the job list, and booting the virtual CD where `Cd` means a physical drive.

use rackwright_proto::hardware::v1::UpdateTaskState;
use serde_json::{Value, json};

use super::quirks;
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::Request;
use super::write::Outcome;
use crate::error::{Error, ErrorKind};

/// Sets attributes of the iDRAC alone, so importing it does not restart the host.
const BOOT_CD_ONCE: &str = concat!(
    r#"<SystemConfiguration><Component FQDD="iDRAC.Embedded.1">"#,
    r#"<Attribute Name="ServerBoot.1#BootOnce">Enabled</Attribute>"#,
    r#"<Attribute Name="ServerBoot.1#FirstBootDevice">VCD-DVD</Attribute>"#,
    "</Component></SystemConfiguration>"
);

/// Where an iDRAC lists its jobs. They outlive the tasks that bear the same IDs.
pub fn job_list(managers: &[Resource]) -> Option<&str> {
    managers.iter().find_map(|manager| manager["Links"]["Oem"]["Dell"]["Jobs"].link())
}

/// None if `job` is no job. A state that is not known counts as running.
pub fn job_state(job: &Value) -> Option<UpdateTaskState> {
    Some(match job["JobState"].text()? {
        "Completed" | "RebootCompleted" => UpdateTaskState::Completed,
        "Failed" | "CompletedWithErrors" | "RebootFailed" => UpdateTaskState::Failed,
        "Scheduled" | "RebootPending" | "PendingActivation" => UpdateTaskState::AwaitsBoot,
        _ => UpdateTaskState::Running,
    })
}

impl System {
    /// The jobs that apply BIOS settings, oldest first. None if the BMC keeps no job list.
    pub(super) async fn bios_jobs(
        &self,
        managers: &[Resource],
    ) -> Result<Option<Vec<Resource>>, Error> {
        let Some(list) = job_list(managers) else { return Ok(None) };
        let mut jobs = self.account().contents(list).await?;
        jobs.retain(|job| job["JobType"].is("BIOSConfiguration"));
        // An ID is a number that grows with time.
        jobs.sort_by_cached_key(|job| (job.id().len(), job.id().to_owned()));
        Ok(Some(jobs))
    }

    /// Returns false, having done nothing, if this is not such an iDRAC.
    pub(super) async fn boot_cd_once_on_old_idrac(&self, system: &Resource) -> Result<bool, Error> {
        let managers = self.managers(system).await?;
        let old = managers.iter().filter(|manager| quirks::is_old_idrac(manager));
        // The action's name starts with a schema version that varies.
        let import = old
            .filter_map(|manager| manager["Actions"]["Oem"].as_object())
            .flatten()
            .find(|(name, _)| name.ends_with(".ImportSystemConfiguration"));
        let Some(target) = import.and_then(|(_, action)| action["target"].text()) else {
            return Ok(false);
        };
        let body = json!({"ShareParameters": {"Target": "ALL"}, "ImportBuffer": BOOT_CD_ONCE});
        if self.account().write(&Request::post(target, &body)).await? == Outcome::Done {
            return Ok(true);
        }
        let message = "the iDRAC lost the job that sets the virtual CD as the next boot device";
        Err(Error::new(ErrorKind::Busy, message).with_unknown_outcome(true))
    }
}
