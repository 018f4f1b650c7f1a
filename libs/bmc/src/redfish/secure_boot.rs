//! UEFI secure boot.

use reqwest::Method;
use serde_json::json;

use super::messages;
use super::resource::Json;
use super::system::System;
use super::transport::Request;
use crate::error::{Error, ErrorKind};

const ENABLE: &str = "SecureBootEnable";

impl System {
    /// Switches secure boot on or off from the next boot on, and returns whether that is a change.
    /// A system whose BMC cannot show secure boot counts as having it off.
    pub async fn set_secure_boot(&self, enable: bool) -> Result<bool, Error> {
        let system = self.known().await?;
        let link = system["SecureBoot"].link();
        let found = match enable {
            true => self.find(link).await?,
            false => self.optional_resource(link).await?,
        };
        let Some((enabled, resource)) = found.and_then(|it| Some((it[ENABLE].flag()?, it))) else {
            let error = Error::new(ErrorKind::Unsupported, "the BMC cannot switch secure boot on");
            return if enable { Err(error) } else { Ok(false) };
        };
        if enabled == enable {
            return Ok(false);
        }

        let (account, body) = (self.account(), json!({ENABLE: enable}));
        let request = Request::new(Method::PATCH, &resource.path, Some(&body));
        let sent = account.patch_at_once(&resource, &request).await;
        // The value may show only after a boot, so its absence alone proves nothing.
        let shows = async || {
            account.get(&resource.path).await.is_ok_and(|now| now[ENABLE].flag() == Some(enable))
        };
        let reply = match sent {
            Err(error) if error.outcome_unknown() && shows().await => return Ok(true),
            reply => reply?,
        };
        if let Some(objection) = messages::objection_to(&reply.json(), ENABLE)
            && !shows().await
        {
            let message =
                format!("the BMC did not take {ENABLE}: {}", account.quote(objection, &[]));
            return Err(Error::new(ErrorKind::Refused, message));
        }
        // A task that outlasts this waits for the boot.
        account.follow_task(&request, reply, account.settings().settle_timeout).await?;
        Ok(true)
    }
}
