//! The power-on self-test, in which written images and pending settings take effect.

use std::time::Duration;

use super::Component;
use crate::{Boot, HoldPoint};

const STARTED_BY_A_BOOT: [Component; 2] = [Component::Bios, Component::Nic];

/// If the power goes before its end, all that was waiting still waits.
pub(crate) async fn self_test(boot: &Boot) {
    if boot.power_off.run_until_cancelled(run(boot)).await.is_none() {
        boot.server.state().tasks.suspend_jobs();
    }
}

async fn run(boot: &Boot) {
    let server = &boot.server;
    let options = &server.site().options;
    // What is sent after the power-on has missed this boot.
    let (images, settings, volumes) = {
        let mut state = server.state();
        state.tasks.begin_jobs();
        let images = STARTED_BY_A_BOOT.map(|c| state.versions.is_staged(c).then_some(c));
        (images, server.has_settings_to_apply(&state), state.raid.pending.is_some())
    };
    server.pause_at(HoldPoint::SelfTest).await;
    spend(options.boot_time).await;
    if settings || images.iter().any(Option::is_some) {
        spend(options.flash_time).await;
    }
    boot.while_powered(|state| {
        images.into_iter().flatten().for_each(|component| state.versions.activate(component));
        if settings {
            server.apply_settings(state);
        }
        if volumes {
            state.raid.apply_pending();
        }
        state.tasks.finish_jobs();
        state.in_self_test = false;
    });
}

async fn spend(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
