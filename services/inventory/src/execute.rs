//! Doing one step.

use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_bmc::{Address, Bmc, Connector, Credentials, ErrorKind, Trust};
use rackwright_mesh::{Channel, Security, status};
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::image::v1::boot_medium_service_client::BootMediumServiceClient;
use rackwright_proto::image::v1::config_drive_service_client::ConfigDriveServiceClient;
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::image::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Key;
use ring::digest::{SHA256, digest};
use secrecy::ExposeSecret;
use tonic::{Code, Status};

use crate::State;
use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::step::{BmcStep, Fault, FaultKind, ImageStep, Outcome, Sight, Step};

pub struct Executor {
    pub state: Arc<State>,
    pub connector: Connector,
    pub image: Channel,
    /// The part of a boot config that is the same for every host.
    pub boot_config: BootConfig,
    pub security: Security,
}

/// What is kept of a host between steps, and lost with the process.
#[derive(Default)]
pub struct Memory {
    pub sight: Option<Sight>,
    /// When the image service was last asked about the host's image.
    pub image_asked: Option<SystemTime>,
    pub raid_asked: Option<SystemTime>,
    /// When the host's live ISO was last offered for network boot.
    pub live_iso_offered: Option<SystemTime>,
    pub withdrawal_failed: Option<SystemTime>,
    /// The host's UID, if at its last step a job had a medium on offer in the machine's name.
    pub job_offer_of: Option<String>,
    connection: Option<Connection>,
}

struct Connection {
    bmc: Bmc,
    address: Address,
    credentials: Credentials,
    trust: Trust,
}

type Failed = (FaultKind, String);

impl Memory {
    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub async fn disconnect(&mut self) {
        self.sight = None;
        if let Some(connection) = self.connection.take() {
            connection.bmc.close().await;
        }
    }
}

impl Executor {
    pub async fn execute(
        &self,
        host: &HostRecord,
        secrets: &Secrets,
        step: &Step,
        memory: &mut Memory,
    ) -> Outcome {
        memory.job_offer_of = host.work.has_job_offer.then(|| host.metadata.uid.clone());
        let done = match step {
            Step::Bmc(step) => self.on_bmc(host, secrets, step, memory).await,
            Step::Image(step) => {
                self.on_image_service(host.key(), step, memory).await.map_err(image_failure)
            }
            Step::Disconnect => {
                memory.disconnect().await;
                Ok(Outcome::Disconnected)
            }
        };
        done.unwrap_or_else(|(kind, message)| {
            let (step, inputs) = (step.clone(), secrets.inputs(host));
            Outcome::Failed(Box::new(Fault { step, kind, message, inputs }))
        })
    }

    pub async fn withdraw_medium(&self, host: Key) -> Result<(), Status> {
        let Key { namespace, name } = host;
        let request = DeleteBootMediumRequest { namespace, name, ..Default::default() };
        gone(BootMediumServiceClient::new(self.image.clone()).delete_boot_medium(request).await)
    }

    async fn on_bmc(
        &self,
        host: &HostRecord,
        secrets: &Secrets,
        step: &BmcStep,
        memory: &mut Memory,
    ) -> Result<Outcome, Failed> {
        let access = secrets.access(host).map_err(other)?;
        let trust = secrets.trust(host).map_err(other)?;
        let bmc = self.connect(host, access.credentials, trust, &mut memory.connection)?;
        let done = async {
            Ok(match step {
                BmcStep::Read => {
                    memory.sight = None;
                    let asked = SystemTime::now();
                    let reading = bmc.read().await?;
                    memory.sight =
                        Some(Sight { reading, asked, at: SystemTime::now(), stamp: access.stamp });
                    Outcome::Read
                }
                BmcStep::ReadInventory => {
                    Outcome::Inventory(Box::new(bmc.redfish()?.inventory().await?))
                }
                BmcStep::ReadSystemUuid => Outcome::SystemUuid(bmc.system_uuid().await?),
                BmcStep::Reset(reset) => {
                    memory.sight = None;
                    bmc.reset(*reset).await?;
                    Outcome::ResetAccepted
                }
                BmcStep::InsertMedia { url } => {
                    bmc.redfish()?.insert_media(url).await?;
                    Outcome::MediaChanged
                }
                BmcStep::EjectMedia => {
                    bmc.redfish()?.eject_media().await?;
                    Outcome::MediaChanged
                }
                BmcStep::SetBoot(source, persistence, mode) => {
                    Outcome::BootSet(bmc.set_boot(source, *persistence, *mode).await?)
                }
                BmcStep::SetSecureBoot(on) => {
                    Outcome::SecureBootSet { changed: bmc.redfish()?.set_secure_boot(*on).await? }
                }
                BmcStep::AttachDataImage { url } => {
                    bmc.redfish()?.attach_data_image(url).await?;
                    Outcome::DataImageAttached { url: url.clone() }
                }
                BmcStep::DetachDataImage { url } => {
                    bmc.redfish()?.detach_data_image(url).await?;
                    Outcome::DataImageDetached { url: url.clone() }
                }
                BmcStep::CheckRaid { layout, may_delete } => {
                    bmc.redfish()?.check_raid(layout, *may_delete).await?;
                    Outcome::RaidPossible { asked: step.clone() }
                }
                BmcStep::AdvanceRaid { layout, may_delete } => {
                    let progress = bmc.redfish()?.advance_raid(layout, *may_delete).await?;
                    memory.raid_asked = Some(SystemTime::now());
                    Outcome::Raid { layout: layout.clone(), progress }
                }
            })
        };
        // Boxed, since it is as large as the largest of these calls.
        Box::pin(done).await.map_err(bmc_failure)
    }

    fn connect<'a>(
        &self,
        host: &HostRecord,
        credentials: Credentials,
        trust: Trust,
        slot: &'a mut Option<Connection>,
    ) -> Result<&'a Bmc, Failed> {
        let address: Address = host.address().parse().map_err(other)?;
        let outdated = slot.take_if(|open| {
            (&open.address, &open.trust, &open.credentials.username)
                != (&address, &trust, &credentials.username)
                || open.credentials.password.expose_secret() != credentials.password.expose_secret()
        });
        if let Some(outdated) = outdated {
            // Logging out of a BMC that hangs must not delay the one that replaces it.
            tokio::spawn(outdated.bmc.close());
        }
        let connection = slot.get_or_insert_with(|| Connection {
            bmc: Bmc::new(
                &self.state.connector_for(&self.connector, &host.key()),
                &address,
                credentials.clone(),
                trust.clone(),
            ),
            address,
            credentials,
            trust,
        });
        Ok(&connection.bmc)
    }

    async fn on_image_service(
        &self,
        host: Key,
        step: &ImageStep,
        memory: &mut Memory,
    ) -> Result<Outcome, Status> {
        let mut media = BootMediumServiceClient::new(self.image.clone());
        let mut drives = ConfigDriveServiceClient::new(self.image.clone());
        let Key { namespace, name } = host.clone();
        let named = |name: &str| {
            Some(Metadata {
                namespace: namespace.clone(),
                name: name.into(),
                ..Metadata::default()
            })
        };
        Ok(match step {
            ImageStep::FindBootImage { architecture } => {
                let request = GetBootImageRequest { architecture: architecture.clone() };
                let GetBootImageResponse { configured, network_boot } =
                    media.get_boot_image(request).await?.into_inner();
                Outcome::BootImage { configured, network_boot }
            }
            ImageStep::Fetch { spec, secret_name } => {
                memory.image_asked = Some(SystemTime::now());
                let os_image = Some(OsImage {
                    metadata: named(&cache_name(spec, secret_name)),
                    spec: Some(spec.clone()),
                    status: None,
                });
                let mut images = OsImageServiceClient::new(self.image.clone());
                let reply = images
                    .apply_os_image(ApplyOsImageRequest { os_image, validate_only: false })
                    .await?;
                Outcome::Image(present(reply.into_inner().os_image.and_then(|image| image.status))?)
            }
            ImageStep::PublishConfigDrive(spec) => {
                let config_drive = Some(ConfigDrive {
                    metadata: named(&name),
                    spec: Some(spec.clone()),
                    status: None,
                });
                let reply = drives
                    .apply_config_drive(ApplyConfigDriveRequest {
                        config_drive,
                        validate_only: false,
                    })
                    .await?;
                Outcome::ConfigDrive(present(
                    reply.into_inner().config_drive.and_then(|drive| drive.status?.download),
                )?)
            }
            ImageStep::PublishBootMedium { spec, token, issued, network_data } => {
                let config = Some(BootConfig {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    token: token.clone(),
                    issue_time: Some((*issued).into()),
                    network_data: network_data.clone(),
                    ca_pem: self.security.ca_pem(),
                    ..self.boot_config.clone()
                });
                publish(media, named(&name), BootMediumSpec { config, ..*spec.clone() }).await?
            }
            ImageStep::PublishLiveIso(spec) => {
                memory.live_iso_offered = Some(SystemTime::now());
                publish(media, named(&name), *spec.clone()).await?
            }
            ImageStep::ReadBootMedium => {
                let reply = media.get_boot_medium(GetBootMediumRequest { namespace, name }).await?;
                Outcome::BootMedium(present(
                    reply.into_inner().boot_medium.and_then(|medium| medium.status),
                )?)
            }
            ImageStep::Withdraw => {
                self.withdraw_medium(host).await?;
                let drive = DeleteConfigDriveRequest { namespace, name, ..Default::default() };
                gone(drives.delete_config_drive(drive).await)?;
                Outcome::Withdrawn
            }
            ImageStep::WithdrawOffer => {
                memory.live_iso_offered = None;
                let withdrawn = self.withdraw_medium(host).await;
                memory.withdrawal_failed = withdrawn.is_err().then(SystemTime::now);
                withdrawn.map(|()| Outcome::OfferWithdrawn)?
            }
        })
    }
}

async fn publish(
    mut media: BootMediumServiceClient<Channel>,
    metadata: Option<Metadata>,
    spec: BootMediumSpec,
) -> Result<Outcome, Status> {
    let boot_medium = Some(BootMedium { metadata, spec: Some(spec), status: None });
    let request = ApplyBootMediumRequest { boot_medium, validate_only: false };
    let reply = media.apply_boot_medium(request).await?.into_inner();
    present(reply.boot_medium.and_then(|medium| medium.status)).map(Outcome::BootMedium)
}

/// Anybody may list names, so credentials count only by their secret's name. That also keeps the
/// image when they are rotated, and keeps one host's wrong ones from failing another.
fn cache_name(spec: &OsImageSpec, secret_name: &str) -> String {
    let public = OsImageSpec { registry_config: secret_name.into(), ..spec.clone() };
    hex::encode(&digest(&SHA256, &public.encode_to_vec()).as_ref()[..16])
}

fn gone<T>(deleted: Result<T, Status>) -> Result<(), Status> {
    deleted.err().filter(|status| status.code() != Code::NotFound).map_or(Ok(()), Err)
}

fn present<T>(field: Option<T>) -> Result<T, Status> {
    field.ok_or_else(|| Status::internal("its reply is incomplete"))
}

fn other(cause: impl ToString) -> Failed {
    (FaultKind::Other, cause.to_string())
}

fn bmc_failure(error: rackwright_bmc::Error) -> Failed {
    let kind = match error.kind() {
        ErrorKind::Unauthorized => FaultKind::Unauthorized,
        ErrorKind::Unsupported | ErrorKind::Refused => FaultKind::Refused,
        _ if error.outcome_unknown() => FaultKind::Unconfirmed,
        _ => FaultKind::Other,
    };
    (kind, error.to_string())
}

fn image_failure(failure: Status) -> Failed {
    match failure.code() {
        Code::InvalidArgument | Code::FailedPrecondition => other(failure.message()),
        _ => other(format!("the image service failed: {}", status::describe(&failure))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_name_follows_the_secret_and_not_its_content() {
        let name = |config: &str, secret| {
            let (url, registry_config) = ("oci://192.0.2.2/os:1".into(), config.into());
            cache_name(&OsImageSpec { url, registry_config, ..OsImageSpec::default() }, secret)
        };
        assert_eq!(name("old password", "pull"), name("new password", "pull"));
        assert_ne!(name("old password", "pull"), name("old password", "other"));
        assert_ne!(name("old password", "pull"), name("", ""));
    }
}
