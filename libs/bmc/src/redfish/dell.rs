//! Dell's own way to boot the virtual CD, for iDRACs whose `Cd` target means a physical drive.

use serde_json::json;

use super::quirks;
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::Request;
use super::write::Outcome;
use crate::error::{Error, ErrorKind};

/// Sets attributes of the iDRAC alone, so importing it does not restart the host.
const BOOT_CD_ONCE: &str = concat!(
    r#"<SystemConfiguration><Component FQDD="iDRAC.Embedded.1">"#,
    r#"<Attribute Name="ServerBoot.1#BootOnce">Enabled</Attribute>"#,
    r#"<Attribute Name="ServerBoot.1#FirstBootDevice">VCD-DVD</Attribute>"#,
    "</Component></SystemConfiguration>"
);

impl System {
    /// Returns false, having done nothing, if this is not such an iDRAC.
    pub(super) async fn boot_cd_once_on_old_idrac(&self, system: &Resource) -> Result<bool, Error> {
        let managers = self.managers(system).await?;
        let old = managers.iter().filter(|manager| quirks::is_old_idrac(manager));
        // The action's name starts with a schema version that varies.
        let import = old
            .filter_map(|manager| manager["Actions"]["Oem"].as_object())
            .flatten()
            .find(|(name, _)| name.ends_with(".ImportSystemConfiguration"));
        let Some(target) = import.and_then(|(_, action)| action["target"].text()) else {
            return Ok(false);
        };
        let body = json!({"ShareParameters": {"Target": "ALL"}, "ImportBuffer": BOOT_CD_ONCE});
        if self.account().write(&Request::post(target, &body)).await? == Outcome::Done {
            return Ok(true);
        }
        let message = "the iDRAC lost the job that sets the virtual CD as the next boot device";
        Err(Error::new(ErrorKind::Busy, message).with_unknown_outcome(true))
    }
}
