//! The words that the plan and the executor share.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::time::SystemTime;

use rackwright_proto::agent::v1::Download;
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::hardware::v1::{BiosChange, ComponentVersion, UpdateTask};
use rackwright_proto::image::v1::OsImageStatus;
use rackwright_proto::inventory::v1::{GateAnswer, StartUpdateResponse};
use rackwright_proto::maintenance::v1::Report;
use tonic::Code;

use crate::digest::hash;
use crate::peers::Run;
use crate::record::Server;

/// One call. Each is safe to repeat.
#[derive(Clone, PartialEq)]
pub enum Step {
    Read {
        with_pending: bool,
    },
    Fetch(Update),
    StartUpdate {
        order_id: String,
        inventory_store: String,
        component: String,
        image: Option<Download>,
    },
    ReadTask {
        task: String,
    },
    RestartBmc {
        order_id: String,
    },
    StageSettings(Vec<BiosChange>),
    AnswerGate(GateAnswer),
    /// Also renews it.
    FileClaim {
        expected_owners: Vec<String>,
    },
    ReportClaim {
        report: Report,
        reboots: u32,
        message: String,
    },
    ReleaseClaim,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read { .. } => "read firmware",
            Self::Fetch(_) => "fetch image",
            Self::StartUpdate { .. } => "start update",
            Self::ReadTask { .. } => "read task",
            Self::RestartBmc { .. } => "restart BMC",
            Self::StageSettings(_) => "stage settings",
            Self::AnswerGate(_) => "answer gate",
            Self::FileClaim { .. } => "file claim",
            Self::ReportClaim { .. } => "report claim",
            Self::ReleaseClaim => "release claim",
        }
    }
}

/// A step, and what came of it.
pub struct Outcome {
    pub step: Step,
    pub result: Result<Reply, Fault>,
}

pub enum Reply {
    Reading { server: Server, components: Vec<ComponentVersion>, look: Look },
    Image(OsImageStatus),
    Delivery(StartUpdateResponse),
    Task(UpdateTask),
    Done,
}

#[derive(Clone)]
pub struct Fault {
    pub code: Code,
    pub message: String,
}

/// The part of a reading that holds for that moment only.
#[derive(Clone, Default)]
pub struct Look {
    /// Known only if it was asked for.
    pub pending: Option<BTreeSet<String>>,
    pub job_running: bool,
    pub complaints: Vec<String>,
    pub boot_finished: Option<bool>,
}

/// What is kept of a host between steps, and lost with the process.
#[derive(Default)]
pub struct Memory {
    /// The last reading, and when it began.
    pub look: Option<(Look, SystemTime)>,
    /// The host's, as that reading began.
    pub run_when_read: Option<Run>,
    /// Since when every reading has succeeded.
    pub answering_since: Option<SystemTime>,
    /// Since when every reading has shown the host past its self-test, and the BMC without a job.
    pub booted_since: Option<SystemTime>,
    /// Since when every reading has shown no self-test, no job and no pending setting.
    pub idle_since: Option<SystemTime>,
    /// A hash of the versions, and since when every reading has shown those.
    pub versions_since: Option<(u64, SystemTime)>,
    /// The image that is ready, for which update, and since when.
    pub image: Option<Box<(Update, Download, SystemTime)>>,
    /// The last call of each kind.
    calls: Vec<Call>,
}

pub struct Call {
    pub step: Step,
    pub at: SystemTime,
    pub failures: u32,
    pub fault: Option<Fault>,
}

impl Memory {
    pub fn last_like(&self, step: &Step) -> Option<&Call> {
        self.calls.iter().find(|call| discriminant(&call.step) == discriminant(step))
    }

    pub fn note(
        &mut self,
        outcome: &Outcome,
        run: Option<Run>,
        began: SystemTime,
        now: SystemTime,
    ) {
        let Outcome { step, result } = outcome;
        match (step, result) {
            (_, Ok(Reply::Reading { look, components, .. })) => {
                let versions = hash(components);
                self.versions_since.take_if(|(known, _)| *known != versions);
                self.versions_since.get_or_insert((versions, began));
                let since = |known: Option<_>, holds: bool| known.or(Some(began)).filter(|_| holds);
                let is_idle = look.pending.as_ref().is_some_and(BTreeSet::is_empty)
                    && look.boot_finished != Some(false);
                self.answering_since = since(self.answering_since, true);
                self.booted_since =
                    since(self.booted_since, look.boot_finished == Some(true) && !look.job_running);
                self.idle_since = since(self.idle_since, is_idle && !look.job_running);
                (self.look, self.run_when_read) = (Some((look.clone(), began)), run);
            }
            (Step::Read { .. }, _) | (Step::RestartBmc { .. }, _) => {
                (self.answering_since, self.booted_since, self.idle_since) = (None, None, None)
            }
            (Step::Fetch(update), Ok(Reply::Image(status))) => {
                self.image =
                    status.download.clone().map(|image| (update.clone(), image, now).into())
            }
            _ => {}
        }
        let before = self.last_like(step).map_or(0, |call| call.failures);
        let fault = result.as_ref().err().cloned();
        let failures = if fault.is_some() { before.saturating_add(1) } else { 0 };
        self.calls.retain(|call| discriminant(&call.step) != discriminant(step));
        // Most hosts only ever see two kinds.
        self.calls.reserve_exact(1);
        self.calls.push(Call { step: step.clone(), at: now, failures, fault });
    }
}

impl Outcome {
    pub fn server(&self) -> Option<&Server> {
        if let Ok(Reply::Reading { server, .. }) = &self.result { Some(server) } else { None }
    }
}
