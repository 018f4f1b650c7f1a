//! The calls that every service has for each of its kinds.

use futures::stream::BoxStream;
use rackwright_proto::Named;
use rackwright_proto::meta::v1::{Change, Cursor, Metadata};
use rackwright_store::Key;

use crate::channel::Channel;
use crate::error::Result;
use crate::session::mirrored;

pub type Changes<M> = BoxStream<'static, Result<(Change, Option<M>, Option<Cursor>)>>;

pub trait Readable: Named {
    fn get(service: &Channel, key: &Key) -> impl Future<Output = Result<Option<Self>>> + Send;
    fn watch(service: &Channel) -> impl Future<Output = Result<Changes<Self>>> + Send;
}

pub trait Writable: Readable {
    /// Returns the resource as stored.
    fn apply(self, service: &Channel) -> impl Future<Output = Result<Self>> + Send;
    fn delete(service: &Channel, metadata: &Metadata) -> impl Future<Output = Result<()>> + Send;
}

/// Implements [`Readable`] for a kind, and with the last two calls [`Writable`].
macro_rules! verbs {
    ($kind:ty, $field:ident, $client:ident, $get:ident($Get:ident), $watch:ident($Watch:ident)
     $(, $apply:ident($Apply:ident), $delete:ident($Delete:ident))?) => {
        const _: () = {
            use futures::{StreamExt, TryStreamExt};
            use rackwright_store::Key;
            use $crate::channel::Channel;
            use $crate::error::{Result, found};
            use $crate::verbs::{Changes, Readable};

            impl Readable for $kind {
                async fn get(service: &Channel, key: &Key) -> Result<Option<Self>> {
                    let Key { namespace, name } = key.clone();
                    let reply = $client::new(service.clone()).$get($Get { namespace, name }).await;
                    Ok(found(reply)?.and_then(|reply| reply.$field))
                }

                async fn watch(service: &Channel) -> Result<Changes<Self>> {
                    let stream = $client::new(service.clone()).$watch($Watch::default()).await?.into_inner();
                    Ok(stream.map_ok(|it| (it.change(), it.$field, it.cursor)).err_into().boxed())
                }
            }

            $(use rackwright_proto::meta::v1::Metadata;

            impl $crate::verbs::Writable for $kind {
                async fn apply(self, service: &Channel) -> Result<Self> {
                    let request = $Apply { $field: Some(self), validate_only: false };
                    let reply = $client::new(service.clone()).$apply(request).await?;
                    Ok(reply.into_inner().$field.unwrap_or_default())
                }

                async fn delete(service: &Channel, metadata: &Metadata) -> Result<()> {
                    let Metadata { namespace, name, uid, origin, .. } = metadata.clone();
                    let request = $Delete { namespace, name, uid, origin, forget: false };
                    found($client::new(service.clone()).$delete(request).await).map(drop)
                }
            })?
        };
    };
}
pub(crate) use verbs;

/// Deletes a resource, if it comes from Kubernetes.
pub async fn withdraw<M: Writable>(service: &Channel, held: Option<&M>) -> Result<()> {
    match held.and_then(mirrored) {
        Some(metadata) => M::delete(service, metadata).await,
        None => Ok(()),
    }
}
