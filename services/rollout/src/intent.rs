//! How an Apply and an order change a rollout's record.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::rollout::v1::{HostPhase, Order, Phase, Rollout, RolloutSpec};
use rackwright_store::Proto;
use tonic::Result;

use crate::pace::Pace;
use crate::record::RolloutRecord;

const ORDERS_REMEMBERED: usize = 64;

pub fn admit(
    metadata: Metadata,
    sent: &Rollout,
    current: Option<&RolloutRecord>,
    now: SystemTime,
) -> Result<RolloutRecord> {
    if metadata.namespace != DEFAULT_NAMESPACE {
        return Err(status::invalid("metadata.namespace", "must be empty: a rollout has none"));
    }
    let metadata = Proto(metadata);
    let mut record = RolloutRecord { metadata, ..current.cloned().unwrap_or_default() };
    let spec = readable(&record, sent.spec.clone().unwrap_or_default())?;
    if current.is_none() || *record.spec != spec {
        (record.spec, record.changed) = (Proto(spec), Some(now));
        record.epoch += 1;
    }
    match &sent.status {
        Some(status) if current.is_none() => record.adopt(status.clone()),
        Some(_) if !record.is_from_kubernetes() => {}
        // The store is from an old backup.
        Some(status) if status.checkpoint > record.status.checkpoint => {
            record.adopt(status.clone())
        }
        Some(status) => record.confirmed = record.confirmed.max(status.checkpoint),
        None => {}
    }
    Ok(record)
}

/// Kubernetes cannot be refused what it has stored. The last good spec then stays, and is paused.
fn readable(record: &RolloutRecord, sent: RolloutSpec) -> Result<RolloutSpec> {
    let violations = rackwright_rules::check_rollout(&sent);
    let unreadable = if !sent.unreadable.is_empty() {
        sent.unreadable
    } else if violations.is_empty() {
        return Ok(sent);
    } else if record.is_from_kubernetes() {
        violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    } else {
        return Err(status::invalid_fields(
            violations.into_iter().map(|it| (it.field, it.message)),
        ));
    };
    let (unreadable, aborted) = (status::bounded(unreadable), sent.aborted || record.spec.aborted);
    Ok(RolloutSpec { unreadable, aborted, ..record.spec.0.clone() })
}

/// `reason` tells who gave the order, and why.
pub fn steer(record: &mut RolloutRecord, order: Order, id: &str, reason: &str) -> Result<()> {
    if record.order_ids.iter().any(|known| known == id) {
        return Ok(());
    }
    match order {
        Order::Unspecified => return Err(status::invalid("order", "is required")),
        Order::Pause | Order::Resume | Order::Retry if record.is_aborted() => {
            return Err(status::unmet("order", "the rollout is aborted"));
        }
        Order::Resume | Order::Retry if record.spec.paused => {
            return Err(status::unmet("spec.paused", "the rollout's spec pauses it; change that"));
        }
        Order::Abort if record.status.phase() == Phase::Completed => {
            return Err(status::unmet("order", "the rollout has completed"));
        }
        Order::Pause | Order::Abort => {
            record.status.set_order(order);
            record.status.order_reason = reason.into();
        }
        Order::Resume | Order::Retry => go_on(record, order == Order::Retry),
    }
    if record.order_ids.len() == ORDERS_REMEMBERED {
        record.order_ids.remove(0);
    }
    record.order_ids.push(id.into());
    record.status.checkpoint = record.next_checkpoint();
    record.epoch += 1;
    Ok(())
}

fn go_on(record: &mut RolloutRecord, retry: bool) {
    record.status.set_order(Order::Unspecified);
    record.status.order_reason.clear();
    record.status.end_time = None;
    // Whoever waits for the outcome must not be shown the phase that the order has just ended.
    let phase = Pace::of(&record.spec).phase(record.status.wave);
    record.status.set_phase(phase);
    record.status.message = "resuming".into();
    for member in record.hosts.values_mut() {
        match member.phase() {
            HostPhase::Failed if retry => {
                member.progress.set_phase(HostPhase::Pending);
                member.progress.excused = false;
            }
            HostPhase::Failed => member.progress.excused = true,
            HostPhase::Blocked => member.progress.wave = 0,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_completed_cannot_be_aborted() {
        let mut record = RolloutRecord::default();
        record.status.set_phase(Phase::Completed);
        let refusal = steer(&mut record, Order::Abort, "1", "").unwrap_err();
        assert!(refusal.message().contains("has completed") && !record.is_aborted());
    }
}
