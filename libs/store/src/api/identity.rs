//! The rules of names, UIDs, origins and generations.

use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::meta::v1::{Metadata, Origin};
use tonic::Status;

use crate::Key;

const LONGEST_NAME: usize = 253;

/// Checks what can be checked without the stored record.
pub fn check(sent: &Metadata, caller: Caller) -> Result<(), Status> {
    let key = Key::of(sent);
    check_name("metadata.namespace", &key.namespace)?;
    check_name("metadata.name", &key.name)?;
    if check_origin(sent.origin(), caller)? == Origin::Kubernetes && sent.uid.is_empty() {
        return Err(status::invalid("metadata.uid", "is required of a resource from Kubernetes"));
    }
    Ok(())
}

fn check_name(field: &str, name: &str) -> Result<(), Status> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= LONGEST_NAME
        && name.bytes().all(allowed)
    {
        return Ok(());
    }
    Err(status::invalid(
        field,
        "must be 1 to 253 letters, digits, '.', '_' or '-', and begin with a letter or digit",
    ))
}

fn check_origin(claimed: Origin, caller: Caller) -> Result<Origin, Status> {
    if claimed == Origin::Kubernetes {
        caller.require(Role::Gateway)?;
    }
    Ok(effective(claimed))
}

fn effective(origin: Origin) -> Origin {
    if origin == Origin::Kubernetes { origin } else { Origin::Direct }
}

/// The metadata that a record has once `sent` is applied over `current`.
pub fn settle(
    sent: &Metadata,
    current: Option<&Metadata>,
    now: SystemTime,
) -> Result<Metadata, Status> {
    let Key { namespace, name } = Key::of(sent);
    let origin = effective(sent.origin());
    let mut settled =
        Metadata { namespace, name, origin: origin.into(), revision: 0, ..sent.clone() };
    if origin == Origin::Direct {
        (settled.generation, settled.create_time, settled.delete_time) = (1, None, None);
    }

    if let Some(current) = current {
        check_owner(current, origin)?;
        if sent.uid.is_empty() || sent.uid == current.uid {
            return continuing(current, sent.generation, settled);
        }
        // Kubernetes may have made the object anew while nobody watched. A late message about the
        // old one must not bring it back.
        let created = |metadata: &Metadata| metadata.create_time.map(|time| time.seconds);
        if origin == Origin::Direct || created(sent) < created(current) {
            return Err(other_uid(current));
        }
    }
    if settled.uid.is_empty() {
        settled.uid = uuid::Uuid::new_v4().to_string();
    }
    settled.create_time.get_or_insert_with(|| now.into());
    Ok(settled)
}

fn continuing(
    current: &Metadata,
    sent_generation: i64,
    settled: Metadata,
) -> Result<Metadata, Status> {
    if (1..current.generation).contains(&sent_generation) {
        let cause = format!(
            "generation {sent_generation} is older than the stored generation {}",
            current.generation
        );
        return Err(status::unmet("metadata.generation", cause));
    }
    Ok(Metadata {
        uid: current.uid.clone(),
        generation: settled.generation.max(current.generation),
        create_time: current.create_time,
        delete_time: current.delete_time.or(settled.delete_time),
        ..settled
    })
}

pub fn check_deletion(
    current: &Metadata,
    uid: &str,
    origin: Origin,
    caller: Caller,
) -> Result<(), Status> {
    check_owner(current, check_origin(origin, caller)?)?;
    if uid.is_empty() || uid == current.uid { Ok(()) } else { Err(other_uid(current)) }
}

fn check_owner(current: &Metadata, origin: Origin) -> Result<(), Status> {
    let owner = match current.origin() {
        owner if owner == origin => return Ok(()),
        Origin::Kubernetes => "comes from Kubernetes; change it there",
        _ => "was made directly, and cannot be changed from Kubernetes",
    };
    Err(status::unmet("metadata.origin", format!("{} {owner}", Key::of(current))))
}

fn other_uid(current: &Metadata) -> Status {
    status::unmet("metadata.uid", format!("{} now has the UID {}", Key::of(current), current.uid))
}
