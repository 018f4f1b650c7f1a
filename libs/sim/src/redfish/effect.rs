//! Carries out writes, with the quirks and lies that depend on a server's state.

use std::mem;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::LOCATION;

use super::events::SUBSCRIPTIONS_PATH;
use super::order::{BootChange, Order, Reset};
use super::{Progress, Purpose, Refusal};
use crate::hold::Discarded;
use crate::server::{State, Tray};
use crate::{Fault, HoldPoint, Power, Server, Vendor};

/// The answer to a write that makes a task or a resource of its own.
type Accepted = Option<Response>;

/// Works in the background, because a BMC does not stop when its client hangs up.
pub(super) async fn carry_out(server: &Server, order: Order) -> Option<Response> {
    let worker = server.clone();
    server.update(|state| state.counts.note(order.kind()));
    let purpose = task_purpose(server, &order);
    let Some((time, purpose)) = server.site().options.task_time.zip(purpose) else {
        let work = server.spawn_on_bmc(async move { pass_holds(&worker, order).await.ok() });
        let outcome = work.await.ok().flatten().flatten()?;
        let done = || StatusCode::NO_CONTENT.into_response();
        return Some(outcome.map(|accepted| accepted.unwrap_or_else(done)).into_response());
    };

    let (id, accepted) = server.update(|state| {
        let task = state.tasks.start(server.vendor(), purpose, Progress::Running);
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

/// None for a write that makes its own task, or never has one.
fn task_purpose(server: &Server, order: &Order) -> Option<Purpose> {
    match order {
        Order::SetBios { .. } | Order::Update(_) | Order::RestartBmc => None,
        Order::Subscribe(_) | Order::Unsubscribe(_) | Order::ChangePassword(_) => None,
        Order::ChangeVolumes(_) => {
            (!server.site().options.raid_on_reset).then_some(Purpose::Volumes)
        }
        _ => Some(Purpose::Write),
    }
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
        Order::Insert(..) | Order::Eject(_) if server.has(Fault::LiesAboutMedia) => {}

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
        Order::Insert(tray, url) => insert(server, tray, url).await?,
        Order::Eject(tray) => server.update(|state| {
            let media = state.media_in_mut(tray);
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
        Order::ChangeVolumes(change) => {
            let task = server.update(|state| server.change_volumes(state, change))?;
            return Ok(task.and_then(accepted));
        }
        Order::Subscribe(wanted) => {
            let id = server.update(|state| state.events.subscribe(wanted))?;
            let location = [(LOCATION, format!("{SUBSCRIPTIONS_PATH}/{id}"))];
            return Ok(Some((StatusCode::CREATED, location).into_response()));
        }
        Order::Unsubscribe(id) => {
            server.update(|state| state.events.subscriptions.retain(|it| it.id != id));
        }
        Order::ChangePassword(password) => server.update(|_| server.set_password(&password)),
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
    if change.http_uri.is_some() {
        state.http_boot_uri = change.http_uri;
    }
    let boot = match vendor {
        Vendor::DellIdrac10 => state.pending_boot.get_or_insert(state.boot),
        _ => &mut state.boot,
    };
    boot.target = change.target.unwrap_or(boot.target);
    boot.enabled = change.enabled.unwrap_or(boot.enabled);
    boot.mode = change.mode.unwrap_or(boot.mode);
    Ok(())
}

async fn insert(server: &Server, tray: Tray, url: String) -> Result<(), Refusal> {
    let just_ejected = mem::take(&mut server.state().media_in_mut(tray).just_ejected);
    if just_ejected && server.vendor().is_dell() {
        let status = StatusCode::INTERNAL_SERVER_ERROR;
        return Err(Refusal::new(status, "IDRAC.2.8.SYS518", "The iDRAC is not ready."));
    }
    if !server.has(Fault::NeverFetchesIso) {
        server.site().media_client.probe(&url).await.map_err(Refusal::unfetchable)?;
    }
    server.update(|state| match &mut state.media_in_mut(tray).inserted {
        Some(_) => Err(Refusal::base(StatusCode::CONFLICT, "ResourceInUse", "Eject first.")),
        empty => {
            *empty = Some(url);
            Ok(())
        }
    })
}
