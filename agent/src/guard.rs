//! Refuses work that was meant for another machine.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rackwright_proto::agent::v1::ExpectedMachine;
use rackwright_proto::hardware::v1::Hardware;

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

fn normalize(mac: &str) -> String {
    mac.trim().to_ascii_lowercase().replace('-', ":")
}

#[cfg(test)]
mod tests {
    use rackwright_proto::hardware::v1::Nic;

    use super::*;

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
            let expected = ExpectedMachine { boot_mac: boot_mac.into(), known_macs };
            assert_eq!(check(&expected, &hardware).is_ok(), accepted, "{expected:?}");
        }
    }
}
