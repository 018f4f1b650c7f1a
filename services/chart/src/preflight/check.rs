//! The verdict on one release. Scripts match on the reasons, so they are the special resource
//! operator's to the letter.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rackwright_mesh::status::bounded;
use rackwright_proto::chart::v1::{Finding, PreflightSpec, Verdict};

use super::Candidate;
use crate::Tools;
use crate::cluster::{items, text};
use crate::desired::{Desired, Wanted};
use crate::images::{Driver, OpenShift, PodAccess, Unreadable, is_same_kernel};
use crate::platform::survey_without_toolkit;
use crate::render::{Kernel, Os, Subject};
use crate::source::Chart;

pub const NOT_STARTED: &str = "Verification has not started yet";
const NO_DRIVER: &str = "Verification successful, no driver-container present in the recipe";
const ALL_BUILT: &str =
    "Verification successful, all driver-containers have paired BuildConfigs in the recipe";
const ALL_PRESENT: &str =
    "Verification successful, all driver-containers for the next kernel version are present";
const KERNEL_AFFINE: &str = "specialresource.openshift.io/kernel-affine";
const NO_CLUSTER: &str = "the chart service has no cluster";

/// What the nodes are going to run.
#[derive(Clone, Default, PartialEq)]
pub struct Target {
    pub kernel: String,
    /// `None` if each release's nodes keep theirs.
    pub os: Option<Os>,
    pub update: Option<OpenShift>,
    pub debug: bool,
}

/// The error is for a status.
pub async fn resolve(tools: Option<&Tools>, spec: &PreflightSpec) -> Result<Target, String> {
    let target = read_target(tools.ok_or(NO_CLUSTER)?, spec).await;
    target.map_err(|error| bounded(format!("{error:#}")))
}

async fn read_target(tools: &Tools, spec: &PreflightSpec) -> Result<Target> {
    let debug = spec.debug;
    if spec.update_image.is_empty() {
        let os = Some(&spec.operating_system).filter(|it| !it.is_empty());
        let os = os.map(|it| Os::parse(it)).transpose()?;
        return Ok(Target { kernel: spec.kernel_version.clone(), os, update: None, debug });
    }
    let update = tools.images.openshift(&spec.update_image).await?;
    let os = Os::parse(&format!("rhel{}", update.toolkit.os_version));
    let os = Os {
        openshift: update.version.split('.').take(2).collect::<Vec<_>>().join("."),
        ..os.context("the driver toolkit has an unusable RHEL_VERSION")?
    };
    Ok(Target { kernel: update.toolkit.kernel.clone(), os: Some(os), update: Some(update), debug })
}

/// The finding has no time yet.
pub async fn check(tools: &Tools, target: &Target, candidate: &Candidate) -> Finding {
    let release = candidate.subject.name.clone();
    match judge(tools, target, candidate).await {
        Ok(reason) => Finding { release, ..finding(Verdict::Ready, reason.into(), String::new()) },
        Err(finding) => Finding { release, ..finding },
    }
}

async fn judge(tools: &Tools, target: &Target, it: &Candidate) -> Result<&'static str, Finding> {
    let failed = |action, error: anyhow::Error| {
        let reason = format!("Failed to {action} for CR {}", it.subject.name);
        finding(Verdict::Error, reason, format!("{error:#}"))
    };
    let chart = tools.sources.load(&it.chart).await;
    let chart = chart.map_err(|error| failed("load helm chart", error))?;
    let desired = render(tools, target, it, &chart).await;
    let (desired, can_build) = desired.map_err(|error| failed("process full chart", error))?;

    let (drivers, success) = prebuilt_drivers(&desired, can_build);
    for driver in drivers {
        let name = written_name(driver);
        let Some((image, pod)) = image_of(driver) else {
            let reason = format!("invalid daemonset {name}, no container  data present");
            return Err(finding(Verdict::Error, reason, String::new()));
        };
        let found = tools.images.driver(image, &pod).await;
        if let Some((reason, detail)) = objection(image, found, &target.kernel) {
            return Err(finding(Verdict::NotReady, format!("DaemonSet {name}, {reason}"), detail));
        }
    }
    Ok(success)
}

/// Also tells whether the cluster runs BuildConfigs.
async fn render(
    tools: &Tools,
    target: &Target,
    it: &Candidate,
    chart: &Chart,
) -> Result<(Desired, bool)> {
    let mut platform = survey_without_toolkit(&tools.client, &it.subject.namespace).await?;
    if let Some(update) = &target.update {
        platform.cluster_version = update.version.clone();
        platform.toolkit = Some(update.toolkit.clone());
    }
    let os = target.os.as_ref().unwrap_or(&it.os).clone();
    let kernel = Kernel { version: target.kernel.clone(), os };
    let subject = Subject { debug: target.debug, ..it.subject.clone() };
    Ok((
        tools.renderer.preview(&subject, chart, &platform, &[kernel]).await?,
        platform.is_openshift,
    ))
}

/// The drivers that no BuildConfig makes, and the reason to give if all their images are there.
pub fn prebuilt_drivers(desired: &Desired, can_build: bool) -> (Vec<&Wanted>, &'static str) {
    let builds = desired.objects().filter(|it| can_build && it.id.kind.kind == "BuildConfig");
    let vendors: Vec<_> = builds.map(|it| &it.vendor).collect();
    let mut seen = BTreeSet::new();
    let drivers: Vec<_> = desired
        .objects()
        .filter(|it| it.is_driver && seen.insert(&it.id))
        .filter(|it| it.vendor.is_none() || !vendors.contains(&&it.vendor))
        .map(AsRef::as_ref)
        .collect();
    let success = match (drivers.is_empty(), vendors.is_empty()) {
        (false, _) => ALL_PRESENT,
        (true, false) => ALL_BUILT,
        (true, true) => NO_DRIVER,
    };
    (drivers, success)
}

/// As the chart has it, without the suffix that stands for a kernel.
fn written_name(driver: &Wanted) -> &str {
    let name = &driver.id.name;
    let is_affine = driver.body["metadata"]["annotations"][KERNEL_AFFINE] == "true";
    name.rsplit_once('-').filter(|_| is_affine).map_or(name, |(name, _)| name)
}

pub fn image_of(driver: &Wanted) -> Option<(&str, PodAccess)> {
    let pod = &driver.body["spec"]["template"]["spec"];
    let secrets = items(&pod["imagePullSecrets"]).iter().map(|it| text(&it["name"]).into());
    let access = PodAccess {
        namespace: driver.id.namespace.clone(),
        pull_secrets: secrets.collect(),
        service_account: pod["serviceAccountName"]
            .as_str()
            .unwrap_or(text(&pod["serviceAccount"]))
            .into(),
    };
    Some((text(&items(&pod["containers"]).first()?["image"]), access))
}

/// A reason and its detail, unless the image is for the kernel.
pub fn objection(
    image: &str,
    found: Result<Driver, Unreadable>,
    kernel: &str,
) -> Option<(String, String)> {
    let fits = |it: &String| is_same_kernel(it, kernel);
    Some(match found {
        Ok(Driver::Toolkit(it)) if fits(&it.kernel) || fits(&it.rt_kernel) => return None,
        Ok(Driver::Modules(kernels)) if kernels.iter().any(fits) => return None,
        Ok(Driver::Toolkit(it)) => (
            format!(
                "image kernel version {} different from upgrade kernel version {kernel}",
                it.kernel
            ),
            format!("the image is {image}"),
        ),
        Ok(Driver::Modules(kernels)) => (
            format!("image {image} does not contain DTK data on any layer"),
            if kernels.is_empty() {
                format!("it has neither a complete toolkit file nor lib/modules/{kernel}")
            } else {
                format!("it has modules only for {}", Vec::from_iter(kernels).join(", "))
            },
        ),
        Err(Unreadable { layer: Some(layer), cause }) => {
            (format!("image {image}, layer {layer} is inaccessible"), format!("{cause:#}"))
        }
        Err(Unreadable { layer: None, cause }) => {
            (format!("image {image} inaccessible or does not exists"), format!("{cause:#}"))
        }
    })
}

fn finding(verdict: Verdict, reason: String, detail: String) -> Finding {
    let (reason, detail) = (bounded(reason), bounded(detail));
    Finding { verdict: verdict.into(), reason, detail, ..Finding::default() }
}
