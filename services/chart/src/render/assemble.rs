//! Joins the runs of a chart, so that each object is wanted in one form and one stage.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::dress::{Dress, KERNEL_AFFINE};
use super::job::{Draft, Mode};
use crate::desired::{Desired, Lane, ObjectId, Stage, Wanted};

/// Group, kind, namespace and name: two API versions show the same object.
type Identity = [String; 4];

fn identity(id: ObjectId) -> Identity {
    [id.kind.group().into(), id.kind.kind, id.namespace, id.name]
}

pub fn assemble(drafts: Vec<Draft>, dress: &Dress, mode: Mode) -> Result<Desired> {
    let mut earlier = HashSet::new();
    let stages = drafts.into_iter().map(|draft| stage(draft, dress, mode, &mut earlier));
    Ok(Desired { stages: stages.collect::<Result<_>>()?, ..Desired::default() })
}

fn stage(
    draft: Draft,
    dress: &Dress,
    mode: Mode,
    earlier: &mut HashSet<Identity>,
) -> Result<Stage> {
    let common = common(&draft, dress);
    let mut finished = HashMap::<Identity, Arc<Wanted>>::new();
    let mut lanes = Vec::new();
    for (variant, manifests) in draft.lanes {
        let (mut objects, mut in_lane) = (Vec::new(), HashSet::new());
        for (step, manifest) in manifests {
            let identity = identity(dress.id(&manifest, &variant.kernel));
            if earlier.contains(&identity) || !in_lane.insert(identity.clone()) {
                continue;
            }
            if let Some(shared) = finished.get(&identity) {
                objects.push(shared.clone());
                continue;
            }
            let is_specific = match mode {
                Mode::Release => manifest.has_flag(KERNEL_AFFINE),
                Mode::Module => !common.contains(&identity) && !manifest.is_from_crds(),
            };
            let name = if is_specific { variant.name.as_str() } else { "" };
            let wanted = Arc::new(dress.finish(step, manifest, &variant.kernel, name)?);
            finished.insert(identity, wanted.clone());
            objects.push(wanted);
        }
        let variant = if draft.is_per_variant { variant.name.clone() } else { String::new() };
        lanes.push(Lane { variant, objects });
    }
    earlier.extend(finished.into_keys());
    Ok(Stage { template: draft.state.into(), lanes })
}

/// What every lane has. A lane that is alone shares nothing, so that its own objects do not
/// change when a second one comes.
fn common(draft: &Draft, dress: &Dress) -> HashSet<Identity> {
    if draft.lanes.len() < 2 {
        return HashSet::new();
    }
    let lanes = draft.lanes.iter().map(|(variant, manifests)| {
        manifests.iter().map(|(_, it)| identity(dress.id(it, &variant.kernel))).collect()
    });
    lanes.reduce(|all: HashSet<_>, lane| &all & &lane).unwrap_or_default()
}
