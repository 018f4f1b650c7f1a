//! From a chart and what is known of the cluster to the objects that are wanted.
//!
//! ```text
//! layout, values -> job -> cache or helm -> manifest -> order -> assemble, dress -> Desired
//! ```

mod assemble;
mod cache;
mod debug;
mod dress;
mod edition;
mod helm;
mod job;
mod layout;
mod manifest;
mod order;
mod os;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rackwright_store::Store;
use regex::Regex;
use serde_json::Value;

use self::cache::{Cache, Outputs};
use self::dress::Dress;
use self::helm::Helm;
use self::job::{Job, Mode, Variant};
use self::layout::Layout;
pub use self::os::{Kernel, Os, kernel_label};
use crate::Options;
use crate::desired::{Desired, MODULE_OWNED_LABEL, OWNED_LABEL};
use crate::images::OpenShift;
use crate::platform::Platform;
use crate::source::Chart;

/// The release or module that a chart is rendered for.
#[derive(Clone, Default, PartialEq)]
pub struct Subject {
    /// Such as `release/simple-kmod`.
    pub id: String,
    pub name: String,
    pub namespace: String,
    /// An object, whose fragments are not expanded yet.
    pub values: Value,
    /// The whole custom resource, likewise.
    pub document: Value,
    pub node_selector: BTreeMap<String, String>,
    pub debug: bool,
}

/// Keeps helm's output in the store, so that neither a restart nor a template that draws random
/// values changes a settled object.
pub struct Renderer {
    helm: Helm,
    cache: Cache,
}

impl Renderer {
    pub async fn open(options: &Options, store: &Store) -> Result<Self> {
        let helm = Helm::new(options.helm.clone(), options.render_timeout);
        if let Err(error) = helm.locate() {
            tracing::warn!(%error, "no chart can be rendered");
        }
        Ok(Self { helm, cache: Cache::open(store).await? })
    }

    /// `kernels` is sorted and not empty, and its first serves the stages that are the same for all.
    /// When it succeeds, the subject's other cached output is dropped.
    pub async fn release(
        &self,
        subject: &Subject,
        chart: &Chart,
        platform: &Platform,
        kernels: &[Kernel],
    ) -> Result<Desired> {
        let variants = kernel_variants(subject, platform, kernels)?;
        let (desired, outputs) =
            self.render(Mode::Release, subject, chart, platform, &variants).await?;
        self.cache.replace(&subject.id, outputs).await?;
        Ok(desired)
    }

    /// Like [`Self::release`] but stores nothing.
    pub async fn preview(
        &self,
        subject: &Subject,
        chart: &Chart,
        platform: &Platform,
        kernels: &[Kernel],
    ) -> Result<Desired> {
        let variants = kernel_variants(subject, platform, kernels)?;
        Ok(self.render(Mode::Release, subject, chart, platform, &variants).await?.0)
    }

    /// `versions` is sorted by toolkit image, and each stage has a lane for each.
    pub async fn module(
        &self,
        subject: &Subject,
        chart: &Chart,
        platform: &Platform,
        versions: &[OpenShift],
    ) -> Result<Desired> {
        let variants: Vec<_> = versions.iter().map(|it| toolkit_variant(subject, it)).collect();
        let (desired, outputs) =
            self.render(Mode::Module, subject, chart, platform, &variants).await?;
        self.cache.replace(&subject.id, outputs).await?;
        Ok(desired)
    }

    /// Drops all that is cached for a subject.
    pub async fn forget(&self, subject_id: &str) -> Result<()> {
        self.cache.replace(subject_id, Outputs::new()).await
    }

    async fn render(
        &self,
        mode: Mode,
        subject: &Subject,
        chart: &Chart,
        platform: &Platform,
        variants: &[Variant],
    ) -> Result<(Desired, Outputs)> {
        let (layout, outputs) = (Layout::of(chart)?, Outputs::new().into());
        let job = Job { renderer: self, mode, subject, layout, platform, variants, outputs };
        let drafts = job.drafts().await?;
        let owned_label = match mode {
            Mode::Release => OWNED_LABEL,
            Mode::Module => MODULE_OWNED_LABEL,
        };
        let dress = Dress { subject, owned_label, proxy: &platform.proxy };
        let edition = edition::edition(subject, chart, platform);
        let desired = Desired { edition, ..assemble::assemble(drafts, &dress, mode)? };
        if subject.debug {
            debug::log(subject, variants, &desired);
        }
        Ok((desired, job.outputs.into_inner()))
    }
}

fn kernel_variants(
    subject: &Subject,
    platform: &Platform,
    kernels: &[Kernel],
) -> Result<Vec<Variant>> {
    ensure!(!kernels.is_empty(), "there is no kernel to render for");
    // Objects find their nodes by the kernel alone, so a second set would load a driver twice.
    let mut kernels: Vec<_> = kernels.iter().collect();
    kernels.dedup_by(|a, b| a.version == b.version);
    let variant = |&kernel: &&Kernel| {
        let values = values::of_release(subject, platform, &kernels, kernel)?;
        Ok(Variant { name: kernel.version.clone(), kernel: kernel.clone(), values })
    };
    kernels.iter().map(variant).collect()
}

fn toolkit_variant(subject: &Subject, version: &OpenShift) -> Variant {
    let toolkit = &version.toolkit;
    let os = Os { decimal: toolkit.os_version.clone(), ..Os::default() };
    Variant {
        name: toolkit.image.clone(),
        kernel: Kernel { version: toolkit.kernel.clone(), os },
        values: values::of_module(subject, version),
    }
}

fn pattern(literal: &'static str) -> Regex {
    Regex::new(literal).expect("the pattern is valid")
}
