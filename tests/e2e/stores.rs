//! `rackwright store`, and starts that must fail.

mod fixtures;
mod installation;
#[allow(dead_code)]
#[path = "../../libs/store/src/tests/shared_server.rs"]
mod shared_server;

use std::fs;

use rackwright_proto::inventory::v1::{HostState, HostStatus};
use rackwright_store::SCHEMA_VERSION;

use self::fixtures::Fixture;
use self::installation::{Installation, Running};
use self::shared_server::TestDatabase;
use crate::support::{Lab, Mesh, Part, Port, PostgresServer, Run, rackwright, tool};

async fn refuses(run: Run, expected: &str) {
    let said = run.fails().await;
    assert!(
        said.contains(expected) && said.lines().count() == 1 && !said.contains("hunter2"),
        "{said}"
    );
}

async fn serves_the_host(installation: &Installation) -> Running {
    let running = installation.start().await;
    Fixture::of(SCHEMA_VERSION).assert_served(&running, |kind| kind == "host").await;
    running
}

#[tokio::test]
async fn a_live_backup_is_restored_into_postgres_and_from_there_into_sqlite() {
    let first = Fixture::of(SCHEMA_VERSION).in_sqlite().await;
    let (running, file) = (first.start().await, first.path().join("backup"));
    first.store("backup").arg(&file).succeeds().await;
    refuses(first.store("restore").arg(&file), "another process is using the store").await;
    drop(running);
    refuses(first.store("restore").arg(&file), "already has records").await;

    let database = TestDatabase::create().await;
    let second = first.neighbour(Some(database.socket_url()));
    second.store("restore").arg(&file).succeeds().await;
    let running = serves_the_host(&second).await;
    let backup = second.store("backup").args(["-", "--service=inventory"]).succeeds().await;
    refuses(second.store("restore").arg(&file), "is running there").await;
    drop(running);

    let third = first.neighbour(None);
    refuses(third.store("restore").arg("-").stdin(&backup[..backup.len() / 2]), "cut short").await;
    let said = third.store("restore").arg("-").stdin(backup).succeeds().await;
    assert!(said.contains("records of inventory into"), "{said}");
    serves_the_host(&third).await;
}

#[tokio::test]
async fn a_data_directory_is_moved_given_a_new_key_and_put_back_from_pg_dump() {
    let (database, copy) = (TestDatabase::create().await, TestDatabase::create().await);
    let directory = Fixture::of(SCHEMA_VERSION).in_sqlite().await;
    directory.store("move").args(["--database-url", &database.url()]).succeeds().await;
    refuses(directory.up(), "was moved to the database at").await;

    let moved = directory.neighbour(Some(database.socket_url()));
    let old = fs::read_to_string(moved.key_file()).unwrap();
    let new = rackwright(["store", "new-key"]).succeeds().await;
    fs::write(moved.key_file(), &new).unwrap();
    refuses(moved.up(), "the store key is not the one").await;
    assert_eq!(database.sql("SELECT count(*) FROM rackwright_leases").await, "0");
    fs::write(moved.key_file(), new.clone() + &old).unwrap();
    let said = moved.store("rotate-key").succeeds().await;
    assert!(said.contains("may go"), "{said}");
    fs::write(moved.key_file(), &new).unwrap();

    let (running, dump) = (serves_the_host(&moved).await, moved.path().join("dump"));
    let dumping = ["--format=custom", "--exclude-table-data=rackwright_leases", "--dbname"];
    tool("pg_dump", dumping).arg(database.url()).arg("--file").arg(&dump).succeeds().await;
    running.stop().await;
    let restoring = ["--single-transaction", "--no-owner", "--dbname", &copy.url()];
    tool("pg_restore", restoring).arg(&dump).succeeds().await;
    let restored = moved.neighbour(Some(copy.socket_url()));
    restored.store("mark-restored").succeeds().await;
    let id = "SELECT id FROM rackwright_stores WHERE service = 'inventory'";
    assert_ne!(database.sql(id).await, copy.sql(id).await);
    serves_the_host(&restored).await;
}

#[tokio::test]
async fn a_wrong_key_url_or_version_stops_the_start_with_one_line() {
    let directory = Fixture::of(SCHEMA_VERSION).in_sqlite().await;
    // The service that starts first would find nothing wrong.
    fs::remove_dir_all(directory.path().join("image")).unwrap();
    fs::write(directory.key_file(), "ab".repeat(32)).unwrap();
    refuses(directory.up(), "the store key is not the one").await;
    assert!(!directory.path().join("image").exists());

    let (database, nobody) = (TestDatabase::create().await, Port::reserve());
    let ahead = "CREATE TABLE _sqlx_migrations AS SELECT 9000::bigint AS version";
    database.sql(ahead).await;
    for (url, expected) in [
        ("rackwright:hunter2".into(), "is not of the form"),
        (format!("postgres://rackwright:hunter2@{nobody}/fleet"), "Connection refused"),
        (format!("postgres://rackwright:hunter2@{}/fleet", database.address()), "does not exist"),
        (database.url(), "from a newer release"),
    ] {
        let serve = rackwright(["serve", "rollout", "--insecure", "--listen=127.0.0.1:0"]);
        let serve = serve.arg("--data-dir").arg(directory.path());
        refuses(serve.env("RACKWRIGHT_DATABASE_URL", url), expected).await;
    }
    assert_eq!(
        database.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await,
        "1"
    );
}

#[tokio::test]
async fn a_full_disk_is_an_error_to_the_caller_and_loses_nothing() {
    let installation = Installation::new(None);
    let mount = r#"mount -t tmpfs -o size=4m small "$RACKWRIGHT_DATA_DIR""#;
    let running = Running::start(installation.up_after(mount)).await;
    let inside = format!("/proc/{}/root{}", running.0.id(), installation.path().display());
    let apply = |name: &str| {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{a: b}}}}"
        );
        running.cli("apply -f -").stdin(secret)
    };
    apply("before").succeeds().await;
    fs::write(format!("{inside}/ballast"), vec![1; 4 << 20]).unwrap_err();
    let said = apply("during").fails().await;
    assert!(said.contains("disk is full"), "{said}");
    fs::remove_file(format!("{inside}/ballast")).unwrap();
    apply("after").succeeds().await;

    let copy = Installation::new(None);
    tool("cp", ["-r", &format!("{inside}/.")]).arg(copy.path()).succeeds().await;
    let copy = copy.start().await;
    for running in [running, copy] {
        assert_eq!(
            running.cli("get secret -o name").succeeds().await,
            "secret/after\nsecret/before\n"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_that_was_provisioned_after_the_backup_is_not_written_again_unasked() {
    let lab = Lab::start(1).await;
    let mut mesh = Mesh::builder().boot_image(&lab).start().await;
    let manifests = lab.rack.host(0).manifests() + "  inspectionMode: disabled\n";
    let (with_image, data_dir) =
        (manifests.clone() + &lab.image_yaml(), mesh.data_dir().to_owned());
    let store = |command| {
        rackwright(["store", command, "-", "--service=inventory", "--data-dir"]).arg(&data_dir)
    };
    mesh.apply(&manifests).await;
    mesh.wait_for_state("host-0", HostState::Available).await;
    let backup = store("backup").succeeds().await;
    mesh.apply(&with_image).await;
    mesh.wait_for_state("host-0", HostState::Provisioned).await;

    mesh.process(Part::Inventory).kill();
    fs::remove_dir_all(data_dir.join("inventory")).unwrap();
    store("restore").stdin(backup).succeeds().await;
    mesh.process(Part::Inventory).restart().await;
    mesh.apply(&with_image).await;
    let has_stopped = |status: &HostStatus| {
        status.state() == HostState::Provisioned || !status.error_message.is_empty()
    };
    let status = mesh.wait_for("host-0", has_stopped).await;
    assert!(status.error_message.contains("rackwright retry"), "{status:?}");
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
    mesh.cli(["retry", "host-0"]).succeeds().await;
    mesh.wait_for_state("host-0", HostState::Provisioned).await;
}
