//! What every call goes through: the log, the latency, faults and holds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rackwright_moc::CORRELATION_HEADER;
use rackwright_moc::wire::{ErrorCode, Operation};
use tonic::{Request, Response, Status};

use super::Shared;
use super::refusal::{Outcome, refusal, to_status};
use crate::hold::Gates;

/// What a call is about. A login and a renewal count as a POST, and the version as a GET.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Group,
    Network,
    Vault,
    Secret,
    Nic,
    Vm,
    Disk,
    Balancer,
    Login,
    Renewal,
    Version,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub kind: Kind,
    pub operation: Operation,
    /// Empty for a list.
    pub name: String,
    /// Empty if none was sent.
    pub correlation_id: String,
    /// The agent did what was asked, whether or not the caller heard of it.
    pub took_effect: bool,
}

impl Call {
    pub(super) fn of<T>(
        request: &Request<T>,
        kind: Kind,
        operation: Operation,
        name: &str,
    ) -> Self {
        let id = request.metadata().get(CORRELATION_HEADER).and_then(|id| id.to_str().ok());
        let correlation_id = id.unwrap_or_default().into();
        Self { kind, operation, name: name.into(), correlation_id, took_effect: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Refuse(ErrorCode),
    /// No effect, and `UNAVAILABLE`.
    LoseRequest,
    /// The effect, and then `UNAVAILABLE`.
    LoseReply,
}

/// Where a call is held: before or after its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

type Target = (Kind, Operation);

#[derive(Default)]
pub(super) struct Switchboard {
    pub latency: Duration,
    pub calls: Vec<Call>,
    pub lasting_faults: HashMap<Target, Fault>,
    pub single_faults: Vec<(Target, Fault)>,
    pub gates: Gates<(Kind, Operation, When)>,
    pub most_at_once: usize,
    under_way: usize,
}

struct Admitted {
    index: usize,
    target: Target,
    latency: Duration,
    fault: Option<Fault>,
}

impl Switchboard {
    pub fn new(latency: Duration) -> Self {
        Self { latency, ..Self::default() }
    }

    fn admit(&mut self, call: Call) -> Admitted {
        let (index, target) = (self.calls.len(), (call.kind, call.operation));
        self.calls.push(call);
        self.under_way += 1;
        self.most_at_once = self.most_at_once.max(self.under_way);
        let fault = match self.single_faults.iter().position(|it| it.0 == target) {
            Some(position) => Some(self.single_faults.remove(position).1),
            None => self.lasting_faults.get(&target).copied(),
        };
        Admitted { index, target, latency: self.latency, fault }
    }
}

impl Shared {
    /// Works in a task of its own, so that a caller who hangs up does not prevent the effect.
    pub(super) async fn answer<T: Send + 'static>(
        self: Arc<Self>,
        call: Call,
        effect: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> tonic::Result<Response<T>> {
        let admitted = self.switchboard.lock().admit(call);
        let work = tokio::spawn(async move {
            let reply = self.work(admitted, effect).await;
            self.switchboard.lock().under_way -= 1;
            reply
        });
        work.await.map_err(|error| Status::internal(error.to_string()))?.map(Response::new)
    }

    async fn work<T>(
        &self,
        Admitted { index, target, latency, fault }: Admitted,
        effect: impl FnOnce(&Self) -> Outcome<T>,
    ) -> tonic::Result<T> {
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        self.pass(target, When::Before).await?;
        let outcome = match fault {
            Some(Fault::LoseRequest) => return Err(lost()),
            Some(Fault::Refuse(code)) => Err(refusal(code, format!("simulated fault: {code:?}"))),
            Some(Fault::LoseReply) | None => effect(self),
        };
        if outcome.is_ok() {
            self.switchboard.lock().calls[index].took_effect = true;
            self.pass(target, When::After).await?;
        }
        if fault == Some(Fault::LoseReply) { Err(lost()) } else { outcome.map_err(to_status) }
    }

    async fn pass(&self, (kind, operation): Target, when: When) -> tonic::Result<()> {
        let gate = self.switchboard.lock().gates.take((kind, operation, when));
        match gate {
            Some(gate) => gate.pass().await.map_err(|_| lost()),
            None => Ok(()),
        }
    }
}

fn lost() -> Status {
    Status::unavailable("the connection was lost")
}
