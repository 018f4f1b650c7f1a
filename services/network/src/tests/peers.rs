//! A node's agent and the maintenance service, as far as the plan can tell them from the real ones.

use std::time::SystemTime;

use rackwright_claims::ClaimSight;
use rackwright_faults::{Effect, Trial};
use rackwright_proto::maintenance::v1::{ClaimState, Report};
use rackwright_proto::network::v1::{NodeReport, Orders, Permit, Progress};

use super::{MINUTE, nic};
use crate::maintenance::RestarterSight;
use crate::plan::Step;

#[derive(Default)]
pub struct Agent {
    pub vfs: u32,
    /// Binding vfio-pci needs it, and only a reboot turns it on.
    pub has_iommu: bool,
    pub back_at: Option<SystemTime>,
    pub restarted_id: String,
    pub is_staged: bool,
}

#[derive(Default)]
pub struct Maintenance {
    pub claim: Option<ClaimSight>,
    pub restarter: Option<RestarterSight>,
    pub restart_id: String,
    pub is_drained: bool,
    /// Whether the owners that a claim expects have filed theirs.
    pub has_company: bool,
    pub told: Option<Report>,
    pub windows: u32,
}

impl Agent {
    pub fn follow(&mut self, trial: &Trial, orders: &Orders, is_drained: bool) -> NodeReport {
        let progress = self.converge(trial, orders, is_drained);
        let mut interfaces = vec![nic("ens1f0", "158b"), nic("ens1f1", "1572")];
        interfaces[0].num_vfs = self.vfs;
        NodeReport {
            interfaces,
            layout_id: orders.layout_id.clone(),
            permit_id: orders.permit_id.clone(),
            progress: progress.into(),
            restarted_id: self.restarted_id.clone(),
            ..NodeReport::default()
        }
    }

    fn converge(&mut self, trial: &Trial, orders: &Orders, is_drained: bool) -> Progress {
        let Some(layout) = &orders.layout else { return Progress::Unspecified };
        let pf = layout.interfaces.first().cloned().unwrap_or_default();
        if !self.has_iommu && pf.vf_groups.iter().any(|it| it.device_type == "vfio-pci") {
            self.is_staged |= orders.permit() == Permit::Stage;
            return match orders.permit() {
                Permit::Finish => Progress::Failed,
                _ if self.is_staged => Progress::Staged,
                _ => Progress::NeedsReboot,
            };
        }
        if pf.num_vfs != self.vfs {
            if orders.permit() == Permit::Unspecified {
                return Progress::NeedsDrain;
            }
            assert!(is_drained, "virtual functions are taken from running pods");
            self.vfs = pf.num_vfs;
            trial.effect(Effect::Creation, format!("{} virtual functions", self.vfs));
        }
        Progress::Succeeded
    }

    /// Returns whether it restarts the node, which it does once for each ID.
    pub fn restart(&mut self, trial: &Trial, id: &str, now: SystemTime) -> bool {
        if id.is_empty() || id == self.restarted_id {
            return false;
        }
        trial.effect(Effect::Reboot, "the node");
        self.has_iommu |= std::mem::take(&mut self.is_staged);
        (self.restarted_id, self.back_at) = (id.into(), Some(now + 3 * MINUTE));
        true
    }
}

impl Maintenance {
    pub fn serve(&mut self, trial: &Trial, step: &Step) -> Result<(), &'static str> {
        match (step, &mut self.claim) {
            (Step::FileClaim(spec), None) => {
                let (uid, spec) = (trial.random().to_string(), spec.clone().into());
                self.claim =
                    Some(ClaimSight { uid, spec, state: ClaimState::Queued, ..Default::default() });
                self.told = None;
            }
            (Step::FileClaim(spec), Some(claim)) => {
                let is_alike = (spec.reboot, &spec.expected_owners)
                    == (claim.spec.reboot, &claim.spec.expected_owners);
                if !is_alike && !claim.is_queued() {
                    return Err("a claim that has left the queue cannot change");
                }
                claim.spec = spec.clone().into();
            }
            (Step::ReportClaim { report, reboots, .. }, Some(claim)) => {
                let turn = if *report == Report::Staged {
                    ClaimState::Working
                } else {
                    ClaimState::Verifying
                };
                let is_in_turn =
                    *report == Report::Failed || (claim.state, claim.reboots) == (turn, *reboots);
                if !is_in_turn && self.told != Some(*report) {
                    return Err("the report does not fit");
                }
                self.told = Some(*report);
            }
            (Step::ReportClaim { .. } | Step::ReleaseClaim, None) => return Err("no such claim"),
            (Step::ReleaseClaim, Some(_)) => {
                (self.claim, self.is_drained, self.restart_id) = Default::default();
            }
            (Step::OfferRestarts { restarted_id }, _) => {
                self.restarter = Some(RestarterSight { restarted_id: restarted_id.clone() });
            }
            (Step::WithdrawRestarts, _) => self.restarter = None,
        }
        Ok(())
    }

    /// Takes the claim one state further, if it can.
    pub fn advance(&mut self, trial: &Trial) -> bool {
        use ClaimState::*;
        let Some(claim) = &mut self.claim else { return false };
        let has_restarted =
            self.restarter.as_ref().is_some_and(|it| it.restarted_id == self.restart_id);
        claim.state = match (claim.state, self.told) {
            (Queued, _) if self.has_company || claim.spec.expected_owners.is_empty() => {
                trial.effect(Effect::Drain, "the node");
                (self.is_drained, self.windows) = (true, self.windows + 1);
                Waiting
            }
            (Working | Verifying, Some(Report::Failed)) => Failed,
            (Waiting, None) if claim.spec.reboot => Working,
            (Waiting, None) => Verifying,
            (Working, Some(Report::Staged)) => {
                (claim.reboots, self.restart_id) = (1, format!("restart {}", self.windows));
                Waiting
            }
            (Waiting, Some(Report::Staged)) if has_restarted => {
                self.restart_id.clear();
                Verifying
            }
            (Verifying, Some(Report::Verified)) => Done,
            _ => return false,
        };
        self.is_drained &= claim.has_window();
        true
    }
}
