//! What the commands that call a BMC themselves make of their options.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use rackwright_bmc::{Address, Connector, Settings};

pub const PASSWORD_VARIABLE: &str = "RACKWRIGHT_BMC_PASSWORD";
const LONGEST_PASSWORD: u64 = 4096;

/// As in a host's spec, or an http(s) URL, which means Redfish.
pub fn address(text: &str) -> Result<Address> {
    let is_url = text.starts_with("http://") || text.starts_with("https://");
    Ok(if is_url { format!("redfish+{text}").parse() } else { text.parse() }?)
}

pub fn connector(ca_file: Option<&Path>) -> Result<Connector> {
    let mut settings = Settings::default();
    if let Some(path) = ca_file {
        settings.extra_roots_pem =
            fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(Connector::new(settings)?)
}

/// Empty if none is given. Never an argument, which other users of the machine could read.
pub fn password(file: Option<&Path>) -> Result<String> {
    let password = match file {
        Some(path) => {
            first_line(path).with_context(|| format!("cannot read {}", path.display()))?
        }
        None => env::var(PASSWORD_VARIABLE).unwrap_or_default(),
    };
    Ok(password.trim().to_owned())
}

fn first_line(path: &Path) -> io::Result<String> {
    let source: Box<dyn Read> =
        if path.as_os_str() == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    BufReader::new(source.take(LONGEST_PASSWORD)).lines().next().unwrap_or(Ok(String::new()))
}
