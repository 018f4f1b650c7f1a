//! Refuses work that was meant for another machine.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rackwright_proto::agent::v1::ExpectedMachine;
use rackwright_proto::hardware::v1::Hardware;
use uuid::Uuid;

pub fn check(expected: &ExpectedMachine, hardware: &Hardware) -> Result<()> {
    let macs: BTreeSet<_> = hardware.nics.iter().map(|nic| normalize(&nic.mac)).collect();
    let has = |mac: &String| !mac.is_empty() && macs.contains(&normalize(mac));
    let found = macs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    ensure!(
        expected.boot_mac.is_empty() || has(&expected.boot_mac),
        "this is not the expected machine: the boot MAC address {} is not among its own ({found})",
        expected.boot_mac,
    );
    ensure!(
        expected.known_macs.is_empty() || expected.known_macs.iter().any(has),
        "this is not the expected machine: no known MAC address ({}) is among its own ({found})",
        expected.known_macs.join(", "),
    );
    Ok(())
}

/// BMCs and firmware disagree about the byte order of the first three fields.
pub fn check_uuid(expected: &str, own: Option<&str>) -> Result<()> {
    if expected.is_empty() {
        return Ok(());
    }
    let wanted = Uuid::try_parse(expected.trim())
        .with_context(|| format!("the expected system UUID {expected:?} is malformed"))?;
    let is_wanted = |own: Uuid| own == wanted || own.to_bytes_le() == *wanted.as_bytes();
    ensure!(
        own.and_then(|own| Uuid::try_parse(own).ok()).is_some_and(is_wanted),
        "this is not the expected machine: its system UUID is {}, not {wanted}",
        own.unwrap_or("unknown"),
    );
    Ok(())
}

fn normalize(mac: &str) -> String {
    mac.trim().to_ascii_lowercase().replace('-', ":")
}

#[cfg(test)]
mod tests {
    use rackwright_proto::hardware::v1::Nic;

    use super::*;

    #[test]
    fn the_system_uuid_must_match_in_either_byte_order() {
        let own = Some("00112233-4455-6677-8899-aabbccddeeff");
        for (expected, own, accepted) in [
            ("", None, true),
            ("00112233-4455-6677-8899-AABBCCDDEEFF", own, true),
            ("33221100-5544-7766-8899-aabbccddeeff", own, true),
            ("33221100-5544-7766-8899-aabbccddee00", own, false),
            ("00112233-4455-6677-8899-aabbccddeeff", None, false),
            ("unknown", Some("unknown"), false),
        ] {
            assert_eq!(check_uuid(expected, own).is_ok(), accepted, "{expected} {own:?}");
        }
    }

    #[test]
    fn the_boot_mac_and_one_known_mac_must_be_present() {
        let nics = ["02:00:00:00:00:0a", "02:00:00:00:00:0b", ""];
        let nics = nics.map(|mac| Nic { mac: mac.into(), ..Nic::default() }).into();
        let hardware = Hardware { nics, ..Hardware::default() };
        let other = "02:00:00:00:00:ff";
        for (boot_mac, known, accepted) in [
            ("", &[][..], true),
            ("02:00:00:00:00:0A", &[], true),
            ("02-00-00-00-00-0a", &[other, "02:00:00:00:00:0b"], true),
            (other, &["02:00:00:00:00:0a"], false),
            ("02:00:00:00:00:0a", &[other], false),
            ("", &[""], false),
        ] {
            let known_macs = known.iter().map(ToString::to_string).collect();
            let expected =
                ExpectedMachine { boot_mac: boot_mac.into(), known_macs, ..Default::default() };
            assert_eq!(check(&expected, &hardware).is_ok(), accepted, "{expected:?}");
        }
    }
}
