//! Choosing resources by namespace, name and label.

use rackwright_mesh::status;
use rackwright_proto::Selector;
use rackwright_proto::meta::v1::Metadata;
use tonic::Status;

/// Empty parts match everything.
pub struct Filter {
    namespace: String,
    name: String,
    selector: Selector,
}

impl Filter {
    pub fn new(namespace: &str, name: &str, selector: &str) -> Result<Self, Status> {
        let selector =
            selector.parse().map_err(|cause| status::invalid("label_selector", cause))?;
        Ok(Self { namespace: namespace.into(), name: name.into(), selector })
    }

    pub fn matches(&self, metadata: &Metadata) -> bool {
        self.matches_key(&metadata.namespace, &metadata.name)
            && self.selector.matches(|label| metadata.labels.get(label).map(String::as_str))
    }

    pub(crate) fn matches_key(&self, namespace: &str, name: &str) -> bool {
        (self.namespace.is_empty() || self.namespace == namespace)
            && (self.name.is_empty() || self.name == name)
    }
}
