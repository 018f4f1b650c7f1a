//! `rackwright check`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use rackwright_manifests::metal3::{admit_host_update, admit_subscription_update};
use rackwright_manifests::sriov::{Review, admit_change, review};
use rackwright_manifests::{Document, Manifest, Problem};
use rackwright_rules::sriov::DEFAULT_NAMESPACE;

use super::files::{Files, Purpose, about, key};
use crate::client::{Namespace, Offline, Selector};
use crate::output::{self, Failures};

#[derive(clap::Args)]
#[command(mut_arg("filename", |option| option.required(true)))]
pub struct Check {
    #[command(flatten)]
    files: Files,

    /// The objects as they are stored, to check the rules for changing them; may be repeated
    #[arg(long, env = "RACKWRIGHT_AGAINST", value_name = "FILE")]
    against: Vec<PathBuf>,

    /// The operator namespace, outside which SR-IOV objects have no effect
    #[arg(long, env = "RACKWRIGHT_SRIOV_NAMESPACE", value_name = "NAMESPACE")]
    #[arg(default_value = DEFAULT_NAMESPACE)]
    sriov_namespace: String,

    #[command(flatten)]
    namespace: Namespace,

    #[command(flatten)]
    selector: Selector,

    #[command(flatten)]
    _offline: Offline,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let documents = self.files.read(&self.namespace, &self.selector, Purpose::Create)?;
        let Review { errors, warnings } = review(&documents, &self.sriov_namespace);
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        errors.into_iter().collect::<Failures>().into_result()?;
        if !self.against.is_empty() {
            let stored =
                self.files.read_paths(&self.against, &self.namespace, Purpose::Identify)?;
            check_changes(&stored, &documents)?;
        }
        documents.iter().try_for_each(|document| {
            let verdict = match document.manifest {
                Manifest::NotHandled => "not checked: Rackwright does not handle this kind",
                Manifest::PreprovisioningImage(_) => "valid, but exists only under Kubernetes",
                _ => "valid",
            };
            output::print(format!("{} {verdict}", document.object))
        })
    }
}

fn check_changes(stored: &[Document], documents: &[Document]) -> Result<()> {
    let identity = |document: &Document| (document.object.kind.clone(), key(document));
    let by_identity: HashMap<_, _> =
        stored.iter().map(|old| (identity(old), &old.manifest)).collect();
    let failures = documents.iter().flat_map(|new| {
        let problems = match &new.manifest {
            Manifest::Sriov(object) => Some(admit_change(stored, object)),
            manifest => {
                by_identity.get(&identity(new)).map(|old| problems_of_change(old, manifest))
            }
        };
        problems.into_iter().flatten().map(|problem| about(new, problem))
    });
    failures.collect::<Failures>().into_result()
}

fn problems_of_change(old: &Manifest, new: &Manifest) -> Vec<Problem> {
    match (old, new) {
        (Manifest::Host(old), Manifest::Host(new)) => admit_host_update(old, new),
        (Manifest::EventSubscription(old), Manifest::EventSubscription(new)) => {
            admit_subscription_update(old, new)
        }
        _ => Vec::new(),
    }
}
