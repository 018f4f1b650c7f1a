//! The words that the plan and the executor share.

use std::time::SystemTime;

use rackwright_bmc::{BootSource, Persistence, Reading, Reset};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::image::v1::{BootMediumStatus, ConfigDriveSpec, OsImageSpec, OsImageStatus};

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
    Reset(Reset),
    InsertMedia { url: String },
    EjectMedia,
    SetBoot(BootSource, Persistence),
}

#[derive(Clone, PartialEq)]
pub enum ImageStep {
    FindBootImage,
    Fetch(OsImageSpec),
    PublishConfigDrive(ConfigDriveSpec),
    PublishBootMedium { token: String, issued: SystemTime, network_data: Vec<u8> },
    ReadBootMedium,
    Withdraw,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bmc(BmcStep::Read) => "read",
            Self::Bmc(BmcStep::ReadInventory) => "read inventory",
            Self::Bmc(BmcStep::Reset(_)) => "reset",
            Self::Bmc(BmcStep::InsertMedia { .. }) => "insert media",
            Self::Bmc(BmcStep::EjectMedia) => "eject media",
            Self::Bmc(BmcStep::SetBoot(..)) => "set boot",
            Self::Image(ImageStep::FindBootImage) => "find boot image",
            Self::Image(ImageStep::Fetch(_)) => "fetch image",
            Self::Image(ImageStep::PublishConfigDrive(_)) => "publish config drive",
            Self::Image(ImageStep::PublishBootMedium { .. }) => "publish boot medium",
            Self::Image(ImageStep::ReadBootMedium) => "read boot medium",
            Self::Image(ImageStep::Withdraw) => "withdraw",
            Self::Disconnect => "disconnect",
        }
    }
}

pub enum Outcome {
    /// The result is in [`Sight`].
    Read,
    Inventory(Box<Hardware>),
    ResetAccepted,
    MediaChanged,
    BootSet(Persistence),
    BootImage {
        configured: bool,
    },
    Image(OsImageStatus),
    ConfigDrive(Download),
    BootMedium(BootMediumStatus),
    Withdrawn,
    Disconnected,
    Failed(Fault),
}

pub struct Fault {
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
    Other,
}

/// The last successful read of a host's system. It is dropped whenever a reset is sent.
#[derive(Clone)]
pub struct Sight {
    pub reading: Reading,
    pub at: SystemTime,
    /// The [`crate::secrets::Access::stamp`] that it was read with.
    pub stamp: String,
}
