//! Replicas on a real PostgreSQL server, beside a real image service.

use std::time::{Duration, SystemTime};

use clap::Parser;
use rackwright_mesh::{Role, Security, Tasks, connect};
use rackwright_proto::agent::v1::agent_service_client::AgentServiceClient;
use rackwright_proto::agent::v1::{CheckInRequest, Download, Report};
use rackwright_proto::inventory::v1::bmc_service_client::BmcServiceClient;
use rackwright_proto::inventory::v1::operator_service_client::OperatorServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_sim::{self as sim, FileServer, HoldPoint, Rack, RackOptions, RedfishWrite, Server};
use rackwright_store::{Context, Key, Store};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request};

use super::postgres::PostgresServer;
use super::rig::*;
use crate::metrics::UNSERVED;
use crate::record::HostRecord;

struct Fleet {
    database: PostgresServer,
    rack: Rack,
    files: FileServer,
    image: Port,
    namespace: String,
    directory: TempDir,
}

#[derive(Parser)]
struct ImageOptions {
    #[command(flatten)]
    options: rackwright_image::Options,
}

impl Fleet {
    async fn start(hosts: usize) -> Self {
        let (directory, image) = (TempDir::new().unwrap(), Port::reserve());
        let (data_dir, boot) = (directory.path().join("image"), directory.path().join("boot"));
        sim::write_boot_image(&boot).unwrap();
        let line = ["image", "--network-boot", "--boot-image", boot.to_str().unwrap()];
        let store = Store::open(&data_dir, &directory.path().join("store.key")).await.unwrap();
        let (security, tasks) = (Security::Plaintext, Tasks::default());
        let context = Context { data_dir, store, security: security.clone(), tasks: tasks.clone() };
        let api = rackwright_image::start(ImageOptions::parse_from(line).options, context).await;
        let listener = TcpListener::bind(image.address()).await.unwrap();
        api.unwrap().serve(listener, &security, &tasks).await.unwrap();
        Self {
            database: PostgresServer::start().await,
            rack: Rack::start(RackOptions { hosts, ..RackOptions::default() }).await.unwrap(),
            files: FileServer::start().await.unwrap(),
            image,
            namespace: uuid::Uuid::new_v4().simple().to_string(),
            directory,
        }
    }

    /// The first has the lead.
    async fn replica(&self, site: &str, flags: &str) -> Rig {
        let membership = Membership {
            database_url: self.database.url(),
            key_file: self.directory.path().join("store.key"),
            site: site.into(),
            peers: self.image.address(),
            has_left: CancellationToken::new(),
        };
        let mut rig = Rig::start_as(Some(membership), flags).await;
        rig.namespace.clone_from(&self.namespace);
        rig
    }

    fn provisioned(&self, server: &Server) -> HostSpec {
        let os = sim::OsImage::generate("os").unwrap();
        let url = self.files.put("os.raw", os.bytes.clone());
        let image = Some(Image { url, checksum: os.sha256.clone(), ..Image::default() });
        HostSpec { image, ..spec_of(server) }
    }
}

impl Rig {
    /// Under the server's name, and with a secret of that name.
    async fn place(&self, server: &Server, site: &str, origin: Origin, mut spec: HostSpec) {
        let name = server.name();
        let (origin, uid) = (
            origin.into(),
            if origin == Origin::Kubernetes { name.clone() } else { String::new() },
        );
        let metadata = Metadata { origin, uid, ..self.named(&name).unwrap() };
        let data = [("username", server.username()), ("password", server.password())];
        let data = data.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let secret = Some(Secret { metadata: Some(metadata.clone()), data, ..Secret::default() });
        let request = ApplySecretRequest { secret, validate_only: false };
        SecretServiceClient::new(self.channel.clone()).apply_secret(request).await.unwrap();

        spec.bmc.as_mut().unwrap().credentials_name = name;
        let labels = [("rackwright.io/site".into(), site.into())].into();
        let host = Some(Host {
            metadata: Some(Metadata { labels, ..metadata }),
            spec: Some(spec),
            status: None,
        });
        self.hosts().apply_host(ApplyHostRequest { host, validate_only: false }).await.unwrap();
    }

    async fn logs_of(&self, server: &Server) -> tonic::Result<GetHostLogsResponse> {
        let (namespace, name) = (self.namespace.clone(), server.name());
        let request = GetHostLogsRequest { namespace, name, ..Default::default() };
        Ok(OperatorServiceClient::new(self.channel.clone())
            .get_host_logs(request)
            .await?
            .into_inner())
    }

    async fn record(&self, server: &Server) -> HostRecord {
        self.store().refresh().await.unwrap();
        let hosts = self.store().collection::<HostRecord>().await.unwrap();
        hosts.get(&Key::new(&self.namespace, &server.name())).unwrap().record.clone()
    }

    async fn installed(&self, server: &Server) {
        let is_done = |it: &HostStatus| {
            it.state() == HostState::Provisioned && it.powered_on && it.activity.is_none()
        };
        self.host_where(&server.name(), is_done).await;
    }
}

#[tokio::test]
async fn agents_events_and_operators_reach_a_host_through_the_wrong_replica() {
    let (fleet, agents, events) = (Fleet::start(1).await, Port::reserve(), Port::reserve());
    let (agents, events) = (agents.address(), events.address());
    let urls =
        format!("--poll-interval 1h --agent-url http://{agents} --event-url http://{events}");
    let west = fleet.replica("west", &format!("{urls} --agent-listen {agents}")).await;
    let east = fleet.replica("east", &format!("{urls} --event-listen 127.0.0.1:0")).await;
    let server = fleet.rack.host(0);
    west.place(server, "east", Origin::Direct, fleet.provisioned(server)).await;
    west.installed(server).await;
    assert_eq!((server.counts().agent_boots, server.counts().image_writes), (1, 1));

    let lines = east.logs_of(server).await.unwrap().agent_lines;
    assert!(!lines.is_empty());
    assert_eq!(west.logs_of(server).await.unwrap().agent_lines, lines);

    until("a subscription", || server.subscriptions().len() == 1).await;
    for (health, shown) in
        [(sim::Health::Critical, Health::Critical), (sim::Health::Ok, Health::Ok)]
    {
        server.set_health(health);
        west.host_where(&server.name(), |status| status.health() == shown).await;
    }

    let (namespace, name) = (fleet.namespace.clone(), server.name());
    let order = RotateBmcPasswordRequest { namespace, name, order_id: "1".into() };
    OperatorServiceClient::new(west.channel.clone()).rotate_bmc_password(order).await.unwrap();
    until("the new password", || server.counts().password_changes == 1).await;
}

#[tokio::test]
async fn a_successor_repeats_no_boot_and_no_flash() {
    let (fleet, agents) = (Fleet::start(2).await, Port::reserve());
    let url = format!("--gates firmware --agent-url http://{}", agents.address());
    let first = fleet.replica("", &url).await;
    let (deployed, flashed) = (fleet.rack.host(0), fleet.rack.host(1));
    let booting = deployed.hold(HoldPoint::After(RedfishWrite::PowerOn));
    let sending = flashed.hold(HoldPoint::After(RedfishWrite::UpdateFirmware));
    first.place(deployed, "", Origin::Direct, fleet.provisioned(deployed)).await;
    first.place(flashed, "", Origin::Direct, spec_of(flashed)).await;
    answer_gate(&first, deployed, false).await;
    let host = Some(answer_gate(&first, flashed, true).await);
    first.host_where(&flashed.name(), |it| it.gates[0].state() == GateState::Held).await;

    let order = |id: &str| StartUpdateRequest {
        host: host.clone(),
        order_id: id.into(),
        store_id: first.store().id().into(),
        component: "bios".into(),
        image: Some(Download {
            url: fleet.files.put("bios", "image"),
            size_bytes: 5,
            ..Download::default()
        }),
    };
    let deliver = async |rig: &Rig, order: StartUpdateRequest| {
        let reply = BmcServiceClient::new(rig.channel.clone()).start_update(order).await;
        reply.ok().map(|it| it.get_ref().delivery()).filter(|it| *it != Delivery::UnderWay)
    };
    let postponed = deliver(&first, StartUpdateRequest { image: None, ..order("early") }).await;
    assert_eq!(postponed, Some(Delivery::Postponed));
    let (mut client, sent) = (BmcServiceClient::new(first.channel.clone()), order("sent"));
    tokio::spawn(async move { client.start_update(sent).await });
    booting.reached(DEADLINE).await.unwrap();
    sending.reached(DEADLINE).await.unwrap();

    let second = fleet.replica("", &format!("{url} --agent-listen {}", agents.address())).await;
    first.lose_lease().await;
    let resent = eventually("the order", async || deliver(&second, order("sent")).await).await;
    assert_eq!(resent, Delivery::Accepted);
    assert_eq!(deliver(&second, order("early")).await, Some(Delivery::Unknown));
    booting.discard();
    sending.discard();

    second.installed(deployed).await;
    let counts = deployed.counts();
    assert_eq!((counts.boots, counts.agent_boots, counts.image_writes), (2, 1, 1));
    assert_eq!(flashed.counts().update_requests, 1);
}

async fn answer_gate(rig: &Rig, server: &Server, hold: bool) -> BmcTarget {
    let is_asked = |it: &HostStatus| it.gates.iter().any(|gate| gate.state() == GateState::Asked);
    let Gate { passage_id, occasion, keeper, .. } =
        rig.host_where(&server.name(), is_asked).await.gates.remove(0);
    let Metadata { namespace, name, uid, .. } = rig.record(server).await.metadata.0;
    let target = BmcTarget { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() };
    let deadline = hold.then(|| (SystemTime::now() + Duration::from_hours(1)).into());
    let answer = Some(GateAnswer { passage_id, occasion, hold, deadline, ..GateAnswer::default() });
    rig.hosts()
        .answer_gate(AnswerGateRequest { namespace, name, uid, keeper, answer })
        .await
        .unwrap();
    target
}

#[tokio::test]
async fn a_lost_site_stops_only_its_own_hosts_and_the_gateway_need_not_send_them_again() {
    let fleet = Fleet::start(2).await;
    let (north, south) = (fleet.replica("north", "").await, fleet.replica("south", "").await);
    let (cut_off, spared) = (fleet.rack.host(0), fleet.rack.host(1));
    south.place(cut_off, "north", Origin::Kubernetes, spec_of(cut_off)).await;
    north.place(spared, "south", Origin::Kubernetes, spec_of(spared)).await;
    let store_id = north.store().id().into();
    north.hosts().report_sync(ReportSyncRequest { store_id }).await.unwrap();
    for server in [cut_off, spared] {
        south.settled(&server.name()).await;
    }

    north.lose_lease().await;
    let cause = "no inventory replica serves the site north";
    south.host_where(&cut_off.name(), |it| it.warnings.iter().any(|it| it == cause)).await;
    assert_eq!(UNSERVED.with_label_values(&["north"]).get(), 1);
    assert_eq!(south.logs_of(cut_off).await.unwrap_err().message(), cause);
    for server in [cut_off, spared] {
        let (namespace, name) = (fleet.namespace.clone(), server.name());
        let (action, order_id) = (PowerAction::Reboot.into(), "1".into());
        let order = PowerHostRequest { namespace, name, action, order_id, hard: true };
        south.hosts().power_host(order).await.unwrap();
    }
    south.host_where(&spared.name(), |it| it.completed_reboots == ["1"] && it.powered_on).await;
    assert_eq!((cut_off.counts().boots, spared.counts().boots), (1, 2));

    let successor = fleet.replica("north", "").await;
    let is_back =
        |it: &HostStatus| it.completed_reboots == ["1"] && it.powered_on && it.warnings.is_empty();
    south.host_where(&cut_off.name(), is_back).await;
    assert_eq!((cut_off.counts().boots, UNSERVED.with_label_values(&["north"]).get()), (2, 0));

    // With no replica left to vouch for it, the store might be a backup.
    tokio::join!(successor.lose_lease(), south.lose_lease());
    let alone = fleet.replica("south", "").await;
    let store_id = alone.store().id().into();
    alone.hosts().report_sync(ReportSyncRequest { store_id }).await.unwrap();
    assert_eq!(
        alone.logs_of(spared).await.unwrap().bmc_error,
        "the gateway has not sent the host yet"
    );

    // A site that is gone cannot let a host go, so the lead does.
    alone
        .place(cut_off, "south", Origin::Kubernetes, HostSpec { online: false, ..spec_of(cut_off) })
        .await;
    alone.host_where(&cut_off.name(), |it| !it.powered_on && it.warnings.is_empty()).await;
}

#[tokio::test]
async fn the_lead_grants_turns_and_a_host_that_moves_takes_its_agent_along() {
    let fleet = Fleet::start(3).await;
    let lead = fleet.replica("here", "--provisioning-limit 1").await;
    let owner = fleet.replica("there", "").await;
    let over_network = |server: &Server| {
        let mut spec = HostSpec { online: false, ..spec_of(server) };
        spec.set_inspection_mode(InspectionMode::Unspecified);
        let bmc = spec.bmc.as_mut().unwrap();
        bmc.address = bmc.address.replace("redfish-virtualmedia", "redfish");
        spec
    };
    let is_booting =
        |it: &HostStatus| it.activity.as_ref().is_some_and(|it| it.step() == Step::BootingAgent);
    let is_delayed = |it: &HostStatus| it.operational_status() == OperationalStatus::Delayed;
    let servers = fleet.rack.hosts();
    for (server, is_met) in servers.iter().zip([is_booting, is_delayed, is_delayed]) {
        lead.place(server, "there", Origin::Direct, over_network(server)).await;
        lead.host_where(&server.name(), is_met).await;
    }
    let boots = || Vec::from_iter(servers.iter().map(|it| it.counts().boots));
    assert_eq!(boots(), [1, 0, 0]);

    // Nothing answers the network boot, so the test stands in for the agent.
    let token = owner.record(&servers[0]).await.work.agent.unwrap().token;
    let check_in = async |rig: &Rig, task_id: &str| {
        let (namespace, name, token) = (fleet.namespace.clone(), servers[0].name(), token.clone());
        let report = Some(Report { task_id: task_id.into(), state: None });
        let mut call = Request::new(CheckInRequest {
            namespace,
            name,
            token,
            report,
            log_lines: vec!["waiting".into()],
        });
        call.metadata_mut().insert("rackwright-forwarded", "1".parse().unwrap());
        let channel = connect(&rig.address().to_string(), Role::Inventory, &Security::Plaintext);
        AgentServiceClient::new(channel.unwrap())
            .check_in(call)
            .await
            .map(|it| it.into_inner().task)
    };
    let task = eventually("a task", async || check_in(&owner, "").await.unwrap()).await;
    let (refusal, ()) = tokio::join!(
        eventually("a refusal", async || check_in(&owner, &task.id).await.err()),
        lead.place(&servers[0], "here", Origin::Direct, over_network(&servers[0])),
    );
    assert_eq!(refusal.code(), Code::Unavailable);
    assert_eq!(check_in(&lead, "").await.unwrap(), Some(task));

    lead.host_where(&servers[1].name(), is_booting).await;
    assert_eq!(boots(), [1, 1, 0]);
}
