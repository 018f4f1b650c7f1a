//! Switching a server on and off.

use std::mem;
use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::boot::{Boot, Firmware};
use crate::events::Event;
use crate::firmware::self_test;
use crate::server::State;
use crate::{Power, Running, Server};

/// A server's power supply.
#[derive(Default)]
pub(crate) struct Supply {
    pub power: Power,
    /// No power-on has been tried since the last power-off.
    pub just_switched_off: bool,
    /// Grows with each order, so that a transition can tell that it was overtaken.
    orders: u64,
    /// Cuts the power of what runs now.
    cut: Option<CancellationToken>,
    /// The next boot waits for this to end, so that two guests never share a disk.
    last_boot: Option<JoinHandle<()>>,
}

impl Server {
    /// Powers it on, as somebody standing at the rack would.
    pub fn power_on(&self) {
        self.update(|state| {
            if matches!(state.supply.power, Power::Off | Power::PoweringOff) {
                self.transition(state, Power::PoweringOn, Self::boot);
            }
        });
    }

    /// Powers it off.
    pub fn power_off(&self) {
        self.update(|state| {
            if matches!(state.supply.power, Power::On | Power::PoweringOn) {
                self.transition(state, Power::PoweringOff, Self::switch_off);
            }
        });
    }

    /// Boots it anew, without its power ever reading as off.
    pub fn restart(&self) {
        self.update(|state| {
            state.supply.orders += 1;
            self.boot(state);
        });
    }

    fn transition(&self, state: &mut State, through: Power, finish: fn(&Self, &mut State)) {
        state.supply.orders += 1;
        let time = self.site().options.power_time;
        if time.is_zero() {
            return finish(self, state);
        }
        state.supply.power = through;
        let (server, order) = (self.clone(), state.supply.orders);
        self.site().spawn(async move {
            tokio::time::sleep(time).await;
            server.update(|state| {
                if state.supply.orders == order {
                    finish(&server, state);
                }
            });
        });
    }

    fn switch_off(&self, state: &mut State) {
        if let Some(cut) = state.supply.cut.take() {
            cut.cancel();
        }
        state.supply.power = Power::Off;
        state.supply.just_switched_off = true;
        state.uptimes.end();
        state.running = Running::Nothing;
        state.in_self_test = false;
        state.counts.power_offs += 1;
        self.announce(state, Event::PoweredOff);
    }

    fn boot(&self, state: &mut State) {
        let cut = self.site().stop.child_token();
        if let Some(previous) = state.supply.cut.replace(cut.clone()) {
            previous.cancel();
        }
        if mem::replace(&mut state.supply.power, Power::On) != Power::On {
            self.announce(state, Event::PoweredOn);
        }
        state.uptimes.end();
        state.running = Running::Firmware;
        state.in_self_test = true;
        state.boot_note = None;
        state.counts.boots += 1;
        if let Some(pending) = state.pending_boot.take() {
            state.boot = pending;
        }

        let boot = Boot {
            source: state.boot.consume(self.vendor()),
            uefi: state.boot.mode == "UEFI",
            media_url: state.media.inserted.clone(),
            secure_boot: state.secure_boot,
            http_boot_uri: state.http_boot_uri.clone(),
            network_boot_url: self.site().network_boot_url.lock().clone(),
            server: self.clone(),
            power_off: cut,
        };
        let guest = state.guest.clone().unwrap_or_else(|| Arc::new(Firmware));
        let previous = state.supply.last_boot.take();
        state.supply.last_boot = Some(self.site().runtime.spawn(async move {
            if let Some(previous) = previous
                && let Err(error) = previous.await
            {
                tracing::error!(host = boot.server.name(), %error, "the previous boot crashed");
            }
            self_test(&boot).await;
            if !boot.power_off.is_cancelled() {
                guest.run(boot.clone()).await;
                boot.report(Running::Halted);
            }
        }));
    }
}
