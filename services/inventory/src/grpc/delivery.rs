//! Handing a firmware image to a BMC at most once for each order.
//!
//! The order is saved before the image is sent, with the update tasks that the BMC already had.
//! If the reply is then lost, a task that is not among those is this order's.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rackwright_bmc::{self as bmc, ErrorKind, FirmwareImage, System};
use rackwright_mesh::status;
use rackwright_proto::inventory::v1::{
    BmcTarget, Delivery, StartUpdateRequest, StartUpdateResponse,
};
use rackwright_store::{Key, Proto};
use tonic::{Code, Result, Status};
use tracing::Instrument;

use super::bmc::{BmcApi, bmc_failure, key_of, required};
use super::hosts::remember;
use crate::record::{HostRecord, UpdateOrder};

/// A pull is accepted well within this. An upload may take many minutes more.
const REPLY_WITHIN: Duration = Duration::from_secs(10);

/// The hosts for which an order is being worked on.
#[derive(Clone, Default)]
pub struct Couriers(Arc<Mutex<HashSet<Key>>>);

struct Courier(Couriers, Key);

impl Couriers {
    fn send_out(&self, host: Key) -> Option<Courier> {
        self.0.lock().insert(host.clone()).then(|| Courier(self.clone(), host))
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

impl BmcApi {
    pub(super) async fn deliver(&self, order: StartUpdateRequest) -> Result<StartUpdateResponse> {
        let target = required(order.host.clone())?;
        if order.order_id.is_empty() {
            return Err(status::invalid("order_id", "is required"));
        }
        let Some(courier) = self.couriers.send_out(key_of(&target)) else {
            return Ok(reply(Delivery::UnderWay));
        };
        // In a task of its own, so that a caller who dies does not cut an upload short.
        let this = self.clone();
        let work = async move {
            let _courier = courier;
            this.carry_out(&target, order).await
        };
        match tokio::time::timeout(REPLY_WITHIN, tokio::spawn(work.in_current_span())).await {
            Ok(ended) => ended.map_err(|error| Status::internal(error.to_string()))?,
            Err(_) => Ok(reply(Delivery::UnderWay)),
        }
    }

    async fn carry_out(
        &self,
        target: &BmcTarget,
        request: StartUpdateRequest,
    ) -> Result<StartUpdateResponse> {
        let StartUpdateRequest { order_id: id, store_id, component, image, .. } = request;
        let host = self.host(target)?;
        let known = host.inbox.update.clone().filter(|order| order.id == id);
        let mut order = match known {
            Some(order) if order.result.delivery() != Delivery::Unknown => {
                return Ok(order.result.0);
            }
            Some(mut order) => {
                let tasks = self.system(&host)?.update_tasks().await.map_err(bmc_failure)?;
                if let Some(task) = tasks.into_iter().rfind(|it| !order.tasks_before.contains(it)) {
                    *order.result = StartUpdateResponse { task, ..reply(Delivery::Accepted) };
                }
                order
            }
            None if store_id != self.state.hosts.store().id() => {
                let message = "inventory lost its store, and with it the order".into();
                return Ok(StartUpdateResponse { message, ..reply(Delivery::Unknown) });
            }
            None if host.inbox.earlier_updates.contains(&id) => {
                let message = "a later order has replaced this one".into();
                return Ok(StartUpdateResponse { message, ..reply(Delivery::Unknown) });
            }
            None => {
                let Some(image) = image else { return self.postpone(target, id, "").await };
                let (system, mut order) = match self.record_order(target, &host, id.clone()).await {
                    Ok(recorded) => recorded,
                    Err(obstacle) => return self.postpone(target, id, obstacle.message()).await,
                };
                let image = FirmwareImage { url: image.url, size_bytes: image.size_bytes };
                *order.result = result_of(system.start_update(&component, &image).await);
                order
            }
        };
        if order.result.delivery() != Delivery::Unknown {
            order.tasks_before.clear();
        }
        self.edit(target, |host| {
            // The replica that sent the image knows better than one that took the host meanwhile.
            let is_open = |it: &&mut UpdateOrder| {
                it.id == order.id && it.result.delivery() == Delivery::Unknown
            };
            if let Some(saved) = host.inbox.update.as_mut().filter(is_open) {
                saved.clone_from(&order);
            }
            Ok(())
        })
        .await?;
        Ok(order.result.0)
    }

    async fn record_order(
        &self,
        target: &BmcTarget,
        host: &HostRecord,
        id: String,
    ) -> Result<(System, UpdateOrder)> {
        let system = self.system(host)?;
        let tasks_before = system.update_tasks().await.map_err(bmc_failure)?;
        let message = "inventory was restarted while it sent the image".into();
        let result = Proto(StartUpdateResponse { message, ..reply(Delivery::Unknown) });
        let order = UpdateOrder { id, tasks_before, result };
        let record = |host: &mut HostRecord| {
            self.require_hold(host).and_then(|()| self.take_order(host, &order))
        };
        self.edit(target, record).await?;
        Ok((system, order))
    }

    /// The caller will make a new order. Among replicas this one must never be sent after that.
    async fn postpone(
        &self,
        target: &BmcTarget,
        id: String,
        cause: &str,
    ) -> Result<StartUpdateResponse> {
        let result = StartUpdateResponse { message: cause.into(), ..reply(Delivery::Postponed) };
        if self.state.leases().is_none() {
            return Ok(result);
        }
        let order = UpdateOrder { id, tasks_before: Vec::new(), result: Proto(result) };
        match self.edit(target, |host| self.take_order(host, &order)).await {
            Err(taken) if taken.code() == Code::AlreadyExists => Ok(reply(Delivery::UnderWay)),
            saved => saved.map(|()| order.result.0),
        }
    }

    fn take_order(&self, host: &mut HostRecord, order: &UpdateOrder) -> Result<()> {
        let inbox = &mut host.inbox;
        let mut known = inbox.update.iter().map(|it| &it.id).chain(&inbox.earlier_updates);
        if known.any(|id| *id == order.id) {
            return Err(Status::already_exists("another replica has taken the order"));
        }
        let replaced = inbox.update.replace(order.clone());
        if let Some(replaced) = replaced.filter(|_| self.state.leases().is_some()) {
            remember(&mut inbox.earlier_updates, replaced.id);
        }
        Ok(())
    }
}

fn result_of(sent: Result<Option<String>, bmc::Error>) -> StartUpdateResponse {
    let error = match sent {
        Ok(task) => {
            return StartUpdateResponse {
                task: task.unwrap_or_default(),
                ..reply(Delivery::Accepted)
            };
        }
        Err(error) => error,
    };
    let delivery = match error.kind() {
        _ if error.outcome_unknown() => Delivery::Unknown,
        ErrorKind::AwaitsBoot => Delivery::AwaitsBoot,
        ErrorKind::Busy | ErrorKind::Unreachable => Delivery::Postponed,
        _ => Delivery::Refused,
    };
    StartUpdateResponse { message: error.to_string(), ..reply(delivery) }
}

fn reply(delivery: Delivery) -> StartUpdateResponse {
    StartUpdateResponse { delivery: delivery.into(), ..StartUpdateResponse::default() }
}
