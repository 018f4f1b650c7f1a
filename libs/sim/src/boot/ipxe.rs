//! Follows a script as iPXE does, as far as the commands and settings that boot Linux or an ISO.

use rackwright_proto::BOOT_CONFIG_PATH;

use super::media::MediaClient;
use super::system::System;
use super::{Boot, iso};

const LONGEST_SCRIPT: usize = 64 << 10;
const DEEPEST_CHAIN: usize = 4;
/// How much of the end of an initrd is searched for the archive with the boot config.
const INITRD_TAIL: u64 = 256 << 10;
const CPIO_MAGIC: &[u8] = b"070701";
const CPIO_HEADER_BYTES: usize = 110;

/// An error means that iPXE has exited, and says why.
pub(super) async fn load(boot: &Boot, mac: &str, script_url: &str) -> Result<System, String> {
    let mut ipxe = Ipxe { boot, mac, kernel_arguments: None, initrd_tail: Vec::new(), said: None };
    let outcome = ipxe.run_script(script_url, 0).await;
    let ended = || "its script booted nothing".to_owned();
    outcome.and_then(|system| system.ok_or_else(ended)).map_err(|cause| ipxe.said.unwrap_or(cause))
}

struct Ipxe<'a> {
    boot: &'a Boot,
    mac: &'a str,
    /// Set once a kernel is loaded.
    kernel_arguments: Option<String>,
    initrd_tail: Vec<u8>,
    /// The first message or failure, which the `exit` after it would hide.
    said: Option<String>,
}

/// Nothing, for a command that succeeds and lets the script go on.
type Outcome = Result<Option<System>, String>;

impl Ipxe<'_> {
    fn client(&self) -> &MediaClient {
        &self.boot.server.site().media_client
    }

    async fn run_script(&mut self, url: &str, depth: usize) -> Outcome {
        if depth > DEEPEST_CHAIN {
            return Err("its scripts chain without end".into());
        }
        let script = self.client().read(url, 0, LONGEST_SCRIPT).await?;
        let script = String::from_utf8_lossy(&script);
        for line in script.strip_prefix("#!ipxe").ok_or("its server sent no iPXE script")?.lines() {
            let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let words: Vec<_> = words.map(|word| self.expand(word)).collect();
            let mut outcome = Ok(None);
            for command in words.split(|word| word == "||") {
                outcome = Box::pin(self.run_command(command, depth)).await;
                let Err(cause) = &outcome else { break };
                self.said.get_or_insert_with(|| cause.clone());
            }
            if let Some(system) = outcome? {
                return Ok(Some(system));
            }
        }
        Ok(None)
    }

    fn expand(&self, word: &str) -> String {
        word.replace("${netX/mac:hexhyp}", &self.mac.replace(':', "-"))
            .replace("${uuid}", &self.boot.server.uuid())
    }

    async fn run_command(&mut self, command: &[String], depth: usize) -> Outcome {
        let Some((name, rest)) = command.split_first() else { return Ok(None) };
        let options = rest.iter().take_while(|word| word.starts_with("--")).count();
        match (name.as_str(), &rest[options..]) {
            ("chain", [url]) => return self.run_script(url, depth + 1).await,
            ("sanboot", [url]) => return iso::load(self.boot, url).await.map(Some),
            ("imgfree", []) => (self.kernel_arguments, self.initrd_tail) = (None, Vec::new()),
            ("kernel", [url, arguments @ ..]) => {
                self.client().read(url, 0, 1).await?;
                self.kernel_arguments = Some(arguments.join(" "));
            }
            ("initrd", [url]) => {
                let size = self.client().describe(url).await?.size;
                let start = size.saturating_sub(INITRD_TAIL).next_multiple_of(4);
                self.initrd_tail = self.client().read(url, start, INITRD_TAIL as usize).await?;
            }
            ("boot", []) => {
                let arguments = self.kernel_arguments.as_deref().ok_or("no kernel is loaded")?;
                return Ok(Some(System::linux(arguments, config_archive(&self.initrd_tail))));
            }
            ("echo", words) => drop(self.said.get_or_insert_with(|| words.join(" "))),
            ("exit", _) => return Err("its script exits".into()),
            _ => return Err(format!("the simulator does not know this use of {name}")),
        }
        Ok(None)
    }
}

/// The kernel finds an archive after another only on a 4-byte boundary. A later file
/// replaces an earlier one.
fn config_archive(initrd: &[u8]) -> &[u8] {
    let names_config = |archive: &&[u8]| {
        let name = archive.get(CPIO_HEADER_BYTES..).unwrap_or_default();
        archive.starts_with(CPIO_MAGIC) && name.starts_with(BOOT_CONFIG_PATH.as_bytes())
    };
    let mut candidates = (0..initrd.len()).step_by(4).map(|offset| &initrd[offset..]);
    candidates.rfind(names_config).unwrap_or_default()
}
