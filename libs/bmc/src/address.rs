//! BMC addresses, in the forms that a BareMetalHost's `spec.bmc.address` takes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

const IPMI_PORT: u16 = 623;
const MAX_ADDRESS_BYTES: usize = 2048;

/// A valid BMC address, such as `redfish-virtualmedia://10.0.0.7/redfish/v1/Systems/1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    scheme: String,
    host: String,
    port: Option<u16>,
    boot_method: BootMethod,
    needs_boot_mac: bool,
    protocol: Protocol,
}

/// How a host gets its boot image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootMethod {
    Ipxe,
    VirtualMedia,
    UefiHttp,
}

/// What the BMC speaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Protocol {
    Ipmi { port: u16, privilege: String },
    Redfish(RedfishAddress),
}

/// Where a Redfish system is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RedfishAddress {
    /// `http(s)://host[:port]`.
    pub endpoint: String,
    /// The system's path. Without one, the system is discovered.
    pub system_path: Option<String>,
}

/// Why an address was refused. Never quotes the whole address, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("the BMC address cannot be parsed: {0}")]
    Unparsable(&'static str),
    #[error("the BMC address has the host {0:?}, which is neither an IP address nor a DNS name")]
    BadHost(String),
    #[error(
        "unknown BMC type {0:?}: use redfish, redfish-virtualmedia, redfish-uefihttp, \
         idrac-redfish, idrac-virtualmedia, ilo5-redfish, ilo5-virtualmedia, ipmi or libvirt"
    )]
    UnknownType(String),
}

impl Address {
    /// The scheme in lower case, with its `+http` or `+https`; `ipmi` if there was none.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The DNS name or IP address, without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port, if the address names one.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn boot_method(&self) -> BootMethod {
        self.boot_method
    }

    /// Whether a host with this address must also state its boot MAC address.
    pub fn needs_boot_mac(&self) -> bool {
        self.needs_boot_mac
    }

    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }
}

impl FromStr for Address {
    type Err = AddressError;

    // Not `url::Url`: it would rewrite the path, and read hosts such as `0x7f.1` as addresses.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        if text.len() > MAX_ADDRESS_BYTES {
            return Err(AddressError::Unparsable("it is longer than 2048 bytes"));
        }
        if text.contains(char::is_control) {
            return Err(AddressError::Unparsable("it holds a control character"));
        }
        let (scheme, rest) = split_scheme(text)?;
        let rest = rest.split_once('#').map_or(rest, |(rest, _fragment)| rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority.rsplit_once('@').map_or(authority, |(_user, rest)| rest);
        let (host, port) = split_authority(authority)?;

        let unknown = || AddressError::UnknownType(scheme.clone());
        let (driver, transport) = match scheme.split_once('+') {
            None => (scheme.as_str(), None),
            Some((driver, transport @ ("http" | "https"))) => (driver, Some(transport)),
            Some(_) => return Err(unknown()),
        };
        let redfish = |system_path: Option<&str>| {
            Protocol::Redfish(RedfishAddress {
                endpoint: endpoint(transport.unwrap_or("https"), host, port),
                system_path: system_path.map(str::to_owned),
            })
        };
        let system = Some(path).filter(|path| !matches!(path.trim_matches('/'), "" | "redfish/v1"));
        let (boot_method, needs_boot_mac, protocol) = match driver {
            "ipmi" | "libvirt" if transport.is_none() => {
                let port = port.unwrap_or(IPMI_PORT);
                let protocol = Protocol::Ipmi { port, privilege: privilege(query) };
                (BootMethod::Ipxe, driver == "libvirt", protocol)
            }
            "redfish" | "ilo5-redfish" | "idrac-redfish" => {
                (BootMethod::Ipxe, true, redfish(system))
            }
            "redfish-virtualmedia" | "ilo5-virtualmedia" | "idrac-virtualmedia" => {
                (BootMethod::VirtualMedia, false, redfish(system))
            }
            "redfish-uefihttp" => {
                (BootMethod::UefiHttp, true, redfish(Some(path).filter(|path| !path.is_empty())))
            }
            _ => return Err(unknown()),
        };
        if host.parse::<IpAddr>().is_err() && !is_dns_name(host) {
            return Err(AddressError::BadHost(host.to_owned()));
        }
        Ok(Self { scheme, host: host.to_owned(), port, boot_method, needs_boot_mac, protocol })
    }
}

fn split_scheme(text: &str) -> Result<(String, &str), AddressError> {
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    match text.split_once(':') {
        Some((scheme, rest)) if is_scheme(scheme) => {
            Ok((scheme.to_ascii_lowercase(), rest.strip_prefix("//").unwrap_or(rest)))
        }
        Some((host, _))
            if text.parse::<SocketAddr>().is_err() && host.parse::<Ipv4Addr>().is_err() =>
        {
            Err(AddressError::Unparsable("it is neither a URL nor an IP address with a port"))
        }
        _ => Ok(("ipmi".to_owned(), text)),
    }
}

fn split_authority(authority: &str) -> Result<(&str, Option<u16>), AddressError> {
    let (host, port) = match authority.strip_prefix('[') {
        Some(rest) => rest
            .split_once(']')
            .filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())
            .ok_or(AddressError::Unparsable("its brackets do not hold an IPv6 address"))?,
        None => authority.split_at(authority.find(':').unwrap_or(authority.len())),
    };
    if matches!(port, "" | ":") {
        return Ok((host, None));
    }
    let port = port
        .strip_prefix(':')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(|digits| digits.parse().ok())
        .ok_or(AddressError::Unparsable("its port is not a number up to 65535"))?;
    Ok((host, Some(port)))
}

fn is_dns_name(host: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    // A resolver would read 10.0.0.010 in octal and 10.0.0.0x10 in hex: other machines' addresses.
    let is_number = |label: &str| match label.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        _ => label.bytes().all(|byte| byte.is_ascii_digit()),
    };
    host.split('.').all(is_label) && !host.split('.').all(is_number)
}

fn endpoint(transport: &str, host: &str, port: Option<u16>) -> String {
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    if host.contains(':') {
        format!("{transport}://[{host}]{port}")
    } else {
        format!("{transport}://{host}{port}")
    }
}

fn privilege(query: &str) -> String {
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(key, value)| key == "privilegelevel" && !value.is_empty())
        .map_or_else(|| "ADMINISTRATOR".to_owned(), |(_, value)| value.into_owned())
}
