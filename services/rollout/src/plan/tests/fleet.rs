//! A model of the hosts, of maintenance, and of the three services that change hosts.

use std::collections::BTreeMap;

use rackwright_claims::{ClaimSight, on_host, on_node};
use rackwright_proto::change::v1::AssignmentState::{self, *};
use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::inventory::v1::HostState;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, DrainMode, Report, Unit};
use rackwright_store::Key;

use crate::record::Part;
use crate::sights::{AssignmentSight, Health, HostSight, ModelSight};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Flaw {
    #[default]
    None,
    /// The image is flashed, and the old version comes up.
    BadImage,
    NeverReady,
    BmcWarns,
    /// The preview objects.
    LacksSetting,
    /// The preview does not, but the service does.
    Refuses,
    Silent,
    /// Network needs its claim for some other change too.
    KeepsClaim,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Window {
    Working,
    Rebooting,
    Verifying,
    Closing(ClaimState),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub sight: AssignmentSight,
    pub wanted: String,
    pub may_have_begun: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub host: HostSight,
    pub model: ModelSight,
    pub has_node: bool,
    pub up: bool,
    pub flaw: Flaw,
    /// What it runs, for each part.
    pub runs: [String; 3],
    pub assignments: [Option<Assignment>; 3],
    pub claims: BTreeMap<String, ClaimSight>,
    pub windows: u32,
    pub flashes: u32,
    pub reboots: u32,
    staged: Option<String>,
    window: Option<Window>,
}

/// Windows, flashes and reboots.
pub type Tally = (u32, u32, u32);

const OWNERS: [&str; 3] = ["firmware", "network", "chart/gpu"];

impl Machine {
    pub fn new(name: &str, rack: usize) -> Self {
        let labels =
            BTreeMap::from([("rack".into(), rack.to_string()), ("name".into(), name.into())]);
        let (uid, state) = (name.into(), HostState::Provisioned);
        Self {
            host: HostSight { uid, labels: labels.into(), state, ..HostSight::default() },
            model: ModelSight { vendor: "Acme".into(), model: "R1".into() },
            has_node: true,
            up: true,
            runs: ["1", "1", "1"].map(Into::into),
            ..Self::default()
        }
    }

    pub fn counts(&self) -> Tally {
        (self.windows, self.flashes, self.reboots)
    }

    pub fn is_in_window(&self) -> bool {
        self.window.is_some()
    }

    pub fn is_clear(&self) -> bool {
        self.claims.is_empty() && self.assignments.iter().all(Option::is_none)
    }

    pub fn unit(&self, key: &Key) -> Option<Unit> {
        let mut target = on_host("", key).target?;
        target.node = on_node("", &key.name).target?.node.filter(|_| self.has_node);
        self.host.is_installed().then_some(Unit {
            target: Some(target),
            up: self.up,
            direct_node: false,
        })
    }

    pub fn forecast(&self, part: Part, runs: &str, wanted: &str) -> Forecast {
        if runs == wanted {
            return Forecast::default();
        }
        let disruption =
            if part == Part::Firmware { Disruption::Reboot } else { Disruption::Drain };
        let is_lacking = part == Part::Firmware && self.flaw == Flaw::LacksSetting;
        Forecast {
            differences: vec![Difference::default()],
            disruption: disruption.into(),
            claim_owner: OWNERS[part as usize].into(),
            problems: Vec::from_iter(is_lacking.then(|| "Turbo does not exist".into())),
            ..Forecast::default()
        }
    }

    pub fn file(&mut self, spec: &ClaimSpec) -> Result<(), String> {
        let new = ClaimSight { state: ClaimState::Queued, ..ClaimSight::default() };
        let claim = self.claims.entry(spec.owner.clone()).or_insert(new);
        if !claim.is_queued() && *claim.spec != *spec {
            return Err("a claim that has left the queue cannot change".into());
        }
        claim.spec = spec.clone().into();
        Ok(())
    }

    pub fn report(&mut self, report: Report) -> Result<(), String> {
        let end = if report == Report::Verified { ClaimState::Done } else { ClaimState::Failed };
        let Some(window) = self.window else { return Err("the claim has ended".into()) };
        assert!(matches!(window, Window::Verifying | Window::Closing(_)), "out of turn");
        self.window = Some(Window::Closing(end));
        Ok(())
    }

    pub fn fail_window(&mut self) {
        self.window = Some(Window::Closing(ClaimState::Failed));
    }

    /// One move of each service.
    pub fn serve(&mut self, key: &Key) {
        for part in Part::ALL {
            let (index, owner) = (part as usize, OWNERS[part as usize]);
            let state = self.assignments[index].clone().map(|it| self.work(part, &it));
            if let Some((assignment, state)) = self.assignments[index].as_mut().zip(state) {
                (assignment.sight.state, assignment.sight.reboot) = (state, part == Part::Firmware);
                assignment.sight.claim_owners = vec![owner.into()];
            }
            let is_kept = self.flaw == Flaw::KeepsClaim && part == Part::Network;
            if state == Some(Claimed) && !self.claims.contains_key(owner) {
                let spec = match part {
                    Part::Firmware => ClaimSpec { passive: true, ..on_host(owner, key) },
                    _ => on_node(owner, &key.name),
                };
                self.file(&spec).unwrap();
            } else if state != Some(Claimed) && self.window.is_none() && !is_kept {
                self.claims.remove(owner);
            }
        }
    }

    fn work(&mut self, part: Part, assignment: &Assignment) -> AssignmentState {
        let (state, is_spare) = (assignment.sight.state, !self.host.is_installed());
        let is_in = self.claims.get(OWNERS[part as usize]).is_some_and(ClaimSight::has_window);
        let is_back = matches!(self.window, Some(Window::Verifying));
        match (part, self.flaw) {
            _ if state == Failed => Failed,
            _ if self.runs[part as usize] == assignment.wanted => Done,
            (Part::Firmware, Flaw::Refuses) => Refused,
            (Part::Firmware, Flaw::Silent) => Unspecified,
            (Part::Firmware, _) if state == Working && is_spare && self.staged.is_some() => {
                self.boot();
                Working
            }
            (Part::Firmware, _) if state == Working && self.staged.is_none() => Failed,
            (Part::Firmware, _) if state == Working || assignment.may_have_begun => Working,
            (Part::Firmware, _) if is_spare || is_in => {
                (self.staged, self.flashes) = (Some(assignment.wanted.clone()), self.flashes + 1);
                Working
            }
            _ if is_in && is_back => {
                self.runs[part as usize].clone_from(&assignment.wanted);
                Working
            }
            _ => Claimed,
        }
    }

    fn boot(&mut self) {
        if let Some(version) = self.staged.take().filter(|_| self.flaw != Flaw::BadImage) {
            self.runs[0] = version;
        }
        self.reboots += 1;
        self.up = self.flaw != Flaw::NeverReady;
        if self.flaw == Flaw::BmcWarns {
            self.host.health = Health::Warning;
        }
    }

    /// One move of maintenance.
    pub fn maintain(&mut self, has_room: bool) {
        let is_rollout = |it: &ClaimSight| it.spec.owner.starts_with("rollout/");
        let queued: Vec<_> = self.claims.values().filter(|it| it.is_queued()).cloned().collect();
        let reboots = self.claims.values().any(|it| it.has_window() && it.spec.reboot);
        let (window, state) = match self.window {
            None => {
                assert!(
                    queued.iter().filter(|it| is_rollout(it)).count() < 2,
                    "two rollouts at once"
                );
                let Some(leader) = queued.iter().find(|it| is_rollout(it)) else {
                    // Only a claim that has ended by itself may leave the others alone for a moment.
                    let has_ended = self.claims.values().any(|it| !it.is_queued());
                    let assigned = self.assignments.iter().any(Option::is_some);
                    let is_loose =
                        self.flaw != Flaw::KeepsClaim && queued.iter().any(|it| !it.spec.passive);
                    return assert!(!is_loose || has_ended || assigned, "a claim was left behind");
                };
                let expected = &leader.spec.expected_owners;
                let mut others = queued.iter().filter(|it| !is_rollout(it) && !it.spec.passive);
                assert!(others.all(|it| expected.contains(&it.spec.owner)), "a claim is loose");
                let is_whole = expected.iter().all(|owner| self.claims.contains_key(owner));
                if !(has_room && is_whole && leader.spec.hold.is_empty()) {
                    return;
                }
                let skips =
                    leader.spec.drain.as_ref().is_some_and(|it| it.mode() == DrainMode::Skip);
                assert_eq!(skips, !self.has_node, "the drain does not fit the node");
                self.claims.values_mut().for_each(|claim| claim.state = ClaimState::Waiting);
                self.windows += 1;
                (Some(Window::Working), ClaimState::Waiting)
            }
            Some(Window::Working) => {
                let is_at_work =
                    |it: &Assignment| matches!(it.sight.state, Working | Failed | Done);
                let is_staged = !self.claims.contains_key("firmware")
                    || self.assignments[0].as_ref().is_some_and(is_at_work);
                self.up &= !(is_staged && reboots);
                (
                    Some(if is_staged { Window::Rebooting } else { Window::Working }),
                    ClaimState::Waiting,
                )
            }
            Some(Window::Rebooting) => {
                if reboots {
                    self.boot();
                    self.claims.values_mut().for_each(|claim| claim.reboots = 1);
                }
                (Some(Window::Verifying), ClaimState::Verifying)
            }
            Some(Window::Verifying) => return,
            Some(Window::Closing(end)) => (None, end),
        };
        self.window = window;
        self.claims.values_mut().filter(|it| it.has_window()).for_each(|claim| claim.state = state);
    }
}
