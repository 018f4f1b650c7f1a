//! The account service.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::Refusal;
use super::order::Order;
use super::resources::{Tree, collection, link, resource, tagged};

/// As on most BMCs, the first slot is IPMI's nameless user.
const UNUSED: &str = "1";
pub(super) const OWN: &str = "2";
const PASSWORD_LENGTHS: RangeInclusive<usize> = 8..=40;

impl Tree<'_> {
    /// What lies at `part` below `AccountService`.
    pub fn account_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let account = |name: String, role| {
            let body = json!({"Enabled": !name.is_empty(), "UserName": name, "Password": null, "RoleId": role});
            tagged(resource(path, "ManagerAccount.v1_9_0", body))
        };
        Some(match *part {
            [] => {
                let body = json!({
                    "MinPasswordLength": PASSWORD_LENGTHS.start(),
                    "MaxPasswordLength": PASSWORD_LENGTHS.end(),
                    "Accounts": link(format!("{path}/Accounts")),
                });
                resource(path, "AccountService.v1_11_0", body)
            }
            ["Accounts"] => collection(path, "ManagerAccount", [UNUSED, OWN]),
            ["Accounts", UNUSED] => account(String::new(), "NoAccess"),
            ["Accounts", OWN] => account(self.server.username(), "Administrator"),
            _ => return None,
        })
    }
}

/// Like a real BMC, it quotes a password that it refuses.
pub(super) fn change_password(value: &Value) -> Result<Order, Refusal> {
    let password = value.as_str().unwrap_or_default();
    if PASSWORD_LENGTHS.contains(&password.len()) {
        return Ok(Order::ChangePassword(password.into()));
    }
    let text = format!("The value {password} does not have the length that Password takes.");
    let refusal = Refusal::bad_request("PropertyValueFormatError", text);
    Err(refusal.args([password, "Password"]).about("Password"))
}
