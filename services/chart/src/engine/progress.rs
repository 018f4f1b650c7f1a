//! How far a walk has come, and what the status says of that.

use std::collections::HashSet;

use rackwright_proto::chart::v1::{ObjectState, ObjectStatus};

use super::Stop;

const MOST_OBJECTS_SHOWN: usize = 2000;
const MOST_OBJECTS_NAMED: usize = 3;

#[derive(Default)]
pub struct Progress {
    pub objects: Vec<ObjectStatus>,
    /// For each stage, the variants that are through it and through all before it.
    pub passed: Vec<HashSet<String>>,
    /// How many stages are done for all variants.
    pub stages_done: usize,
    /// Whether every driver has been applied in its present form.
    pub has_its_drivers: bool,
    pub warnings: Vec<String>,
}

impl Progress {
    pub fn is_complete(&self) -> bool {
        self.stages_done == self.passed.len()
    }

    /// What is wrong with the objects, or else what they wait for.
    pub fn obstacle(&self) -> Option<Stop> {
        let named = |state| {
            let objects: Vec<_> = self.objects.iter().filter(|it| it.state() == state).collect();
            let mut causes: Vec<_> = (objects.iter().take(MOST_OBJECTS_NAMED))
                .map(|it| format!("{} {}: {}", it.kind, it.name, it.message))
                .collect();
            causes.extend((objects.len() > causes.len()).then(|| "and more".into()));
            (!causes.is_empty()).then(|| causes.join("; "))
        };
        let waiting =
            || named(ObjectState::Waiting).map(|it| Stop::Wait(format!("waiting for {it}")));
        named(ObjectState::Failed).map(Stop::failed).or_else(waiting)
    }

    pub fn shown_objects(&self) -> Vec<ObjectStatus> {
        self.objects.iter().take(MOST_OBJECTS_SHOWN).cloned().collect()
    }
}
