use serde_json::{Value, json};

use crate::cluster::{check_kubeconfig, client};

fn kubeconfig(cluster: Value, user: Value) -> Vec<u8> {
    let cluster: Value = super::patched(json!({"server": "https://127.0.0.1:1"}), &[cluster]);
    let file = json!({
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    });
    file.to_string().into()
}

#[test]
fn credentials_inside_are_accepted() {
    assert_eq!(check_kubeconfig(&kubeconfig(json!({}), json!({"token": "hunter2"}))), Ok(()));
}

#[test]
fn plugins_files_and_nonsense_are_refused_and_never_quoted() {
    let user = |user| kubeconfig(json!({}), user);
    let cluster = |cluster| kubeconfig(cluster, json!({}));
    for (file, cause) in [
        (user(json!({"exec": {"command": "hunter2"}})), "plugin"),
        (user(json!({"auth-provider": {"name": "hunter2", "config": {}}})), "plugin"),
        (user(json!({"tokenFile": "hunter2"})), "name a file"),
        (user(json!({"client-key": "hunter2"})), "name a file"),
        (user(json!({"client-certificate": "hunter2"})), "name a file"),
        (cluster(json!({"certificate-authority": "hunter2"})), "name a file"),
        (cluster(json!({"certificate-authority-data": "hunter2!"})), "authority"),
        (cluster(json!({"server": "hunter2"})), "server URL"),
        (b"users: hunter2".into(), "format"),
        (Vec::new(), "current context"),
        (vec![b' '; (1 << 20) + 1], "1 MiB"),
    ] {
        for error in [check_kubeconfig(&file).unwrap_err(), client::for_other(&file).err().unwrap()]
        {
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
