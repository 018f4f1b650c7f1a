//! The manifests that `check`, `apply` and `delete` are given.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use rackwright_manifests::{Document, Errors, Manifest, Options};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Key;
use rackwright_store::api::Filter;

use crate::client::{Namespace, Selector};
use crate::output::{self, Failures};

#[derive(clap::Args)]
pub struct Files {
    /// A manifest, a directory of them, or - for standard input; may be repeated
    #[arg(short, long, env = "RACKWRIGHT_FILENAME", value_name = "FILE")]
    pub filename: Vec<PathBuf>,

    /// Read subdirectories too
    #[arg(short = 'R', long, env = "RACKWRIGHT_RECURSIVE", value_parser = BoolishValueParser::new())]
    recursive: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The objects must pass admission.
    Create,
    /// They need only be readable.
    Identify,
}

impl Files {
    /// The objects that the selector picks, each once and in order.
    pub fn read(
        &self,
        namespace: &Namespace,
        selector: &Selector,
        purpose: Purpose,
    ) -> Result<Vec<Document>> {
        let filter = Filter::new("", "", selector.text())
            .map_err(|refusal| anyhow::anyhow!("{}", refusal.message()))?;
        let mut documents = self.read_paths(&self.filename, namespace, purpose)?;
        if let Some(wanted) = &namespace.namespace {
            let strays = documents.iter().filter(|document| {
                document.manifest != Manifest::NotHandled
                    && !["", wanted].contains(&&*document.object.namespace)
            });
            let complaint = format!("metadata.namespace: is not {wanted:?}, as --namespace says");
            strays.map(|stray| about(stray, &complaint)).collect::<Failures>().into_result()?;
        }
        documents = last_of_each(documents);
        documents.retain(|document| labels(document).is_none_or(|labels| filter.matches(&labels)));
        anyhow::ensure!(!documents.is_empty(), "no object matches the selector");
        Ok(documents)
    }

    pub fn read_paths(
        &self,
        paths: &[PathBuf],
        namespace: &Namespace,
        purpose: Purpose,
    ) -> Result<Vec<Document>> {
        let options = Options {
            recursive: self.recursive,
            namespace: namespace.name().into(),
            admit: purpose == Purpose::Create,
        };
        rackwright_manifests::read(paths, &options)
            .map_err(|Errors(errors)| errors.into_iter().collect::<Failures>().into())
    }
}

/// kubectl would apply each copy in turn. Here that could start work which the next copy undoes.
fn last_of_each(documents: Vec<Document>) -> Vec<Document> {
    let (mut kept, mut places) = (Vec::new(), HashMap::new());
    for document in documents {
        let identity = (document.object.kind.clone(), key(&document));
        let place = *places.entry(identity).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push(document),
            Some(earlier) => {
                if earlier.manifest != document.manifest {
                    let Document { file, line, .. } = &*earlier;
                    warn(&document, format!("replaces the different one at {file}:{line}"));
                }
                *earlier = document;
            }
        }
    }
    kept
}

fn labels(document: &Document) -> Option<Metadata> {
    let labels = match &document.manifest {
        Manifest::Host(host) => &host.metadata.labels,
        Manifest::HardwareData(data) => &data.metadata.labels,
        Manifest::FirmwareSettings(settings) => &settings.metadata.labels,
        Manifest::FirmwareSchema(schema) => &schema.metadata.labels,
        Manifest::FirmwareComponents(components) => &components.metadata.labels,
        Manifest::UpdatePolicy(policy) => &policy.metadata.labels,
        Manifest::EventSubscription(subscription) => &subscription.metadata.labels,
        Manifest::DataImage(image) => &image.metadata.labels,
        Manifest::PreprovisioningImage(image) => &image.metadata.labels,
        Manifest::Secret(secret) => &secret.metadata.labels,
        Manifest::MaintenanceRequest(request) => &request.metadata.labels,
        Manifest::MaintenanceLimit(limit) => &limit.metadata.labels,
        Manifest::MaintenanceSelector(selector) => &selector.metadata.labels,
        Manifest::NodeMaintenance(maintenance) => &maintenance.metadata.labels,
        Manifest::MaintenancePolicy(policy) => &policy.metadata.labels,
        Manifest::Rollout(rollout) => &rollout.metadata.labels,
        Manifest::Sriov(object) => &object.metadata().labels,
        Manifest::Sro(object) => &object.metadata().labels,
        Manifest::Hci(object) => &object.metadata.labels,
        Manifest::NotHandled => return None,
    };
    Some(Metadata { labels: labels.clone().unwrap_or_default(), ..Metadata::default() })
}

pub fn key(document: &Document) -> Key {
    Key::new(&document.object.namespace, &document.object.name)
}

/// `message`, led by the place and name of the object, like the reader's own errors.
pub fn about(document: &Document, message: impl Display) -> String {
    format!("{}:{}: {}: {message}", document.file, document.line, document.object)
}

pub fn warn(document: &Document, message: impl Display) {
    output::note(format_args!("warning: {}", about(document, message)));
}

/// For the kinds that are a conversation with their author, held in the custom resource itself.
pub fn needs_gateway(document: &Document) -> String {
    about(
        document,
        "this kind works only through Kubernetes and the gateway; use kubectl, or `rackwright claim`",
    )
}

pub fn warn_from_bmc(document: &Document) {
    warn(document, "skipped, because schemas come from the BMCs");
}

pub fn warn_needs_builder(document: &Document) {
    warn(document, "skipped, because this kind exists only under Kubernetes; use kubectl");
}

pub fn warn_not_served(document: &Document) {
    warn(document, "skipped, because Rackwright does not serve this kind");
}
