//! The tasks of one boot, on a real workbench, through faults in the check-ins.
//!
//! A crash is inventory's: the agent's own would end the boot.

use std::sync::Arc;

use rackwright_faults::{Cached, Effect, Fault, Point, Reply, Trial, Workflow, World};
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Clean, Deploy, Download, Report, Task};
use tokio::runtime::Runtime;

use super::images::{made_by, put, zeros};
use super::in_time;
use super::machine::{FileMachine, by_serial};
use super::server::serve;
use crate::disk::MIB;
use crate::job::STOPPED;
use crate::run::Workbench;
use crate::tasks::Tasks;

const MARK: &[u8] = b"an operating system";
const MARK_AT: u64 = 4096;
const MOST_ROUNDS: usize = 50;

/// What inventory has saved. It moves on once it has saved a result.
struct Orders {
    work: Vec<(&'static str, Work)>,
    done: usize,
    attempt: usize,
}

impl Orders {
    fn task(&self) -> Option<Task> {
        let (name, work) = self.work.get(self.done)?;
        let id = format!("{name} {}", self.attempt);
        Some(Task { id, expected_machine: None, work: Some(work.clone()) })
    }

    fn hear(&mut self, report: Option<&Report>, trial: &Trial) {
        let id = self.task().map(|task| task.id);
        let current = report.filter(|report| Some(&report.task_id) == id.as_ref());
        match current.and_then(|report| report.state.as_ref()) {
            None | Some(State::Progress(_)) => return,
            Some(State::Success(_)) => (self.done, self.attempt) = (self.done + 1, 0),
            // A stale answer has stopped it.
            Some(State::Failure(failure)) => {
                assert!(failure.message.contains(STOPPED) && !failure.disks_touched, "{failure:?}");
                self.attempt += 1;
            }
        }
        trial.wrote("the host");
    }
}

struct Boot<'a> {
    runtime: &'a Runtime,
    trial: Trial,
    machine: Arc<FileMachine>,
    tasks: Tasks,
    orders: Orders,
    answers: Cached<Option<Task>>,
}

impl<'a> Boot<'a> {
    fn cleans_and_deploys(runtime: &'a Runtime, trial: &Trial, image: &Download) -> Self {
        let machine = FileMachine::new(&[16 * MIB], 512);
        let (image, root_device_hints) = (Some(image.clone()), Some(by_serial(0)));
        let deploy = Work::Deploy(Deploy { image, root_device_hints, ..Deploy::default() });
        let work = vec![("clean", Work::Clean(Clean::default())), ("deploy", deploy)];
        let mut boot = Self {
            runtime,
            trial: trial.clone(),
            tasks: Tasks::new(Workbench::new(machine.clone(), Arc::default())),
            machine,
            orders: Orders { work, done: 0, attempt: 0 },
            answers: Cached::default(),
        };
        trial.begin();
        for _ in 0..MOST_ROUNDS {
            boot.round();
            if boot.orders.task().is_none() && boot.tasks.report().is_none() {
                return boot;
            }
        }
        panic!("the tasks never end");
    }

    /// A task that starts is held for one more check-in, and then runs to its end.
    fn round(&mut self) {
        let (machine, writes) = (self.machine.clone(), self.machine.writes());
        let pause = machine.pause.lock();
        self.check_in();
        if self.is_working() {
            self.check_in();
        }
        drop(pause);
        let end = self.tasks.current_ends();
        if self.is_working() {
            self.runtime.block_on(in_time(end));
        }
        if machine.writes() > writes {
            let effect = if self.holds_image() { Effect::DiskWrite } else { Effect::Wipe };
            self.trial.effect(effect, "the disk");
        }
    }

    fn check_in(&mut self) {
        let report = self.tasks.report();
        let step = match &report {
            None => "check in idle".into(),
            Some(report) if self.is_working() => format!("check in during {}", report.task_id),
            Some(report) => format!("check in after {}", report.task_id),
        };
        let fault = self.trial.at(Point::Call, &step);
        let arrivals = match fault {
            Some(Fault::CrashBefore | Fault::LostRequest) => 0,
            Some(Fault::Repeat) => 2,
            _ => 1,
        };
        (0..arrivals).for_each(|_| self.orders.hear(report.as_ref(), &self.trial));
        if matches!(fault, None | Some(Fault::Repeat))
            && let Reply::Came(task) = self.answers.read(&self.trial, step, self.orders.task())
        {
            let _context = self.runtime.enter();
            self.tasks.switch_to(task);
        }
    }

    fn is_working(&self) -> bool {
        matches!(self.tasks.report(), Some(Report { state: Some(State::Progress(_)), .. }))
    }

    fn holds_image(&self) -> bool {
        self.machine.read(0, MARK_AT, MARK.len() as u64) == MARK
    }
}

impl World for Boot<'_> {
    type End = bool;

    fn rest(&mut self) {
        self.round();
    }

    fn end(&self) -> bool {
        self.holds_image()
    }
}

#[test]
fn each_task_is_run_once() {
    let runtime = Runtime::new().unwrap();
    let (sfdisk, table) = ("sfdisk --quiet --no-reread --no-tell-kernel", "label: dos\n8,64\n");
    let mut image = made_by(sfdisk, table, zeros(64 << 10));
    put(&mut image, MARK_AT, MARK);
    let image = runtime.block_on(serve(image));
    let story = |trial: &Trial| {
        let boot = Boot::cleans_and_deploys(&runtime, trial, &image);
        assert!(boot.holds_image(), "the image is not on the disk");
        boot
    };
    Workflow::new("agent: clean and deploy", story).check();
}
