//! What `rackwright apply` sends for a host and its HardwareData.

use rackwright_manifests::metal3::{BareMetalHost, HardwareData, host_to_proto};
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::inventory::v1::{ApplyHostRequest, GetHostRequest, Host};
use rackwright_proto::meta::v1::{Effect, Origin};
use rackwright_store::Key;
use tonic::Status;

use super::apply::{Outcome, line};
use crate::client::{Server, found};
use crate::kinds::{HARDWARE_DATA, HOST};

pub async fn send_host(
    server: &Server,
    key: &Key,
    manifest: Option<&BareMetalHost>,
    data: Option<&HardwareData>,
    validate_only: bool,
) -> Result<Outcome, Status> {
    let Key { namespace, name } = key.clone();
    let stored = found(server.hosts().get_host(GetHostRequest { namespace, name }).await)?;
    let stored = stored.and_then(|reply| reply.into_inner().host);
    let before = stored.as_ref().and_then(|host| host.spec.as_ref()?.supplied_hardware.clone());

    let mut host = match (manifest, stored) {
        (Some(manifest), _) => host_to_proto(manifest, data, Origin::Direct),
        // Its UID and generation go along, so that a change made meanwhile is not undone.
        (None, Some(stored)) => Host { status: None, ..stored },
        (None, None) => return Err(Status::not_found("there is no host of this name")),
    };
    let given = data.and_then(|data| data.spec.hardware.as_ref()).map(Hardware::from);
    let supplied = &mut host.spec.get_or_insert_default().supplied_hardware;
    match data {
        Some(_) if manifest.is_none() => *supplied = given,
        None if supplied.is_none() => supplied.clone_from(&before),
        _ => {}
    }
    let data_effect = match before {
        _ if before == *supplied => Effect::Unchanged,
        None => Effect::Created,
        Some(_) => Effect::Updated,
    };

    let request = ApplyHostRequest { host: Some(host), validate_only };
    let effect = server.hosts().apply_host(request).await?.get_ref().effect();
    let lines = [
        manifest.map(|_| line(HOST.reference(key), effect)),
        data.map(|_| line(HARDWARE_DATA.reference(key), data_effect)),
    ];
    Ok(Outcome { effect, lines: lines.into_iter().flatten().collect(), warnings: Vec::new() })
}
