//! The FirmwareSchemas, each owned by the settings objects that refer to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::firmware::schema_from_proto;
use rackwright_proto::firmware::v1::BiosSchema;
use rackwright_store::Key;

use super::{Session, plan};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::patch::{Patch, create};
use crate::queue::{Next, Reconciler};
use crate::verbs::Readable;

/// Each write carries all owners. Pausing in proportion makes the batches grow with the list, so
/// that the work for a fleet stays linear.
const PAUSE_PER_OWNER: Duration = Duration::from_millis(5);

pub struct Schemas(pub Arc<Session>);

impl Reconciler for Schemas {
    const KIND: &'static str = "FirmwareSchema";
    /// When the next batch is due.
    type Memory = Option<Instant>;

    async fn reconcile(&self, key: &Key, due: &mut Option<Instant>) -> Result<Next> {
        let session = &*self.0;
        let schema = session.schemas.get(key);
        let wait = due.and_then(|due| due.checked_duration_since(Instant::now()));
        if let Some(wait) = wait.filter(|_| schema.is_some()) {
            return Ok(Next::After(wait));
        }
        let mut users = session.settings.referring_to(key);
        users.retain(|settings| {
            settings.meta().deletion_timestamp.is_none()
                && session.holds(&settings.key())
                && session.hosts.get(&settings.key()).is_some_and(|host| plan::is_active(&host))
        });
        if users.is_empty() {
            return Ok(Next::Done);
        }
        let owners = users.iter().filter_map(|settings| settings.owner_ref(&()));
        match schema {
            None => {
                ensure(session, key, plan::with_owners(&[], owners).unwrap_or_default()).await?
            }
            Some(schema) => {
                if let Some(owners) = plan::with_owners(schema.owner_references(), owners) {
                    let written = Patch::owners(&owners).send(session.cluster(), &*schema).await?;
                    session.schemas.wrote(written);
                }
            }
        }
        *due = Some(Instant::now() + PAUSE_PER_OWNER * users.len() as u32);
        Ok(session.rest())
    }
}

/// Creates the schema if it is missing. One that exists is never changed: its name is its digest.
pub async fn ensure(session: &Session, key: &Key, owners: Vec<OwnerReference>) -> Result<()> {
    if !session.schemas.is_installed() || session.schemas.get(key).is_some() {
        return Ok(());
    }
    let Some(schema) = BiosSchema::get(&session.courier.service, key).await? else { return Ok(()) };
    let mut schema = schema_from_proto(&schema);
    schema.metadata = plan::owned_metadata(key, owners);
    match create(session.cluster(), &schema).await {
        // Another of its users was quicker.
        Err(Error::Stale) => Ok(()),
        other => other,
    }
}
