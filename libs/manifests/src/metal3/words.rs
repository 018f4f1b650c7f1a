//! Metal3's words for the values of the API's enums.

use rackwright_proto::firmware::v1::Moment;
use rackwright_proto::hardware::v1::{AttributeType, DiskType, EraseMethod};
use rackwright_proto::image::v1::{ChecksumType, ImageFormat};
use rackwright_proto::inventory::v1::{
    BootMode, CleaningMode, ErrorType, HostState, InspectionMode, OperationalStatus, Step,
};

use crate::Spelling;
use crate::word::spell;

spell! {
    HostState {
        "unmanaged" => Unmanaged,
        "registering" => Registering,
        "inspecting" => Inspecting,
        "preparing" => Preparing,
        "available" => Available,
        "provisioning" => Provisioning,
        "provisioned" => Provisioned,
        "externally provisioned" => ExternallyProvisioned,
        "deprovisioning" => Deprovisioning,
        "powering off before delete" => PoweringOffBeforeDelete,
        "deleting" => Deleting,
        // Older operators wrote these.
        "ready" => Available,
        "match profile" => Preparing,
    }
    OperationalStatus {
        "" => Unspecified,
        "OK" => Ok,
        "discovered" => Discovered,
        "error" => Error,
        "delayed" => Delayed,
        "detached" => Detached,
        "servicing" => Servicing,
    }
    ErrorType {
        "provisioned registration error" => ProvisionedRegistration,
        "registration error" => Registration,
        "inspection error" => Inspection,
        "preparation error" => Preparation,
        "provisioning error" => Provisioning,
        "power management error" => PowerManagement,
        "servicing error" => Servicing,
    }
    BootMode {
        "UEFI" => Uefi,
        "UEFISecureBoot" => UefiSecureBoot,
        "legacy" => Legacy,
    }
    CleaningMode {
        "metadata" => Metadata,
        "disabled" => Disabled,
    }
    InspectionMode {
        "disabled" => Disabled,
        "agent" => Agent,
    }
    ChecksumType {
        "md5" => Md5,
        "sha256" => Sha256,
        "sha512" => Sha512,
        "auto" => Auto,
    }
    ImageFormat {
        "raw" => Raw,
        "qcow2" => Qcow2,
        "vdi" => Vdi,
        "vmdk" => Vmdk,
        "live-iso" => LiveIso,
    }
    DiskType {
        "HDD" => Hdd,
        "SSD" => Ssd,
        "NVME" => Nvme,
    }
    AttributeType {
        "Enumeration" => Enumeration,
        "String" => String,
        "Integer" => Integer,
        "Boolean" => Boolean,
        "Password" => Password,
    }
    Moment {
        "onPreparing" => OnPreparing,
        "onReboot" => OnReboot,
    }
    // The values of an annotation of Rackwright's own.
    EraseMethod {
        "metadata" => Metadata,
        "auto" => Auto,
        "nvme-format" => NvmeFormat,
        "ata-secure-erase" => AtaSecureErase,
        "discard" => Discard,
        "overwrite" => Overwrite,
    }
    // Metal3 has no steps. These words begin the message of the Progressing condition.
    Step {
        "waiting" => Waiting,
        "backing off" => BackingOff,
        "awaiting retry" => AwaitingRetry,
        "connecting" => Connecting,
        "inspecting" => Inspecting,
        "fetching image" => FetchingImage,
        "publishing" => Publishing,
        "powering off" => PoweringOff,
        "inserting media" => InsertingMedia,
        "setting boot" => SettingBoot,
        "powering on" => PoweringOn,
        "booting agent" => BootingAgent,
        "writing image" => WritingImage,
        "cleaning" => Cleaning,
        "ejecting media" => EjectingMedia,
        "building RAID" => BuildingRaid,
    }
}
