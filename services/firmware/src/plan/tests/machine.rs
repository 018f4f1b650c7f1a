//! A server and its BMC.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_faults::{Effect, Trial};
use rackwright_proto::hardware::v1::{ComponentVersion, UpdateTaskState};
use rackwright_proto::inventory::v1::{Delivery, StartUpdateResponse};

use super::peers::delivery;
use super::world::{HOUR, MINUTE, texts};
use crate::record::{BMC, Bios, Description, Server, Values};
use crate::step::{Look, Reply};

/// An image's URL ends in the version that it holds.
#[derive(Default)]
pub struct Machine {
    trial: Trial,
    pub versions: BTreeMap<String, String>,
    pub settings: BTreeMap<String, String>,
    pub pending: BTreeMap<String, String>,
    staged: BTreeMap<String, String>,
    tasks: BTreeMap<String, Task>,
    pub away_until: Option<SystemTime>,
    booted_at: Option<SystemTime>,

    pub flashes: Vec<String>,
    pub patches: Vec<Vec<String>>,
    pub boots: u32,
    pub bmc_restarts: u32,

    pub one_job_per_boot: bool,
    pub waits_for_reset: bool,
    pub ignores_settings: bool,
    pub never_finishes: bool,
    pub has_foreign_job: bool,
    pub forgets_tasks: bool,
    /// The settings that a new BIOS comes with, in place of all others.
    pub new_settings: Option<BTreeMap<String, String>>,
}

struct Task {
    component: String,
    version: String,
    ends: SystemTime,
    state: UpdateTaskState,
}

/// What a reading of the BMC shows.
#[derive(Clone, PartialEq)]
pub struct Reading {
    values: Values,
    versions: BTreeMap<String, String>,
    pending: Vec<String>,
    complains: bool,
    is_booting: bool,
}

impl Machine {
    pub fn new(trial: &Trial) -> Self {
        Self {
            trial: trial.clone(),
            versions: texts([("bios", "1"), ("bmc", "1"), ("nic:a", "1")]),
            settings: texts([("Turbo", "On"), ("Retries", "3"), ("Cache", "1 MB")]),
            ..Self::default()
        }
    }

    pub fn state_of(&self, task: &str) -> UpdateTaskState {
        self.tasks.get(task).map_or(UpdateTaskState::Gone, |it| it.state)
    }

    pub fn awaits_boot(&self) -> bool {
        self.one_job_per_boot && !self.staged.is_empty()
    }

    fn running_tasks(&self) -> usize {
        self.tasks.values().filter(|it| it.state == UpdateTaskState::Running).count()
    }

    pub fn is_away(&self, now: SystemTime) -> bool {
        self.away_until.is_some_and(|until| now < until)
    }

    pub fn take_image(
        &mut self,
        component: &str,
        url: &str,
        now: SystemTime,
    ) -> StartUpdateResponse {
        if self.awaits_boot() || self.has_foreign_job {
            return delivery(Delivery::AwaitsBoot);
        }
        let (task, version) =
            (self.trial.random().to_string(), url.rsplit('/').next().unwrap().into());
        let ends = now + if self.never_finishes { 100 * HOUR } else { MINUTE / 3 };
        let state = UpdateTaskState::Running;
        self.tasks.insert(task.clone(), Task { component: component.into(), version, ends, state });
        self.trial.uses("the updates at once", self.running_tasks(), 1);
        StartUpdateResponse { task, ..delivery(Delivery::Accepted) }
    }

    pub fn catch_up(&mut self, now: SystemTime) {
        for task in self
            .tasks
            .values_mut()
            .filter(|it| it.state == UpdateTaskState::Running && it.ends <= now)
        {
            task.state = if task.version == "bad" {
                UpdateTaskState::Failed
            } else {
                UpdateTaskState::Completed
            };
            if task.state == UpdateTaskState::Completed {
                self.trial.effect(Effect::Flash, &task.component);
                self.flashes.push(task.component.clone());
                self.staged.insert(task.component.clone(), task.version.clone());
            }
        }
        self.tasks.retain(|_, task| !self.forgets_tasks || task.state == UpdateTaskState::Running);
        if self.staged.contains_key(BMC) && !self.waits_for_reset {
            self.restart_bmc(now);
        }
        if self.booted_at.take_if(|at| *at + MINUTE <= now).is_some() {
            self.has_foreign_job = false;
            if let Some(settings) = self.new_settings.take_if(|_| self.staged.contains_key("bios"))
            {
                self.settings = settings;
            }
            self.versions.append(&mut self.staged);
            let pending = std::mem::take(&mut self.pending);
            for (name, value) in pending.into_iter().filter(|_| !self.ignores_settings) {
                self.settings.entry(name).and_modify(|it| *it = value);
            }
        }
    }

    /// A flash that is under way is lost.
    pub fn restart_bmc(&mut self, now: SystemTime) {
        self.versions.extend(self.staged.remove_entry(BMC));
        self.tasks.clear();
        self.away_until = Some(now + MINUTE);
    }

    pub fn boot(&mut self, now: SystemTime) {
        assert_eq!(self.running_tasks(), 0, "booted in mid-flash");
        self.trial.effect(Effect::Reboot, "the host");
        self.boots += 1;
        self.booted_at = Some(now);
    }

    pub fn reading(&self) -> Reading {
        Reading {
            values: Values::pack(self.settings.iter()),
            versions: self.versions.clone(),
            pending: self.pending.keys().cloned().collect(),
            complains: self.ignores_settings,
            is_booting: self.booted_at.is_some(),
        }
    }
}

impl Reading {
    pub fn into_reply(self, with_pending: bool) -> Reply {
        let (schema, passwords) = ("schema-1".into(), vec!["Setup7".into()]);
        let description =
            Description { schema, registry: String::new(), names: String::new(), passwords };
        let bios = Some(Bios { values: self.values, description });
        let version = |(component, version)| ComponentVersion { component, version };
        Reply::Reading {
            server: Server { vendor: "Acme".into(), model: "R1".into(), can_update: true, bios },
            components: self.versions.into_iter().map(version).collect(),
            look: Look {
                pending: with_pending.then(|| self.pending.into_iter().collect()),
                job_running: false,
                complaints: Vec::from_iter(self.complains.then(|| "Turbo needs a licence".into())),
                boot_finished: Some(!self.is_booting),
            },
        }
    }
}
