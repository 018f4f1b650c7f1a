//! The gateway as the builder of PreprovisioningImages: each is a medium of the image service that
//! holds no token, so its URL may stand in a status.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::keys::{
    CONFIGURATION_ERROR_REASON, IMAGE_BUILD_INVALID_REASON, MISSING_NETWORK_DATA_REASON,
    PREPROVISIONING_IMAGE_FINALIZER,
};
use rackwright_manifests::metal3::{
    BootImageFormat, Build, PreprovisioningImage, preprovisioning_image_status,
};
use rackwright_mesh::status;
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::image::v1::boot_medium_service_client::BootMediumServiceClient;
use rackwright_proto::image::v1::{
    ApplyBootMediumRequest, BootMedium, BootMediumSpec, BootMediumStatus, DeleteBootMediumRequest,
};
use rackwright_proto::inventory::v1::BootMode;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;
use ring::digest::{SHA256, digest};
use serde_json::{Map, Value};
use tonic::Code;

use crate::channel::Channel;
use crate::error::{Result, found};
use crate::metal3::Session;
use crate::metal3::objects::secret_named;
use crate::metal3::plan::{self, Standing};
use crate::patch::{Patch, has_finalizer};
use crate::queue::{Next, Reconciler};

const ARCHITECTURES: [&str; 3] = ["", "x86_64", "aarch64"];
/// How soon a failed build is tried again. The image service may have got its boot image by then.
const RETRY: Duration = Duration::from_secs(30);

pub struct Builder {
    pub session: Arc<Session>,
    pub image_service: Channel,
}

/// The last build, which is not repeated for every change of the host.
pub struct Built {
    /// The versions of the object and of its Secret, and whether the host boots by legacy BIOS.
    inputs: (Option<String>, Option<String>, bool),
    due: Instant,
}

/// Why there is no image, as a condition's reason and message.
struct Failure(&'static str, String);

impl Reconciler for Builder {
    const KIND: &'static str = "PreprovisioningImage";
    /// A medium that only a former gateway knows of expires by itself.
    type Memory = Option<Built>;

    async fn reconcile(&self, key: &Key, built: &mut Option<Built>) -> Result<Next> {
        let Session { cluster, objects, .. } = &*self.session;
        let (object, host) = (objects.agent_images.get(key), objects.hosts.get(key));
        let ours =
            host.as_ref().map_or(!objects.scope.is_partial(), |it| objects.scope.holds(it.meta()));
        let Some(object) = object.filter(|_| ours) else {
            if built.is_some() {
                self.withdraw(key).await?;
            }
            return Ok(Next::Done);
        };
        let host = host.as_ref().and_then(|host| host.0.as_ref().ok());
        let standing = host.map(|host| plan::standing(host, &objects.scope));
        if standing == Some(Standing::Paused) {
            return Ok(Next::about(self.session.resync_interval));
        }
        if object.meta().deletion_timestamp.is_some() {
            if has_finalizer(object.meta(), PREPROVISIONING_IMAGE_FINALIZER) {
                self.withdraw(key).await?;
                objects.agent_images.release(cluster, key, PREPROVISIONING_IMAGE_FINALIZER).await?;
            }
            return Ok(Next::Done);
        }
        if host.is_some_and(plan::is_deleted) || standing.is_some_and(|it| it != Standing::Managed)
        {
            return Ok(Next::about(self.session.resync_interval));
        }
        let finalizer = Patch::finalizer(object.meta(), PREPROVISIONING_IMAGE_FINALIZER, true);
        let object = objects.agent_images.patch(cluster, &object, finalizer).await?;
        let Ok(image) = &object.0 else { return Ok(Next::Done) };
        let secret = secret_named(image, &image.spec.network_data_name);
        let secret = secret.and_then(|key| objects.secrets.get(&key)?.resource_version());
        let legacy_boot =
            host.is_some_and(|it| it.spec.boot_mode.known() == Some(BootMode::Legacy));
        let inputs = (image.resource_version(), secret, legacy_boot);
        let due = match built.as_ref().filter(|it| it.inputs == inputs && it.due > Instant::now()) {
            Some(built) => built.due,
            None => Instant::now() + self.build(key, image, legacy_boot).await?,
        };
        *built = Some(Built { inputs, due });
        Ok(Next::After(due.saturating_duration_since(Instant::now())))
    }
}

impl Builder {
    /// Returns how soon to build again.
    async fn build(
        &self,
        key: &Key,
        image: &PreprovisioningImage,
        legacy_boot: bool,
    ) -> Result<Duration> {
        let Session { cluster, objects, resync_interval, .. } = &*self.session;
        let secret = match secret_named(image, &image.spec.network_data_name) {
            Some(secret) => cluster.within::<Secret>(&key.namespace).get_opt(&secret.name).await?,
            None => None,
        };
        let outcome = match order(key, image, legacy_boot, secret.as_ref()) {
            Ok((format, medium)) => self.publish(medium).await?.map(|medium| (format, medium)),
            Err(failure) => Err(failure),
        };
        let now = SystemTime::now();
        let (build, next) = match outcome {
            Ok((format, medium)) => {
                let expiry = medium.expire_time.and_then(|it| SystemTime::try_from(it).ok());
                let lifetime = expiry.and_then(|it| it.duration_since(now).ok()).unwrap_or(RETRY);
                (done(format, medium), lifetime / 3)
            }
            Err(Failure(reason, message)) => (Build::Failed { reason, message }, RETRY),
        };
        let version = secret.and_then(|secret| secret.resource_version());
        let status = Some(preprovisioning_image_status(image, build, version.as_deref(), now));
        if status != image.status {
            let next = PreprovisioningImage { status, ..image.clone() };
            objects.agent_images.replace_status(cluster, &next).await?;
        }
        Ok(next.min(*resync_interval))
    }

    /// Applying the same medium again keeps its URL, and renews it.
    async fn publish(&self, medium: BootMedium) -> Result<Result<BootMediumStatus, Failure>> {
        let request = ApplyBootMediumRequest { boot_medium: Some(medium), validate_only: false };
        let refusal = match self.media().apply_boot_medium(request).await {
            Ok(reply) => {
                return Ok(Ok(reply
                    .into_inner()
                    .boot_medium
                    .and_then(|it| it.status)
                    .unwrap_or_default()));
            }
            Err(refusal) => refusal,
        };
        let reason = match refusal.code() {
            Code::FailedPrecondition => CONFIGURATION_ERROR_REASON,
            Code::InvalidArgument => IMAGE_BUILD_INVALID_REASON,
            _ => return Err(refusal.into()),
        };
        Ok(Err(Failure(reason, status::describe(&refusal))))
    }

    async fn withdraw(&self, key: &Key) -> Result<()> {
        let request = DeleteBootMediumRequest {
            namespace: key.namespace.clone(),
            name: medium_name(key),
            origin: Origin::Kubernetes.into(),
            ..DeleteBootMediumRequest::default()
        };
        found(self.media().delete_boot_medium(request).await).map(drop)
    }

    fn media(&self) -> BootMediumServiceClient<Channel> {
        BootMediumServiceClient::new(self.image_service.clone())
    }
}

/// The format to build, and the medium to ask for.
fn order(
    key: &Key,
    image: &PreprovisioningImage,
    legacy_boot: bool,
    secret: Option<&Secret>,
) -> Result<(BootImageFormat, BootMedium), Failure> {
    let spec = &image.spec;
    if !ARCHITECTURES.contains(&spec.architecture.as_str()) {
        let message = format!("the architecture {:?} is not supported", spec.architecture);
        return Err(Failure(CONFIGURATION_ERROR_REASON, message));
    }
    let mut formats = spec.accept_formats.iter().filter_map(|format| format.known());
    let format =
        formats.find(|format| *format != BootImageFormat::Unspecified).ok_or_else(|| {
            Failure(CONFIGURATION_ERROR_REASON, "neither iso nor initrd is accepted".into())
        })?;
    let network_data = match secret {
        Some(secret) => network_data(secret)?,
        None if spec.network_data_name.is_empty() => Vec::new(),
        None => {
            let message = format!("the Secret {} does not exist", spec.network_data_name);
            return Err(Failure(MISSING_NETWORK_DATA_REASON, message));
        }
    };
    let Key { namespace, name } = key.clone();
    let metadata = Metadata {
        namespace: namespace.clone(),
        name: medium_name(key),
        uid: image.uid().unwrap_or_default(),
        origin: Origin::Kubernetes.into(),
        create_time: image.creation_timestamp().map(|time| SystemTime::from(time.0).into()),
        ..Metadata::default()
    };
    let spec = BootMediumSpec {
        config: Some(BootConfig { namespace, name, network_data, ..BootConfig::default() }),
        architecture: spec.architecture.clone(),
        legacy_boot,
        ..BootMediumSpec::default()
    };
    Ok((format, BootMedium { metadata: Some(metadata), spec: Some(spec), status: None }))
}

/// As JSON. The parser's own message would quote the Secret.
fn network_data(secret: &Secret) -> Result<Vec<u8>, Failure> {
    let data = secret.data.as_ref();
    let Some(yaml) = data.and_then(|data| data.get("networkData").or_else(|| data.get("value")))
    else {
        return Ok(Vec::new());
    };
    match serde_saphyr::from_slice::<Option<Map<String, Value>>>(&yaml.0) {
        Ok(Some(settings)) => Ok(Value::Object(settings).to_string().into_bytes()),
        Ok(None) => Ok(Vec::new()),
        Err(_) => Err(Failure(
            IMAGE_BUILD_INVALID_REASON,
            format!("the Secret {} does not hold a YAML or JSON mapping", secret.name_any()),
        )),
    }
}

fn done(format: BootImageFormat, medium: BootMediumStatus) -> Build {
    let (image_url, kernel_url, extra_kernel_params) = match format {
        BootImageFormat::Initrd => (medium.initrd_url, medium.kernel_url, medium.kernel_arguments),
        _ => (medium.url, String::new(), String::new()),
    };
    Build::Done { format, image_url, kernel_url, extra_kernel_params }
}

/// Inventory names its media after their hosts, and no object's name has an underscore.
fn medium_name(key: &Key) -> String {
    format!("preprovisioning_{}", hex::encode(&digest(&SHA256, key.name.as_bytes()).as_ref()[..16]))
}
