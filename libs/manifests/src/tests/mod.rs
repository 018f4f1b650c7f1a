mod admission;
mod conversion;
mod corpus;
mod firmware_components;
mod firmware_settings;
mod hci;
mod nvidia;
mod policy;
mod properties;
mod reading;
mod repairman;
mod rollout;
mod settings;
mod smaller_kinds;
mod sriov;
mod sriov_check;
mod sro;
mod status;
mod window;

use crate::metal3::BareMetalHost;
use crate::{Errors, Manifest, Options, read_bytes};

const HOST: &str = "\
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: n1
spec:
  online: true
  bootMACAddress: \"52:54:00:12:34:56\"
  bmc:
    address: redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1
    credentialsName: n1-bmc
";

fn try_read(text: impl AsRef<[u8]>) -> Result<Vec<Manifest>, Errors> {
    let documents = read_bytes("m.yaml", text.as_ref(), &Options::default())?;
    Ok(documents.into_iter().map(|document| document.manifest).collect())
}

fn errors(text: impl AsRef<[u8]>) -> String {
    try_read(text).unwrap_err().to_string()
}

/// As it comes from an API server, with no admission.
fn object<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn host(text: &str) -> BareMetalHost {
    match try_read(text).unwrap().remove(0) {
        Manifest::Host(host) => *host,
        other => panic!("not a host: {other:?}"),
    }
}

/// A host as an API server with no webhook would let through.
fn annotated(annotations: &[(&str, &str)]) -> BareMetalHost {
    let mut host = host(HOST);
    let pairs = annotations.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    host.metadata.annotations = Some(pairs.collect());
    host
}
