//! The stores that each schema version left behind, opened by today's services.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rackwright_mesh::Role;
use rackwright_store::{Location, Report, SCHEMA_VERSION, inspect};
use serde_json::Value;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use super::installation::{Installation, Running};
use super::shared_server::TestDatabase;
use crate::support::tool;

pub struct Fixture(PathBuf);

impl Fixture {
    pub fn of(version: usize) -> Self {
        let all = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/stores");
        let path = all.join(version.to_string());
        assert!(path.is_dir(), "schema version {version} has no fixture; see docs/stores.md");
        Self(path)
    }

    pub async fn in_sqlite(&self) -> Installation {
        let installation = self.installation(None);
        for service in Role::SERVICES.map(Role::name) {
            // A service may be younger than the fixture.
            let Ok(dump) = fs::read_to_string(self.0.join(format!("sqlite/{service}.sql"))) else {
                continue;
            };
            fs::create_dir(installation.path().join(service)).unwrap();
            let file = installation.path().join(service).join("store.sqlite");
            let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
            let mut connection = options.connect().await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        }
        installation
    }

    pub async fn in_postgres(&self, database: &TestDatabase) -> Installation {
        let psql =
            tool("psql", ["--no-psqlrc", "--set=ON_ERROR_STOP=1", &database.url(), "--file"]);
        psql.arg(self.0.join("postgres.sql")).succeeds().await;
        self.installation(Some(database.socket_url()))
    }

    fn installation(&self, database_url: Option<String>) -> Installation {
        let installation = Installation::new(database_url);
        fs::copy(self.0.join("store.key"), installation.key_file()).unwrap();
        installation
    }

    /// Every object of the wanted kinds is served as it was when the fixture was made.
    pub async fn assert_served(&self, running: &Running, is_wanted: impl Fn(&str) -> bool) {
        let mut served = BTreeMap::new();
        for line in fs::read_to_string(self.0.join("objects.txt")).unwrap().lines() {
            let [kind, name, uid, spec] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            if !is_wanted(kind) {
                continue;
            }
            if !served.contains_key(kind) {
                let list = running.cli(&format!("get {kind} -A -o json")).json().await;
                served.insert(kind.to_owned(), list);
            }
            let mut items = served[kind]["items"].as_array().unwrap().iter();
            let found = items.find(|it| it["metadata"]["name"] == name).expect(line);
            assert_eq!(found["metadata"]["uid"].as_str().unwrap_or_default(), uid, "{kind} {name}");
            let spec = serde_json::from_str(if spec.is_empty() { "{}" } else { spec }).unwrap();
            assert!(includes(&found["spec"], &spec), "{line}\n{found}");
        }
        let host = &served["host"]["items"][0];
        assert_eq!(host["status"]["provisioning"]["state"], "provisioned", "{host}");
    }
}

/// A later release may show more fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().all(|(name, it)| includes(&now[name], it)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

async fn opens_whole(version: usize, installation: &Installation, location: Location) {
    let look = async || inspect(&location, &installation.key_file()).await.unwrap();
    let before: Vec<Report> = look().await;
    assert!(before.iter().all(|it| it.schema_version == version && it.records > 0), "{before:?}");
    if version == SCHEMA_VERSION {
        let services: BTreeSet<_> = before.iter().map(|it| it.service.as_str()).collect();
        assert_eq!(services, Role::SERVICES.map(Role::name).into());
    }
    // A service decodes all of its records as it starts.
    let running = installation.start().await;
    Fixture::of(version).assert_served(&running, |_| true).await;
    assert!(
        look().await.iter().all(|it| it.schema_version == SCHEMA_VERSION && it.unreadable == 0)
    );
}

#[tokio::test]
async fn the_sqlite_stores_of_every_schema_version_open_whole() {
    for version in 1..=SCHEMA_VERSION {
        let installation = Fixture::of(version).in_sqlite().await;
        opens_whole(version, &installation, Location::Directory(installation.path().into())).await;
    }
}

#[tokio::test]
async fn the_postgres_stores_of_every_schema_version_open_whole() {
    for version in 1..=SCHEMA_VERSION {
        let database = TestDatabase::create().await;
        let installation = Fixture::of(version).in_postgres(&database).await;
        opens_whole(version, &installation, Location::Database(database.url())).await;
    }
}
