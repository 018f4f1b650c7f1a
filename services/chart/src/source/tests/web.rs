use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::web::front::Front;
use crate::web::tls;

#[tokio::test]
async fn what_has_not_changed_is_not_fetched_again() {
    let server = Server::start().await;
    let (sources, chart) = (server.sources(), reference(&server.url("/a?key=k")));
    server.put("/a/b/c.tgz?key=k", page(archive("1.0.0")));
    server.put("/a/index.yaml?key=k", page(index("b/c.tgz", &sha256(&archive("1.0.0")))));
    let first = sources.load(&chart).await.unwrap();
    assert_eq!(server.take_log(), ["200 /a/index.yaml?key=k", "200 /a/b/c.tgz?key=k"]);
    assert!(Arc::ptr_eq(&first, &sources.load(&chart).await.unwrap()));
    assert_eq!(server.take_log(), ["304 /a/index.yaml?key=k"]);

    server.put("/a/index.yaml?key=k", page(index("b/c.tgz", "")));
    assert!(Arc::ptr_eq(&first, &sources.load(&chart).await.unwrap()));
    assert_eq!(server.take_log(), ["200 /a/index.yaml?key=k", "304 /a/b/c.tgz?key=k"]);

    server.put("/a/index.yaml?key=k", page(index("b/c.tgz", &sha256(&archive("1.0.1")))));
    assert_says(sources.refusal(&chart).await, "c.tgz: it does not have the digest");
    server.put("/a/b/c.tgz?key=k", page(archive("1.0.1")));
    assert_eq!(sources.load(&chart).await.unwrap().version, "1.0.1");
}

#[tokio::test]
async fn credentials_reach_only_their_origin() {
    let (home, other) = (Server::start().await, Server::start().await);
    other.put("/a.tgz", redirect("/b.tgz"));
    other.put("/b.tgz", page(archive("1.0.0")));
    home.put("/a.tgz", private(redirect(&other.url("/a.tgz"))));
    let in_url = reference(&format!("http://me:s3cr%40t@{}", home.address));
    let mut in_fields = reference(&home.url(""));
    let repository = in_fields.repository.as_mut().unwrap();
    (repository.username, repository.password) = ("me".into(), "s3cr@t".into());

    for link in ["a.tgz".into(), other.url("/a.tgz")] {
        home.put("/index.yaml", private(page(index(&link, ""))));
        for chart in [&in_url, &in_fields] {
            home.sources().load(chart).await.unwrap();
            assert_eq!(other.take_log(), ["302 /a.tgz", "200 /b.tgz"]);
        }
    }
    let wrong = reference(&format!("http://me:s3cr@{}", home.address));
    let url = home.url("");
    assert_says(
        home.sources().refusal(&wrong).await,
        &format!(
            "cannot load chart driver from {url}: index.yaml: {url} answered 401 Unauthorized"
        ),
    );
}

#[tokio::test]
async fn a_remote_index_cannot_point_inwards_or_in_circles() {
    let server = Server::start().await;
    server.put("/circle", redirect("/circle"));
    server.put("/inwards", redirect("file:///nonexistent/a.tgz"));
    for (link, cause) in [
        ("file:///nonexistent/a.tgz", "may not point to a file:// URL"),
        ("cm://a/b/a.tgz", "may not point to a cm:// URL"),
        ("inwards", "no HTTP URL"),
        ("circle", "more than 10 times"),
        ("gone.tgz?token=s3cr", "404 Not Found"),
    ] {
        server.put("/index.yaml", page(index(link, "")));
        assert_says(server.sources().refusal(&reference(&server.url(""))).await, cause);
    }
}

#[tokio::test]
async fn downloads_are_bounded_in_size_and_time() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let chart = reference(&format!("http://{}", listener.local_addr().unwrap()));
    let mut sources = Server::start().await.sources();
    for (header, mebibytes) in [("content-length: 999999999", 0), ("connection: close", 65)] {
        let serve = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream
                .write_all(format!("HTTP/1.1 200 OK\r\n{header}\r\n\r\n").as_bytes())
                .await
                .unwrap();
            // The client hangs up at its limit.
            let _ = stream.write_all(&vec![0; mebibytes << 20]).await;
            stream
        };
        assert_says(tokio::join!(sources.refusal(&chart), serve).0, "over the limit of 64 MiB");
    }
    sources.deadline = Duration::from_millis(20);
    assert_says(sources.refusal(&chart).await, "it took more than 20ms");
}

#[tokio::test]
async fn tls_follows_the_settings_of_the_repository() {
    let directory = tempfile::tempdir().unwrap();
    let identity = |name: &str, is_ca| {
        let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        parameters.is_ca = is_ca;
        let key = KeyPair::generate().unwrap();
        let certificate = parameters.self_signed(&key).unwrap();
        let path = directory.path().join(name);
        std::fs::write(&path, certificate.pem() + &key.serialize_pem()).unwrap();
        (certificate.der().clone(), key, path.display().to_string())
    };
    let (certificate, key, ca_file) = identity("server", IsCa::Ca(BasicConstraints::Unconstrained));
    let (client, _, client_file) = identity("client", IsCa::NoCa);
    let mut clients = rustls::RootCertStore::empty();
    clients.add(client).unwrap();
    let provider = tls::client_config(&Repository::default()).unwrap().crypto_provider().clone();
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![certificate], key.serialize_der().try_into().unwrap())
        .unwrap();

    let server = Server::start().await;
    server.put("/index.yaml", page(index("a.tgz", "")));
    server.put("/a.tgz", page(archive("1.0.0")));
    let front = Front::start(config, server.address).await;

    let sources = server.sources();
    let chart = |host: &str, ca_file: &str, client: &str, insecure_skip_tls_verify| ChartRef {
        repository: Some(Repository {
            url: format!("https://{host}:{}", front.port),
            ca_file: ca_file.into(),
            cert_file: client.into(),
            key_file: client.into(),
            insecure_skip_tls_verify,
            ..Default::default()
        }),
        ..reference("")
    };
    sources.load(&chart("127.0.0.1", &ca_file, &client_file, false)).await.unwrap();
    sources.load(&chart("localhost", "", &client_file, true)).await.unwrap();
    for (chart, cause) in [
        (chart("127.0.0.1", "", &client_file, false), "invalid peer certificate"),
        (chart("localhost", &ca_file, &client_file, false), "not valid for name"),
        (chart("127.0.0.1", &ca_file, "", false), "failed"),
        (chart("127.0.0.1", "/nonexistent", "", false), "cannot read \"/nonexistent\""),
    ] {
        assert_says(sources.refusal(&chart).await, cause);
    }
}
