//! Kernels, and the operating systems that they come with.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use super::pattern;
use crate::cluster::NodeSight;

const OS_RELEASE: &str = "feature.node.kubernetes.io/system-os_release";

/// How an image's name begins, and the ID in its os-release file. For any other, that is the first
/// word, as with Ubuntu, Debian, Rocky, AlmaLinux, CentOS, Fedora, Flatcar and Talos.
const IDS: [(&str, &str); 12] = [
    ("Red Hat Enterprise Linux", "rhel"),
    ("SUSE Linux Enterprise Micro", "sle-micro"),
    ("SUSE Linux Enterprise", "sles"),
    ("SUSE Linux Micro", "sl-micro"),
    ("openSUSE Leap", "opensuse-leap"),
    ("openSUSE MicroOS", "opensuse-microos"),
    ("Amazon Linux", "amzn"),
    ("Oracle Linux", "ol"),
    ("Container-Optimized OS", "cos"),
    ("VMware Photon", "photon"),
    ("Microsoft Azure Linux", "azurelinux"),
    ("CBL-Mariner", "mariner"),
];
/// Their os-release has one number, though the image's name may have more.
const WITHOUT_MINOR: [&str; 4] = ["amzn", "centos", "debian", "fedora"];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel {
    pub version: String,
    pub os: Os,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Os {
    /// Such as `rhel8`.
    pub major: String,
    /// Such as `rhel8.4`.
    pub major_minor: String,
    /// Such as `8.4`.
    pub decimal: String,
    /// Such as `4.10`, if the node's image tells.
    pub openshift: String,
}

impl Kernel {
    /// `4.18.0-305` of `4.18.0-305.40.2.el8_4.x86_64`.
    pub(super) fn patch_version(&self) -> String {
        match self.version.split_once('-') {
            Some((base, build)) => format!("{base}-{}", build.split('.').next().unwrap_or(build)),
            None => self.version.split('.').take(3).collect::<Vec<_>>().join("."),
        }
    }

    /// What the names of its objects end with. The special resource operator has the same, so its
    /// objects are taken over.
    pub(super) fn name_suffix(&self) -> String {
        let text = format!("{}-{}", self.os.decimal, self.version.replace('_', "-"));
        let fnv1a = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!("{:x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, fnv1a))
    }
}

impl Os {
    /// Cheap, since it is asked of every node often.
    pub fn of(node: &NodeSight) -> Self {
        // The labels of a CoreOS node give the version of OpenShift, and not that of RHEL.
        Self::of_coreos(&node.os_image)
            .or_else(|| Self::of_labels(node))
            .unwrap_or_else(|| Self::of_image(&node.os_image))
    }

    /// Reads such as `ubuntu24.04`.
    pub fn parse(text: &str) -> Result<Self> {
        static FORM: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^([a-z][a-z_-]*)([0-9]+)(?:\.([0-9]+))?$"));
        let found = FORM.captures(text).with_context(|| {
            format!("{text:?} is not an operating system such as rhel9.4, ubuntu24.04 or debian12")
        })?;
        Ok(Self::new(group(&found, 1), group(&found, 2), group(&found, 3)))
    }

    fn new(id: &str, major: &str, minor: &str) -> Self {
        let decimal = if minor.is_empty() { major.to_owned() } else { format!("{major}.{minor}") };
        Self {
            major: format!("{id}{major}"),
            major_minor: format!("{id}{decimal}"),
            decimal,
            openshift: String::new(),
        }
    }

    fn of_coreos(image: &str) -> Option<Self> {
        // 410.84.202201102104-0 is OpenShift 4.10 on RHEL 8.4.
        static BUILD: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^| )4([0-9]{1,2})\.([0-9])([0-9]{1,2})\.[0-9]{8}"));
        if let Some(found) = BUILD.captures(image) {
            let os = Self::new("rhel", group(&found, 2), group(&found, 3));
            return Some(Self { openshift: format!("4.{}", group(&found, 1)), ..os });
        }
        // Since OpenShift 4.19 it is as in 9.6.20250523-0.
        image.starts_with("Red Hat Enterprise Linux CoreOS").then(|| Self::of_image(image))
    }

    fn of_labels(node: &NodeSight) -> Option<Self> {
        let label = |name| node.labels.get(&format!("{OS_RELEASE}.{name}")).map(String::as_str);
        let (id, major) = (label("ID")?, label("VERSION_ID.major")?);
        Some(Self::new(id, major, label("VERSION_ID.minor").unwrap_or_default()))
    }

    fn of_image(image: &str) -> Self {
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"[ (]v?([0-9]+)(?:(?:\.| SP)([0-9]+))?"));
        let id = match IDS.iter().find(|(name, _)| image.starts_with(name)) {
            Some((_, id)) => (*id).to_owned(),
            None => image.split([' ', '/']).next().unwrap_or_default().to_lowercase(),
        };
        let Some(found) = VERSION.captures(image) else { return Self::new(&id, "", "") };
        let minor = if WITHOUT_MINOR.contains(&id.as_str()) { "" } else { group(&found, 2) };
        Self::new(&id, group(&found, 1), minor)
    }
}

fn group<'a>(found: &Captures<'a>, number: usize) -> &'a str {
    found.get(number).map_or("", |part| part.as_str())
}

/// A kernel version as the value of a label, as Node Feature Discovery writes it.
pub fn kernel_label(version: &str) -> String {
    const MARKS: [char; 3] = ['-', '_', '.'];
    let label = version.replace(|c: char| !c.is_ascii_alphanumeric() && !MARKS.contains(&c), "_");
    label.trim_matches(MARKS).to_owned()
}
