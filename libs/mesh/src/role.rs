//! Who a certificate speaks for.

use std::fmt;

use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

const URI_PREFIX: &str = "spiffe://rackwright/";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    Admin,
    Viewer,
    Gateway,
    Inventory,
    Image,
    Maintenance,
    Firmware,
    Network,
    Chart,
    Machine,
    Rollout,
}

impl Role {
    pub const ALL: [Self; 11] = [
        Self::Admin,
        Self::Viewer,
        Self::Gateway,
        Self::Inventory,
        Self::Image,
        Self::Maintenance,
        Self::Firmware,
        Self::Network,
        Self::Chart,
        Self::Machine,
        Self::Rollout,
    ];

    /// The roles that serve gRPC.
    pub const SERVICES: [Self; 8] = [
        Self::Inventory,
        Self::Image,
        Self::Maintenance,
        Self::Firmware,
        Self::Network,
        Self::Chart,
        Self::Machine,
        Self::Rollout,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Viewer => "viewer",
            Self::Gateway => "gateway",
            Self::Inventory => "inventory",
            Self::Image => "image",
            Self::Maintenance => "maintenance",
            Self::Firmware => "firmware",
            Self::Network => "network",
            Self::Chart => "chart",
            Self::Machine => "machine",
            Self::Rollout => "rollout",
        }
    }

    /// The name that clients expect in this service's certificate, whatever address they dial.
    pub fn server_name(self) -> String {
        format!("{self}.rackwright.internal")
    }

    pub(crate) fn uri(self) -> String {
        format!("{URI_PREFIX}{self}")
    }

    pub(crate) fn of(certificate: &X509Certificate<'_>) -> Option<Self> {
        let names = certificate.subject_alternative_name().ok()??;
        names.value.general_names.iter().find_map(|name| match name {
            GeneralName::URI(uri) => Self::from_uri(uri),
            _ => None,
        })
    }

    fn from_uri(uri: &str) -> Option<Self> {
        let name = uri.strip_prefix(URI_PREFIX)?;
        Self::ALL.into_iter().find(|role| role.name() == name)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
