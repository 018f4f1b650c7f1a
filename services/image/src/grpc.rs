//! The three gRPC services. What each validates and records is in its `Kind`.

use rackwright_mesh::Api;
use rackwright_proto::image::v1::boot_medium_service_server::{
    BootMediumService, BootMediumServiceServer,
};
use rackwright_proto::image::v1::config_drive_service_server::{
    ConfigDriveService, ConfigDriveServiceServer,
};
use rackwright_proto::image::v1::os_image_service_server::{OsImageService, OsImageServiceServer};
use rackwright_proto::image::v1::*;
use rackwright_store::api::{Kind, Verbs};
use rackwright_store::resource_service;
use tonic::{Request, Response};

use crate::config_drive::Drives;
use crate::medium::Media;
use crate::os_image::Images;

pub fn api(media: Verbs<Media>, drives: Verbs<Drives>, images: Verbs<Images>) -> Api {
    Api::default()
        .with(BootMediumServiceServer::new(Server { verbs: media }))
        .with(ConfigDriveServiceServer::new(Server { verbs: drives }))
        .with(OsImageServiceServer::new(Server { verbs: images }))
}

struct Server<K: Kind> {
    verbs: Verbs<K>,
}

resource_service! {
    impl BootMediumService, for Server<Media>;
    fields: boot_medium, boot_media;
    apply_boot_medium(ApplyBootMediumRequest) -> ApplyBootMediumResponse;
    delete_boot_medium(DeleteBootMediumRequest) -> DeleteBootMediumResponse;
    get_boot_medium(GetBootMediumRequest) -> GetBootMediumResponse;
    list_boot_media(ListBootMediaRequest) -> ListBootMediaResponse;
    watch_boot_media(WatchBootMediaRequest) -> WatchBootMediaStream<WatchBootMediaResponse>;

    async fn get_boot_image(
        &self,
        request: Request<GetBootImageRequest>,
    ) -> tonic::Result<Response<GetBootImageResponse>> {
        Ok(Response::new(self.verbs.kind().describe_boot_image(&request.get_ref().architecture)))
    }
}

resource_service! {
    impl ConfigDriveService, for Server<Drives>;
    fields: config_drive, config_drives;
    apply_config_drive(ApplyConfigDriveRequest) -> ApplyConfigDriveResponse;
    delete_config_drive(DeleteConfigDriveRequest) -> DeleteConfigDriveResponse;
    get_config_drive(GetConfigDriveRequest) -> GetConfigDriveResponse;
    list_config_drives(ListConfigDrivesRequest) -> ListConfigDrivesResponse;
    watch_config_drives(WatchConfigDrivesRequest) -> WatchConfigDrivesStream<WatchConfigDrivesResponse>;
}

resource_service! {
    impl OsImageService, for Server<Images>;
    fields: os_image, os_images;
    apply_os_image(ApplyOsImageRequest) -> ApplyOsImageResponse;
    delete_os_image(DeleteOsImageRequest) -> DeleteOsImageResponse;
    get_os_image(GetOsImageRequest) -> GetOsImageResponse;
    list_os_images(ListOsImagesRequest) -> ListOsImagesResponse;
    watch_os_images(WatchOsImagesRequest) -> WatchOsImagesStream<WatchOsImagesResponse>;
}
