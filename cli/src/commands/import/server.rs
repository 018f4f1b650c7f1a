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

fn full_address(cell: &str, scheme: &str) -> String {
    match cell.split_once("://") {
        // What a browser shows, perhaps with the path of the BMC's login page.
        Some((web @ ("http" | "https"), rest)) => {
            let host = rest.split('/').next().filter(|_| !rest.contains("/redfish/"));
            let transport = if web == "http" && !scheme.contains('+') { "+http" } else { "" };
            format!("{scheme}{transport}://{}", host.unwrap_or(rest))
        }
        Some(_) => cell.into(),
        None => {
            let ip = match cell.split_once('/') {
                Some((ip, prefix)) if prefix.parse::<u8>().is_ok() => ip,
                _ => cell,
            };
            match (padded_ipv4(ip), ip.parse::<Ipv6Addr>()) {
                (Some(ip), _) => format!("{scheme}://{ip}"),
                (_, Ok(ip)) => format!("{scheme}://[{ip}]"),
                _ => format!("{scheme}://{cell}"),
            }
        }
    }
}

/// Sheets write 010.000.000.007 so that it sorts. A resolver would read that as octal.
fn padded_ipv4(text: &str) -> Option<Ipv4Addr> {
    let octets: Vec<u8> = text.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(Ipv4Addr::from)
}
