//! One row as a host and its Secret.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, bail};
use rackwright_bmc::{Address, Protocol};
use rackwright_manifests::metal3::keys::DISCOVER_BOOT_MAC_ANNOTATION;
use rackwright_manifests::{Errors, Options, read_bytes};
use rackwright_rules::normal_mac;
use serde_json::{Value, json};

use super::Import;
use super::columns::Field;
use super::sheet::Row;

const LABELS: [(Field, &str); 5] = [
    (Field::Site, "site"),
    (Field::Row, "rack-row"),
    (Field::Rack, "rack"),
    (Field::Unit, "rack-unit"),
    (Field::Serial, "serial"),
];

pub struct Server {
    name: String,
    address: String,
    parsed_address: Address,
    username: String,
    password: String,
    mac: Option<String>,
    labels: BTreeMap<&'static str, String>,
}

impl Server {
    pub fn of(row: &Row, import: &Import) -> Result<Self> {
        let address = row.get(Field::Address)?.context("there is no BMC address")?;
        let address = full_address(address, &import.scheme);
        let name = row.get(Field::Name)?.or(row.get(Field::Serial)?);
        let name = name.context("there is neither a name nor a serial number")?;
        let username = row.get(Field::Username)?.or(import.username.as_deref());
        let mac = row.get(Field::Mac)?.map(|text| {
            normal_mac(text).with_context(|| format!("{text:?} is no MAC of 12 hex digits"))
        });
        let mut labels = BTreeMap::new();
        for (field, label) in LABELS {
            let default = import.rack.as_deref().filter(|_| field == Field::Rack);
            labels.extend(row.get(field)?.or(default).map(|value| (label, hyphenated(value))));
        }
        let server = Self {
            name: hyphenated(name).replace('_', "-").to_lowercase(),
            parsed_address: address.parse()?,
            address,
            username: username.context("there is no user name; give --username")?.into(),
            password: row.get(Field::Password)?.context("there is no password")?.into(),
            mac: mac.transpose()?,
            labels,
        };
        for object in [server.host(import), server.secret(import)] {
            let read = read_bytes("", object.to_string().as_bytes(), &Options::default());
            if let Err(Errors(errors)) = read {
                let problems: Vec<_> = errors.iter().map(|it| it.problem.to_string()).collect();
                bail!("{}: {}", server.name, problems.join("; "));
            }
        }
        Ok(server)
    }

    /// What no two servers share.
    pub fn identifiers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let bmc = match self.parsed_address.protocol() {
            Protocol::Ipmi { port, .. } => format!("{}:{port}", self.parsed_address.host()),
            Protocol::Redfish(redfish) => {
                redfish.endpoint.clone() + redfish.system_path.as_deref().unwrap_or_default()
            }
        };
        let mac = self.mac.clone().map(|mac| ("MAC", mac));
        [("name", self.name.clone()), ("BMC", bmc.to_lowercase())].into_iter().chain(mac)
    }

    fn secret_name(&self) -> String {
        format!("{}-bmc", self.name)
    }

    pub fn secret(&self, import: &Import) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.secret_name(), "namespace": import.namespace.name()},
            "type": "Opaque",
            "stringData": {"username": self.username, "password": self.password},
        })
    }

    pub fn host(&self, import: &Import) -> Value {
        let mut metadata = json!({"name": self.name, "namespace": import.namespace.name()});
        let bmc = json!({"address": self.address, "credentialsName": self.secret_name()});
        let mut spec = json!({"online": true, "bmc": bmc});
        if !self.labels.is_empty() {
            metadata["labels"] = json!(self.labels);
        }
        match &self.mac {
            Some(mac) => spec["bootMACAddress"] = json!(mac),
            None if self.parsed_address.needs_boot_mac() => {
                metadata["annotations"] = json!({DISCOVER_BOOT_MAC_ANNOTATION: "true"});
            }
            None => {}
        }
        if import.disable_certificate_verification {
            spec["bmc"]["disableCertificateVerification"] = true.into();
        }
        if import.externally_provisioned {
            spec["externallyProvisioned"] = true.into();
        }
        json!({
            "apiVersion": "metal3.io/v1alpha1",
            "kind": "BareMetalHost",
            "metadata": metadata,
            "spec": spec,
        })
    }
}

fn hyphenated(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it == '/');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

fn full_address(cell: &str, default_scheme: &str) -> String {
    let (scheme, rest) = cell.split_once("://").unwrap_or((default_scheme, cell));
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (host, port) = authority.split_at(authority.find(':').unwrap_or(authority.len()));
    let authority = match (authority.parse::<Ipv6Addr>(), padded_ipv4(host)) {
        (Ok(ip), _) => format!("[{ip}]"),
        (_, Some(ip)) => format!("{ip}{port}"),
        _ => authority.into(),
    };
    // What a browser shows may end in the BMC's login page, and a bare address in its prefix length.
    let (scheme, is_typed_in_full) = match &*scheme.to_lowercase() {
        "http" if !default_scheme.contains('+') => (format!("{default_scheme}+http"), false),
        "http" | "https" => (default_scheme.into(), false),
        other => (other.into(), cell.contains("://")),
    };
    let path = if is_typed_in_full || path.starts_with("/redfish/") { path } else { "" };
    format!("{scheme}://{authority}{path}")
}

/// Sheets write 010.000.000.007 so that it sorts. A resolver would read that as octal.
fn padded_ipv4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}
