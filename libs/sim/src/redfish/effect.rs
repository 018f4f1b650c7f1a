//! Carries out writes, with the quirks and lies that depend on a server's state.

use std::mem;

use axum::response::{IntoResponse, Response};
use hyper::StatusCode;

use super::Refusal;
use super::order::{BootChange, Order, Reset};
use crate::hold::Discarded;
use crate::server::State;
use crate::{Fault, HoldPoint, Power, Running, Server, Vendor};

const MAX_VERSION_BYTES: usize = 64;

/// Works in the background, because a BMC does not stop when its client hangs up.
pub(super) async fn carry_out(server: &Server, order: Order) -> Option<Response> {
    let (site, server) = (server.site(), server.clone());
    let is_update = matches!(order, Order::Update(_));
    let Some(time) = site.options.task_time.or(is_update.then(Default::default)) else {
        let work = site.spawn(async move { pass_holds(&server, order).await.ok() });
        let outcome = work.await.ok().flatten().flatten()?;
        return Some(outcome.map(|()| StatusCode::NO_CONTENT).into_response());
    };

    let (id, accepted) = server.update(|state| {
        let task = state.tasks.start();
        (task.id, task.monitor())
    });
    site.spawn(async move {
        tokio::time::sleep(time).await;
        let outcome = pass_holds(&server, order).await.unwrap_or_else(|Discarded| {
            let status = StatusCode::INTERNAL_SERVER_ERROR;
            Err(Refusal::base(status, "InternalError", "The task was lost."))
        });
        server.state().tasks.finish(id, outcome);
    });
    Some(accepted)
}

async fn pass_holds(server: &Server, order: Order) -> Result<Result<(), Refusal>, Discarded> {
    let kind = order.kind();
    server.pass(HoldPoint::Before(kind)).await?;
    let outcome = apply(server, order).await;
    if outcome.is_ok() {
        server.pass(HoldPoint::After(kind)).await?;
    }
    Ok(outcome)
}

async fn apply(server: &Server, order: Order) -> Result<(), Refusal> {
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
        Order::Update(url) => flash(server, &url).await?,
    }
    Ok(())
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
    let in_post = state.running == Running::Firmware || state.supply.power == Power::PoweringOn;
    let boot = match vendor {
        Vendor::Hpe if in_post => {
            let id = "iLO.2.15.UnableToModifyDuringSystemPOST";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, id, "The system is in POST."));
        }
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
        server.site().media_client.probe(&url).await.map_err(unfetchable)?;
    }
    server.update(|State { media, .. }| match media.inserted {
        Some(_) => Err(Refusal::base(StatusCode::CONFLICT, "ResourceInUse", "Eject first.")),
        None => {
            media.inserted = Some(url);
            Ok(())
        }
    })
}

/// A simulated BIOS image is a file whose first line is its version.
async fn flash(server: &Server, url: &str) -> Result<(), Refusal> {
    let image = server.site().media_client.read(url, 0, MAX_VERSION_BYTES).await;
    let image = image.map_err(unfetchable)?;
    let first_line = image.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first_line.is_empty() || !first_line.iter().all(u8::is_ascii_graphic) {
        let text = "The file is not a BIOS image.";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "Update.1.0.VerificationFailed", text));
    }
    server.update(|state| {
        state.flashed_bios = Some(String::from_utf8_lossy(first_line).into());
        state.counts.flashes += 1;
    });
    Ok(())
}

fn unfetchable(cause: impl std::fmt::Display) -> Refusal {
    let text = format!("The image cannot be fetched: {cause}.");
    Refusal::bad_request("CouldNotEstablishConnection", text)
}
