//! Doing one step.

use std::time::SystemTime;

use prost::Message;
use rackwright_bmc::{
    Address, Connector, Credentials, ErrorKind, Protocol, RedfishAddress, System, Trust,
};
use rackwright_mesh::{Channel, status};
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

use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::step::{BmcStep, Fault, FaultKind, ImageStep, Outcome, Sight, Step};

pub struct Executor {
    pub connector: Connector,
    pub image: Channel,
    /// The part of a boot config that is the same for every host.
    pub boot_config: BootConfig,
}

/// What is kept of a host between steps, and lost with the process.
#[derive(Default)]
pub struct Memory {
    pub sight: Option<Sight>,
    /// When the image service was last asked about the host's image.
    pub image_asked: Option<SystemTime>,
    connection: Option<Connection>,
}

struct Connection {
    system: System,
    address: RedfishAddress,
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
            connection.system.close().await;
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
            Outcome::Failed(Fault { kind, message, inputs: secrets.inputs(host) })
        })
    }

    async fn on_bmc(
        &self,
        host: &HostRecord,
        secrets: &Secrets,
        step: &BmcStep,
        memory: &mut Memory,
    ) -> Result<Outcome, Failed> {
        let access = secrets.access(host).map_err(other)?;
        let system = self.connect(host, access.credentials, &mut memory.connection).await?;
        let done = match step {
            BmcStep::Read => {
                memory.sight = None;
                system.read().await.map(|reading| {
                    memory.sight =
                        Some(Sight { reading, at: SystemTime::now(), stamp: access.stamp });
                    Outcome::Read
                })
            }
            BmcStep::ReadInventory => {
                system.inventory().await.map(Box::new).map(Outcome::Inventory)
            }
            BmcStep::Reset(reset) => {
                memory.sight = None;
                system.reset(*reset).await.map(|()| Outcome::ResetAccepted)
            }
            BmcStep::InsertMedia { url } => {
                system.insert_media(url).await.map(|()| Outcome::MediaChanged)
            }
            BmcStep::EjectMedia => system.eject_media().await.map(|()| Outcome::MediaChanged),
            BmcStep::SetBoot(source, persistence) => {
                system.set_boot(*source, *persistence).await.map(Outcome::BootSet)
            }
        };
        done.map_err(|error| {
            let kind = match error.kind() {
                ErrorKind::Unauthorized => FaultKind::Unauthorized,
                ErrorKind::Unsupported | ErrorKind::Refused => FaultKind::Refused,
                _ => FaultKind::Other,
            };
            (kind, error.to_string())
        })
    }

    async fn connect<'a>(
        &self,
        host: &HostRecord,
        credentials: Credentials,
        slot: &'a mut Option<Connection>,
    ) -> Result<&'a System, Failed> {
        let parsed: Address = host.address().parse().map_err(other)?;
        let Protocol::Redfish(address) = parsed.protocol() else {
            return Err(other(
                "IPMI is not supported; give the BMC a redfish-virtualmedia:// address",
            ));
        };
        let trust = host.trust();
        let outdated = slot.take_if(|open| {
            (&open.address, open.trust, &open.credentials.username)
                != (address, trust, &credentials.username)
                || open.credentials.password.expose_secret() != credentials.password.expose_secret()
        });
        if let Some(outdated) = outdated {
            // Logging out of a BMC that hangs must not delay the one that replaces it.
            tokio::spawn(outdated.system.close());
        }
        let connection = slot.get_or_insert_with(|| Connection {
            system: self.connector.system(address, credentials.clone(), trust),
            address: address.clone(),
            credentials,
            trust,
        });
        Ok(&connection.system)
    }

    async fn on_image_service(
        &self,
        host: Key,
        step: &ImageStep,
        memory: &mut Memory,
    ) -> Result<Outcome, Status> {
        let mut media = BootMediumServiceClient::new(self.image.clone());
        let mut drives = ConfigDriveServiceClient::new(self.image.clone());
        let Key { namespace, name } = host;
        let named = |name: &str| {
            Some(Metadata {
                namespace: namespace.clone(),
                name: name.into(),
                ..Metadata::default()
            })
        };
        Ok(match step {
            ImageStep::FindBootImage => Outcome::BootImage {
                configured: media
                    .get_boot_image(GetBootImageRequest {})
                    .await?
                    .get_ref()
                    .configured,
            },
            ImageStep::Fetch(spec) => {
                memory.image_asked = Some(SystemTime::now());
                let name = hex::encode(&digest(&SHA256, &spec.encode_to_vec()).as_ref()[..16]);
                let os_image = Some(OsImage {
                    metadata: named(&name),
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
            ImageStep::PublishBootMedium { token, issued, network_data } => {
                let config = Some(BootConfig {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    token: token.clone(),
                    issue_time: Some((*issued).into()),
                    network_data: network_data.clone(),
                    ..self.boot_config.clone()
                });
                let boot_medium = Some(BootMedium {
                    metadata: named(&name),
                    spec: Some(BootMediumSpec { config }),
                    status: None,
                });
                let reply = media
                    .apply_boot_medium(ApplyBootMediumRequest { boot_medium, validate_only: false })
                    .await?;
                Outcome::BootMedium(present(
                    reply.into_inner().boot_medium.and_then(|medium| medium.status),
                )?)
            }
            ImageStep::ReadBootMedium => {
                let reply = media.get_boot_medium(GetBootMediumRequest { namespace, name }).await?;
                Outcome::BootMedium(present(
                    reply.into_inner().boot_medium.and_then(|medium| medium.status),
                )?)
            }
            ImageStep::Withdraw => {
                let medium = DeleteBootMediumRequest {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    ..Default::default()
                };
                let drive = DeleteConfigDriveRequest { namespace, name, ..Default::default() };
                let replies = [
                    media.delete_boot_medium(medium).await.err(),
                    drives.delete_config_drive(drive).await.err(),
                ];
                let failure =
                    replies.into_iter().flatten().find(|status| status.code() != Code::NotFound);
                failure.map_or(Ok(Outcome::Withdrawn), Err)?
            }
        })
    }
}

fn present<T>(field: Option<T>) -> Result<T, Status> {
    field.ok_or_else(|| Status::internal("its reply is incomplete"))
}

fn other(cause: impl ToString) -> Failed {
    (FaultKind::Other, cause.to_string())
}

fn image_failure(failure: Status) -> Failed {
    match failure.code() {
        Code::InvalidArgument | Code::FailedPrecondition => other(failure.message()),
        _ => other(format!("the image service failed: {}", status::describe(&failure))),
    }
}
