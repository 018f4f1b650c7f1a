//! Assignments and previews over gRPC, beside an inventory that only lists hosts.

#[allow(dead_code, reason = "it also serves the tests of other crates")]
#[path = "../../../libs/store/src/tests/server.rs"]
mod postgres;
mod replicas;

use std::collections::BTreeMap;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use futures::TryStreamExt;
use rackwright_mesh::{Api, Channel, Role, Security, Tasks};
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_proto::firmware::v1::assignment_service_client::AssignmentServiceClient;
use rackwright_proto::firmware::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::firmware::v1::*;
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use rackwright_proto::inventory::v1::host_service_server::{HostService, HostServiceServer};
use rackwright_proto::inventory::v1::{self as inventory, Host, HostSpec, HostState, HostStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Collection, Context, Edit, Error, Key, Proto, Record, Resource, Store};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tonic::{Code, Request, Response, Result, Status};

use crate::record::{Bios, Description, FirmwareRecord, Server, Values};
use crate::schema::SchemaRecord;
use crate::{Options, Peers};

const PATIENCE: Duration = Duration::from_mins(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Listed {
    metadata: Proto<Metadata>,
}

impl Record for Listed {
    const KIND: &'static str = "host";
}

rackwright_store::resources!(Listed);

/// Each is provisioned.
struct Hosts;

impl View for Hosts {
    type Record = Listed;
    type Message = Host;

    fn view(&self, _: &Listed, _: Reader) -> Host {
        let mut spec = HostSpec { online: true, ..HostSpec::default() };
        spec.bmc.get_or_insert_default().address = "redfish://192.0.2.1".into();
        let status = HostStatus { state: HostState::Provisioned.into(), ..HostStatus::default() };
        Host { metadata: None, spec: Some(spec), status: Some(status) }
    }
}

impl Kind for Hosts {
    fn admit(
        &self,
        metadata: Metadata,
        _: &Host,
        _: Option<&Listed>,
        _: std::time::SystemTime,
    ) -> Result<Listed> {
        Ok(Listed { metadata: Proto(metadata) })
    }

    fn same_spec(_: &Listed, _: &Listed) -> bool {
        true
    }
}

struct Inventory {
    verbs: Verbs<Hosts>,
}

mod host_service {
    use inventory::*;

    use super::{HostService, Inventory, Request, Response, Result, Status, inventory};

    fn unimplemented<T>() -> Result<Response<T>> {
        Err(Status::unimplemented("this inventory only lists hosts"))
    }

    rackwright_store::resource_service! {
        impl HostService, for Inventory;
        fields: host, hosts;
        apply_host(ApplyHostRequest) -> ApplyHostResponse;
        delete_host(DeleteHostRequest) -> DeleteHostResponse;
        get_host(GetHostRequest) -> GetHostResponse;
        list_hosts(ListHostsRequest) -> ListHostsResponse;
        watch_hosts(WatchHostsRequest) -> WatchHostsStream<WatchHostsResponse>;

        async fn power_host(&self, _: Request<PowerHostRequest>) -> Result<Response<PowerHostResponse>> {
            unimplemented()
        }

        async fn retry_host(&self, _: Request<RetryHostRequest>) -> Result<Response<RetryHostResponse>> {
            unimplemented()
        }

        async fn report_sync(&self, _: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
            unimplemented()
        }

        async fn answer_gate(&self, _: Request<AnswerGateRequest>) -> Result<Response<AnswerGateResponse>> {
            unimplemented()
        }

        async fn preview_host(&self, _: Request<PreviewHostRequest>) -> Result<Response<PreviewHostResponse>> {
            unimplemented()
        }
    }
}

struct Service {
    channel: Channel,
    _directory: TempDir,
}

fn named(name: &str) -> Metadata {
    Metadata { namespace: "default".into(), name: name.into(), ..Metadata::default() }
}

fn host(name: &str) -> Proto<Metadata> {
    Proto(Metadata { uid: format!("uid-{name}"), ..named(name) })
}

fn settings(name: &str, value: &str) -> BTreeMap<String, String> {
    [(name.into(), value.into())].into()
}

async fn put<T: Resource>(store: &Store, records: impl IntoIterator<Item = T>) -> Collection<T> {
    let collection = store.collection::<T>().await.unwrap();
    for record in records {
        let put = |_: Option<&T>| Ok::<_, Error>(Edit::Put(record.clone()));
        collection.update(&Key::of(record.metadata()), put).await.unwrap();
    }
    collection
}

/// A host that has been read. Its BIOS has one setting: Turbo in version 1, and Eco in 2.
fn read(name: &str, version: &str, value: &str) -> FirmwareRecord {
    let setting = settings(if version == "1" { "Turbo" } else { "Eco" }, value);
    let (schema, registry, names) = (format!("schema-{version}"), String::new(), String::new());
    let description = Description { schema, registry, names, passwords: Vec::new() };
    let bios = Some(Bios { values: Values::pack(setting.iter()), description });
    let (component, current_version) = ("bios".into(), version.into());
    FirmwareRecord {
        metadata: host(name),
        server: Some(Server { vendor: "Acme".into(), model: "R1".into(), can_update: true, bios }),
        components: vec![Proto(Component { component, current_version, ..Component::default() })],
        ..FirmwareRecord::default()
    }
}

fn schema(name: &str, setting: &str) -> SchemaRecord {
    let attribute = BiosAttribute { r#type: AttributeType::String.into(), ..Default::default() };
    let schema =
        BiosSchema { attributes: [(setting.into(), attribute)].into(), ..Default::default() };
    SchemaRecord { metadata: Proto(named(name)), schema: Proto(schema) }
}

async fn serve(api: Api, role: Role, tasks: &Tasks) -> Channel {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    api.serve(listener, &Security::Plaintext, tasks).await.unwrap();
    rackwright_mesh::connect(&address, role, &Security::Plaintext).unwrap()
}

async fn inventory_of(
    directory: &TempDir,
    hosts: impl IntoIterator<Item = Proto<Metadata>>,
) -> Channel {
    let (key_file, tasks) = (directory.path().join("store.key"), Tasks::default());
    let store = Store::open(&directory.path().join("inventory"), &key_file).await.unwrap();
    let listed = hosts.into_iter().map(|metadata| Listed { metadata });
    let verbs = Verbs::new(Hosts, put(&store, listed).await, tasks.stop_token());
    let api = Api::default().with(HostServiceServer::new(Inventory { verbs }));
    serve(api, Role::Inventory, &tasks).await
}

impl Service {
    async fn start(records: Vec<FirmwareRecord>) -> Self {
        let directory = TempDir::new().unwrap();
        let peer = inventory_of(&directory, records.iter().map(|it| it.metadata.clone())).await;
        let key_file = directory.path().join("store.key");
        let store = Store::open(&directory.path().join("firmware"), &key_file).await.unwrap();
        put(&store, records).await;
        put(&store, [schema("schema-1", "Turbo"), schema("schema-2", "Eco")]).await;
        Self::start_on(store, peer, directory).await
    }

    async fn start_on(store: Store, peer: Channel, directory: TempDir) -> Self {
        let (data_dir, tasks) = (directory.path().join("firmware"), Tasks::default());
        let context = Context { data_dir, store, security: Security::Plaintext, tasks };
        let peers = Peers { inventory: peer.clone(), image: peer.clone(), maintenance: peer };
        let defaults = Options::augment_args(clap::Command::new("")).mut_args(|it| it.env(None));
        let options = Options::from_arg_matches(&defaults.get_matches_from([""])).unwrap();
        let api = context.store.guard(crate::start(options, context.clone(), peers).await.unwrap());
        Self { channel: serve(api, Role::Firmware, &context.tasks).await, _directory: directory }
    }

    async fn apply(&self, name: &str, spec: AssignmentSpec) -> Result<Assignment> {
        let assignment =
            Some(Assignment { metadata: Some(named(name)), spec: Some(spec), status: None });
        let request = ApplyAssignmentRequest { assignment, validate_only: false };
        let reply =
            AssignmentServiceClient::new(self.channel.clone()).apply_assignment(request).await?;
        Ok(reply.into_inner().assignment.unwrap())
    }

    async fn watch_for(&self, name: &str, words: &str) -> AssignmentStatus {
        let request = WatchAssignmentsRequest { name: name.into(), ..Default::default() };
        let mut client = AssignmentServiceClient::new(self.channel.clone());
        let mut notices = client.watch_assignments(request).await.unwrap().into_inner();
        let watching = async {
            loop {
                let notice = notices.message().await.unwrap().unwrap();
                let status = notice.assignment.and_then(|it| it.status);
                if let Some(status) = status.filter(|it| it.message.contains(words)) {
                    break status;
                }
            }
        };
        tokio::time::timeout(PATIENCE, watching).await.unwrap()
    }

    /// Waits until the hosts are known.
    async fn preview(
        &self,
        request: PreviewFirmwareRequest,
    ) -> Result<Vec<PreviewFirmwareResponse>> {
        let mut client = PreviewServiceClient::new(self.channel.clone());
        let asking = async {
            loop {
                match client.preview_firmware(request.clone()).await {
                    Err(status) if status.code() == Code::Unavailable => {}
                    reply => break reply?.into_inner().try_collect().await,
                }
            }
        };
        tokio::time::timeout(PATIENCE, asking).await.unwrap()
    }
}

fn spec(host_uid: &str, settings: BTreeMap<String, String>) -> AssignmentSpec {
    let url = "http://192.0.2.1/bios".into();
    let update = Update { component: "bios".into(), url, version: "2".into(), ..Update::default() };
    let (rollout, host_uid) = ("spring".into(), host_uid.into());
    AssignmentSpec { rollout, host_uid, settings, updates: vec![update], may_have_begun: false }
}

#[tokio::test]
async fn watchers_learn_each_generations_status_and_no_secret() {
    let service = Service::start(vec![read("a", "1", "On")]).await;
    let secrets = [("AdminPassword", "hunter2"), ("IscsiSecret", "hunter3")];
    let secrets = secrets.map(|(name, value)| (name.into(), value.into()));
    let mut secretive = spec("uid", secrets.into());
    secretive.updates[0].url = "http://me:hunter4@127.0.0.1/bios?key=hunter5".into();
    secretive.updates[0].checksum = "http://me:hunter4@127.0.0.1/sums".into();
    let stored = service.apply("gone", secretive).await.unwrap().spec.unwrap();
    assert!(stored.settings.values().eq(["", "(hidden)"]));
    let Update { url, checksum, .. } = &stored.updates[0];
    assert_eq!([url, checksum], ["http://127.0.0.1/bios", "http://127.0.0.1/sums"]);
    let status = service.watch_for("gone", "there is no such host").await;
    assert_eq!(status.state(), AssignmentState::Refused);

    service.apply("a", spec("uid-of-an-earlier-a", settings("Turbo", "Off"))).await.unwrap();
    let status = service.watch_for("a", "another host now has this name").await;
    assert_eq!((status.state(), status.observed_generation), (AssignmentState::Refused, 1));
    service.apply("a", spec("uid-a", settings("Turbo", "Off"))).await.unwrap();
    let status = service.watch_for("a", "reading the BMC: ").await;
    assert_eq!((status.state(), status.observed_generation), (AssignmentState::Unspecified, 2));

    let mut vague = spec("", BTreeMap::new());
    vague.updates[0].version.clear();
    let refusal = service.apply("a", vague).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert!(refusal.message().contains("spec.updates[0].version"), "{refusal}");
}

#[tokio::test]
async fn a_preview_tells_like_hosts_the_same_and_others_their_own() {
    let old = ["a", "b", "c"].map(|name| read(name, "1", "On"));
    let service =
        Service::start([&old[..], &[read("d", "2", "On"), read("e", "2", "Off")]].concat()).await;
    let own = BiosIntentSpec { settings: settings("Eco", "On") };
    let unknown = (0..5000).map(|index| named(&format!("unknown-{index}")));
    let hosts = ["a", "b", "c", "d", "e"].map(named).into_iter().chain(unknown).collect();
    let group = AssignmentGroup { spec: Some(spec("", settings("Eco", "Off"))), hosts };
    let mut request = PreviewFirmwareRequest {
        bios_intents: vec![BiosIntent { metadata: Some(named("b")), spec: Some(own) }],
        assignments: vec![group.clone()],
        ..PreviewFirmwareRequest::default()
    };
    let chunks = service.preview(request.clone()).await.unwrap();
    assert!(chunks.len() > 1);
    let hosts = chunks.into_iter().flat_map(|chunk| chunk.hosts);
    let assigned: Vec<_> = hosts.map(|it| it.assigned.unwrap()).collect();
    let counts: Vec<_> =
        assigned.iter().map(|it| (it.differences.len(), it.problems.len())).collect();
    assert_eq!(
        (counts.len(), &counts[..6]),
        (5005, &[(2, 0), (2, 1), (2, 0), (1, 0), (0, 0), (0, 1)][..])
    );
    assert_eq!(assigned[0].notes, ["Eco needs BIOS 2, and so a second boot"]);
    assert_eq!(assigned[1].problems, ["the host's own BIOS settings give Eco another value"]);

    request.assignments.push(group);
    assert_eq!(service.preview(request).await.unwrap_err().code(), Code::InvalidArgument);
}
