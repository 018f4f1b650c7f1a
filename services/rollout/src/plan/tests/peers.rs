//! The executor and the watches, between a rollout and the model.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use rackwright_claims::ClaimSight;
use rackwright_faults::{Fault, Point, Reply, Watched};
use rackwright_proto::change::v1::{AssignmentState, Held};
use rackwright_proto::maintenance::v1::Unit;
use rackwright_proto::rollout::v1::RolloutSpec;
use rackwright_store::{Key, Known};

use super::fleet::Assignment;
use super::world::{Run, World};
use crate::record::{Part, RolloutRecord};
use crate::sights::{AssignmentSight, HostSight};
use crate::step::{Call, Failure, Finding, Step};
use crate::survey::selection::{Fleet, select};
use crate::survey::{Survey, waiting};
use crate::target::Versions;
use crate::wish::Wish;

/// What the services know each host to run.
type Runs = BTreeMap<Key, [String; 3]>;

#[derive(Default)]
pub struct Watches {
    pub hosts: Watched<BTreeMap<Key, HostSight>>,
    pub claims: Watched<Vec<ClaimSight>>,
    pub assignments: [Watched<Vec<AssignmentSight>>; 3],
}

/// The services answer from their own watches, which lag but never go back. So a stale read is the
/// last answer once more.
#[derive(Default)]
pub struct LastAnswers {
    runs: Option<Runs>,
    units: Option<HashMap<Key, Unit>>,
}

impl Watches {
    pub fn relists(&self) -> impl Iterator<Item = SystemTime> {
        let assignments = self.assignments.iter().map(Watched::relist_at);
        assignments.chain([self.hosts.relist_at(), self.claims.relist_at()]).flatten()
    }

    fn show(&self, owner: &str, host: &Key, call: &Call) -> bool {
        let is_own = |it: &&ClaimSight| it.spec.owner == owner && it.host().as_ref() == Some(host);
        call.is_shown(
            || {
                self.claims
                    .seen()
                    .iter()
                    .find(is_own)
                    .cloned()
                    .map_or(Known::Absent, Known::Present)
            },
            |part, key| self.assignments[part as usize].seen().iter().any(|it| it.key == *key),
        )
    }
}

fn finding<T: Clone>(
    now: SystemTime,
    fault: Option<Fault>,
    last: &mut Option<T>,
    truth: T,
) -> Finding<T> {
    let result = match fault {
        Some(Fault::LostReply) => Err("lost".into()),
        Some(Fault::StaleRead) => Ok(last.get_or_insert(truth).clone()),
        _ => Ok(last.insert(truth).clone()),
    };
    Finding { began: now, ended: now, result }
}

fn name_of(host: &Key, call: &Call) -> String {
    let verb = match call {
        Call::File(_) if call.is_hold() => "hold",
        Call::File(_) => "file",
        Call::Renew => "renew",
        Call::Report { .. } => "report",
        Call::Release => "release",
        Call::Assign { .. } => "assign",
        Call::Unassign { .. } => "unassign",
    };
    format!("{verb} {} in {}", host.name, call.part().map_or("maintenance", Part::name))
}

impl World {
    fn hosts(&self) -> BTreeMap<Key, HostSight> {
        self.machines.iter().map(|(key, it)| (key.clone(), it.host.clone())).collect()
    }

    fn claims(&self) -> Vec<ClaimSight> {
        self.machines.values().flat_map(|it| it.claims.values().cloned()).collect()
    }

    fn assignments(&self, part: Part) -> Vec<AssignmentSight> {
        let of_part =
            self.machines.values().filter_map(|it| it.assignments[part as usize].as_ref());
        of_part.map(|it| it.sight.clone()).collect()
    }

    pub fn follow_watches(&mut self) {
        let (trial, now) = (&self.trial, self.now);
        let seen = self.watches.hosts.seen().iter();
        if seen.ne(self.machines.iter().map(|(key, it)| (key, &it.host))) {
            let hosts = self.hosts();
            self.watches.hosts.follow(trial, "the hosts", &hosts, now);
        }
        let claims = self.claims();
        let has_window = claims.iter().any(ClaimSight::has_window);
        let what = if has_window { "the claims of a window" } else { "the claims" };
        self.watches.claims.follow(trial, what, &claims, now);
        for part in Part::ALL {
            let assignments = self.assignments(part);
            self.watches.assignments[part as usize].follow(trial, part.name(), &assignments, now);
        }
    }

    pub fn list_watches(&mut self) {
        let (hosts, claims) = (self.hosts(), self.claims());
        self.watches.hosts.list(&hosts);
        self.watches.claims.list(&claims);
        for part in Part::ALL {
            let assignments = self.assignments(part);
            self.watches.assignments[part as usize].list(&assignments);
        }
    }

    /// Returns the fault that befalls a whole service meanwhile.
    pub fn execute(&mut self, run: &mut Run, step: &Step) -> Option<Fault> {
        self.steps.push(step.clone());
        if let Step::Call(calls, _) = step {
            return self.call_all(run, calls);
        }
        let fault = self.trial.at(Point::Read, step.name());
        if let Step::ReadUnits(hosts) = step {
            let (units, hosts) = (self.units(), hosts.iter().collect::<HashSet<_>>());
            let mut found = finding(self.now, fault, &mut self.last_answers.units, units);
            found.result.iter_mut().for_each(|units| units.retain(|key, _| hosts.contains(key)));
            (run.memory.units, run.has_just_read) = (Some(found), true);
        } else {
            let runs = self.machines.iter().map(|(key, it)| (key.clone(), it.runs.clone()));
            let Finding { began, ended, result } =
                finding(self.now, fault, &mut self.last_answers.runs, runs.collect());
            let result = result.map(|runs| self.survey(&run.record, &runs));
            run.memory.survey = Some((run.record.epoch, Finding { began, ended, result }));
        }
        fault.filter(|it| !matches!(it, Fault::LostReply | Fault::StaleRead))
    }

    fn call_all(&mut self, run: &mut Run, calls: &[(Key, Call)]) -> Option<Fault> {
        let lost = || Some(Failure { message: "lost".into(), refused: false });
        let (trial, mut failures, mut suffered) = (self.trial.clone(), Vec::new(), None);
        for (host, call) in calls {
            let mut refusal = None;
            let serve = || refusal = self.call(&run.record, host, call).err();
            let reply = match call {
                // It changes nothing in the model, and is no write.
                Call::Renew => Reply::Came(()),
                _ => trial.call(name_of(host, call), serve),
            };
            failures.push(match reply {
                Reply::Came(()) => refusal.map(|message| Failure { message, refused: true }),
                Reply::Lost => lost(),
                Reply::Crash => return Some(Fault::CrashAfter),
                Reply::Suffer(fault) => {
                    suffered = Some(fault);
                    break;
                }
            });
        }
        failures.resize_with(calls.len(), lost);
        self.follow_watches();
        let owner = run.record.owner();
        for ((host, call), failure) in calls.iter().zip(failures) {
            let is_lagging = self.watches.relists().next().is_some();
            let is_unseen = is_lagging && !self.watches.show(&owner, host, call);
            let failure = failure.or_else(|| lost().filter(|_| is_unseen));
            run.memory.note(host, call, failure, self.now);
        }
        suffered
    }

    pub fn versions(&self, spec: &RolloutSpec) -> Versions {
        let held = |name: &String| Some(Held { name: name.clone(), digest: self.digest.clone()? });
        let names = spec.sriov_policies.iter().chain(&spec.charts);
        let away = self.away.iter().find(|it| **it != Part::Firmware && it.is_needed(spec));
        Versions {
            policies: spec.sriov_policies.iter().filter_map(held).collect(),
            releases: spec.charts.iter().filter_map(held).collect(),
            problems: names
                .filter(|it| held(it).is_none())
                .map(|it| format!("{it} does not exist"))
                .collect(),
            unread: self.unread.clone(),
            unknown: away.map(|it| format!("the {} service cannot be reached", it.name())),
        }
    }

    fn call(&mut self, record: &RolloutRecord, host: &Key, call: &Call) -> Result<(), String> {
        let wanted = Part::ALL.map(|part| self.wanted(record, part, Some(0)));
        let Some(machine) = self.machines.get_mut(host) else { return Ok(()) };
        match call {
            Call::File(spec) => return machine.file(spec),
            Call::Report { report, .. } => return machine.report(*report),
            Call::Renew => {}
            Call::Release => {
                let claim = machine.claims.remove(&record.owner());
                assert!(!claim.is_some_and(|it| it.has_window()), "a window was abandoned");
            }
            Call::Assign { part, key, may_have_begun, .. } => {
                let is_claimed = machine.claims.contains_key(&record.owner());
                let is_done = machine.runs[*part as usize] == wanted[*part as usize];
                assert!(
                    is_claimed || is_done || !machine.host.is_installed(),
                    "{host} has no claim"
                );
                let sight = AssignmentSight {
                    key: key.clone(),
                    rollout: record.name().into(),
                    host: Some(host.clone()),
                    target: record.status.target.clone(),
                    state: AssignmentState::Unspecified,
                    message: "as the model says".into(),
                    claim_owners: Vec::new(),
                    reboot: false,
                };
                let (wanted, may_have_begun) = (wanted[*part as usize].clone(), *may_have_begun);
                let slot = &mut machine.assignments[*part as usize];
                let assignment = slot.get_or_insert(Assignment { sight, wanted, may_have_begun });
                assert_eq!(assignment.sight.rollout, record.name(), "another's was replaced");
            }
            Call::Unassign { part, .. } => {
                assert!(!machine.is_in_window(), "the window of {host} was disturbed");
                machine.assignments[*part as usize] = None;
            }
        }
        Ok(())
    }

    fn wanted(&self, record: &RolloutRecord, part: Part, model: Option<usize>) -> String {
        let firmware = Wish::new(record.name(), &record.spec).firmware(model);
        match part {
            Part::Firmware => firmware.updates.first().map(|it| it.version.clone()),
            _ => self.digest.clone(),
        }
        .unwrap_or_default()
    }

    fn units(&self) -> HashMap<Key, Unit> {
        self.machines.iter().filter_map(|(key, it)| Some((key.clone(), it.unit(key)?))).collect()
    }

    fn survey(&self, record: &RolloutRecord, runs: &Runs) -> Survey {
        let hosts = self
            .machines
            .iter()
            .map(|(key, it)| (key.clone(), (it.host.clone(), it.model.clone())));
        let others = self.runs.values().map(|it| &it.record).filter(|it| it.is_live());
        let others = others.map(|it| (it.name().to_owned(), it.spec.0.clone())).collect();
        let mut survey =
            select(record, Fleet { hosts: hosts.collect(), units: self.units(), others });
        for (key, prospect) in &mut survey.hosts {
            for part in Part::ALL.into_iter().filter(|part| part.is_needed(&record.spec)) {
                let scope = &prospect.scope;
                if if part == Part::Firmware { scope.model.is_some() } else { scope.node.is_some() }
                {
                    let wanted = self.wanted(record, part, scope.model);
                    prospect.take_in(
                        part,
                        self.machines[key].forecast(part, &runs[key][part as usize], &wanted),
                    );
                }
            }
        }
        let (placed, new) = waiting(record, &survey);
        Survey { queue: [placed, new].concat(), ..survey }
    }
}
