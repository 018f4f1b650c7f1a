//! The gateway's calls to inventory.

use rackwright_mesh::Channel;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{
    ApplyHostRequest, ApplySecretRequest, DeleteHostRequest, DeleteSecretRequest, GetHostRequest,
    GetSecretRequest, Host, ListSecretsRequest, ReportSyncRequest, Secret, WatchHostsRequest,
    WatchHostsResponse,
};
use rackwright_proto::meta::v1::{Change, Metadata, Origin};
use rackwright_store::Key;
use tonic::Streaming;

use crate::error::{Error, Result, found};
use crate::session::mirrored;

#[derive(Clone)]
pub struct Inventory {
    channel: Channel,
    /// Empty for all namespaces.
    namespace: String,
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
    pub fn new(channel: Channel, namespace: Option<String>) -> Self {
        Self { channel, namespace: namespace.unwrap_or_default() }
    }

    fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.channel.clone())
    }

    fn secrets(&self) -> SecretServiceClient<Channel> {
        SecretServiceClient::new(self.channel.clone())
    }

    pub async fn watch_hosts(&self) -> Result<(Snapshot, HostWatch)> {
        let request = WatchHostsRequest { namespace: self.namespace.clone(), ..Default::default() };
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
        let Key { namespace, name } = key.clone();
        let reply = found(self.hosts().get_host(GetHostRequest { namespace, name }).await)?;
        Ok(reply.and_then(|reply| mirrored(&reply.host?).cloned()))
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
        let mut request =
            ListSecretsRequest { namespace: self.namespace.clone(), ..Default::default() };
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

    /// Drops the secret under `key`, if it comes from Kubernetes.
    pub async fn forget_secret(&self, key: &Key) -> Result<()> {
        let Key { namespace, name } = key.clone();
        let request = GetSecretRequest { namespace: namespace.clone(), name: name.clone() };
        let held = found(self.secrets().get_secret(request).await)?.and_then(|reply| reply.secret);
        if let Some(metadata) = held.as_ref().and_then(mirrored) {
            let (uid, origin) = (metadata.uid.clone(), metadata.origin);
            let request = DeleteSecretRequest { namespace, name, uid, origin, forget: true };
            found(self.secrets().delete_secret(request).await)?;
        }
        Ok(())
    }
}
