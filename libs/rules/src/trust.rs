//! The rules for how a BMC's certificate is trusted.

use rackwright_proto::inventory::v1::Bmc;

use crate::violation::{Rule, Violations};

const SHA256_DIGITS: usize = 64;

/// A SHA-256 in lower-case hex, from digits in either case, bare or in pairs with colons.
pub fn normal_fingerprint(text: &str) -> Option<String> {
    let digits = text.trim().replace(':', "").to_ascii_lowercase();
    let fits = digits.len() == SHA256_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    fits.then_some(digits)
}

pub(crate) fn check(bmc: &Bmc, found: &mut Violations) {
    let (field, pin) = ("spec.bmc.pinned_certificate_sha256", &bmc.pinned_certificate_sha256);
    if pin.is_empty() {
        return;
    }
    if normal_fingerprint(pin).as_ref() != Some(pin) {
        let message = format!("must be {SHA256_DIGITS} hex digits in lower case");
        found.add(Rule::TrustInvalid, field, message);
    } else if !bmc.ca_secret_name.is_empty() {
        found.add(Rule::TrustInvalid, field, "cannot be set together with a CA bundle");
    }
}
