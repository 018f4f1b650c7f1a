//! Following orders: look, plan, act, and say how the node stands.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rackwright_proto::network::v1::{AgentSettings, NodeLayout, NodeReport, Orders, Progress};
use tracing::{info, warn};

use super::journal::{Failure, Staged};
use super::machine::{Machine, Sight};
use super::plan::{BootChanges, Facts, Plan, Work, plan};
use super::{boot, ovs, systemd};

/// Making virtual functions resets some NICs, so what failed is not tried at every look.
pub const RETRY_AFTER: Duration = Duration::from_mins(5);
/// Asking a card for its firmware settings takes seconds.
const BOOT_CHANGES_LAST: Duration = Duration::from_mins(5);
const RESTART_TRIES: u32 = 3;
const PLUGIN_DIRECTORY: &str = "/var/lib/rackwright/pcidp";

pub struct Follower {
    machine: Machine,
    node: String,
    sight: Sight,
    /// The orders of the last round.
    orders: Orders,
    boot_changes: Option<(BootChanges, Instant)>,
    retry_at: Option<Instant>,
    /// The layout for which the systemd units have been set up, or removed.
    units_layout: String,
    failed_restarts: u32,
    /// Lags while a change is under way, so that the device plugin restarts once, at its end.
    reported_change: String,
}

impl Follower {
    /// After a reboot, this restores the saved layout.
    pub fn start(mut machine: Machine, node: String) -> Result<Self> {
        let boot_id = machine.boot_id()?;
        let has_rebooted = machine.journal.note_boot(&boot_id);
        let has_had_layout = !machine.journal.course.layout_id.is_empty();
        if has_rebooted
            && has_had_layout
            && !machine.journal.systemd_mode
            && let Err(error) = machine.restore()
        {
            warn!("cannot restore the saved layout: {error:#}");
        }
        machine.save_journal()?;
        Ok(Self {
            reported_change: machine.journal.change_id.clone(),
            machine,
            node,
            sight: Sight::default(),
            orders: Orders::default(),
            boot_changes: None,
            retry_at: None,
            units_layout: String::new(),
            failed_restarts: 0,
        })
    }

    /// One round. `report` hears of long work as it begins, and then of the outcome.
    pub fn follow(&mut self, orders: &Orders, now: Instant, report: &mut dyn FnMut(NodeReport)) {
        if *orders != self.orders {
            self.boot_changes = None;
            self.orders = orders.clone();
        }
        self.boot_changes.take_if(|(_, at)| now >= *at + BOOT_CHANGES_LAST);
        self.retry_at.take_if(|at| now >= *at);
        let outcome = self.converge(orders, now, report);
        // Its own work renames NICs too.
        self.note_nics();
        let (progress, message) = match self.machine.save_journal().and(outcome) {
            Ok(standing) => standing,
            Err(error) => (Progress::Failed, format!("{error:#}")),
        };
        if matches!(progress, Progress::Unspecified | Progress::Succeeded | Progress::Failed) {
            self.reported_change.clone_from(&self.machine.journal.change_id);
        }
        // A report without the NICs would take them out of the layout.
        if progress == Progress::Failed && !self.sight.has_pfs {
            warn!("cannot look at the NICs: {message}");
        } else {
            report(self.report(progress, message));
        }
        if let Err(error) = self.restart_once(&orders.restart_id) {
            let message = format!("cannot restart the node: {error:#}");
            warn!("{message}");
            self.failed_restarts += 1;
            // Or the node would be drained for that restart again and again.
            if self.failed_restarts >= RESTART_TRIES && self.machine.journal.course.staged.is_some()
            {
                self.machine.journal.course.failure = Some(Failure { message, disrupted: true });
            }
        }
    }

    fn converge(
        &mut self,
        orders: &Orders,
        now: Instant,
        report: &mut dyn FnMut(NodeReport),
    ) -> Result<(Progress, String)> {
        let settings = &orders.settings.clone().unwrap_or_default();
        self.machine.look(settings, &mut self.sight)?;
        let has_other_nics = self.note_nics();
        let Some(layout) = &orders.layout else {
            return Ok((Progress::Unspecified, String::new()));
        };
        // The layout was made for the NICs of the last report, so one that is back would be reset.
        if has_other_nics {
            return Ok((Progress::Working, "its NICs have changed".into()));
        }
        self.accept(orders, settings)?;
        // Work that succeeds is not planned again, and work that fails waits, so this ends.
        loop {
            let standing = match self.plan(layout, settings, now)? {
                Plan::Apply(work) => {
                    if !work.reasons().is_empty() {
                        report(self.report(Progress::Working, work.reasons().join("; ")));
                    }
                    self.apply(&work, layout, settings, now)?;
                    continue;
                }
                Plan::Stage(reason) => {
                    report(self.report(Progress::Working, reason.clone()));
                    self.stage(reason, settings, now);
                    continue;
                }
                Plan::NeedsDrain(why) => (Progress::NeedsDrain, why),
                Plan::NeedsReboot(why) => (Progress::NeedsReboot, why),
                Plan::Staged(why) => (Progress::Staged, why),
                Plan::Blocked(why) => (Progress::Failed, why),
                Plan::Failed(failure) => {
                    self.machine.journal.course.failure = Some(failure.clone());
                    (Progress::Failed, failure.message)
                }
                Plan::Succeeded => {
                    let course = &mut self.machine.journal.course;
                    (course.staged, course.failure) = (None, None);
                    self.settle_units(settings)?;
                    (Progress::Succeeded, String::new())
                }
            };
            return Ok(standing);
        }
    }

    /// Tells whether a NIC has come, or been renamed, since the last report.
    fn note_nics(&mut self) -> bool {
        let nics =
            self.sight.pfs.iter().map(|pf| format!("{} {}", pf.pci_address, pf.name)).collect();
        let journal = &mut self.machine.journal;
        let before = journal.reported_nics.replace(nics);
        before.is_some_and(|before| {
            journal.reported_nics.iter().flatten().any(|nic| !before.contains(nic))
        })
    }

    fn accept(&mut self, orders: &Orders, settings: &AgentSettings) -> Result<()> {
        let Machine { journal, host, .. } = &mut self.machine;
        journal.note_layout(&orders.layout_id);
        journal.virtual_nics = settings.virtual_nics;
        let (file, config) =
            (format!("{PLUGIN_DIRECTORY}/{}", self.node), &orders.device_plugin_config);
        if !config.is_empty() && host.read(&file)?.as_ref() != Some(config) {
            journal.note_change();
            journal.save(host)?;
            host.write(&file, config)?;
        }
        if settings.systemd_mode { Ok(()) } else { self.settle_units(settings) }
    }

    fn settle_units(&mut self, settings: &AgentSettings) -> Result<()> {
        if self.units_layout == self.orders.layout_id {
            return Ok(());
        }
        if settings.systemd_mode {
            systemd::hand_over(&self.machine.host, &self.orders)?;
        } else {
            systemd::take_back(&self.machine.host)?;
        }
        self.machine.journal.systemd_mode = settings.systemd_mode;
        self.units_layout.clone_from(&self.orders.layout_id);
        Ok(())
    }

    fn plan(
        &mut self,
        layout: &NodeLayout,
        settings: &AgentSettings,
        now: Instant,
    ) -> Result<Plan> {
        let (boot, _) = match &mut self.boot_changes {
            Some(known) => known,
            none => none.insert((self.machine.boot_changes(layout, settings, &self.sight)?, now)),
        };
        let bridges_differ =
            settings.manage_bridges && ovs::differ(&layout.bridges, &self.sight.bridges);
        if bridges_differ {
            ovs::check(&self.machine.host, &layout.bridges)?;
        }
        Ok(plan(&Facts {
            layout,
            systemd_mode: settings.systemd_mode,
            permit: self.orders.permit(),
            permit_id: &self.orders.permit_id,
            nics: self.machine.nics(settings, &self.sight),
            bridges_differ,
            boot,
            may_retry: self.retry_at.is_none(),
        }))
    }

    fn apply(
        &mut self,
        work: &Work,
        layout: &NodeLayout,
        settings: &AgentSettings,
        now: Instant,
    ) -> Result<()> {
        let lacked_space = self.machine.journal.course.lacks_pci_space;
        let outcome = self.machine.apply(work, layout, settings).and_then(|()| {
            self.machine.look(settings, &mut self.sight)?;
            self.verify(work, layout, settings)
        });
        let Err(error) = outcome else {
            self.boot_changes.iter_mut().for_each(|(changes, _)| changes.firmware.clear());
            return Ok(());
        };
        // A kernel argument cures that, so it still gets its reboot.
        let lacks_space = self.machine.journal.course.lacks_pci_space && !lacked_space;
        if lacks_space {
            self.boot_changes = None;
        }
        self.fail(&error, work.disrupts() && !lacks_space, now);
        self.machine.look(settings, &mut self.sight)
    }

    /// Fails if something that was just done needs doing again.
    fn verify(&self, done: &Work, layout: &NodeLayout, settings: &AgentSettings) -> Result<()> {
        let (mut left, _) = self.machine.nics(settings, &self.sight).tasks(&layout.interfaces);
        left.retain(|task| {
            done.disrupts() || done.tasks.iter().any(|it| it.address == task.address)
        });
        let mut reasons: Vec<_> = left.into_iter().map(|task| task.reason).collect();
        let checks_bridges = done.disrupts() && settings.manage_bridges;
        if checks_bridges && ovs::differ(&layout.bridges, &self.sight.bridges) {
            reasons.push("the OVS bridges differ".into());
        }
        ensure!(reasons.is_empty(), "the change did not take: {}", reasons.join("; "));
        Ok(())
    }

    fn stage(&mut self, reason: String, settings: &AgentSettings, now: Instant) {
        let changes = self.boot_changes.as_ref().map(|(changes, _)| changes.clone());
        let staged = self.machine.stage(&changes.unwrap_or_default(), settings);
        match staged.and_then(|()| self.settle_units(settings)) {
            Ok(()) => {
                let permit_id = self.orders.permit_id.clone();
                let staged = Staged { permit_id, reason, rebooted: false };
                let course = &mut self.machine.journal.course;
                (course.staged, course.staged_pci_space) = (Some(staged), course.lacks_pci_space);
            }
            Err(error) => self.fail(&error, true, now),
        }
    }

    fn fail(&mut self, error: &anyhow::Error, disrupted: bool, now: Instant) {
        let failure = &mut self.machine.journal.course.failure;
        let disrupted = disrupted || failure.as_ref().is_some_and(|earlier| earlier.disrupted);
        *failure = Some(Failure { message: format!("{error:#}"), disrupted });
        self.retry_at = Some(now + RETRY_AFTER);
    }

    fn restart_once(&mut self, id: &str) -> Result<()> {
        let journal = &mut self.machine.journal;
        if id.is_empty() || id == journal.restart_id && !journal.owes_restart {
            return Ok(());
        }
        (journal.restart_id, journal.owes_restart) = (id.into(), true);
        self.machine.save_journal()?;
        info!("restarting the node");
        boot::restart(&self.machine.host)?;
        self.machine.journal.owes_restart = false;
        self.machine.save_journal()
    }

    fn report(&self, progress: Progress, message: String) -> NodeReport {
        NodeReport {
            interfaces: self.sight.pfs.clone(),
            bridges: self.sight.bridges.clone(),
            layout_id: self.orders.layout_id.clone(),
            permit_id: self.orders.permit_id.clone(),
            progress: progress.into(),
            message,
            change_id: self.reported_change.clone(),
            restarted_id: self.machine.journal.restarted_id.clone(),
            kernel_arguments: self.machine.kernel_arguments(),
        }
    }
}
