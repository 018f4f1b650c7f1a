//! Format NVM with a secure erase, as the NVMe base specification defines it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::{Controller, NvmeCommand, Protocol};

const IDENTIFY: u8 = 0x06;
const FORMAT: u8 = 0x80;
const IDENTIFY_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Page {
    Namespace = 0x00,
    Controller = 0x01,
    ActiveNamespaces = 0x02,
    AllocatedNamespaces = 0x10,
}

/// A command that erases one namespace, and leaves its sector format as it is.
#[derive(Clone, Copy)]
pub struct Format {
    namespace: u32,
    settings: u32,
}

impl Format {
    /// Changes nothing. The error says why the disk cannot be formatted.
    pub fn offered_by(controller: &mut dyn Controller) -> Result<Self> {
        let Protocol::Nvme { namespace } = controller.protocol() else {
            bail!("it is not an NVMe disk");
        };
        let drive = identify(controller, Page::Controller, 0)?;
        let (commands, attributes) = (drive[256], drive[524]);
        ensure!(commands & 0b10 != 0, "it lacks the format command");
        if attributes & 0b11 != 0 {
            // Namespaces that are detached, or another host's, would be erased as well.
            let manages_namespaces = commands & 0b1000 != 0;
            let page =
                if manages_namespaces { Page::AllocatedNamespaces } else { Page::ActiveNamespaces };
            let list = identify(controller, page, 0)?;
            let ids = list.as_chunks().0.iter().map(|&id| u32::from_le_bytes(id));
            ensure!(
                ids.take_while(|&id| id != 0).eq([namespace]),
                "formatting it would erase the drive's other namespaces too"
            );
        }
        let own = identify(controller, Page::Namespace, namespace)?;
        let (format, protection) = (u32::from(own[26]), u32::from(own[29]));
        let (user_data_erase, cryptographic_erase) = (1, 2);
        let erase = if attributes & 0b100 != 0 { cryptographic_erase } else { user_data_erase };
        let settings =
            (format & 0x1f) | (protection & 0x0f) << 5 | erase << 9 | (format >> 5 & 0b11) << 12;
        Ok(Self { namespace, settings })
    }

    pub fn run(self, controller: &mut dyn Controller, limit: Duration) -> Result<()> {
        let Self { namespace, settings } = self;
        let command = NvmeCommand { opcode: FORMAT, namespace, dword10: settings, limit };
        controller.nvme_admin(command, &mut []).context("the format command failed")
    }
}

fn identify(controller: &mut dyn Controller, page: Page, namespace: u32) -> Result<Vec<u8>> {
    let command =
        NvmeCommand { opcode: IDENTIFY, namespace, dword10: page as u32, limit: IDENTIFY_LIMIT };
    let mut reply = vec![0; 4096];
    controller.nvme_admin(command, &mut reply).context("it does not identify itself")?;
    Ok(reply)
}
