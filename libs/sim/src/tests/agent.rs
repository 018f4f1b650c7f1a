//! The real agent on a simulated server, given one task by a scripted inventory.

use rackwright_proto::agent::v1::agent_service_server::{AgentService, AgentServiceServer};
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{
    BootConfig, CheckInRequest, CheckInResponse, Clean, Deploy, Download, Inspect, Task,
};
use tokio::sync::mpsc;
use tonic::transport::server::TcpIncoming;

use super::iso::agent_iso;
use super::*;
use crate::{Fault, HoldPoint, OsImage};

const TOKEN: &str = "from-the-medium";

struct Inventory {
    task: Task,
    results: mpsc::UnboundedSender<State>,
}

#[tonic::async_trait]
impl AgentService for Inventory {
    async fn check_in(
        &self,
        request: tonic::Request<CheckInRequest>,
    ) -> Result<tonic::Response<CheckInResponse>, tonic::Status> {
        let request = request.into_inner();
        assert_eq!(request.token, TOKEN);
        match request.report.and_then(|report| report.state) {
            None | Some(State::Progress(_)) => {
                Ok(CheckInResponse { task: Some(self.task.clone()), server_time: None }.into())
            }
            Some(result) => {
                self.results.send(result).unwrap();
                std::future::pending().await
            }
        }
    }
}

struct Bench {
    _rack: Rack,
    bmc: Bmc,
    files: FileServer,
    image: OsImage,
}

impl Bench {
    async fn new() -> Self {
        let (_rack, bmc) = plain_rack().await;
        let files = FileServer::start().await.unwrap();
        Self { _rack, bmc, files, image: OsImage::generate("new").unwrap() }
    }

    fn deploy(&self) -> Work {
        let download = |name, bytes: &[u8]| Download {
            url: self.files.put(name, bytes.to_vec()),
            size_bytes: bytes.len() as u64,
            expanded_bytes: 0,
            blake3: blake3::hash(bytes).to_string(),
        };
        Work::Deploy(Deploy {
            image: Some(download("os.raw", &self.image.bytes)),
            config_drive: Some(download("config.iso", &config_drive())),
            ..Deploy::default()
        })
    }

    /// Boots the agent. The future gives its result.
    async fn start(&self, work: Work) -> impl Future<Output = State> + use<> {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let config = BootConfig {
            token: TOKEN.into(),
            inventory_url: format!("http://{}", incoming.local_addr().unwrap()),
            ..BootConfig::default()
        };
        let (results, mut receiver) = mpsc::unbounded_channel();
        let task = Task { id: "1".into(), work: Some(work), ..Task::default() };
        let service = AgentServiceServer::new(Inventory { task, results });
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        self.bmc.boot_from(&self.files.put("cd.iso", agent_iso(&config, ""))).await;
        async move { tokio::time::timeout(LIMIT, receiver.recv()).await.unwrap().unwrap() }
    }
}

fn config_drive() -> Vec<u8> {
    let mut iso = vec![b' '; 20 * 2048];
    let descriptor = &mut iso[16 * 2048..];
    descriptor[..6].copy_from_slice(b"\x01CD001");
    descriptor[40..48].copy_from_slice(b"config-2");
    descriptor[80..84].copy_from_slice(&20u32.to_le_bytes());
    iso
}

#[tokio::test]
async fn inspects_after_reading_little_of_the_medium() {
    let bench = Bench::new().await;
    let result = bench.start(Work::Inspect(Inspect {})).await.await;
    let State::Success(success) = result else { panic!("{result:?}") };
    let hardware = success.hardware.unwrap();
    assert_eq!(hardware.nics[0].mac, bench.bmc.server.mac());
    assert_eq!(hardware.disks[0].alternate_names[0], "/dev/sda");
    let status = bench.bmc.server.status();
    assert_eq!(status.running, Running::Agent);
    assert_eq!((status.counts.agent_boots, status.counts.disk_writes), (1, 0));
    assert!(bench.files.requests("cd.iso") < 8);
}

#[tokio::test]
async fn writes_an_image_that_then_boots() {
    let bench = Bench::new().await;
    let (server, disk) = (&bench.bmc.server, bench.bmc.server.disk(0));
    assert_eq!(disk.config_drive().unwrap(), None);
    let result = bench.start(bench.deploy()).await.await;
    assert!(matches!(result, State::Success(_)), "{result:?}");
    assert!(disk.holds(&bench.image).unwrap());
    assert!(!disk.holds(&OsImage::generate("other").unwrap()).unwrap());
    assert_eq!(disk.config_drive().unwrap(), Some(config_drive()));
    let counts = server.counts();
    assert_eq!((counts.disk_writes, counts.image_writes), (1, 1));
    assert!(counts.disk_bytes_written >= bench.image.bytes.len() as u64);
    assert_eq!(bench.bmc.boot("ForceRestart").await.running, Running::OperatingSystem);
}

#[tokio::test]
async fn cleaning_is_a_disk_write_but_no_image_write() {
    let bench = Bench::new().await;
    let server = &bench.bmc.server;
    server.disk(0).write(0, &bench.image.bytes).unwrap();
    assert!(matches!(bench.start(Work::Clean(Clean::default())).await.await, State::Success(_)));
    assert!(!server.disk(0).is_bootable().unwrap());
    assert_eq!((server.counts().disk_writes, server.counts().image_writes), (1, 0));
}

#[tokio::test]
async fn bad_disks_fail_the_deploy() {
    let cases = [(Fault::FailingDisk, "cannot write"), (Fault::CorruptingDisk, "read back")];
    for (fault, cause) in cases {
        let bench = Bench::new().await;
        bench.bmc.server.inject(fault);
        let result = bench.start(bench.deploy()).await.await;
        assert!(matches!(&result, State::Failure(f) if f.message.contains(cause)), "{result:?}");
        assert_eq!(bench.bmc.server.counts().image_writes, 0);
    }
}

#[tokio::test]
async fn a_held_disk_write_goes_on_when_released() {
    let bench = Bench::new().await;
    let hold = bench.bmc.server.hold(HoldPoint::DiskWrite);
    let result = bench.start(bench.deploy()).await;
    hold.reached(LIMIT).await.unwrap();
    assert_eq!(bench.bmc.server.counts().disk_bytes_written, 0);
    hold.release();
    assert!(matches!(result.await, State::Success(_)));
}

#[tokio::test]
async fn a_power_cut_stops_a_slow_write_for_good() {
    let bench = Bench::new().await;
    let server = &bench.bmc.server;
    server.inject(Fault::SlowDisk);
    let [first, second] = [(); 2].map(|()| server.hold(HoldPoint::DiskWrite));
    let _result = bench.start(bench.deploy()).await;
    first.reached(LIMIT).await.unwrap();
    first.release();
    second.reached(LIMIT).await.unwrap();
    server.power_off();
    second.release();
    let status = bench.bmc.boot("On").await;
    assert_eq!((status.running, status.counts.disk_bytes_written), (Running::Halted, 64 << 10));
}

#[tokio::test]
async fn the_agent_can_fail_to_start() {
    for (fault, fetched) in [(Fault::AgentNeverStarts, true), (Fault::NeverFetchesIso, false)] {
        let bench = Bench::new().await;
        bench.bmc.server.inject(fault);
        let _result = bench.start(Work::Inspect(Inspect {})).await;
        let status = bench.bmc.server.status();
        assert_eq!((status.running, status.counts.agent_boots), (Running::Halted, 0));
        assert!(status.media_inserted);
        assert_eq!(bench.files.requests("cd.iso") > 0, fetched);
    }
}
