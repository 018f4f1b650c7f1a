//! Carries out writes, with the quirks and lies that depend on a server's state.

use std::mem;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;

use super::order::{BootChange, Order, Reset};
use super::{Progress, Purpose, Refusal};
use crate::hold::Discarded;
use crate::server::State;
use crate::{Fault, HoldPoint, Power, Server, Vendor};

/// The answer to a write that is a task of its own making.
type Accepted = Option<Response>;

/// Works in the background, because a BMC does not stop when its client hangs up.
pub(super) async fn carry_out(server: &Server, order: Order) -> Option<Response> {
    let worker = server.clone();
    let is_firmware = matches!(order, Order::SetBios { .. } | Order::Update(_) | Order::RestartBmc);
    let Some(time) = server.site().options.task_time.filter(|_| !is_firmware) else {
        let work = server.spawn_on_bmc(async move { pass_holds(&worker, order).await.ok() });
        let outcome = work.await.ok().flatten().flatten()?;
        let done = || StatusCode::NO_CONTENT.into_response();
        return Some(outcome.map(|accepted| accepted.unwrap_or_else(done)).into_response());
    };

    let (id, accepted) = server.update(|state| {
        let task = state.tasks.start(server.vendor(), Purpose::Write, Progress::Running);
        (task.id, task.accepted())
    });
    server.spawn_on_bmc(async move {
        tokio::time::sleep(time).await;
        let outcome = pass_holds(&worker, order).await;
        let outcome = outcome.unwrap_or_else(|Discarded| Err(Refusal::lost()));
        worker.state().tasks.finish(id, outcome.map(drop));
    });
    Some(accepted)
}

async fn pass_holds(server: &Server, order: Order) -> Result<Result<Accepted, Refusal>, Discarded> {
    let kind = order.kind();
    server.pass(HoldPoint::Before(kind)).await?;
    let outcome = apply(server, order).await;
    if outcome.is_ok() {
        server.pass(HoldPoint::After(kind)).await?;
    }
    Ok(outcome)
}

async fn apply(server: &Server, order: Order) -> Result<Accepted, Refusal> {
    let accepted = |id| server.state().tasks.by_id(id).map(|task| task.accepted());
    match order {
        Order::Reset(_) if server.has(Fault::LiesAboutPower) => {}
        Order::Reset(Reset::GracefulShutdown | Reset::GracefulRestart)
            if server.has(Fault::IgnoresShutdown) => {}
        Order::SetBoot(_) if server.has(Fault::LiesAboutBoot) => {}
        Order::Insert(_) | Order::Eject if server.has(Fault::LiesAboutMedia) => {}

        Order::Reset(reset) => {
            check_reset(server.vendor(), &mut server.state(), reset)?;
            match reset {
                Reset::On => server.power_on(),
                Reset::ForceOff | Reset::GracefulShutdown => server.power_off(),
                Reset::ForceRestart | Reset::GracefulRestart => server.restart(),
            }
        }
        Order::SetBoot(change) => set_boot(server.vendor(), &mut server.state(), change)?,
        Order::SetSecureBoot(enable) => server.state().secure_boot = enable,
        Order::Insert(url) => insert(server, url).await?,
        Order::Eject => server.update(|State { media, .. }| {
            if let Some(url) = media.inserted.take() {
                media.previous = Some(url);
                media.just_ejected = true;
            }
        }),
        Order::SetBios { values, on_reset } => {
            return Ok(server.stage_settings(values, on_reset)?.and_then(accepted));
        }
        Order::Update(update) => return server.accept_update(update).map(accepted),
        Order::RestartBmc => server.restart_bmc_soon(),
    }
    Ok(None)
}

fn check_reset(vendor: Vendor, state: &mut State, reset: Reset) -> Result<(), Refusal> {
    let needless = state.supply.power == if reset == Reset::On { Power::On } else { Power::Off };
    let too_soon = reset == Reset::On && mem::take(&mut state.supply.just_switched_off);
    let text = "The present power state does not allow this.";
    match vendor {
        Vendor::Dell | Vendor::DellIdrac10 if needless => {
            Err(Refusal::base(StatusCode::CONFLICT, "ResourceInStandby", text))
        }
        Vendor::DellIdrac10 if too_soon => {
            let text = "The server has only just powered off.";
            Err(Refusal::base(StatusCode::CONFLICT, "ActionParameterValueConflict", text)
                .args(["ResetType", "On"]))
        }
        Vendor::Hpe if needless => {
            let id = "iLO.2.15.InvalidOperationForSystemState";
            Err(Refusal::new(StatusCode::BAD_REQUEST, id, text))
        }
        _ => Ok(()),
    }
}

fn set_boot(vendor: Vendor, state: &mut State, change: BootChange) -> Result<(), Refusal> {
    state.check_not_in_post(vendor)?;
    let boot = match vendor {
        Vendor::DellIdrac10 => state.pending_boot.get_or_insert(state.boot),
        _ => &mut state.boot,
    };
    boot.target = change.target.unwrap_or(boot.target);
    boot.enabled = change.enabled.unwrap_or(boot.enabled);
    boot.mode = change.mode.unwrap_or(boot.mode);
    Ok(())
}

async fn insert(server: &Server, url: String) -> Result<(), Refusal> {
    let just_ejected = mem::take(&mut server.state().media.just_ejected);
    if just_ejected && server.vendor().is_dell() {
        let status = StatusCode::INTERNAL_SERVER_ERROR;
        return Err(Refusal::new(status, "IDRAC.2.8.SYS518", "The iDRAC is not ready."));
    }
    if !server.has(Fault::NeverFetchesIso) {
        server.site().media_client.probe(&url).await.map_err(Refusal::unfetchable)?;
    }
    server.update(|State { media, .. }| match media.inserted {
        Some(_) => Err(Refusal::base(StatusCode::CONFLICT, "ResourceInUse", "Eject first.")),
        None => {
            media.inserted = Some(url);
            Ok(())
        }
    })
}
