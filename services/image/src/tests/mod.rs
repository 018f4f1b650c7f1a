//! The service through real gRPC and HTTP, with its output checked by other people's tools.

mod cache;
mod drives;
mod faults;
mod firmware;
mod formats;
mod images;
mod media;
mod network_boot;
#[allow(dead_code, reason = "it also serves the tests of other crates")]
#[path = "../../../../libs/store/src/tests/server.rs"]
mod postgres;
mod registry;
mod source;
mod start;
mod takeover;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rackwright_mesh::{Channel, Role, Security, Tasks};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Backoff, Context, Store};
use reqwest::{Client, Response};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use crate::Options;
use crate::os_image::Timing;

const HOUR: Duration = Duration::from_hours(1);
/// Nothing is tried again or given up on within a test.
const PATIENT: Timing = Timing {
    stall: HOUR,
    retry: Backoff { first: HOUR, longest: HOUR },
    recheck: HOUR,
    refetch: HOUR,
};
const SOON: Duration = Duration::from_millis(100);
const RETRYING: Timing = Timing { retry: Backoff { first: SOON, longest: HOUR }, ..PATIENT };

struct Service {
    directory: TempDir,
    options: Options,
    timing: Timing,
    channel: Channel,
    process: Process,
}

/// A runtime of the service's own. Dropping it ends every task where it stands.
struct Process(Option<Runtime>);

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Service {
    async fn start(options: Options, timing: Timing) -> Self {
        Self::start_in(TempDir::new().unwrap(), options, timing).await
    }

    async fn start_in(directory: TempDir, options: Options, timing: Timing) -> Self {
        Self::start_on(None, directory, options, timing).await
    }

    async fn start_on(
        shared: Option<Store>,
        directory: TempDir,
        options: Options,
        timing: Timing,
    ) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (path, handle) = (directory.path().to_owned(), runtime.handle().clone());
        let process = Process(Some(runtime));
        let wanted = options.clone();
        let serve = async move {
            let mut context = context(&path).await;
            context.store = shared.unwrap_or(context.store);
            let api = crate::start_with(wanted, context.clone(), timing).await.unwrap();
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            api.serve(listener, &context.security, &context.tasks).await.unwrap();
            address
        };
        let address = handle.spawn(serve).await.unwrap().to_string();
        let channel = rackwright_mesh::connect(&address, Role::Image, &Security::Plaintext);
        Self { directory, options, timing, channel: channel.unwrap(), process }
    }

    /// Kills the service, does `meanwhile` to its data directory, and starts it again.
    async fn restart_after(mut self, meanwhile: impl FnOnce(&Path)) -> Self {
        let runtime = self.process.0.take();
        tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
        meanwhile(self.directory.path());
        Self::start_in(self.directory, self.options, self.timing).await
    }

    async fn restart(self) -> Self {
        self.restart_after(|_| {}).await
    }

    fn files(&self, directory: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.directory.path().join(directory)).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

async fn context(directory: &Path) -> Context {
    // The store of a killed service stays locked until its last task has been dropped.
    let store = eventually(|| async {
        match Store::open(directory, &directory.join("store.key")).await {
            Err(rackwright_store::Error::InUse(_)) => None,
            opened => Some(opened.unwrap()),
        }
    });
    let (data_dir, store) = (directory.to_owned(), store.await);
    Context { data_dir, store, security: Security::Plaintext, tasks: Tasks::default() }
}

/// On an address that nothing else takes ports from, so that a restart finds its port free.
fn options() -> Options {
    Options { image_listen: "127.0.0.78:0".parse().unwrap(), ..Options::default() }
}

fn named(name: &str) -> Option<Metadata> {
    Some(Metadata { name: name.into(), ..Metadata::default() })
}

async fn eventually<T, F: Future<Output = Option<T>>>(mut look: impl FnMut() -> F) -> T {
    let poll = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(10));
        loop {
            ticks.tick().await;
            if let Some(found) = look().await {
                return found;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.expect("it never happened")
}

fn client() -> Client {
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    Client::builder().tls_backend_preconfigured(tls).no_proxy().build().unwrap()
}

async fn get(url: &str) -> Response {
    client().get(url).send().await.unwrap()
}

async fn fetch(url: &str) -> Vec<u8> {
    get(url).await.error_for_status().unwrap().bytes().await.unwrap().into()
}

/// Bytes that differ from place to place, and from seed to seed.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Noise under an MBR, whose one partition reaches the last whole sector.
fn disk(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = noise(seed, length);
    bytes[446..510].fill(0);
    (bytes[450], bytes[454], bytes[510], bytes[511]) = (0x83, 1, 0x55, 0xaa);
    bytes[458..462].copy_from_slice(&(length as u32 / 512 - 1).to_le_bytes());
    bytes
}

fn blake3(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

/// Runs a command, whose arguments hold no spaces, and returns all that it printed.
fn run(directory: &Path, command: &str) -> String {
    let words: Vec<_> = command.split(' ').collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(directory).output();
    let output = output.unwrap_or_else(|error| panic!("this test needs {}: {error}", words[0]));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command} failed: {printed}");
    printed
}
