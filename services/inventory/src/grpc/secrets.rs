//! `SecretService`.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::inventory::v1::secret_service_server::SecretService;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Proto, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::Result;

use crate::State;
use crate::secrets::SecretRecord;

/// As in Kubernetes.
const LARGEST_SECRET: usize = 1 << 20;

pub struct SecretApi {
    verbs: Verbs<Secrets>,
}

impl SecretApi {
    pub fn new(state: &State, stop: CancellationToken) -> Self {
        Self { verbs: Verbs::new(Secrets, state.secrets.clone(), stop) }
    }
}

resource_service! {
    impl SecretService, for SecretApi;
    fields: secret, secrets;
    apply_secret(ApplySecretRequest) -> ApplySecretResponse;
    delete_secret(DeleteSecretRequest) -> DeleteSecretResponse;
    get_secret(GetSecretRequest) -> GetSecretResponse;
    list_secrets(ListSecretsRequest) -> ListSecretsResponse;
    watch_secrets(WatchSecretsRequest) -> WatchSecretsStream<WatchSecretsResponse>;
}

struct Secrets;

impl View for Secrets {
    type Record = SecretRecord;
    type Message = Secret;

    fn view(&self, secret: &SecretRecord, _: Reader) -> Secret {
        let data = secret.content.data.keys().map(|key| (key.clone(), Vec::new())).collect();
        Secret { metadata: None, data, version: secret.version(), rotation: secret.rotation.view() }
    }
}

impl Kind for Secrets {
    fn admit(
        &self,
        mut metadata: Metadata,
        sent: &Secret,
        current: Option<&SecretRecord>,
        _: SystemTime,
    ) -> Result<SecretRecord> {
        if sent.data.values().map(Vec::len).sum::<usize>() > LARGEST_SECRET {
            return Err(status::invalid("data", "is over the limit of 1 MiB"));
        }
        metadata.annotations.clear();
        let version = if metadata.origin() == Origin::Kubernetes {
            sent.version.clone()
        } else {
            String::new()
        };
        let content = Proto(Secret { data: sent.data.clone(), version, ..Secret::default() });
        let mut secret = SecretRecord { metadata: Proto(metadata), content, ..Default::default() };
        secret.follow(current);
        Ok(secret)
    }

    fn same_spec(a: &SecretRecord, b: &SecretRecord) -> bool {
        a.content == b.content
    }
}
