//! Scripts for iPXE.

use super::{INITRD_NAME, Medium, Payload};
use crate::link::BaseUrl;

pub const ENTRY_PATH: &str = "/boot.ipxe";
pub const MACHINE_PATH: &str = "/machine/boot.ipxe";
/// After a boot program that succeeds, UEFI opens its menu instead of trying the next device.
const NEXT_DEVICE: &str = "exit 1";

/// Refuses text that iPXE would take for more than arguments. It has no way to quote.
pub fn check_inert(text: &str) -> Result<(), &'static str> {
    if !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return Err("must be one line of ASCII");
    }
    let is_syntax = |word: &str| {
        matches!(word, "||" | "&&" | ";")
            || word.starts_with('#')
            || word.ends_with('\\')
            || word.contains("${")
    };
    if text.split(' ').any(is_syntax) {
        return Err("must hold no iPXE syntax: ||, &&, ; or ${, a leading # or a trailing \\");
    }
    Ok(())
}

/// The same for all machines. `netX` is the port that iPXE is booting from.
pub fn entry_script(base: &BaseUrl) -> String {
    let url = base.join(MACHINE_PATH);
    let chain = format!("chain --autofree {url}?mac=${{netX/mac:hexhyp}}&uuid=${{uuid}}");
    format!("#!ipxe\n{chain} || {NEXT_DEVICE}\n")
}

pub fn machine_script(medium: &Medium, base: &BaseUrl) -> String {
    let commands = match (medium.linux_urls(base), &medium.recipe.payload) {
        // Under UEFI, an older iPXE leaves it to the kernel to fetch its initrd by name.
        (Some(linux), _) => format!(
            "imgfree\nkernel {} initrd={INITRD_NAME} {}\ninitrd {}\nboot",
            linux.kernel, linux.arguments, linux.initrd
        ),
        (None, Payload::LiveIso(url)) => format!("sanboot --no-describe {url}"),
        (None, _) => format!("sanboot --no-describe {}", medium.iso_url(base)),
    };
    format!("#!ipxe\n{commands}\n")
}

pub fn parting_script(reason: &str) -> String {
    format!("#!ipxe\necho Rackwright {reason}\n{NEXT_DEVICE}\n")
}
