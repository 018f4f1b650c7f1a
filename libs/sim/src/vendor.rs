//! How the BMCs of different makers are laid out. Their refusals are in `redfish::order`.

use crate::named::named_enum;
use crate::server::Tray;

named_enum! {
    /// Whose quirks a rack has.
    #[derive(Default)]
    Vendor as "vendor" {
        /// None.
        #[default]
        Generic = "generic",
        /// iDRAC 9.
        Dell = "dell",
        /// iDRAC 10.
        DellIdrac10 = "dell-idrac10",
        /// iLO 5.
        Hpe = "hpe",
        /// XClarity Controller.
        Lenovo = "lenovo",
        /// X11 and X12 boards.
        Supermicro = "supermicro",
    }
}

/// A virtual media slot.
pub(crate) struct Slot {
    pub id: &'static str,
    pub media_types: &'static [&'static str],
    /// A slot without one refuses every ISO.
    pub tray: Option<Tray>,
}

const OPTICAL: &[&str] = &["CD", "DVD"];
const FLOPPY: &[&str] = &["Floppy", "USBStick"];

impl Vendor {
    /// The service root's `Vendor`.
    pub(crate) fn brand(self) -> &'static str {
        match self {
            Self::Generic => "Rackwright",
            Self::Dell | Self::DellIdrac10 => "Dell",
            Self::Hpe => "HPE",
            Self::Lenovo => "Lenovo",
            Self::Supermicro => "Supermicro",
        }
    }

    pub(crate) fn manufacturer(self) -> &'static str {
        if self.is_dell() { "Dell Inc." } else { self.brand() }
    }

    pub(crate) fn model(self) -> &'static str {
        match self {
            Self::Generic => "RW-1000",
            Self::Dell => "PowerEdge R750",
            Self::DellIdrac10 => "PowerEdge R770",
            Self::Hpe => "ProLiant DL380 Gen10",
            Self::Lenovo => "ThinkSystem SR650 V2",
            Self::Supermicro => "SYS-120U-TNR",
        }
    }

    pub(crate) fn is_dell(self) -> bool {
        matches!(self, Self::Dell | Self::DellIdrac10)
    }

    pub(crate) fn slots(self) -> &'static [Slot] {
        match self {
            Self::Generic => &[
                Slot { id: "CD1", media_types: OPTICAL, tray: Some(Tray::Boot) },
                Slot { id: "CD2", media_types: OPTICAL, tray: Some(Tray::Second) },
            ],
            Self::Supermicro => &[Slot { id: "CD1", media_types: OPTICAL, tray: Some(Tray::Boot) }],
            Self::Dell | Self::DellIdrac10 => &[
                Slot { id: "1", media_types: OPTICAL, tray: Some(Tray::Boot) },
                Slot { id: "2", media_types: OPTICAL, tray: Some(Tray::Second) },
            ],
            Self::Hpe => &[
                Slot { id: "1", media_types: FLOPPY, tray: None },
                Slot { id: "2", media_types: OPTICAL, tray: Some(Tray::Boot) },
            ],
            Self::Lenovo => &[
                Slot { id: "Remote1", media_types: OPTICAL, tray: None },
                Slot { id: "RDOC1", media_types: OPTICAL, tray: None },
                Slot { id: "EXT1", media_types: OPTICAL, tray: Some(Tray::Boot) },
                Slot { id: "EXT2", media_types: OPTICAL, tray: Some(Tray::Second) },
            ],
        }
    }

    /// Whether the slots are found under `Systems` or `Managers`.
    pub(crate) fn has_media_under(self, collection: &str) -> bool {
        match collection {
            "Systems" => self.is_dell() || self == Self::Generic,
            "Managers" => !matches!(self, Self::Generic | Self::DellIdrac10),
            _ => false,
        }
    }

    pub(crate) fn boot_targets(self) -> &'static [&'static str] {
        match self {
            Self::Supermicro => &["None", "Pxe", "Hdd", "Cd", "UsbCd", "UefiHttp"],
            Self::Lenovo => &["None", "Pxe", "Hdd", "Cd"],
            _ => &["None", "Pxe", "Hdd", "Cd", "UefiHttp"],
        }
    }

    /// The target that boots virtual media.
    pub(crate) fn media_target(self) -> &'static str {
        if self == Self::Supermicro { "UsbCd" } else { "Cd" }
    }

    pub(crate) fn override_durations(self) -> &'static [&'static str] {
        match self {
            Self::Lenovo => &["Disabled", "Once"],
            _ => &["Disabled", "Once", "Continuous"],
        }
    }

    pub(crate) fn lists_resets_in_action_info(self) -> bool {
        self == Self::Supermicro
    }

    /// Whether the USB link between host and BMC is listed among the host's NICs.
    pub(crate) fn lists_manager_link(self) -> bool {
        matches!(self, Self::Lenovo | Self::Supermicro)
    }
}
