//! The sizes of virtual machines that the MOC cloud agent knows.

const PREFIX: &str = "Standard_";
const FIRST_STANDARD: i32 = 2;

/// In the order of their numbers, which have no gaps.
const STANDARD: &str = "A2_v2 A4_v2 D2s_v3 D4s_v3 D8s_v3 D16s_v3 D32s_v3 DS2_v2 DS3_v2 DS4_v2 DS5_v2 \
    DS13_v2 K8S_v1 K8S2_v1 K8S3_v1 K8S4_v1 NK6 NK12 NV6 NV12 K8S5_v1 DS2_v2_HPN DS3_v2_HPN DS4_v2_HPN \
    F2s_HPN F4s_HPN F8s_HPN F16s_HPN NC4_A2 NC8_A2 NC16_A2 NC32_A2 NC4_A30 NC8_A30 NC16_A30 NC32_A30 \
    NC4_A100_40 NC8_A100_40 NC16_A100_40 NC32_A100_40 NC4_A100_80 NC8_A100_80 NC16_A100_80 \
    NC32_A100_80 NC4_A16 NC8_A16 NC16_A16 NC32_A16 NC24_H100 NC48_H100 NC80_H100 NC96_H100";

const OTHERS: [(&str, i32); 5] =
    [("Default", 0), ("Custom_A2", 95), ("Custom_NK", 96), ("Custom_Gpupv", 97), ("Custom", 98)];

/// The number of a size on the wire, or what to tell of a name that has none.
pub fn size_number(name: &str) -> Result<i32, String> {
    let mut standard = STANDARD.split(' ').zip(FIRST_STANDARD..);
    let found = match name.strip_prefix(PREFIX) {
        Some(rest) => standard.find(|(known, _)| *known == rest),
        None => OTHERS.into_iter().find(|(known, _)| *known == name),
    };
    // With the prefix on each, the list would not fit in a condition's message.
    found.map(|(_, number)| number).ok_or_else(|| {
        let (others, standard) = (OTHERS.map(|it| it.0).join(", "), STANDARD.replace(' ', ", "));
        format!(
            "\"{name:.40}\" is not a size; use {others}, or {PREFIX} followed by one of {standard}"
        )
    })
}
