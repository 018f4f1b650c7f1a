//! Changing the password of the account that is logged in.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::collection::Member;
use super::holds::LoginId;
use super::messages;
use super::resource::{Json, Resource};
use super::system::System;
use super::transport::Request;
use super::write::Outcome;
use crate::error::{Error, ErrorKind};
use crate::settings::Credentials;

impl System {
    /// Gives this system's own account a new password. The system goes on using the old one, so
    /// close it afterwards. If the outcome is unknown, only a login can tell which one holds.
    pub async fn change_password(&self, password: &SecretString) -> Result<(), Error> {
        let own = self.own_account().await?;
        let result = self.set_password(&own, password.expose_secret()).await;
        if result.as_ref().err().is_none_or(Error::outcome_unknown) {
            // The new password may have been tried, and refused, before it was set.
            let account = self.account();
            let username = account.credentials.username.clone();
            let new = Credentials { username, password: password.clone() };
            account.shared.holds.lift(LoginId::new(&account.endpoint, &new));
        }
        result
    }

    async fn set_password(&self, own: &Resource, password: &str) -> Result<(), Error> {
        let (account, secrets) = (self.account(), [password]);
        let body = json!({"Password": password});
        let request =
            Request { secrets: &secrets, ..Request::new(Method::PATCH, &own.path, Some(&body)) };
        let sent = account.patch_at_once(own, &request).await;
        if let Some(target) = own.action("#ManagerAccount.ChangePassword")
            && sent.as_ref().is_err_and(Error::is_refusal)
        {
            let body =
                json!({"NewPassword": password, "SessionAccountPassword": account.password()});
            let request = Request { secrets: &secrets, ..Request::post(target, &body) };
            return account.write(&request).await.map(drop);
        }
        let reply = sent?;
        if let Some(objection) = messages::objection_to(&reply.json(), "Password") {
            let why = account.quote(objection, &secrets);
            let message = format!("the BMC objects to the new password: {why}");
            // It answered with success, so it may have taken the password all the same.
            return Err(Error::new(ErrorKind::Refused, message).with_unknown_outcome(true));
        }
        match account.follow_task(&request, reply, account.settings().settle_timeout).await? {
            Outcome::Done => Ok(()),
            Outcome::Unknown | Outcome::StillRunning => {
                let message = "the BMC has not said what became of the new password";
                Err(Error::new(ErrorKind::Busy, message).with_unknown_outcome(true))
            }
        }
    }

    async fn own_account(&self) -> Result<Resource, Error> {
        let account = self.account();
        let service = self.find(account.session().await?.account_service.as_deref()).await?;
        let accounts = service.as_ref().and_then(|service| service["Accounts"].link());
        let accounts = accounts
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, "the BMC has no account service"))?;
        let username = &account.credentials.username;
        for member in account.members(accounts).await? {
            let found = match member {
                Member::Expanded(found) => found,
                Member::Link(link) => match account.get(&link).await {
                    // An operator may read no account but their own.
                    Err(error) if error.is_absence() || error.status() == Some(403) => continue,
                    found => found?,
                },
            };
            if found["UserName"] == **username {
                return Ok(found);
            }
        }
        let message =
            format!("the BMC has no account {username:?} of its own; it may be a directory's");
        Err(Error::new(ErrorKind::NotFound, message))
    }
}
