//! Telling from a component's version, and from nothing else, whether a flash succeeded.

use std::ops::ControlFlow::Continue;

use super::Flow;
use super::draft::Draft;
use crate::record::{BMC, Flash, Stage};
use crate::step::Step;

impl Draft<'_> {
    /// Also for an update that was given up, so that one which comes through late is not repeated.
    pub fn note_successes(&mut self) {
        while let Some(index) = self.record.flashes.iter().position(|it| self.has_succeeded(it)) {
            let (flash, now) = (&self.record.flashes[index], self.second());
            let known =
                self.record.components.iter_mut().find(|it| it.component == flash.update.component);
            if let Some(component) = known {
                component.last_version_flashed = component.current_version.clone();
                component.update_time = Some(now.into());
                let before = flash.order.as_ref().map_or("", |order| &order.version_before);
                self.record.achieved.push(format!(
                    "{} went from {before} to {}",
                    component.component, component.current_version
                ));
            }
            self.record.halt.take_if(|halt| halt.forbids_reboot);
            self.finish_flash(index);
        }
    }

    fn has_succeeded(&self, flash: &Flash) -> bool {
        let (Some(order), Some(version)) =
            (&flash.order, self.record.version_of(&flash.update.component))
        else {
            return false;
        };
        let is_busy = match flash.stage {
            Stage::Done | Stage::Sending => return false,
            Stage::Running | Stage::Verifying => !order.task.is_empty(),
            // Some BMCs show a version that has yet to run, and its first boot may reset the settings.
            Stage::Staged => self.record.visit.is_some(),
            Stage::Due | Stage::Announced | Stage::Failed => false,
        };
        let expected = &flash.update.version;
        !is_busy
            && if expected.is_empty() {
                version != order.version_before
            } else {
                version == expected
            }
    }

    pub fn finish_flash(&mut self, index: usize) {
        self.advance(index, Stage::Done);
        let flash = &mut self.record.flashes[index];
        (flash.order, flash.message) = (None, String::new());
        let (update, assigned) = (flash.update.clone(), flash.assigned);
        let wanted = self.wanted_updates();
        // What the host's own intent still names must not come due again for an assignment's sake.
        self.record.flashes.retain(|it| {
            it.assigned
                || it.update.component != update.component
                || it.is_of(&update)
                || assigned && (it.is_in_flight() || wanted.iter().any(|own| it.is_of(own)))
        });
        if assigned {
            self.spare_own_flash(&update);
        }
        // Another image for this component may have been waiting.
        self.follow_updates();
    }

    /// Reads until the version changes, or until it is clear that it will not.
    pub fn watch_version(&mut self, index: usize) -> Flow {
        let flash = self.record.flashes[index].clone();
        let (order, component) = (flash.order.clone().unwrap_or_default(), &flash.update.component);
        let (memory, options) = (self.facts.memory, self.facts.options);
        let activity = format!(
            "waiting for the new {component} version{}",
            self.trouble_with(&self.read_step())
        );
        self.allow(&activity, flash.since, options.verify_timeout);
        let is_overdue = self.is_hopeless(&self.read_step());
        // What would lead to a second flash gets more time to prove itself needless.
        let lag = options.firmware_settle_time * if order.confirmed { 1 } else { 2 };
        let is_settled = match flash.stage {
            // Without a task, nothing shows when the BMC is through.
            Stage::Running => false,
            // It has a new version, but not the stated one.
            _ if self.record.version_of(component) != Some(&order.version_before) => true,
            // Old firmware goes on answering for a while before the BMC restarts.
            _ if component == BMC => {
                self.has_held(memory.answering_since, flash.since, 4 * options.firmware_settle_time)
            }
            _ => self.has_booted(flash.since, lag),
        };
        if !is_overdue
            && is_settled
            && component == BMC
            && !order.bmc_restarted
            && self.record.version_of(component) == Some(&order.version_before)
            && self.is_held()
            && !flash.is_adopted()
        {
            return self.take(Step::RestartBmc { order_id: order.id }, flash.since);
        }
        let is_readable = self.look_after(flash.since).is_some();
        if !(is_overdue || is_settled && is_readable) {
            return self.take(self.read_step(), flash.since);
        }

        let version = self.record.version_of(component).unwrap_or_default().to_owned();
        let words =
            if flash.message.is_empty() { String::new() } else { format!(" ({})", flash.message) };
        if !is_readable {
            self.give_up(index, &format!("gave up {activity}"));
        } else if flash.stage == Stage::Running {
            self.await_restart(index);
        } else if version != order.version_before {
            self.give_up(
                index,
                &format!("it now runs {version}, and not {}", flash.update.version),
            );
        } else if flash.is_adopted() {
            self.give_up(
                index,
                &format!(
                    "the store was lost in the middle of the update, and it still runs {version}"
                ),
            );
        } else if order.confirmed {
            let hint = if flash.update.version.is_empty() {
                "; if the image holds that version, state it in rackwright.io/firmware-versions"
            } else {
                ""
            };
            self.give_up(
                index,
                &format!("the BMC took the image{words}, but it still runs {version}{hint}"),
            );
        } else {
            // A BMC that forgets its tasks cannot be told from one that lost the image, so once only.
            let cause = format!("the BMC lost the update{words}, and it still runs {version}");
            if std::mem::replace(&mut self.record.flashes[index].resent, true) {
                self.give_up(index, &cause)
            } else {
                self.try_again(index, &cause)
            }
        }
        Continue(())
    }
}
