//! Taking what a step brought into the record.

use rackwright_proto::firmware::v1::Component;
use rackwright_proto::hardware::v1::{ComponentVersion, UpdateTask, UpdateTaskState};
use rackwright_proto::image::v1::OsImagePhase;
use rackwright_proto::inventory::v1::{Delivery, StartUpdateResponse};
use rackwright_store::Proto;
use tonic::Code;

use super::draft::Draft;
use crate::record::{BIOS, BMC, Flash, Stage};
use crate::step::{Fault, Outcome, Reply, Step};

impl Draft<'_> {
    pub fn take_in(&mut self, Outcome { step, result }: &Outcome) {
        // The host and its assignment may want the same image. Outside a visit, the latter fetches.
        let flashes = &self.record.flashes;
        let next = self.record.visit.as_ref().and_then(|_| self.next_flash());
        let flash = next.filter(|next| concerns(step, &flashes[*next]));
        let flash = flash.or_else(|| flashes.iter().rposition(|flash| concerns(step, flash)));
        match (step, result, flash) {
            (_, Ok(Reply::Reading { server, components, .. }), _) => {
                self.record.server = Some(server.clone());
                self.record.shown.unreachable.clear();
                self.take_in_versions(components);
            }
            // That is no word of the BMC.
            (_, Err(Fault { code: Code::Unavailable, .. }), _) => {}
            // A failed read does not prove that a BMC is restarting by itself.
            (Step::Read { .. }, Err(fault), _) => {
                self.record.shown.unreachable.clone_from(&fault.message)
            }
            // Inventory restarts it once for each order, however often it is asked.
            (
                Step::RestartBmc { .. },
                Err(Fault { code: Code::Aborted | Code::Unknown, .. }),
                _,
            ) => {}
            (Step::RestartBmc { .. }, ..) => self.note_bmc_restart(),
            (_, Ok(Reply::Image(status)), Some(flash))
                if status.phase() == OsImagePhase::Failed =>
            {
                self.try_again(flash, &status.error_message)
            }
            (Step::Fetch(_), Err(Fault { code: Code::InvalidArgument, message }), Some(flash)) => {
                self.give_up(flash, message)
            }
            (_, Ok(Reply::Delivery(reply)), Some(flash)) => self.take_in_delivery(flash, reply),
            (_, Ok(Reply::Task(task)), Some(flash)) => self.take_in_task(flash, task),
            (Step::StageSettings(changes), result, _) => {
                self.take_in_staging(changes, result.as_ref().err())
            }
            _ => {}
        }
    }

    /// A part that is not listed just now, as NICs often are while a host is off, keeps its version.
    fn take_in_versions(&mut self, versions: &[ComponentVersion]) {
        let known = &mut self.record.components;
        for ComponentVersion { component, version } in versions {
            match known.iter_mut().find(|known| known.component == *component) {
                Some(known) => known.current_version.clone_from(version),
                None => known.push(Proto(Component {
                    component: component.clone(),
                    initial_version: version.clone(),
                    current_version: version.clone(),
                    ..Component::default()
                })),
            }
        }
        known.sort_by(|a, b| a.component.cmp(&b.component));
    }

    fn note_bmc_restart(&mut self) {
        let own =
            |flash: &&mut Flash| flash.update.component == BMC && flash.stage == Stage::Verifying;
        if let Some(Flash { order: Some(order), .. }) = self.record.flashes.iter_mut().find(own) {
            order.bmc_restarted = true;
        }
    }

    fn take_in_delivery(&mut self, index: usize, reply: &StartUpdateResponse) {
        let flash = &mut self.record.flashes[index];
        flash.message.clone_from(&reply.message);
        let order = flash.order.get_or_insert_default();
        match reply.delivery() {
            Delivery::Unspecified | Delivery::UnderWay => {}
            // Nobody can pick out its task any more, so it gets the time of an update that has none.
            Delivery::Unknown
                if self
                    .facts
                    .inventory_store
                    .as_ref()
                    .is_some_and(|it| *it != order.inventory_store) =>
            {
                self.advance(index, Stage::Running)
            }
            Delivery::Unknown => {
                // A BMC may show its task only some time after it took the image.
                let since = *order.in_doubt_since.get_or_insert(self.facts.now);
                if self.facts.now >= since + 2 * self.facts.options.firmware_settle_time {
                    self.await_restart(index);
                }
            }
            Delivery::Accepted => {
                (order.task, order.confirmed) = (reply.task.clone(), reply.task.is_empty());
                self.advance(index, Stage::Running);
            }
            Delivery::Refused => self.try_again(index, &reply.message),
            Delivery::Postponed | Delivery::AwaitsBoot => {
                (flash.stage, flash.since) = (Stage::Announced, self.facts.now);
                if reply.delivery() == Delivery::AwaitsBoot {
                    self.block(&reply.message);
                }
            }
        }
    }

    fn take_in_task(&mut self, index: usize, task: &UpdateTask) {
        let flash = &mut self.record.flashes[index];
        let is_running = flash.stage == Stage::Running;

        match task.state() {
            UpdateTaskState::Unspecified | UpdateTaskState::Running => return,
            UpdateTaskState::Failed if is_running => return self.try_again(index, &task.message),
            // Another try would cost another reboot.
            UpdateTaskState::Failed => return self.give_up(index, &task.message),
            UpdateTaskState::AwaitsBoot if !is_running => return,
            UpdateTaskState::AwaitsBoot => {}
            UpdateTaskState::Completed | UpdateTaskState::Gone => {
                let order = flash.order.get_or_insert_default();
                order.task.clear();
                order.confirmed = task.state() == UpdateTaskState::Completed;
                order.bmc_restarted = !order.confirmed;
            }
        }
        flash.message.clone_from(&task.message);
        match task.state() {
            UpdateTaskState::AwaitsBoot => self.advance(index, Stage::Staged),
            _ if is_running => self.await_restart(index),
            _ => self.advance(index, Stage::Verifying),
        }
    }
}

fn concerns(step: &Step, flash: &Flash) -> bool {
    let order = flash.order.as_ref().filter(|_| flash.is_in_flight());
    match step {
        Step::Fetch(update) => {
            *flash.update == *update && matches!(flash.stage, Stage::Due | Stage::Announced)
        }
        Step::StartUpdate { order_id, .. } => order.is_some_and(|order| order.id == *order_id),
        Step::ReadTask { task } => order.is_some_and(|order| order.task == *task),
        _ => false,
    }
}

/// The BMC goes first, since the others' images may need its new firmware.
pub fn rank(component: &str) -> u8 {
    match component {
        BMC => 0,
        BIOS => 1,
        _ => 2,
    }
}
