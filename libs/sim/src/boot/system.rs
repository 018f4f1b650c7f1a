//! What a boot loader hands the machine over to.

use std::io::{self, Read};

use prost::Message;
use rackwright_proto::BOOT_CONFIG_PATH;
use rackwright_proto::agent::v1::BootConfig;

pub(super) enum System {
    Agent(Box<Agent>),
    Other { lacks: String },
}

pub(super) struct Agent {
    pub config: BootConfig,
    pub kernel_arguments: String,
}

impl System {
    /// No kernel runs here, so the agent is known by its config, or by being told where to get one.
    pub fn linux(kernel_arguments: &str, last_initrd: impl Read) -> Self {
        let config = match config_in(last_initrd) {
            Ok(config) => config,
            Err(_) if rackwright_agent::config_url(kernel_arguments).is_some() => {
                Default::default()
            }
            Err(error) => return Self::Other { lacks: format!("last initrd: {error}") },
        };
        Self::Agent(Box::new(Agent { config, kernel_arguments: kernel_arguments.into() }))
    }
}

fn config_in(mut archive: impl Read) -> io::Result<BootConfig> {
    loop {
        let mut file = cpio::NewcReader::new(archive)?;
        if file.entry().is_trailer() {
            return Err(io::Error::other(format!("no {BOOT_CONFIG_PATH}")));
        }
        if file.entry().name().trim_start_matches(['.', '/']) == BOOT_CONFIG_PATH {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(BootConfig::decode(&*bytes)?);
        }
        archive = file.finish()?;
    }
}
