//! One rendering of a whole chart: a run of helm for each stage and variant.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::cache::Outputs;
use super::dress::KERNEL_AFFINE;
use super::helm::{PARALLEL_RUNS, Request};
use super::layout::{Layout, mentions_api_versions};
use super::manifest::{self, Manifest};
use super::order::{Step, arrange};
use super::values::Values;
use super::{Kernel, Renderer, Subject};
use crate::platform::Platform;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Release,
    Module,
}

/// A kernel of a release, or a toolkit image of a module.
pub struct Variant {
    pub name: String,
    pub kernel: Kernel,
    pub values: Values,
}

pub struct Job<'a> {
    pub renderer: &'a Renderer,
    pub mode: Mode,
    pub subject: &'a Subject,
    pub layout: Layout<'a>,
    pub platform: &'a Platform,
    pub variants: &'a [Variant],
    /// Every output that was used, cached or new.
    pub outputs: Mutex<Outputs>,
}

/// A stage as helm rendered it.
pub struct Draft<'a> {
    /// Empty for the unnumbered templates.
    pub state: &'a str,
    pub is_per_variant: bool,
    pub lanes: Vec<(&'a Variant, Vec<(Step, Manifest)>)>,
}

impl<'a> Job<'a> {
    pub async fn drafts(&self) -> Result<Vec<Draft<'a>>> {
        let mut states = self.layout.states.clone();
        states.extend((self.mode == Mode::Release).then_some(""));
        in_order(states.into_iter().map(|state| self.draft(state)).collect()).await
    }

    async fn draft(&self, state: &'a str) -> Result<Draft<'a>> {
        let mut draft = Draft { state, is_per_variant: self.mode == Mode::Module, lanes: vec![] };
        let Some((first, others)) = self.variants.split_first() else { return Ok(draft) };
        if state.is_empty() && !self.layout.has_rest() {
            draft.lanes.push((first, Vec::new()));
            return Ok(draft);
        }
        let manifests = self.lane(state, first).await?;
        // The annotation may also come from a helper or a subchart, where the text does not show it.
        draft.is_per_variant |= manifests.iter().any(|(_, it)| it.has_flag(KERNEL_AFFINE))
            || self.templates(state).iter().any(|it| self.layout.mentions_affinity(it));
        draft.lanes.push((first, manifests));
        if draft.is_per_variant {
            let lanes = in_order(others.iter().map(|it| self.lane(state, it)).collect()).await?;
            draft.lanes.extend(others.iter().zip(lanes));
        }
        Ok(draft)
    }

    fn templates(&self, state: &'a str) -> Vec<&'a str> {
        match (self.mode, state) {
            (_, "") => self.layout.unnumbered.clone(),
            (Mode::Release, _) => vec![state],
            (Mode::Module, _) => [&[state], self.layout.unnumbered.as_slice()].concat(),
        }
    }

    async fn lane(&self, state: &'a str, variant: &Variant) -> Result<Vec<(Step, Manifest)>> {
        let output = self.output(state, variant).await.with_context(|| {
            let what = if state.is_empty() { "the unnumbered templates" } else { state };
            format!("cannot render {what} for {}", variant.name)
        })?;
        Ok(arrange(manifest::parse(&output)?))
    }

    async fn output(&self, state: &'a str, variant: &Variant) -> Result<Arc<str>> {
        let Self { renderer, subject, layout, platform, .. } = self;
        let Values { tree, injected } = &variant.values;
        // Otherwise each CRD that anyone installs would have every chart rendered anew.
        let reads_api_versions =
            layout.traits.reads_api_versions || mentions_api_versions(&tree.to_string());
        let request = Request {
            release: &subject.name,
            namespace: &subject.namespace,
            kube_version: &platform.kube_version,
            api_versions: if reads_api_versions { &platform.api_versions } else { &[] },
            includes_crds: layout.states.first().is_none_or(|first| *first == state),
            checks_schema: !layout.traits.has_outward_schema,
            values: tree,
        };
        let templates = self.templates(state);
        let inputs = serde_json::to_vec(&(&layout.chart.digest, &templates, &request))?;
        let key = hex::encode(digest(&SHA256, &inputs));
        let output = match renderer.cache.get(&subject.id, &key) {
            Some(output) => output,
            None => {
                renderer.helm.template(&request, || layout.pack(&templates, injected)).await?.into()
            }
        };
        self.outputs.lock().insert(key, output.clone());
        Ok(output)
    }
}

/// Several at once, yet the error is always that of the first to fail in the list.
async fn in_order<T>(tasks: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(tasks).buffered(PARALLEL_RUNS).try_collect().await
}
