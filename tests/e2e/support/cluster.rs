//! A real etcd and kube-apiserver on loopback, with the controllers that collect garbage.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::{env, fs};

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::{Mutex, OnceCell};

use super::accounts::Accounts;
use super::{Port, Process, Run, eventually, rackwright, tool};

/// The first may do anything, and the others what a test binds them to.
const USERS: [&str; 3] = ["admin", "gateway", "observer"];

/// These spare a test a quarter of its CPU time, and the waits for a disk that nobody reads again.
/// The benchmarks, which are built for release, measure against the programs as they come.
const THRIFT: [(&str, &str); 3] =
    [("GOGC", "400"), ("GOMEMLIMIT", "1GiB"), ("ETCD_UNSAFE_NO_FSYNC", "true")];

pub struct Cluster {
    accounts: OnceCell<Accounts>,
    controllers: OnceLock<Process>,
    daemons: Vec<Process>,
    directory: TempDir,
    ports: [Port; 3],
}

impl Cluster {
    /// A cluster with Rackwright's CRDs, shared by the tests that run at the same time.
    pub async fn shared() -> Arc<Self> {
        // Weak, because a static is never dropped, and its processes would outlive the tests.
        static SHARED: Mutex<Weak<Cluster>> = Mutex::const_new(Weak::new());
        let mut shared = SHARED.lock().await;
        if let Some(cluster) = shared.upgrade() {
            return cluster;
        }
        let cluster = Self::private().await;
        *shared = Arc::downgrade(&cluster);
        cluster
    }

    /// A cluster with Rackwright's CRDs, for one test alone.
    pub async fn private() -> Arc<Self> {
        let cluster = Self::start().await;
        cluster.install_crds(&rackwright(["crds"]).succeeds().await).await;
        cluster
    }

    /// A cluster with no CRDs.
    pub async fn start() -> Arc<Self> {
        let mut cluster = Self {
            accounts: OnceCell::new(),
            controllers: OnceLock::new(),
            daemons: Vec::new(),
            directory: TempDir::new().unwrap(),
            ports: [(); 3].map(|()| Port::reserve()),
        };
        let [etcd, peers, api] = &cluster.ports;
        let authority = Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap();
        // Any service's certificate is good for loopback.
        authority.issue(Role::Inventory).unwrap().save(cluster.directory.path()).unwrap();
        cluster.write_users();

        let store = format!(
            "--listen-client-urls=http://{etcd} --advertise-client-urls=http://{etcd} \
             --listen-peer-urls=http://{peers} --initial-advertise-peer-urls=http://{peers} \
             --initial-cluster=default=http://{peers}"
        );
        let server = format!(
            "--etcd-servers=http://{etcd} --bind-address=127.0.0.1 --secure-port={} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --authorization-mode=RBAC --allow-privileged \
             --service-cluster-ip-range=192.0.2.0/24 \
             --service-account-issuer=https://127.0.0.1",
            api.address().port()
        );
        let files = [
            ("--tls-cert-file", "tls.crt"),
            ("--tls-private-key-file", "tls.key"),
            ("--service-account-key-file", "tls.crt"),
            ("--service-account-signing-key-file", "tls.key"),
            ("--token-auth-file", "tokens"),
        ];
        let with_file = |run: Run, (flag, file)| run.arg(flag).arg(cluster.path(file));
        cluster.daemons = vec![
            with_file(program("etcd", &store), ("--data-dir", "etcd")).spawn(),
            files.into_iter().fold(program("kube-apiserver", &server), with_file).spawn(),
        ];

        let client = cluster.client().await;
        eventually("the API server", async || {
            client.request_text(http::Request::get("/readyz").body(Vec::new()).unwrap()).await.ok()
        })
        .await;
        Arc::new(cluster)
    }

    /// Also starts the controllers, which are slow to notice a CRD that comes after them.
    pub async fn install_crds(&self, manifests: &str) {
        self.kubectl("create -f -").stdin(manifests).succeeds().await;
        self.crds_are_established().await;
        let flags = "--secure-port=0 --leader-elect=false \
                     --controllers=garbagecollector,namespace --kubeconfig";
        let controllers = program("kube-controller-manager", flags).arg(self.kubeconfig("admin"));
        self.controllers.get_or_init(|| controllers.spawn());
    }

    /// `kubectl wait` fails on a CRD that has no conditions yet.
    pub async fn crds_are_established(&self) {
        let columns = r#"custom-columns=:.status.conditions[?(@.type=="Established")].status"#;
        eventually("the CRDs to be established", async || {
            let listed = self.kubectl("get crd --no-headers -o").arg(columns).output().await;
            let states: Vec<_> = listed.stdout.split_whitespace().collect();
            let are_all = !states.is_empty() && states.iter().all(|state| *state == "True");
            (listed.code == Some(0) && are_all).then_some(())
        })
        .await;
    }

    pub fn api_server(&self) -> &Process {
        &self.daemons[1]
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.ports[2].address()
    }

    /// Those of `deploy/`, which are installed at the first call.
    pub async fn accounts(&self) -> &Accounts {
        self.accounts.get_or_init(|| Accounts::install(self)).await
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.path(&format!("{user}.kubeconfig"))
    }

    pub async fn client(&self) -> Client {
        let file = Kubeconfig::read_from(self.kubeconfig("admin")).unwrap();
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        Client::try_from(config.unwrap()).unwrap()
    }

    /// kubectl as the admin, with the words of `line` as its arguments.
    pub fn kubectl(&self, line: &str) -> Run {
        program("kubectl", line)
            .env("KUBECONFIG", self.kubeconfig("admin"))
            .env("KUBECACHEDIR", self.path("cache"))
    }

    pub(super) fn kubeconfig_with(&self, token: &str, namespace: &str) -> String {
        let server = format!("https://{}", self.address());
        let cluster = json!({"server": server, "certificate-authority": self.path("ca.crt")});
        let context = json!({"cluster": "test", "user": "test", "namespace": namespace});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        });
        kubeconfig.to_string()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_users(&self) {
        let mut tokens = String::new();
        for user in USERS {
            let token = uuid::Uuid::new_v4().to_string();
            let group = if user == USERS[0] { "system:masters" } else { "rackwright" };
            tokens += &format!("{token},{user},{user},{group}\n");
            fs::write(self.kubeconfig(user), self.kubeconfig_with(&token, "default")).unwrap();
        }
        fs::write(self.path("tokens"), tokens).unwrap();
    }
}

/// From KUBEBUILDER_ASSETS if it is there, and otherwise from the PATH.
fn program(name: &str, line: &str) -> Run {
    let asset = env::var_os("KUBEBUILDER_ASSETS").map(|folder| PathBuf::from(folder).join(name));
    let asset = asset.filter(|path| path.is_file());
    let path = asset.as_ref().and_then(|path| path.to_str()).unwrap_or(name);
    let run = tool(path, line.split_whitespace());
    let thrift = if cfg!(debug_assertions) { &THRIFT[..] } else { &[] };
    thrift.iter().fold(run, |run, (name, value)| run.env(name, value))
}
