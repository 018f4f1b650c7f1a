//! What would be done about one host.

use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use rackwright_manifests::Word;
use rackwright_manifests::metal3::keys::{HOST_FINALIZER, SUBSCRIPTION_FINALIZER};
use rackwright_manifests::metal3::{BareMetalHost, admit_host, unreadable_status};
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::{self as api, Consequence, HostState, PreviewHostRequest};
use rackwright_store::Key;

use super::report::{Report, Weight};
use crate::channel::Channel;
use crate::cluster::{Cluster, Object};
use crate::custody::{self, Custody};
use crate::error::{Error, Result};
use crate::firmware::Wishes;
use crate::metal3::objects::{headers_of, secrets_of};
use crate::metal3::plan::{self, Standing};
use crate::metal3::preprovisioning::{self, Request};
use crate::metal3::registry_auth::Pull;
use crate::metal3::view::Objects;
use crate::metal3::{data_image, hardware_data, subscription};
use crate::patch::Patch;

type Findings = Vec<(Weight, String)>;

pub struct Observer {
    pub cluster: Cluster,
    pub objects: Objects,
    pub wishes: Wishes,
    /// For [`Self::preview`] alone.
    inventory: Channel,
}

impl Observer {
    pub fn new(cluster: Cluster, inventory: Channel, objects: Objects, wishes: Wishes) -> Self {
        Self { cluster, objects, wishes, inventory }
    }

    pub async fn look_at(&self, key: Key) -> Result<(Key, Report)> {
        let report = match self.objects.hosts.get(&key) {
            None => Report::Gone,
            Some(host) if self.objects.scope.custody(host.meta()) == Custody::Theirs => {
                Report::Outside
            }
            Some(host) => match &host.0 {
                Ok(host) => Report::InScope {
                    state: self.state(host),
                    findings: self.findings(host).await?,
                },
                Err(invalid) => Report::InScope {
                    state: "unreadable".into(),
                    findings: vec![(Weight::Invalid, invalid.error.clone())],
                },
            },
        };
        Ok((key, report))
    }

    fn state(&self, host: &BareMetalHost) -> String {
        let state = Word::from(state_of(&self.objects.message(host)));
        let state = match state.as_str() {
            _ if unreadable_status(host).is_some() => "in an unknown state",
            "" => "without a status",
            state => state,
        };
        if plan::is_deleted(host) { format!("{state} and deleted") } else { state.into() }
    }

    async fn findings(&self, host: &BareMetalHost) -> Result<Findings> {
        let mut findings = Findings::new();
        let standing = plan::standing(host, &self.objects.scope);
        let reason = match &standing {
            Standing::Paused => Some("it is paused, so what follows comes once it is resumed"),
            Standing::Offered => custody::take(host).err(),
            _ => None,
        };
        findings.extend(reason.map(|reason| (Weight::Waits, reason.to_owned())));
        match (&standing, unreadable_status(host)) {
            (Standing::Moved | Standing::Unclaimed | Standing::Theirs, _) => return Ok(findings),
            (_, Some(cause)) => return Ok(vec![(Weight::Invalid, cause)]),
            _ => {}
        }

        // A pause, or an image that is not built yet, would hide what comes once the wait is over.
        let mut message = self.objects.message(host);
        let spec = message.spec.get_or_insert_default();
        spec.paused = false;
        if let Some(image) = spec.agent_image.take().filter(|it| !it.error_message.is_empty()) {
            let cause = format!("its PreprovisioningImage has failed: {}", image.error_message);
            findings.push((Weight::Invalid, cause));
        }
        let detached = spec.detach.is_some();
        match self.preview(message.clone()).await {
            Err(Error::Refused(cause)) => findings.push((Weight::Invalid, cause)),
            other => findings.extend(other?.into_iter().map(|it| (Weight::of(&it), it.message))),
        }
        if !detached && !plan::is_deleted(host) {
            let firmware = self.wishes.consequences(&host.key(), state_of(&message));
            findings.extend(firmware.into_iter().map(|it| (Weight::of(&it), it.message)));
        }
        findings.extend(self.faults(host).await?.into_iter().map(|it| (Weight::Invalid, it)));
        let writes = match standing {
            Standing::Managed => self.writes(host, &message),
            Standing::Offered => {
                Vec::from_iter(custody::take(host).ok().and_then(|it| change("BareMetalHost", &it)))
            }
            _ => Vec::new(),
        };
        findings.extend(writes.into_iter().map(|it| (Weight::Writes, it)));
        Ok(findings)
    }

    async fn preview(&self, host: api::Host) -> Result<Vec<Consequence>> {
        let mut hosts = HostServiceClient::new(self.inventory.clone());
        let reply = hosts.preview_host(PreviewHostRequest { host: Some(host) }).await?;
        Ok(reply.into_inner().consequences)
    }

    async fn faults(&self, host: &BareMetalHost) -> Result<Vec<String>> {
        let problems = admit_host(&custody::unmarked(host));
        let mut faults: Vec<_> = problems.iter().map(ToString::to_string).collect();
        let mut secrets = secrets_of(host);
        for object in self.objects.subscriptions_of(&host.key()) {
            let Ok(it) = &object.0 else { continue };
            let named = |cause| format!("BMCEventSubscription {}: {cause}", it.key().name);
            faults.extend(subscription::objection(it).map(named));
            secrets.extend(headers_of(it));
        }
        let pull = Pull::of(host);
        for key in secrets {
            let logs_in = key.name == host.spec.bmc.credentials_name;
            let pull = pull.as_ref().filter(|pull| pull.secret == key);
            if self.objects.secrets.get(&key).is_none() {
                faults.push(format!("the Secret {} does not exist", key.name));
            } else if (logs_in || pull.is_some())
                && let Some(secret) =
                    self.cluster.within::<Secret>(&key.namespace).get_opt(&key.name).await?
            {
                faults.extend(pull.and_then(|pull| pull.objection(&secret)).map(|it| it.1));
                let lacking =
                    ["username", "password"].into_iter().filter(|it| logs_in && lacks(&secret, it));
                faults
                    .extend(lacking.map(|field| format!("the Secret {} has no {field}", key.name)));
            }
        }
        Ok(faults)
    }

    fn writes(&self, host: &BareMetalHost, message: &api::Host) -> Vec<String> {
        let (objects, key) = (&self.objects, host.key());
        let mut writes = Vec::new();
        let status = message.status.clone().unwrap_or_default();
        let mut own = plan::tidy(host, objects.supplied(host).as_ref(), &status);
        own.set_finalizer(host.meta(), HOST_FINALIZER, !plan::is_deleted(host));
        writes.extend(change("BareMetalHost", &own));
        for key in secrets_of(host) {
            let secret = objects.secrets.get(&key);
            let plan = objects.plan_secret(&key, secret.as_ref().map(|it| it.meta()), None);
            writes.extend(change(&format!("Secret {}", key.name), &plan.marks));
        }
        let data = objects.hardware_data.get(&key);
        let data = data.as_ref().and_then(|it| it.0.as_ref().ok());
        if hardware_data::wanted(host, message, data).is_some() {
            writes.push(format!(
                "HardwareData: {}",
                if data.is_some() { "replaced" } else { "created" }
            ));
        }
        if let Some(image) = objects.data_images.get(&key) {
            writes.extend(change("DataImage", &data_image::marks(image.meta(), host)));
        }
        writes.extend(match preprovisioning::request(objects, host) {
            Some(Request::Create(_)) => Some("PreprovisioningImage: created".into()),
            Some(Request::Change(patch)) => change("PreprovisioningImage", &patch),
            None => None,
        });
        for it in objects.subscriptions_of(&key) {
            let wanted = it.meta().deletion_timestamp.is_none();
            let patch = Patch::finalizer(it.meta(), SUBSCRIPTION_FINALIZER, wanted);
            writes.extend(change(&format!("BMCEventSubscription {}", it.key().name), &patch));
        }
        writes.extend(self.wishes.writes(host));
        writes
    }
}

/// From the status or from its annotation, whichever the host would be adopted by.
fn state_of(message: &api::Host) -> HostState {
    message.status.as_ref().map_or(HostState::Unspecified, api::HostStatus::state)
}

fn change(object: &str, patch: &Patch) -> Option<String> {
    (!patch.is_empty()).then(|| format!("{object}: {patch}"))
}

fn lacks(secret: &Secret, key: &str) -> bool {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.is_none_or(|value| value.0.trim_ascii().is_empty())
}
