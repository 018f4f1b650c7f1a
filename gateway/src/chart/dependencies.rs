//! Creates the SpecialResources that another one depends on.

use rackwright_manifests::sro::{SpecialResource, missing_dependency};
use rackwright_proto::chart::v1::{MissingDependency, Phase, Release};
use rackwright_store::Key;
use serde_json::json;

use super::lane::Told;
use super::tidings::{Tiding, is_current};
use super::{Session, release};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::raw::Raw;
use crate::verbs::Writable;

pub async fn create_missing(
    session: &Session,
    parent: &Raw<SpecialResource>,
    stored: &Release,
    told: &mut Told,
) -> Result<()> {
    let objects = &session.releases.objects;
    let is_absent = |it: &&MissingDependency| objects.get(&Key::new("", &it.name)).is_none();
    if !missing(stored).iter().any(|it| is_absent(&it)) {
        return Ok(());
    }
    // Only the reply to an Apply has the manifests.
    let stored = release::message(parent).apply(&session.service).await?;
    // Parent and child may have been deleted together, of which the cache knows only half.
    let live = session
        .cluster
        .served::<Raw<SpecialResource>>()
        .get_metadata(&parent.key().name)
        .await?
        .metadata;
    if live.deletion_timestamp.is_some()
        || (&live.uid, live.generation) != (&parent.metadata.uid, parent.metadata.generation)
    {
        return Err(Error::Stale);
    }
    let (resource, _) = parent.read();
    let (mut faults, mut outcome) = (Vec::new(), Ok(()));
    for dependency in missing(&stored).iter().filter(is_absent) {
        let created = match missing_dependency(&resource, dependency) {
            Ok(child) => create(session, &child).await,
            Err(cause) => Err(Error::Refused(cause)),
        };
        if let Err(Error::Refused(cause)) = &created {
            faults.push(format!("cannot create the SpecialResource {}: {cause}", dependency.name));
        }
        outcome = outcome.and(created);
    }
    let tiding = Tiding::new("DependencyNotCreated", faults.join("; "), true);
    session.releases.announce(session, &parent.metadata, Vec::from_iter(tiding), told);
    outcome
}

async fn create(session: &Session, child: &SpecialResource) -> Result<()> {
    let child =
        serde_json::from_value(json!(child)).map_err(|error| Error::Failed(error.to_string()))?;
    session.releases.objects.create(&session.cluster, &child).await
}

/// None are missing of a release that is not being worked on.
pub fn missing(release: &Release) -> &[MissingDependency] {
    let status = release.status.as_ref().filter(|status| {
        is_current(release.metadata.as_ref(), status.observed_generation)
            && !matches!(status.phase(), Phase::Unmanaged | Phase::Removed)
    });
    status.map_or(&[], |status| &status.missing_dependencies)
}
