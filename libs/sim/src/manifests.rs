//! The manifests that enrol a simulated server.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(crate) struct Enrolment<'a> {
    pub name: &'a str,
    pub bmc_address: &'a str,
    pub username: &'a str,
    pub password: &'a str,
    pub boot_mac: Option<&'a str>,
    pub self_signed: bool,
}

impl Enrolment<'_> {
    /// A Secret and a BareMetalHost.
    pub fn to_yaml(&self) -> String {
        // A JSON string is a YAML string, whatever it holds.
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let name = quoted(self.name);
        let secret = quoted(&format!("{}-bmc", self.name));
        let address = quoted(self.bmc_address);
        let username = BASE64_STANDARD.encode(self.username);
        let password = BASE64_STANDARD.encode(self.password);
        let mut yaml = format!(
            "---
apiVersion: v1
kind: Secret
metadata:
  name: {secret}
  namespace: default
type: Opaque
data:
  username: {username}
  password: {password}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: {name}
  namespace: default
spec:
  online: true
  bmc:
    address: {address}
    credentialsName: {secret}
"
        );
        if self.self_signed {
            yaml += "    disableCertificateVerification: true\n";
        }
        if let Some(mac) = self.boot_mac {
            yaml += &format!("  bootMACAddress: {}\n", quoted(mac));
        }
        yaml
    }
}
