use serde_json::json;

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::{NotFound, Refused};

const OWN: &str = "/accounts/3";

async fn with_accounts() -> Bmc {
    let bmc = Bmc::start().await;
    bmc.state().expands = false;
    bmc.edit(ROOT, json!({"AccountService": link("/account-service")}));
    bmc.edit("/account-service", json!({"Accounts": link("/accounts")}));
    bmc.edit("/accounts", collection(&["/accounts/1", "/accounts/2", OWN]));
    bmc.on("GET", "/accounts/1", |_, _| Some(fault(403, "InsufficientPrivilege", &[])));
    bmc.edit("/accounts/2", json!({"UserName": "Admin"}));
    bmc.edit(OWN, json!({"UserName": "admin"}));
    bmc
}

#[tokio::test]
async fn only_the_own_account_is_changed_and_never_twice() {
    let bmc = with_accounts().await;
    bmc.script("PATCH", OWN, [hang_up()]);
    let new = "battery staple".into();
    assert!(bmc.system().change_password(&new).await.unwrap_err().outcome_unknown());
    assert_eq!(bmc.bodies("PATCH", OWN), [json!({"Password": "battery staple"})]);
    bmc.edit(OWN, json!({"UserName": "other"}));
    assert_fails(bmc.system().change_password(&new).await, NotFound, "no account \"admin\"");
}

#[tokio::test]
async fn a_refusal_hides_the_password_and_leads_to_the_action_if_there_is_one() {
    let bmc = with_accounts().await;
    let refusal = |status| fault(status, "PropertyValueError", &["battery staple", "Password"]);
    bmc.script("PATCH", OWN, [200, 400, 400].map(refusal));
    let new = "battery staple".into();
    for outcome_unknown in [true, false] {
        let error = assert_fails(bmc.system().change_password(&new).await, Refused, "ValueError");
        assert!(
            error.outcome_unknown() == outcome_unknown && !format!("{error:?}").contains("staple")
        );
    }
    bmc.edit(OWN, json!({"Actions": {"#ManagerAccount.ChangePassword": {"target": "/change"}}}));
    bmc.script("POST", "/change", [answer(200, json!({}))]);
    bmc.system().change_password(&new).await.unwrap();
    let expected = json!({"NewPassword": "battery staple", "SessionAccountPassword": PASSWORD});
    assert_eq!(bmc.bodies("POST", "/change"), [expected]);
}
