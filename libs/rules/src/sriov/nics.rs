//! The NICs that sriov-network-operator v1.4.0 supports.

use rackwright_proto::network::v1::SupportedNic;

pub const INTEL: &str = "8086";
pub const MELLANOX: &str = "15b3";

/// A vendor, the ID of a virtual function, and the IDs of the physical functions that have it.
const FAMILIES: &[(&str, &str, &[&str])] = &[
    (INTEL, "10ca", &["10c9"]),
    (INTEL, "154c", &["0d58", "1572", "1581", "1583", "1589", "158a", "158b", "15ff"]),
    (INTEL, "1565", &["1563"]),
    (INTEL, "1889", &["1591", "1592", "1593", "159b", "188a"]),
    (MELLANOX, "1014", &["1013"]),
    (MELLANOX, "1016", &["1015"]),
    (MELLANOX, "1018", &["1017"]),
    (MELLANOX, "101a", &["1019"]),
    (MELLANOX, "101c", &["101b"]),
    (MELLANOX, "101e", &["101d", "101f", "1021", "a2d6", "a2dc"]),
    // Broadcom
    ("14e4", "16dc", &["16d7"]),
    ("14e4", "1806", &["1750"]),
    // QLogic
    ("1077", "1664", &["1654"]),
    // virtio
    ("1af4", "1000", &["1000"]),
    ("1af4", "1041", &["1041"]),
    // Marvell
    ("177d", "b103", &["b100"]),
    ("177d", "b203", &["b200"]),
    ("177d", "b603", &["b600"]),
    ("177d", "b903", &["b900"]),
    ("177d", "ba03", &["ba00"]),
];

pub fn builtin_nics() -> Vec<SupportedNic> {
    let members =
        FAMILIES.iter().flat_map(|(vendor, vf, pfs)| pfs.iter().map(move |pf| (*vendor, *pf, *vf)));
    members
        .map(|(vendor, pf, vf)| SupportedNic {
            vendor: vendor.into(),
            pf_device_id: pf.into(),
            vf_device_id: vf.into(),
        })
        .collect()
}
