//! The words that the plan and the executor share.

use std::time::SystemTime;

use rackwright_bmc::{BootMode, BootSource, Persistence, RaidProgress, Reading, Reset};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::hardware::v1::{Hardware, HardwareRaid};
use rackwright_proto::image::v1::{
    BootMediumSpec, BootMediumStatus, ConfigDriveSpec, OsImageSpec, OsImageStatus,
};

/// One effect. Each is safe to repeat, except a restart, which is marked done before it is sent.
#[derive(Clone, PartialEq)]
pub enum Step {
    Bmc(BmcStep),
    Image(ImageStep),
    /// Logs out of the BMC.
    Disconnect,
}

#[derive(Clone, PartialEq)]
pub enum BmcStep {
    Read,
    ReadInventory,
    ReadSystemUuid,
    Reset(Reset),
    InsertMedia { url: String },
    EjectMedia,
    SetBoot(BootSource, Persistence, BootMode),
    SetSecureBoot(bool),
    AttachDataImage { url: String },
    DetachDataImage { url: String },
    CheckRaid { layout: HardwareRaid, may_delete: bool },
    AdvanceRaid { layout: HardwareRaid, may_delete: bool },
}

#[derive(Clone, PartialEq)]
pub enum ImageStep {
    FindBootImage {
        architecture: String,
    },
    Fetch {
        spec: OsImageSpec,
        /// The name of the secret that the spec's credentials are from.
        secret_name: String,
    },
    PublishConfigDrive(ConfigDriveSpec),
    PublishBootMedium {
        /// Without its config, which the executor makes.
        spec: Box<BootMediumSpec>,
        token: String,
        issued: SystemTime,
        network_data: Vec<u8>,
    },
    PublishLiveIso(Box<BootMediumSpec>),
    ReadBootMedium,
    /// Removes the boot medium and the config drive.
    Withdraw,
    /// Removes the boot medium only.
    WithdrawOffer,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bmc(BmcStep::Read) => "read",
            Self::Bmc(BmcStep::ReadInventory) => "read inventory",
            Self::Bmc(BmcStep::ReadSystemUuid) => "read system UUID",
            Self::Bmc(BmcStep::Reset(_)) => "reset",
            Self::Bmc(BmcStep::InsertMedia { .. }) => "insert media",
            Self::Bmc(BmcStep::EjectMedia) => "eject media",
            Self::Bmc(BmcStep::SetBoot(..)) => "set boot",
            Self::Bmc(BmcStep::SetSecureBoot(_)) => "set secure boot",
            Self::Bmc(BmcStep::AttachDataImage { .. }) => "attach data image",
            Self::Bmc(BmcStep::DetachDataImage { .. }) => "detach data image",
            Self::Bmc(BmcStep::CheckRaid { .. }) => "check RAID",
            Self::Bmc(BmcStep::AdvanceRaid { .. }) => "advance RAID",
            Self::Image(ImageStep::FindBootImage { .. }) => "find boot image",
            Self::Image(ImageStep::Fetch { .. }) => "fetch image",
            Self::Image(ImageStep::PublishConfigDrive(_)) => "publish config drive",
            Self::Image(ImageStep::PublishBootMedium { .. }) => "publish boot medium",
            Self::Image(ImageStep::PublishLiveIso(_)) => "publish live ISO",
            Self::Image(ImageStep::ReadBootMedium) => "read boot medium",
            Self::Image(ImageStep::Withdraw) => "withdraw",
            Self::Image(ImageStep::WithdrawOffer) => "withdraw offer",
            Self::Disconnect => "disconnect",
        }
    }
}

pub enum Outcome {
    /// The result is in [`Sight`].
    Read,
    Inventory(Box<Hardware>),
    SystemUuid(Option<String>),
    ResetAccepted,
    MediaChanged,
    BootSet(Persistence),
    SecureBootSet {
        changed: bool,
    },
    DataImageAttached {
        url: String,
    },
    DataImageDetached {
        url: String,
    },
    RaidPossible {
        /// What was checked, which the spec may no longer say.
        asked: BmcStep,
    },
    Raid {
        /// What was asked for, which the spec may no longer say.
        layout: HardwareRaid,
        progress: RaidProgress,
    },
    BootImage {
        configured: bool,
        network_boot: bool,
    },
    Image(OsImageStatus),
    ConfigDrive(Download),
    BootMedium(BootMediumStatus),
    Withdrawn,
    OfferWithdrawn,
    Disconnected,
    Failed(Box<Fault>),
}

pub struct Fault {
    pub step: Step,
    pub kind: FaultKind,
    pub message: String,
    /// The inputs that the step had, which may have changed since.
    pub inputs: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// The BMC does not accept the credentials.
    Unauthorized,
    /// The BMC answered, and said no.
    Refused,
    /// The BMC may have carried out the write all the same.
    Unconfirmed,
    Other,
}

/// The last successful read of a host's system. It is dropped whenever a reset is sent.
#[derive(Clone)]
pub struct Sight {
    pub reading: Reading,
    /// When the read was sent. It shows whatever happened before.
    pub asked: SystemTime,
    pub at: SystemTime,
    /// The [`crate::secrets::Access::stamp`] that it was read with.
    pub stamp: String,
}
