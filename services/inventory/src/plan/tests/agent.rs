//! One boot of the agent, which keeps the real one's rules for tasks.

use std::collections::BTreeMap;

use rackwright_faults::Effect;
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Failure, Progress, Report, Success, Task};

use super::machine::Machine;

#[derive(Clone, Default)]
pub struct Agent {
    pub token: String,
    pub task: Option<Task>,
    /// A task that is named again is reported again, and not run again.
    runs: BTreeMap<String, State>,
}

impl Agent {
    pub fn new(token: &str) -> Self {
        Self { token: token.into(), ..Self::default() }
    }

    pub fn state(&self) -> Option<&State> {
        self.runs.get(&self.task.as_ref()?.id)
    }

    pub fn report(&self) -> Option<Report> {
        Some(Report { task_id: self.task.as_ref()?.id.clone(), state: self.state().cloned() })
    }

    pub fn is_working(&self) -> bool {
        matches!(self.state(), Some(State::Progress(_)))
    }

    fn set_state(&mut self, state: State) {
        self.runs.insert(self.task.as_ref().unwrap().id.clone(), state);
    }
}

fn progress(percent: u32) -> State {
    State::Progress(Progress { message: "working".into(), percent })
}

fn failure(message: &str, disks_touched: bool) -> State {
    State::Failure(Failure { message: message.into(), disks_touched, erasures: Vec::new() })
}

fn effect_of(task: &Task) -> Option<Effect> {
    match task.work.as_ref()? {
        Work::Deploy(_) | Work::CustomDeploy(_) => Some(Effect::DiskWrite),
        Work::Clean(_) => Some(Effect::Wipe),
        Work::Inspect(_) => None,
    }
}

impl Machine {
    /// Returns whether the agent's task has changed.
    pub fn switch_to(&mut self, task: Option<Task>) -> bool {
        let agent = self.agent.as_mut().unwrap();
        if agent.task.as_ref().map(|it| &it.id) == task.as_ref().map(|it| &it.id) {
            return false;
        }
        if agent.is_working() {
            agent.set_state(failure("it was stopped", true));
        }
        agent.task = task;
        let Some(task) = agent.task.as_ref().filter(|_| agent.state().is_none()) else {
            return true;
        };
        if let Some(effect) = effect_of(task).filter(|_| !self.refuses_tasks) {
            self.trial.effect(effect, "the disks");
            (self.has_system, self.disk_tasks) = (false, self.disk_tasks + 1);
        }
        agent.set_state(if self.refuses_tasks {
            failure("no disk matches", false)
        } else {
            progress(51)
        });
        true
    }

    /// Takes the task as far as it goes. Returns whether there was one.
    pub fn work(&mut self) -> bool {
        let working = self.agent.as_ref().filter(|agent| agent.is_working());
        let Some(task) = working.and_then(|agent| agent.task.clone()) else { return false };
        let state = self.stalls_at.map_or_else(|| self.finish(task), progress);
        self.agent.as_mut().unwrap().set_state(state);
        true
    }

    fn finish(&mut self, task: Task) -> State {
        let mut erasures = Vec::new();
        match effect_of(self.last_task.insert(task)) {
            Some(Effect::DiskWrite) => {
                (self.writes, self.boots_since_write) = (self.writes + 1, 0);
                if self.fails_writes {
                    return failure("the disk is failing", true);
                }
                self.has_system = true;
            }
            Some(_) => (self.cleans, erasures) = (self.cleans + 1, self.erasures.clone()),
            None => {}
        }
        State::Success(Success { hardware: Some(self.hardware("from the agent")), erasures })
    }
}
