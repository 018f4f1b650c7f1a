//! What goes on while the plan waits: the gateway, the agent and maintenance, and crashes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_faults::{Cached, Fault, Point, Reply, Watched};
use rackwright_proto::inventory::v1::HostStatus;

use super::world::World;
use crate::agents::Call;
use crate::maintenance::Order;

/// Longer than any of the plan's timeouts.
pub const OUTAGE: Fault = Fault::Own("an outage of four hours");
pub const RESTORE: Fault = Fault::Own("a restore of an old backup");

const SECOND: Duration = Duration::from_secs(1);
/// How long inventory holds a check-in that has no news.
const CHECK_IN_HOLD: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Links {
    /// The status in Kubernetes, which the gateway writes as its watch delivers.
    kubernetes: Watched<HostStatus>,
    cache: Cached<HostStatus>,
    /// The status that the gateway last sent back.
    pub sent: Option<HostStatus>,
    awaits_sync: bool,
    orders: Watched<Order>,
    /// After a crash, when maintenance is reached again.
    orders_back_at: Option<SystemTime>,
}

impl World {
    /// Up to `until`, or to the first moment at which somebody else has something to do.
    pub fn pass_time(&mut self, until: SystemTime) {
        let (state, step) = (self.host.status.state(), self.host.status.activity.as_ref());
        let step = step.map(|activity| activity.step());
        if let Some(fault) = self.trial().at(Point::Wait, format_args!("{step:?} in {state:?}")) {
            return self.suffer(fault);
        }
        let (now, links) = (self.facts.now, &self.links);
        let moments = [
            self.is_gateway_busy().then_some(now + SECOND),
            self.agent_pause().map(|pause| now + pause),
            links.kubernetes.relist_at().filter(|_| self.gateway_up && !links.awaits_sync),
            links.orders_back_at.or(links.orders.relist_at()),
        ];
        self.facts.now = moments.into_iter().flatten().fold(until, SystemTime::min).max(now);
        self.run_agent();
        self.run_gateway();
    }

    pub fn crash(&mut self) {
        self.restart();
        (self.facts.synced, self.links.awaits_sync) = (false, true);
        self.links.orders_back_at = Some(self.facts.now + 3 * SECOND);
    }

    pub fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::LostStore => self.lose_store_but(self.links.kubernetes.seen().clone()),
            OUTAGE => self.facts.now += Duration::from_hours(4),
            RESTORE => self.host = self.backup.clone().unwrap(),
            _ => {}
        }
        self.crash();
    }

    pub fn follow_orders(&mut self) {
        let (links, now) = (&mut self.links, self.facts.now);
        if links.orders_back_at.take_if(|at| *at <= now).is_some() {
            links.orders.list(&self.order);
        }
        self.facts.order = if links.orders_back_at.is_some() {
            Order::Unknown
        } else {
            links.orders.follow(&self.machine.trial, "the window's order", &self.order, now);
            links.orders.seen().clone()
        };
    }

    fn is_gateway_busy(&self) -> bool {
        let Links { kubernetes, sent, .. } = &self.links;
        let is_behind = kubernetes.relist_at().is_none() && *kubernetes.seen() != *self.host.status;
        self.gateway_up && (is_behind || sent.as_ref() != Some(kubernetes.seen()))
    }

    fn run_gateway(&mut self) {
        if !self.gateway_up {
            return;
        }
        let (links, trial, state) =
            (&mut self.links, &self.machine.trial, self.host.status.state());
        let name = format_args!("the status in {state:?}");
        if links.awaits_sync {
            // It sends what Kubernetes has before it writes anything there.
            links.cache = Cached::default();
        } else {
            links.kubernetes.follow(trial, name, &self.host.status, self.facts.now);
        }
        if links.sent.as_ref() == Some(links.kubernetes.seen()) {
            return;
        }
        match links.cache.read(trial, name, links.kubernetes.seen().clone()) {
            Reply::Came(status) => {
                self.apply(self.host.spec.0.clone(), Some(status.clone()), true);
                self.links.sent = Some(status);
                self.facts.synced |= std::mem::take(&mut self.links.awaits_sync);
            }
            Reply::Lost => {}
            Reply::Crash => self.crash(),
            Reply::Suffer(fault) => self.suffer(fault),
        }
    }

    fn agent_pause(&self) -> Option<Duration> {
        let agent = self.machine.agent.as_ref()?;
        let is_heard = |call: &Call| {
            call.token == agent.token && call.report.as_deref() == agent.report().as_ref()
        };
        let is_held = !agent.is_working()
            && agent.task.as_ref() == self.host.task()
            && self.host.work.agent.as_ref().is_some_and(|it| it.token == agent.token)
            && self.facts.call.as_ref().is_some_and(is_heard);
        Some(if is_held { CHECK_IN_HOLD } else { SECOND })
    }

    /// A task begins at one turn and ends at the next, and each is reported at once.
    fn run_agent(&mut self) {
        if self.check_in() || self.machine.work() {
            self.check_in();
        }
    }

    /// Returns whether the call has the token of the present boot.
    fn hear(&mut self, call: &Call) -> bool {
        let is_valid = self.host.work.agent.as_ref().is_some_and(|it| it.token == call.token);
        if is_valid {
            self.facts.call = Some(call.clone());
        }
        is_valid
    }

    /// Returns whether the agent has another task now.
    fn check_in(&mut self) -> bool {
        let Some(agent) = &self.machine.agent else { return false };
        let (token, report) = (agent.token.clone(), agent.report().map(Arc::new));
        let (state, is_working) = (self.host.status.state(), agent.is_working());
        let news = if is_working {
            "progress"
        } else if report.is_some() {
            "a result"
        } else {
            "no task"
        };
        // It is the agent's call and changes only memory, so it is no write of the service.
        let fault = self.trial().at(Point::Call, format_args!("check in with {news} in {state:?}"));
        let call = Call { token, at: self.facts.now, report };
        if fault == Some(Fault::Repeat) && self.hear(&call) {
            // The plan may have moved on by the time of the second.
            self.plan_once();
        }
        let is_valid = fault != Some(Fault::LostRequest) && self.hear(&call);
        match fault {
            Some(Fault::LostRequest | Fault::LostReply) => {}
            Some(fault) if fault != Fault::Repeat => self.suffer(fault),
            _ if self.machine.agent.is_none() => {}
            _ if is_valid => return self.machine.switch_to(self.host.task().cloned()),
            // Its boot is over, and it stops what it is doing.
            _ => self.machine.agent = None,
        }
        false
    }
}
