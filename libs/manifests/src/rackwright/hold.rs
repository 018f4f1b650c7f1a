//! The annotation by which an SR-IOV policy or a driver chart waits for a rollout.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::meta::v1::{Metadata, Origin};

use crate::Problem;
use crate::kubernetes::{annotation_path, is_subdomain, metadata_to_proto};

/// Names the rollout that releases an object's changes, node by node.
pub const ROLLOUT_ANNOTATION: &str = "rackwright.io/rollout";

/// Stands for the rollout of an annotation that cannot be read, so that the change is still held.
const UNREADABLE: &str = "unreadable-annotation";

/// A key that is this few typing errors from ours was meant to be ours.
const MOST_TYPOS: usize = 2;

/// The rollout that an object waits for, if any.
pub fn rollout_of(meta: &ObjectMeta) -> Result<Option<&str>, Problem> {
    let mut rollout = None;
    for (key, value) in meta.annotations.iter().flatten() {
        if key == ROLLOUT_ANNOTATION {
            if !is_subdomain(value) {
                return Err(Problem::new(annotation_path(key), "must be the name of a Rollout"));
            }
            rollout = Some(value.as_str());
        } else if strsim::osa_distance(&key.to_lowercase(), ROLLOUT_ANNOTATION) <= MOST_TYPOS {
            let message = format!("is not known; did you mean {ROLLOUT_ANNOTATION:?}?");
            return Err(Problem::new(annotation_path(key), message));
        }
    }
    Ok(rollout)
}

/// The API's metadata and `spec.rollout`, into which the annotation moves.
pub(crate) fn split_rollout(meta: &ObjectMeta, origin: Origin) -> (Metadata, String) {
    let mut metadata = metadata_to_proto(meta, origin);
    metadata.annotations.remove(ROLLOUT_ANNOTATION);
    (metadata, rollout_of(meta).unwrap_or(Some(UNREADABLE)).unwrap_or_default().into())
}

/// Undoes [`split_rollout`].
pub(crate) fn join_rollout(metadata: Option<&Metadata>, rollout: &str) -> Metadata {
    let mut metadata = metadata.cloned().unwrap_or_default();
    match rollout {
        "" => metadata.annotations.remove(ROLLOUT_ANNOTATION),
        name => metadata.annotations.insert(ROLLOUT_ANNOTATION.into(), name.into()),
    };
    metadata
}
