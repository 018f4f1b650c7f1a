//! The gateway's calls to inventory.

use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::subscription_service_client::SubscriptionServiceClient;
use rackwright_proto::inventory::v1::{
    ApplyHostRequest, ApplySecretRequest, ApplySubscriptionRequest, DeleteHostRequest,
    DeleteSecretRequest, DeleteSubscriptionRequest, GetHostRequest, GetSecretRequest,
    GetSubscriptionRequest, Host, ListSecretsRequest, ReportSyncRequest, Secret, Subscription,
    WatchHostsRequest, WatchHostsResponse, WatchSubscriptionsRequest,
};
use rackwright_proto::meta::v1::{Change, Metadata, Origin};
use rackwright_store::Key;
use tonic::Streaming;

use crate::channel::Channel;
use crate::error::{Error, Result, found};
use crate::session::mirrored;
use crate::verbs::{Readable, verbs};

#[derive(Clone)]
pub struct Inventory {
    channel: Channel,
}

verbs! {
    Subscription, subscription, SubscriptionServiceClient,
    get_subscription(GetSubscriptionRequest), watch_subscriptions(WatchSubscriptionsRequest),
    apply_subscription(ApplySubscriptionRequest), delete_subscription(DeleteSubscriptionRequest)
}

/// What inventory held when a watch began.
pub struct Snapshot {
    pub store_id: String,
    /// Those from Kubernetes.
    pub hosts: Vec<Key>,
}

pub struct HostWatch(Streaming<WatchHostsResponse>);

impl HostWatch {
    /// The next host that changed, and whether it is there now and comes from Kubernetes.
    pub async fn next(&mut self) -> Result<(Key, bool)> {
        loop {
            if let Some(host) = self.message().await?.host
                && let Some(metadata) = &host.metadata
            {
                return Ok((Key::of(metadata), mirrored(&host).is_some()));
            }
        }
    }

    async fn message(&mut self) -> Result<WatchHostsResponse> {
        self.0.message().await?.ok_or_else(|| Error::Failed("the watch ended".into()))
    }
}

impl Inventory {
    pub fn new(channel: Channel) -> Self {
        Self { channel }
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.channel.clone())
    }

    fn secrets(&self) -> SecretServiceClient<Channel> {
        SecretServiceClient::new(self.channel.clone())
    }

    /// In every namespace, so that those of one which is no longer served are forgotten.
    pub async fn watch_hosts(&self) -> Result<(Snapshot, HostWatch)> {
        let request = WatchHostsRequest::default();
        let mut watch = HostWatch(self.hosts().watch_hosts(request).await?.into_inner());
        let mut hosts = Vec::new();
        loop {
            let message = watch.message().await?;
            if message.change() == Change::Synced {
                let store_id = message.cursor.unwrap_or_default().store_id;
                return Ok((Snapshot { store_id, hosts }, watch));
            }
            hosts.extend(message.host.as_ref().and_then(mirrored).map(Key::of));
        }
    }

    pub async fn report_sync(&self, store_id: &str) -> Result<()> {
        self.hosts().report_sync(ReportSyncRequest { store_id: store_id.into() }).await?;
        Ok(())
    }

    /// Returns the host as stored.
    pub async fn apply_host(&self, host: Host) -> Result<Host> {
        let request = ApplyHostRequest { host: Some(host), validate_only: false };
        Ok(self.hosts().apply_host(request).await?.into_inner().host.unwrap_or_default())
    }

    /// The UID of the Kubernetes object that inventory holds under `key`.
    pub async fn host_uid(&self, key: &Key) -> Result<Option<String>> {
        Ok(self.host_metadata(key).await?.map(|metadata| metadata.uid))
    }

    pub async fn host_metadata(&self, key: &Key) -> Result<Option<Metadata>> {
        Ok(self.host(key).await?.and_then(|host| host.metadata))
    }

    /// The host under `key`, if it comes from Kubernetes.
    pub async fn host(&self, key: &Key) -> Result<Option<Host>> {
        let Key { namespace, name } = key.clone();
        let reply = found(self.hosts().get_host(GetHostRequest { namespace, name }).await)?;
        Ok(reply.and_then(|reply| reply.host).filter(|host| mirrored(host).is_some()))
    }

    /// Drops the record, and touches no hardware.
    pub async fn forget_host(&self, key: &Key, uid: String) -> Result<()> {
        let Key { namespace, name } = key.clone();
        let origin = Origin::Kubernetes.into();
        let request = DeleteHostRequest { namespace, name, uid, origin, forget: true };
        found(self.hosts().delete_host(request).await).map(drop)
    }

    /// The secrets that come from Kubernetes.
    pub async fn secret_keys(&self) -> Result<Vec<Key>> {
        let mut request = ListSecretsRequest::default();
        let mut keys = Vec::new();
        loop {
            let page = self.secrets().list_secrets(request.clone()).await?.into_inner();
            keys.extend(page.secrets.iter().filter_map(mirrored).map(Key::of));
            if page.next_page_token.is_empty() {
                return Ok(keys);
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn apply_secret(&self, secret: Secret) -> Result<()> {
        let request = ApplySecretRequest { secret: Some(secret), validate_only: false };
        self.secrets().apply_secret(request).await?;
        Ok(())
    }

    /// That of the secret under `key`, if it comes from Kubernetes.
    pub async fn secret_metadata(&self, key: &Key) -> Result<Option<Metadata>> {
        let Key { namespace, name } = key.clone();
        let reply = found(self.secrets().get_secret(GetSecretRequest { namespace, name }).await)?;
        Ok(reply.and_then(|reply| mirrored(&reply.secret?).cloned()))
    }

    /// Drops the secret under `key`, if it comes from Kubernetes.
    pub async fn forget_secret(&self, key: &Key) -> Result<()> {
        if let Some(Metadata { namespace, name, uid, origin, .. }) =
            self.secret_metadata(key).await?
        {
            let request = DeleteSecretRequest { namespace, name, uid, origin, forget: true };
            found(self.secrets().delete_secret(request).await)?;
        }
        Ok(())
    }

    /// Drops the record, if it comes from Kubernetes, and leaves the BMC as it is.
    pub async fn forget_subscription(&self, key: &Key) -> Result<()> {
        let held = Subscription::get(&self.channel, key).await?;
        if let Some(Metadata { namespace, name, uid, origin, .. }) =
            held.as_ref().and_then(mirrored).cloned()
        {
            let request = DeleteSubscriptionRequest { namespace, name, uid, origin, forget: true };
            let mut subscriptions = SubscriptionServiceClient::new(self.channel.clone());
            found(subscriptions.delete_subscription(request).await)?;
        }
        Ok(())
    }
}
