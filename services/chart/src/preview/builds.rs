//! Whether a driver's image is for a kernel, by the preflight's check.

use std::collections::{BTreeMap, BTreeSet};

use futures::{FutureExt, StreamExt, stream};
use serde_json::Value;

use crate::desired::{Desired, ObjectId, Wanted};
use crate::images::{Driver, Images, Unreadable};
use crate::preflight::{image_of, objection, prebuilt_drivers};

const IMAGES_AT_ONCE: usize = 4;

/// A driver, and a kernel that it would start on.
pub type Build = (ObjectId, String);

#[derive(Debug, PartialEq)]
pub enum Doubt {
    /// There is no such build.
    Problem(String),
    /// Nothing is proved either way.
    Note(String),
}

/// Leaves out those that are sound, and those that are paired with a BuildConfig.
pub async fn check(
    images: &Images,
    desired: &Desired,
    can_build: bool,
    builds: BTreeSet<Build>,
) -> BTreeMap<Build, Doubt> {
    let (prebuilt, _) = prebuilt_drivers(desired, can_build);
    let mut checks = Vec::new();
    for build in builds {
        let driver = prebuilt.iter().find(|it| it.id == build.0);
        let Some((image, pod)) = driver.and_then(|it| image_of(it)) else { continue };
        let check = async move {
            let doubt = doubt(image, images.driver(image, &pod).await, &build.1)?;
            let note = |maker: &Wanted| {
                Doubt::Note(format!("{image} is not ready, and {} may build it", maker.id))
            };
            let maker = desired.objects().find(|it| may_build(it, image, can_build));
            Some((build, maker.map_or(doubt, |it| note(it))))
        };
        checks.push(check.boxed());
    }
    let doubts: Vec<_> = stream::iter(checks).buffer_unordered(IMAGES_AT_ONCE).collect().await;
    doubts.into_iter().flatten().collect()
}

/// Whether it runs to an end, and names the image other than as one to start from.
fn may_build(object: &Wanted, image: &str, can_build: bool) -> bool {
    // An image stream's tag has no registry, and a builder may reach one by another name.
    let name = image.rsplit_once('/').map_or(image, |(_, name)| name);
    let (kind, spec) = (&object.id.kind, &object.body["spec"]);
    match (kind.group(), kind.kind.as_str()) {
        ("build.openshift.io", "BuildConfig") => can_build && mentions(&spec["output"], name),
        ("batch", "Job") | ("", "Pod") => mentions(spec, name),
        _ => false,
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    let is_break = |it: char| !(it.is_ascii_alphanumeric() || "._-:@".contains(it));
    match value {
        Value::String(text) => text.split(is_break).any(|word| word == name),
        Value::Array(items) => items.iter().any(|it| mentions(it, name)),
        Value::Object(map) => map.iter().any(|(key, it)| key != "image" && mentions(it, name)),
        _ => false,
    }
}

pub fn doubt(image: &str, found: Result<Driver, Unreadable>, kernel: &str) -> Option<Doubt> {
    let is_proof = match &found {
        Ok(Driver::Toolkit(_)) => true,
        // An image without any module may build them as it starts.
        Ok(Driver::Modules(kernels)) => !kernels.is_empty(),
        Err(unreadable) => unreadable.is_absent(),
    };
    let (reason, detail) = objection(image, found, kernel)?;
    Some(match is_proof {
        true => Doubt::Problem(format!("no driver build for kernel {kernel}: {reason} ({detail})")),
        false => Doubt::Note(format!("cannot tell if {image} is for kernel {kernel}: {detail}")),
    })
}
