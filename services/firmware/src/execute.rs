//! Makes one call that the plan asks for, and decides nothing.

use std::time::{Duration, SystemTime};

use rackwright_claims::Claims;
use rackwright_mesh::status;
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::image::v1::{ApplyOsImageRequest, ImageFormat, OsImage, OsImageSpec};
use rackwright_proto::inventory::v1::bmc_service_client::BmcServiceClient;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::maintenance::v1::ClaimSpec;
use rackwright_proto::meta::v1::Metadata;
use tonic::{Request, Result, Status};

use crate::digest::digest;
use crate::peers::{Firmware, NAME, Peers, claim_for};
use crate::plan::HOLD_LEASE;
use crate::record::{FirmwareRecord, Server};
use crate::schema::Schemas;
use crate::step::{Fault, Look, Reply, Step};

/// One call is many requests, to a BMC that may take seconds over each.
const BMC_PATIENCE: Duration = Duration::from_mins(5);

pub struct Executor<'a> {
    pub peers: &'a Peers,
    pub claims: &'a Claims<Firmware>,
    pub schemas: &'a Schemas,
    pub record: &'a FirmwareRecord,
}

impl Executor<'_> {
    pub async fn execute(&self, step: &Step) -> Result<Reply, Fault> {
        let failure =
            |status: Status| Fault { code: status.code(), message: status::describe(&status) };
        self.call(step.clone()).await.map_err(failure)
    }

    async fn call(&self, step: Step) -> Result<Reply> {
        let mut bmc = BmcServiceClient::new(self.peers.inventory.clone());
        let (key, host) = (self.record.key(), Some(self.target()));
        match step {
            Step::Read { with_pending } => return self.read(with_pending).await,
            Step::Fetch(update) => return self.fetch(update).await,
            Step::StartUpdate { order_id, inventory_store: store_id, component, image } => {
                let order = StartUpdateRequest { host, order_id, store_id, component, image };
                return Ok(Reply::Delivery(bmc.start_update(order).await?.into_inner()));
            }
            Step::ReadTask { task } => {
                let reply =
                    bmc.read_update_task(patient(ReadUpdateTaskRequest { host, task })).await?;
                return present(reply.into_inner().task).map(Reply::Task);
            }
            Step::RestartBmc { order_id } => {
                bmc.restart_bmc(patient(RestartBmcRequest { host, order_id })).await?;
            }
            Step::StageSettings(changes) => {
                bmc.stage_bios(patient(StageBiosRequest { host, changes })).await?;
            }
            Step::AnswerGate(answer) => {
                let BmcTarget { namespace, name, uid } = self.target();
                let deadline = answer.hold.then(|| (SystemTime::now() + HOLD_LEASE).into());
                let answer = Some(GateAnswer { deadline, ..answer });
                let request =
                    AnswerGateRequest { namespace, name, uid, keeper: NAME.into(), answer };
                HostServiceClient::new(self.peers.inventory.clone()).answer_gate(request).await?;
            }
            Step::FileClaim { expected_owners } => {
                self.claims.file(ClaimSpec { expected_owners, ..claim_for(&key) }).await?;
            }
            Step::ReportClaim { report, reboots, message } => {
                self.claims.report(&claim_for(&key), report, reboots, message).await?;
            }
            Step::ReleaseClaim => self.claims.release(&claim_for(&key)).await?,
        }
        Ok(Reply::Done)
    }

    async fn read(&self, with_pending: bool) -> Result<Reply> {
        let mut bmc = BmcServiceClient::new(self.peers.inventory.clone());
        let host = Some(self.target());
        let reply = bmc
            .read_firmware(patient(ReadFirmwareRequest { host: host.clone(), with_pending }))
            .await?;
        let reading = present(reply.into_inner().reading)?;
        let fetch_registry = async {
            let reply = bmc.read_bios_registry(patient(ReadBiosRegistryRequest { host })).await?;
            Ok(reply.into_inner().attributes)
        };
        let bios = match &reading.bios {
            Some(bios) => {
                Some(self.schemas.describe(self.record, &reading, bios, fetch_registry).await?)
            }
            None => None,
        };
        let moment = reading.bios.unwrap_or_default();
        let look = Look {
            pending: with_pending.then(|| moment.pending.into_iter().collect()),
            job_running: moment.job_running,
            complaints: moment.complaints,
            boot_finished: reading.boot_finished,
        };
        let server = Server {
            vendor: reading.vendor,
            model: reading.model,
            can_update: reading.can_update,
            bios,
        };
        Ok(Reply::Reading { server, components: reading.components, look })
    }

    async fn fetch(&self, Update { url, checksum, .. }: Update) -> Result<Reply> {
        let metadata = Metadata {
            namespace: self.record.metadata.namespace.clone(),
            name: format!("firmware-{}", digest([url.as_str(), &checksum])),
            ..Metadata::default()
        };
        let spec = OsImageSpec {
            url,
            checksum,
            format: ImageFormat::Firmware.into(),
            ..Default::default()
        };
        let os_image = Some(OsImage { metadata: Some(metadata), spec: Some(spec), status: None });
        let reply = OsImageServiceClient::new(self.peers.image.clone())
            .apply_os_image(ApplyOsImageRequest { os_image, validate_only: false })
            .await?;
        present(reply.into_inner().os_image.and_then(|image| image.status)).map(Reply::Image)
    }

    fn target(&self) -> BmcTarget {
        let Metadata { namespace, name, uid, .. } = &*self.record.metadata;
        BmcTarget { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() }
    }
}

fn patient<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(BMC_PATIENCE);
    request
}

fn present<T>(field: Option<T>) -> Result<T> {
    field.ok_or_else(|| Status::internal("the reply is incomplete"))
}
