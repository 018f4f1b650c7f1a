//! Runs a task on a thread of its own, where it outlives any loss of contact with inventory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Failure, Success, Task};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::job::Job;
use crate::logbook::Logbook;
use crate::{Machine, clean, custom, deploy, guard};

/// Lends the machine to one task at a time, so that a stopped task has let go of the disks
/// before the next one starts.
pub struct Workbench {
    machine: Arc<Mutex<Arc<dyn Machine>>>,
    log: Arc<Logbook>,
}

impl Workbench {
    pub fn new(machine: Arc<dyn Machine>, log: Arc<Logbook>) -> Self {
        Self { machine: Arc::new(Mutex::new(machine)), log }
    }

    pub fn start(&self, task: Task) -> Run {
        let job = Arc::new(Job::logging_to(self.log.clone()));
        let ending = Arc::new(Ending::default());
        let run = Run { job: job.clone(), ending: ending.clone() };
        let (machine, span) = (self.machine.clone(), Span::current());
        // Not the runtime's blocking pool: a deploy would hold a place in it for many minutes.
        let spawned = thread::Builder::new().name("task".into()).spawn(move || {
            let _context = (span.enter(), job.runtime.enter());
            let attempt = AssertUnwindSafe(|| perform(&task, &**machine.lock(), &job));
            let result = catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow!("the task crashed")));
            ending.record(result, &job);
        });
        if let Err(error) = spawned {
            run.ending.record(Err(error).context("cannot start the task"), &run.job);
        }
        run
    }
}

/// A task that has been started. Dropping this stops it.
pub struct Run {
    job: Arc<Job>,
    ending: Arc<Ending>,
}

impl Run {
    pub fn state(&self) -> State {
        self.ending.state.get().cloned().unwrap_or_else(|| State::Progress(self.job.progress()))
    }

    /// Fires once the state is final.
    pub fn end(&self) -> CancellationToken {
        self.ending.reached.clone()
    }

    pub fn stop(&self) {
        self.job.stop.cancel();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop();
    }
}

#[derive(Default)]
struct Ending {
    state: OnceLock<State>,
    reached: CancellationToken,
}

impl Ending {
    fn record(&self, result: Result<Success>, job: &Job) {
        self.state.get_or_init(|| match result {
            Ok(success) => {
                job.log.info("the task is done");
                State::Success(Success { erasures: job.erasures(), ..success })
            }
            Err(error) => {
                let message = format!("{error:#}");
                job.log.warn(&format!("the task failed: {message}"));
                let (disks_touched, erasures) = (job.disks_touched(), job.erasures());
                State::Failure(Failure { message, disks_touched, erasures })
            }
        });
        self.reached.cancel();
    }
}

fn perform(task: &Task, machine: &dyn Machine, job: &Arc<Job>) -> Result<Success> {
    job.ensure_wanted()?;
    job.announce("reading the hardware");
    let hardware = machine.inventory().context("cannot read the hardware")?;
    if let Some(expected) = &task.expected_machine {
        guard::check(expected, &hardware)?;
        guard::check_uuid(&expected.system_uuid, machine.system_uuid().as_deref())?;
    }
    match task.work.as_ref().context("this agent does not know the task: rebuild the boot image")? {
        Work::Inspect(_) => return Ok(Success { hardware: Some(hardware), ..Success::default() }),
        Work::Deploy(order) => deploy::deploy(order, machine, &hardware.disks, job)?,
        Work::CustomDeploy(order) => custom::deploy(order, machine, &hardware.disks, job)?,
        Work::Clean(order) => {
            clean::clean(&order.rules.clone().unwrap_or_default(), machine, &hardware.disks, job)?;
        }
    }
    Ok(Success::default())
}
