//! Whether a driver's image is for a kernel, by the preflight's check.

use std::collections::{BTreeMap, BTreeSet};

use futures::{FutureExt, StreamExt, stream};

use crate::desired::{Desired, ObjectId};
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

/// Leaves out those that are sound, and those that a BuildConfig would make.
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
            Some((build, doubt))
        };
        checks.push(check.boxed());
    }
    let doubts: Vec<_> = stream::iter(checks).buffer_unordered(IMAGES_AT_ONCE).collect().await;
    doubts.into_iter().flatten().collect()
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
