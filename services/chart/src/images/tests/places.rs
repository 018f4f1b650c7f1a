//! Which mirrors and logins fit a name. Nothing is contacted.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use crate::images::credentials::Credentials;
use crate::images::mirrors::Mirrors;

const CONF: &str = r#"
unqualified-search-registries = ["a.test"]
[[registry]]
location = "a.test"
mirror = [{ location = "m.test/all" }, { location = "m.test/pinned", pull-from-mirror = "digest-only" }]
[[registry]]
prefix = "a.test/moved"
location = "b.test:5000/here"
[[registry]]
prefix = "*.closed.test"
blocked = true
"#;

#[test]
fn the_longest_prefix_decides_where_to_look() {
    let mirrors = Mirrors::parse(CONF).unwrap();
    let places = |image: &str| {
        let places = mirrors.places(&image.parse().unwrap()).unwrap_or_default();
        places.iter().map(|it| it.reference.whole()).collect::<Vec<_>>()
    };
    assert_eq!(places("a.test/x:1"), ["m.test/all/x:1", "a.test/x:1"]);
    let pinned = format!("x@sha256:{}", "0".repeat(64));
    assert_eq!(places(&format!("a.test/{pinned}"))[1], format!("m.test/pinned/{pinned}"));
    assert_eq!(places("a.test/moved:1"), ["b.test:5000/here:1"]);
    assert_eq!(places("a.test/movedx:1")[0], "m.test/all/movedx:1");
    assert_eq!(places("a.test:5000/x:1"), ["a.test:5000/x:1"]);
    assert!(places("eu.closed.test/x:1").is_empty());
}

#[test]
fn a_login_goes_only_to_its_own_registry() {
    let login = |name| json!({"username": name, "password": "p"});
    let auths = json!({"auths": {
        "https://index.docker.io/v1/": login("hub"),
        "a.test": login("host"),
        "a.test/team": login("team"),
        "*.b.test": login("any"),
    }});
    let data = [(".dockerconfigjson".into(), ByteString(auths.to_string().into()))];
    let mut credentials = Credentials::default();
    credentials.add(&Secret { data: Some(data.into()), ..Secret::default() }).unwrap();
    for (image, users) in [
        ("busybox", &["hub"][..]),
        ("a.test/team/x", &["team", "host"]),
        ("a.test/teams/x", &["host"]),
        ("eu.b.test/x", &["any"]),
        ("a.test:5000/x", &[]),
        ("a.test.other.test/x", &[]),
        ("other.test/x.b.test/x", &[]),
    ] {
        let logins = credentials.logins(&image.parse().unwrap());
        let found: Vec<_> = logins.iter().map(|it| (&*it.user, &*it.password)).collect();
        assert_eq!(found, Vec::from_iter(users.iter().map(|it| (*it, "p"))), "{image}");
    }
}
