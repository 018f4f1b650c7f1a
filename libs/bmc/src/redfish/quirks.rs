//! Everything that is known about particular vendors.
//!
//! A habit that does no harm elsewhere is allowed for on every BMC, and is listed here by its
//! message ID or name. One whose remedy could do harm is a [`Quirk`], switched on by vendor.

use serde_json::Value;

use super::resource::{Json, Resource, last_segment};

/// Message IDs for "no free session slot": two standard ones and Dell's.
pub const SESSIONS_FULL: &[&str] =
    &["SessionLimitExceeded", "RAC0218", "CreateLimitReachedForResource"];

/// Message IDs for a wrong password that come with a status other than 401.
pub const BAD_LOGIN: &[&str] =
    &["UnauthorizedLoginAttempt", "ResourceAtUriUnauthorized", "NoValidSession"];

/// Message IDs for a missing licence that do not contain the word: Dell's.
pub const NO_LICENCE: &[&str] = &["LIC501"];

/// Message IDs for "not now": Dell's, then HPE's.
pub const PASSING_STATES: &[&str] =
    &["SYS518", "UnableToModifyDuringSystemPOST", "InvalidOperationForSystemState"];

/// Message IDs for "a job is already scheduled": Dell's, for settings and for an image.
pub const JOB_PENDING: &[&str] = &["SYS011", "RED014"];

/// Message IDs for "one update at a time": the standard one and Dell's.
pub const UPDATE_RUNNING: &[&str] = &["UpdateInProgress", "SUP0108"];

/// Message IDs of a task that goes on at the next boot: three standard ones and Dell's.
pub const AWAITS_BOOT: &[&str] = &["AwaitToActivate", "AwaitToUpdate", "ResetRequired", "JCP001"];

/// IDs of the log service that holds hardware events, best first: HPE's, Lenovo's two, the usual
/// one, OpenBMC's and Supermicro's.
pub const EVENT_LOGS: &[&str] = &["IML", "PlatformLog", "StandardLog", "SEL", "EventLog", "Log1"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    SpuriousUnauthorized,
    PowerOnConflict,
    OemCdBoot,
    UsbCd,
    BootNeedsEnabled,
    BootNeedsEverything,
    NotConnectedMeansEmpty,
    PushNeedsTarget,
    ListsPlainDisks,
}

use Quirk::*;

/// The first word of a vendor's name, in lower case, and its quirks.
const VENDORS: &[(&[&str], &[Quirk])] = &[
    (&["dell"], &[PowerOnConflict, OemCdBoot, ListsPlainDisks]),
    (&["hpe", "hp", "hewlett", "nvidia"], &[SpuriousUnauthorized]),
    (&["supermicro", "super"], &[UsbCd, BootNeedsEnabled, NotConnectedMeansEmpty, PushNeedsTarget]),
    (&["ami", "american", "asrock", "asrockrack", "gigabyte", "giga"], &[BootNeedsEverything]),
];

impl Quirk {
    fn describe(self) -> &'static str {
        match self {
            SpuriousUnauthorized => "a 401 is retried once, as it may come with good credentials",
            PowerOnConflict => "power-on is retried while it gives 409",
            OemCdBoot => "iDRAC firmware 2 to 5 boots the virtual CD by a configuration import",
            UsbCd => "the virtual CD is the boot target UsbCd where that is offered",
            BootNeedsEnabled => "every boot override states its persistence",
            BootNeedsEverything => "every boot override states target, persistence and mode",
            NotConnectedMeansEmpty => "a media slot that is NotConnected is empty",
            PushNeedsTarget => "an uploaded firmware image names its target",
            ListsPlainDisks => "a drive in no volume is unused, as plain disks are volumes too",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Quirks(u32);

impl Quirks {
    /// Adds the quirks of each vendor that a service root or a system names. The firmware's
    /// maker and the server's often differ, and both count.
    pub fn and(mut self, document: &Value) -> Self {
        let oem = document["Oem"].as_object().into_iter().flat_map(|oem| oem.keys());
        let named =
            [&document["Vendor"], &document["Manufacturer"]].into_iter().filter_map(Json::text);
        for name in named.chain(oem.map(String::as_str)) {
            let word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or(name);
            for (names, quirks) in VENDORS {
                if names.iter().any(|known| known.eq_ignore_ascii_case(word)) {
                    self.0 |= quirks.iter().fold(0, |bits, quirk| bits | 1 << *quirk as u32);
                }
            }
        }
        self
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & 1 << quirk as u32 != 0
    }

    pub fn describe(self) -> Vec<String> {
        let all = VENDORS.iter().flat_map(|(_, quirks)| *quirks);
        all.filter(|quirk| self.has(**quirk)).map(|quirk| quirk.describe().to_owned()).collect()
    }
}

/// NVIDIA lists its GPU baseboard as a system. It may come first, have a BIOS, or give 503.
pub fn is_gpu_baseboard(system_path: &str) -> bool {
    last_segment(system_path).starts_with("HGX_")
}

/// Lenovo and Supermicro list the USB link between host and BMC among the host's NICs.
pub fn is_link_to_bmc(nic: &Resource) -> bool {
    nic.id().eq_ignore_ascii_case("ToManager")
}

/// Lenovo's `Remote*` slots belong to its console, and `RDOC*` to images stored on the BMC.
pub fn is_reserved_slot(slot_path: &str) -> bool {
    let name = last_segment(slot_path);
    ["Remote", "RDOC"].iter().any(|prefix| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
    })
}

/// AMI's slots have no `MediaTypes`, only a telling ID.
pub fn is_cd_by_name(slot: &Resource) -> bool {
    slot.id().get(..2).is_some_and(|start| start.eq_ignore_ascii_case("cd"))
}

/// A slot's image. AMI writes `None` for none.
pub fn slot_image(slot: &Resource) -> Option<&str> {
    slot["Image"].text().filter(|image| *image != "None")
}

/// Whether this iDRAC's `Cd` boot target means only a physical drive. That changed with
/// firmware 6; iDRAC 10 counts from 1 again.
pub fn is_old_idrac(manager: &Resource) -> bool {
    let major = manager["FirmwareVersion"].text().and_then(|version| version.split('.').next());
    matches!(major, Some("2" | "3" | "4" | "5"))
}

/// Whether this is a GPU baseboard or lies under one. It answers 503 for as long as it is off.
pub fn is_on_gpu_baseboard(path: &str) -> bool {
    path.split('/').any(is_gpu_baseboard)
}
