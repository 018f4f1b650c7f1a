use std::path::{Path, PathBuf};

use super::*;
use crate::{Error, Replay};

/// Logs in, powers the system off through `target`, and logs out.
async fn power_off(replay: &Replay, target: &str) {
    let (client, url) = (client(), |path: &str| replay.url() + path);
    assert_eq!(Answer::of(client.get(url("/redfish/v1/"))).await.status, 200);
    assert_eq!(Answer::of(client.get(url(replay.system_path()))).await.status, 401);
    let account = json!({"UserName": Replay::USERNAME, "Password": Replay::PASSWORD});
    let login = Answer::of(client.post(url(SESSIONS)).json(&account)).await;
    let send = |request: RequestBuilder| {
        Answer::of(request.header("x-auth-token", login.header("x-auth-token")))
    };
    let system = url(&format!("{}/?$expand=.", replay.system_path()));
    assert_eq!(send(client.get(&system)).await.body["PowerState"], "On");
    send(client.post(url(target)).json(&json!({"ResetType": "ForceOff"}))).await;
    assert_eq!(send(client.get(&system)).await.body["PowerState"], "Off");
    send(client.delete(url(login.header("location")))).await;
    assert_eq!((replay.requests(), replay.open_sessions()), (7, 0));
    assert_eq!(replay.resets(), ["ForceOff"]);
}

#[tokio::test]
async fn a_recording_is_served_with_login_and_power_on_top() {
    let recording = json!({
        "/redfish/v1": {"Systems": {"@odata.id": "/redfish/v1/Systems/"}},
        "/redfish/v1/Systems": {"Members": [
            {"@odata.id": "/redfish/v1/Systems/gpus"},
            {"@odata.id": "/redfish/v1/Systems/1/"},
        ]},
        "/redfish/v1/Systems/gpus": {},
        "/redfish/v1/Systems/1": {
            "PowerState": "On",
            "Bios": {"@odata.id": "/redfish/v1/pruned"},
            "Actions": {"#ComputerSystem.Reset": {"target": "/redfish/v1/reset/"}},
        },
        "/redfish/v1/failed": {"error": {"code": "Base.1.0.GeneralError"}},
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(Replay::start(&file).await, Err(Error::Recording { .. })));
    std::fs::write(&file, recording.to_string()).unwrap();
    let replay = Replay::start(&file).await.unwrap();
    assert_eq!(replay.system_path(), "/redfish/v1/Systems/1");
    power_off(&replay, "/redfish/v1/reset/").await;
    for path in ["/redfish/v1/pruned", "/redfish/v1/failed"] {
        let request = client().get(replay.url() + path);
        let request = request.basic_auth(Replay::USERNAME, Some(Replay::PASSWORD));
        assert_eq!(Answer::of(request).await.status, 404);
    }
}

#[tokio::test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn every_recorded_machine_can_be_powered_off() {
    let dir = Path::new(&std::env::var("RACKWRIGHT_CORPUS").unwrap()).join("redfish");
    let mut machines = 0;
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let Some(stem) = path.to_str().unwrap().strip_suffix(".expected.json") else { continue };
        let expected: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let replay = Replay::start(PathBuf::from(format!("{stem}.json"))).await.unwrap();
        assert_eq!(expected["system_path"], replay.system_path());
        power_off(&replay, expected["reset_target"].as_str().unwrap()).await;
        machines += 1;
    }
    assert!(machines >= 6);
}
