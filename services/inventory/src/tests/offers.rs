//! Boot media in a machine's name, at an image service that only notes whether it has one.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rackwright_mesh::{Api, Security, Tasks};
use rackwright_proto::image::v1::boot_medium_service_server::{
    BootMediumService, BootMediumServiceServer,
};
use rackwright_proto::image::v1::*;
use rackwright_proto::inventory::v1::{DeleteHostRequest, Detach, HostSpec, InspectionMode};
use tokio::net::TcpListener;
use tonic::{Request, Response, Result, Status};

use super::rig::{Rig, rack, spec_of, until};

struct Media {
    has_one: Arc<AtomicBool>,
}

#[tonic::async_trait]
impl BootMediumService for Media {
    type WatchBootMediaStream = futures::stream::Empty<Result<WatchBootMediaResponse>>;

    async fn get_boot_image(
        &self,
        _: Request<GetBootImageRequest>,
    ) -> Result<Response<GetBootImageResponse>> {
        Ok(GetBootImageResponse { configured: true, network_boot: true }.into())
    }

    async fn apply_boot_medium(
        &self,
        _: Request<ApplyBootMediumRequest>,
    ) -> Result<Response<ApplyBootMediumResponse>> {
        self.has_one.store(true, SeqCst);
        let boot_medium =
            Some(BootMedium { status: Some(Default::default()), ..Default::default() });
        Ok(ApplyBootMediumResponse { boot_medium, ..Default::default() }.into())
    }

    async fn delete_boot_medium(
        &self,
        _: Request<DeleteBootMediumRequest>,
    ) -> Result<Response<DeleteBootMediumResponse>> {
        self.has_one.store(false, SeqCst);
        Ok(DeleteBootMediumResponse { gone: true }.into())
    }

    async fn get_boot_medium(
        &self,
        _: Request<GetBootMediumRequest>,
    ) -> Result<Response<GetBootMediumResponse>> {
        Err(Status::unimplemented(""))
    }

    async fn list_boot_media(
        &self,
        _: Request<ListBootMediaRequest>,
    ) -> Result<Response<ListBootMediaResponse>> {
        Err(Status::unimplemented(""))
    }

    async fn watch_boot_media(
        &self,
        _: Request<WatchBootMediaRequest>,
    ) -> Result<Response<Self::WatchBootMediaStream>> {
        Err(Status::unimplemented(""))
    }
}

#[tokio::test]
async fn a_host_that_is_detached_or_forgotten_while_it_boots_leaves_no_medium() {
    let (rack, rig) = (rack().await, Rig::start("").await);
    let (has_one, tasks) = (Arc::new(AtomicBool::new(false)), Tasks::default());
    let api =
        Api::default().with_open(BootMediumServiceServer::new(Media { has_one: has_one.clone() }));
    let listener = TcpListener::bind(rig.peers.address()).await.unwrap();
    api.serve(listener, &Security::Plaintext, &tasks).await.unwrap();

    let mut spec = spec_of(rack.host(0));
    spec.set_inspection_mode(InspectionMode::Unspecified);
    let bmc = spec.bmc.as_mut().unwrap();
    bmc.address = bmc.address.replace("redfish-virtualmedia", "redfish");
    rig.apply_login("login", rack.host(0)).await;
    for detach in [None, Some(Detach::default()), None] {
        rig.apply_host("host", HostSpec { detach, ..spec.clone() }).await;
        until("the medium to follow", || has_one.load(SeqCst) == detach.is_none()).await;
    }

    let (namespace, name) = (rig.namespace.clone(), "host".into());
    let request = DeleteHostRequest { namespace, name, forget: true, ..Default::default() };
    rig.hosts().delete_host(request).await.unwrap();
    until("the medium to go with its host", || !has_one.load(SeqCst)).await;
}
