//! Who gets in, and what they may do.

use std::os::unix::fs::PermissionsExt;

use super::*;

const READS: [&str; 3] = ["/api/session", "/api/feed", "/api/host?namespace=a&name=b"];

fn orders() -> [(&'static str, Value); 3] {
    let claim = json!({ "namespace": "a", "name": "b", "uid": "c" });
    [
        ("/api/approve", json!({ "claims": [claim] })),
        ("/api/deny", json!({ "claims": [claim], "reason": "no" })),
        ("/api/steer", json!({ "name": "a", "order": "pause" })),
    ]
}

#[tokio::test]
async fn nothing_is_told_without_both_secrets_of_one_session() {
    let site = Site::start(&[]).await;
    for token in ["", "wrong", &site.token("admin")[..63]] {
        assert_eq!(status(site.post("/api/login", &json!({ "token": token }))).await, 401);
    }
    let (admin, viewer) = (site.log_in("admin").await, site.log_in("viewer").await);
    assert!(admin.set_cookie.ends_with("; HttpOnly; SameSite=Strict"));
    for path in READS {
        let with_cookie = || site.get(path).header(COOKIE, admin.cookie());
        assert_eq!(status(site.get(path)).await, 401);
        assert_eq!(status(with_cookie()).await, 401);
        assert_eq!(status(with_cookie().header(PROOF_HEADER, &viewer.proof)).await, 401);
        assert_eq!(status(site.get(path).header(PROOF_HEADER, &admin.proof)).await, 401);
        assert_eq!(status(viewer.signs(site.get(path))).await, 200);
    }
}

#[tokio::test]
async fn only_an_admins_orders_reach_the_services() {
    let site = Site::start(&[]).await;
    let (admin, viewer) = (site.log_in("admin").await, site.log_in("viewer").await);
    for (path, body) in orders() {
        assert_eq!(status(site.post(path, &body)).await, 401);
        assert_eq!(status(viewer.signs(site.post(path, &body))).await, 403);
        let reply = admin.signs(site.post(path, &body)).send().await.unwrap();
        assert_eq!(reply.json::<Value>().await.unwrap(), json!({ "error": "out of order" }));
    }
}

#[tokio::test]
async fn requests_from_other_sites_are_refused() {
    let site = Site::start(&[]).await;
    let admin = site.log_in("admin").await;
    let post = || admin.signs(site.client.post(format!("{}/api/logout", site.url)));
    for origin in ["http://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(post().header(ORIGIN, origin).json(&json!({}))).await, 403);
    }
    assert_eq!(status(post().json(&json!({}))).await, 403);
    let form = post().header(ORIGIN, &site.url).header("content-type", "text/plain").body("{}");
    assert_eq!(status(form).await, 415);

    let read = || admin.signs(site.get("/api/session"));
    for relation in ["cross-site", "same-site"] {
        assert_eq!(status(read().header("sec-fetch-site", relation)).await, 403);
    }
    for name in ["rebound.example", "localhost.example", "127.0.0.1.example:80"] {
        assert_eq!(status(read().header("host", name)).await, 421);
    }
    for name in ["localhost:9", "[::1]:9"] {
        assert_eq!(status(read().header("host", name)).await, 200);
    }
}

#[tokio::test]
async fn a_logout_ends_the_session_and_its_feed() {
    let site = Site::start(&[]).await;
    let user = site.log_in("viewer").await;
    let feed = user.signs(site.get("/api/feed")).send().await.unwrap();
    assert_eq!(status(user.signs(site.post("/api/logout", &json!({})))).await, 200);
    feed.bytes().await.unwrap();
    assert_eq!(status(user.signs(site.get("/api/session"))).await, 401);
}

#[tokio::test]
async fn a_session_and_its_feed_expire() {
    let site = Site::start(&["--dashboard-session-time", "1s"]).await;
    let user = site.log_in("admin").await;
    user.signs(site.get("/api/feed")).send().await.unwrap().bytes().await.unwrap();
    assert_eq!(status(user.signs(site.get("/api/session"))).await, 401);
}

#[tokio::test]
async fn every_asset_is_served_under_the_content_security_policy() {
    let site = Site::start(&[]).await;
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let reply = site.get(&format!("/{name}")).send().await.unwrap();
        assert_eq!(reply.status(), 200, "{name} is not embedded");
        let policy = reply.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    assert_eq!(status(site.get("/admin.token")).await, 404);
}

#[tokio::test]
async fn tokens_are_private_lasting_and_never_weak() {
    let directory = TempDir::new().unwrap();
    let bind = async || Dashboard::bind(options(&[]), directory.path()).await;
    let (admin, viewer) =
        (directory.path().join("admin.token"), directory.path().join("viewer.token"));
    bind().await.unwrap();
    let first = fs::read_to_string(&admin).unwrap();
    assert_eq!(fs::metadata(&admin).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(bind().await.unwrap().login_link(crate::Access::Admin).ends_with(first.trim()));

    for (content, cause) in [("", "at least 32"), (first.as_str(), "must differ")] {
        fs::write(&viewer, content).unwrap();
        let error = bind().await.err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains(first.trim()), "{error}");
    }
}

#[tokio::test]
async fn plain_http_is_for_loopback_only() {
    let directory = TempDir::new().unwrap();
    let bound = Dashboard::bind(options(&["--dashboard-listen", "0.0.0.0:0"]), directory.path());
    assert!(bound.await.err().unwrap().to_string().contains("--dashboard-tls-dir"));
}

#[tokio::test]
async fn under_tls_the_cookie_is_secure_and_any_name_will_do() {
    let (tls, made) = (
        TempDir::new().unwrap(),
        rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap(),
    );
    fs::write(tls.path().join("tls.crt"), made.cert.pem()).unwrap();
    fs::write(tls.path().join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    let mut site = Site::start(&["--dashboard-tls-dir", tls.path().to_str().unwrap()]).await;
    let root = reqwest::Certificate::from_der(made.cert.der()).unwrap();
    site.client = client().tls_certs_only([root]).build().unwrap();

    let user = site.log_in("viewer").await;
    assert!(user.set_cookie.starts_with("__Host-") && user.set_cookie.ends_with("; Secure"));
    let named = user.signs(site.get("/api/session")).header("host", "racks.example");
    assert_eq!(status(named).await, 200);
}
