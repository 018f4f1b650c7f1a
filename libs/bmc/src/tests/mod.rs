//! The client against scripted BMCs, recordings of real ones, and sushy-tools.

mod address;
mod bios;
mod boot;
mod data_image;
mod events;
mod fake;
mod fence;
mod firmware;
mod inventory;
mod media;
mod network;
mod password;
mod power;
mod protocol;
mod raid;
mod recordings;
mod sessions;
mod sloppy;
mod sushy;
mod update;
mod update_task;

use std::path::Path;

use serde_json::Value;

use crate::{Error, ErrorKind};

fn corpus(file: &str) -> Value {
    let folder = std::env::var("RACKWRIGHT_CORPUS").expect("RACKWRIGHT_CORPUS is not set");
    serde_json::from_slice(&std::fs::read(Path::new(&folder).join(file)).unwrap()).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, Error>,
    kind: ErrorKind,
    words: &str,
) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}

/// Waits for a condition, for up to a minute.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let mut ticks = tokio::time::interval(std::time::Duration::from_millis(50));
    for _ in 0..1200 {
        ticks.tick().await;
        if holds().await {
            return;
        }
    }
    panic!("the condition never came to hold");
}

#[test]
fn every_call_can_be_spawned() {
    use crate::{BootMode, BootSource, Persistence, Reset};
    fn is_send<T: Send + 'static>(_: T) {}
    let connector = crate::Connector::new(fake::settings()).unwrap();
    let system = fake::system_at(&connector, "http://127.0.0.1", None, "", crate::Trust::Any);
    assert_eq!(format!("{system:?}"), "System(http://127.0.0.1)");
    is_send(async move {
        let _ = (system.read().await, system.reset(Reset::On).await, system.inventory().await);
        let _ = (system.insert_media("").await, system.eject_media().await, system.probe().await);
        let _ = system.set_boot(&BootSource::Cd, Persistence::Once, BootMode::Uefi).await;
        let _ = (
            system.firmware(true).await,
            system.bios_registry().await,
            system.stage_bios(&[]).await,
        );
        let image = crate::FirmwareImage { url: String::new(), size_bytes: 0 };
        let _ = (system.start_update("", &image).await, system.restart_bmc().await);
        let _ = (system.update_tasks().await, system.update_task("").await);
        let _ = (system.set_secure_boot(true).await, system.change_password(&"".into()).await);
        let _ = (system.attach_data_image("").await, system.detach_data_image("").await);
        let _ = (system.advance_raid(&raid::layout("0"), false).await, system.event_log(1).await);
        let _ = (system.subscribe(&events::wanted()).await, system.unsubscribe("").await);
        system.close().await;
        connector.close_all().await;
    });
}
