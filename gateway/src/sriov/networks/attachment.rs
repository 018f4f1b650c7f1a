//! The writes to NetworkAttachmentDefinitions.

use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_manifests::sriov::keys::RESOURCE_NAME_ANNOTATION;
use rackwright_manifests::sriov::{NetworkAttachmentDefinition, attachment_from_proto};
use rackwright_proto::network::v1::Attachment;
use rackwright_store::Key;

use super::Session;
use crate::error::Result;
use crate::metrics::count_write;
use crate::patch::{delete_unchanged, post_params};

impl Session {
    /// Makes it, or replaces one whose spec or annotations differ.
    pub(super) async fn write_attachment(&self, attachment: &Attachment) -> Result<()> {
        let (cluster, mut wanted) = (&self.link.cluster, attachment_from_proto(attachment));
        let Some(found) = self.attachments.get(&key_of(attachment)) else {
            return self.attachments.create(cluster, &wanted).await;
        };
        if found.spec == wanted.spec && found.metadata.annotations == wanted.metadata.annotations {
            return Ok(());
        }
        let ObjectMeta { uid, resource_version, finalizers, .. } = found.metadata.clone();
        wanted.metadata = ObjectMeta { uid, resource_version, finalizers, ..wanted.metadata };
        count_write::<NetworkAttachmentDefinition>("update");
        let attachments = cluster.within::<NetworkAttachmentDefinition>(&attachment.namespace);
        let written = attachments.replace(&attachment.name, &post_params(), &wanted).await?;
        self.attachments.wrote(written);
        Ok(())
    }

    /// A network that was copied from another names that one's namespace, where an attachment of its
    /// name may be somebody else's. One that has no resource cannot be from a network.
    pub(super) async fn delete_attachment(&self, key: &Key) -> Result<()> {
        let found = self
            .attachments
            .get(key)
            .filter(|it| it.annotations().contains_key(RESOURCE_NAME_ANNOTATION));
        match found.filter(|it| it.metadata.deletion_timestamp.is_none()) {
            Some(found) => delete_unchanged(&self.link.cluster, &*found).await,
            None => Ok(()),
        }
    }
}

pub fn key_of(attachment: &Attachment) -> Key {
    Key::new(&attachment.namespace, &attachment.name)
}
