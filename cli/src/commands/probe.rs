//! `rackwright probe`: a look at a BMC, with no service in between.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use rackwright_bmc::{
    Capabilities, Credentials, ErrorKind, Overview, Protocol, RedfishAddress, System, Trust,
};
use rackwright_manifests::metal3;
use rackwright_proto::hardware::v1::Hardware;
use serde_json::{Value, json};

use super::direct_bmc::{self, PASSWORD_VARIABLE};
use crate::client::Offline;
use crate::kinds::describe_hardware;
use crate::output::{self, Sheet, Syntax};

#[derive(clap::Args)]
pub struct Probe {
    /// As in a host's spec, such as redfish-virtualmedia://192.0.2.10/redfish/v1/Systems/1, or an
    /// http(s) URL
    #[arg(value_name = "BMC-ADDRESS")]
    address: String,

    /// The BMC account
    #[arg(short, long, env = "RACKWRIGHT_BMC_USERNAME", value_name = "NAME")]
    username: String,

    /// A file whose first line is the password, or - for standard input [default: the value of
    /// RACKWRIGHT_BMC_PASSWORD]
    #[arg(long, env = "RACKWRIGHT_BMC_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// PEM certificates to trust besides the system's
    #[arg(long, env = "RACKWRIGHT_BMC_CA_FILE", value_name = "FILE")]
    bmc_ca_file: Option<PathBuf>,

    /// Accept any TLS certificate from the BMC
    #[arg(long, env = "RACKWRIGHT_DISABLE_CERTIFICATE_VERIFICATION")]
    #[arg(value_parser = BoolishValueParser::new())]
    disable_certificate_verification: bool,

    /// How to print the findings
    #[arg(short, long, env = "RACKWRIGHT_OUTPUT", value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    _offline: Offline,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
}

impl Probe {
    pub async fn run(self) -> Result<()> {
        let address = redfish_address(&self.address)?;
        let credentials =
            Credentials { username: self.username.clone(), password: self.password()?.into() };
        let connector = direct_bmc::connector(self.bmc_ca_file.as_deref())?;
        let trust = if self.disable_certificate_verification { Trust::Any } else { Trust::Verify };
        let system = connector.system(&address, credentials, trust);
        // A BMC has few session slots, so log out even after an interrupt.
        let outcome = tokio::select! {
            outcome = self.survey(&system) => outcome,
            Ok(()) = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        system.close().await;
        outcome
    }

    async fn survey(&self, system: &System) -> Result<()> {
        let capabilities = match system.probe().await {
            // The address is of no use for a host, but the BMC can show how to mend it.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if let Ok(bmc) = system.overview().await {
                    self.print(&bmc_sheet(&bmc), &json!({ "capabilities": bmc }))?;
                }
                return Err(error.into());
            }
            found => found?,
        };
        let hardware = system.inventory().await?;
        let document =
            json!({ "capabilities": capabilities, "hardware": metal3::Hardware::from(&hardware) });
        self.print(&sheet(&capabilities, &hardware), &document)
    }

    fn print(&self, sheet: &Sheet, document: &Value) -> Result<()> {
        output::print(match self.output {
            Format::Table => sheet.text(),
            Format::Json => Syntax::Json.render(document)?,
            Format::Yaml => Syntax::Yaml.render(document)?,
        })
    }

    fn password(&self) -> Result<String> {
        let password = direct_bmc::password(self.password_file.as_deref())?;
        ensure!(
            !password.is_empty(),
            "no password: set {PASSWORD_VARIABLE}, or give --password-file FILE (- for standard input)"
        );
        Ok(password)
    }
}

fn redfish_address(text: &str) -> Result<RedfishAddress> {
    match direct_bmc::address(text)?.protocol() {
        Protocol::Redfish(address) => Ok(address.clone()),
        Protocol::Ipmi { .. } => {
            bail!(
                "this is an IPMI address, and only Redfish can be probed; begin it with redfish://"
            )
        }
    }
}

fn list(items: &[String]) -> String {
    if items.is_empty() { "none named".into() } else { items.join(", ") }
}

fn bmc_sheet(found: &Overview) -> Sheet {
    let mut sheet = Sheet::default();
    sheet.section("BMC", |sheet| {
        sheet.field("Vendor", &found.vendor).field("Redfish version", &found.redfish_version);
        if let Some(manager) = &found.manager {
            sheet.field("Model", &manager.model).field("Firmware", &manager.firmware_version);
        }
        sheet.field("Login", format!("{:?}", found.auth_method));
        if let Some(sha256) = &found.certificate_sha256 {
            sheet.field("Certificate SHA-256", sha256);
        }
        sheet.field("Expansion", found.expand.as_deref().unwrap_or("none"));
        sheet.field("Systems", list(&found.systems));
    });
    sheet
}

fn sheet(found: &Capabilities, hardware: &Hardware) -> Sheet {
    let mut sheet = bmc_sheet(&found.bmc);
    sheet.section("System", |sheet| {
        sheet.field("Path", &found.system).field("Power", format!("{:?}", found.power));
        sheet.field("Health", found.health.map(|it| format!("{it:?}")).unwrap_or_default());
        sheet.field("Resets", list(&found.reset_types)).field("Boot mode", &found.boot_mode);
        sheet.field("Boot targets", list(&found.boot_targets));
        sheet.field("Boot override", list(&found.boot_persistence));
        sheet.field("BIOS settings", found.bios_settings_object.as_deref().unwrap_or("none named"));
        sheet.field("Firmware updates", list(&found.update_methods));
    });
    if found.media_slots.is_empty() {
        sheet.field("Virtual media", "none that takes a CD");
    }
    let slots = found.media_slots.iter();
    sheet.table(
        "Virtual media",
        ["SLOT", "TYPES", "INSERTED"],
        slots
            .map(|slot| [slot.path.clone(), slot.media_types.join(","), slot.inserted.to_string()]),
    );
    sheet.tree("Quirks", &json!(found.quirks));
    sheet.section("Hardware", |sheet| describe_hardware(hardware, sheet));
    sheet
}
