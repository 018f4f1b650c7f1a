//! What the agent has been told to do, and how far it has come.

use std::collections::HashMap;

use rackwright_proto::agent::v1::{Report, Task};

use crate::run::{Run, Workbench};

/// Every task of this boot. A task that is named again is reported again, not run again.
pub struct Tasks {
    workbench: Workbench,
    runs: HashMap<String, Run>,
    current: Option<String>,
}

impl Tasks {
    pub fn new(workbench: Workbench) -> Self {
        Self { workbench, runs: HashMap::new(), current: None }
    }

    fn current_run(&self) -> Option<&Run> {
        self.runs.get(self.current.as_ref()?)
    }

    pub fn report(&self) -> Option<Report> {
        Some(Report { task_id: self.current.clone()?, state: Some(self.current_run()?.state()) })
    }

    /// Completes when the task that is under way now ends; never, if none is.
    pub fn current_ends(&self) -> impl Future<Output = ()> + use<> {
        let end = self.current_run().map(Run::end).filter(|end| !end.is_cancelled());
        async move {
            match end {
                Some(end) => end.cancelled().await,
                None => std::future::pending().await,
            }
        }
    }

    /// Tells whether the current task changed.
    pub fn switch_to(&mut self, task: Option<Task>) -> bool {
        let wanted = task.as_ref().map(|task| task.id.clone());
        if wanted == self.current {
            return false;
        }
        if let Some(run) = self.current_run() {
            run.stop();
        }
        if let Some(task) = task {
            self.runs.entry(task.id.clone()).or_insert_with(|| self.workbench.start(task));
        }
        self.current = wanted;
        true
    }
}
