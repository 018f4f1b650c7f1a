//! The agent writes an image from the image service, against `dd`.
//!
//! The agent is this program, started again so that its memory is its own. Its disk is a file.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

use futures::future::join_all;
use rackwright_agent::{BlockDevice, FileDevice, Machine};
use rackwright_proto::agent::v1::agent_service_server::{AgentService, AgentServiceServer};
use rackwright_proto::agent::v1::report::State;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::*;
use rackwright_proto::hardware::v1::{Disk, DiskHints, Hardware};
use rackwright_proto::image::v1::{ApplyOsImageRequest, OsImage, OsImageSpec};
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::FileServer;
use ring::digest::{SHA256, digest};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::support::{Mesh, eventually, in_time, tool};
use crate::usage;

const MIB: u64 = 1 << 20;
const IMAGE_SIZE: u64 = if cfg!(debug_assertions) { 128 * MIB } else { 1024 * MIB };
const DISK_SIZE: u64 = 2 * IMAGE_SIZE;
const HOSTS: usize = 100;
const ROUNDS: usize = 5;
const AS_AGENT: &str = "--as-agent";
const DISK_NAME: &str = "/dev/sda";
const WRITTEN: &str = "written and synced in seconds: ";

pub async fn against_dd() {
    let (directory, image) = (TempDir::new().unwrap(), random_image());
    let (source, disk) = (directory.path().join("source"), directory.path().join("disk"));
    fs::write(&source, &image).unwrap();
    File::open(&source).unwrap().sync_all().unwrap();
    let checksum = hex::encode(digest(&SHA256, &image));
    let (files, mesh) = (FileServer::start().await.unwrap(), Mesh::builder().start().await);
    let spec = OsImageSpec { url: files.put("os.raw", image), checksum, ..OsImageSpec::default() };
    let downloads = join_all((0..HOSTS).map(|host| cache(&mesh, host, &spec))).await;
    files.remove("os.raw");

    let (mut dd_times, mut agent_times, mut peak) = (Vec::new(), Vec::new(), 0.0_f64);
    for download in &downloads[..ROUNDS] {
        make_blank(&disk);
        dd_times.push(time_dd(&source, &disk).await);
        make_blank(&disk);
        let (time, memory) = time_agent(download, &disk).await;
        agent_times.push(time);
        peak = peak.max(memory);
    }

    println!("\n{} MiB of random data, {ROUNDS} times", IMAGE_SIZE / MIB);
    println!("MiB/s          median  slowest  fastest");
    let dd = show_speeds("dd conv=fsync", dd_times);
    let agent = show_speeds("agent", agent_times);
    println!("The agent reaches {:.0}% of dd (target: 80% or more)", 100.0 * agent / dd);
    println!("Its peak memory is {peak:.1} MiB (target: under 64)");
    println!("Downloads for {HOSTS} hosts at once: {} (target: 1)", files.downloads("os.raw"));
}

/// Under an MBR whose one partition fills it.
fn random_image() -> Vec<u8> {
    let mut image = vec![0; IMAGE_SIZE as usize];
    File::open("/dev/urandom").unwrap().read_exact(&mut image[512..]).unwrap();
    (image[450], image[454], image[510], image[511]) = (0x83, 1, 0x55, 0xaa);
    image[458..462].copy_from_slice(&((IMAGE_SIZE / 512 - 1) as u32).to_le_bytes());
    image
}

async fn cache(mesh: &Mesh, host: usize, spec: &OsImageSpec) -> Download {
    let metadata = Some(Metadata { name: format!("host-{host}"), ..Metadata::default() });
    let os_image = Some(OsImage { metadata, spec: Some(spec.clone()), status: None });
    let (request, images) = (ApplyOsImageRequest { os_image, validate_only: false }, mesh.images());
    eventually("the image", async || {
        let reply = images.clone().apply_os_image(request.clone()).await.unwrap().into_inner();
        let status = reply.os_image?.status?;
        assert_eq!(status.error_message, "");
        status.download
    })
    .await
}

fn make_blank(disk: &Path) {
    let file = File::create(disk).unwrap();
    file.set_len(DISK_SIZE).unwrap();
    file.sync_all().unwrap();
}

async fn time_dd(source: &Path, disk: &Path) -> Duration {
    let files = [format!("if={}", source.display()), format!("of={}", disk.display())];
    let started = Instant::now();
    tool("dd", files).args(["bs=4M", "conv=fsync,notrunc"]).succeeds().await;
    started.elapsed()
}

/// Returns its peak memory in MiB too, which covers the whole deploy.
async fn time_agent(image: &Download, disk: &Path) -> (Duration, f64) {
    let deploy = Deploy {
        image: Some(image.clone()),
        root_device_hints: Some(DiskHints { device_name: DISK_NAME.into(), ..Default::default() }),
        ..Deploy::default()
    };
    let task = Task { id: "write".into(), work: Some(Work::Deploy(deploy)), ..Task::default() };
    let (ends, mut ended) = mpsc::unbounded_channel();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let inventory = AgentServiceServer::new(Inventory { task, ends });
    let server = tonic::transport::Server::builder();
    let server = tokio::spawn(server.serve_with_incoming(inventory, TcpIncoming::from(listener)));

    let program = env::current_exe().unwrap();
    let mut agent = tool(program.to_str().unwrap(), [AS_AGENT, &url]).arg(disk).spawn();
    let end = in_time("the deploy", ended.recv()).await.unwrap();
    assert!(matches!(end, State::Success(_)), "{end:?}");
    server.abort();
    let seconds = agent.line_after(WRITTEN).await.parse().unwrap();
    (Duration::from_secs_f64(seconds), usage::peak_mebibytes(&agent))
}

/// Returns the median.
fn show_speeds(name: &str, mut times: Vec<Duration>) -> f64 {
    times.sort();
    let [median, slowest, fastest] =
        [ROUNDS / 2, ROUNDS - 1, 0].map(|it| (IMAGE_SIZE / MIB) as f64 / times[it].as_secs_f64());
    println!("{name:<13}{median:>8.0}{slowest:>9.0}{fastest:>9.0}");
    median
}

/// Hands out one task, and passes on how it ends.
struct Inventory {
    task: Task,
    ends: mpsc::UnboundedSender<State>,
}

#[tonic::async_trait]
impl AgentService for Inventory {
    async fn check_in(
        &self,
        request: Request<CheckInRequest>,
    ) -> Result<Response<CheckInResponse>, Status> {
        match request.into_inner().report.and_then(|report| report.state) {
            None | Some(State::Progress(_)) => {}
            Some(end) => drop(self.ends.send(end)),
        }
        Ok(Response::new(CheckInResponse { task: Some(self.task.clone()), server_time: None }))
    }
}

/// Does not return in a process that was started as the agent.
pub async fn be_the_agent_if_asked() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, url, disk] = &arguments[..]
        && flag == AS_AGENT
    {
        let config =
            BootConfig { inventory_url: url.clone(), token: "token".into(), ..Default::default() };
        rackwright_agent::run(config, Arc::new(OneDisk(disk.into()))).await;
        process::exit(1);
    }
}

struct OneDisk(PathBuf);

impl Machine for OneDisk {
    fn inventory(&self) -> io::Result<Hardware> {
        let disk = Disk { name: DISK_NAME.into(), size_bytes: DISK_SIZE, ..Disk::default() };
        Ok(Hardware { disks: vec![disk], ..Hardware::default() })
    }

    fn open_disk(&self, _: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        let device = FileDevice::new(File::options().read(true).write(true).open(&self.0)?, 512);
        Ok(Box::new(Timed { device, opened: Some(Instant::now()), written: 0 }))
    }

    fn set_clock(&self, _: SystemTime) -> io::Result<()> {
        Ok(())
    }
}

/// Prints the time from its opening to the first read after the image, which begins the read-back.
/// The last sync and the end of hashing come before that.
struct Timed {
    device: FileDevice,
    opened: Option<Instant>,
    written: u64,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(opened) = self.opened.take_if(|_| self.written >= IMAGE_SIZE - MIB) {
            println!("{WRITTEN}{}", opened.elapsed().as_secs_f64());
        }
        self.device.read(buffer)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.device.write(bytes).inspect(|count| self.written += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.device.flush()
    }
}

impl Seek for Timed {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.device.seek(to)
    }
}

impl BlockDevice for Timed {
    fn sector_size(&self) -> u64 {
        self.device.sector_size()
    }

    fn sync(&mut self) -> io::Result<()> {
        self.device.sync()
    }

    fn write_zeros(&mut self, area: Range<u64>) -> io::Result<()> {
        self.device.write_zeros(area)
    }
}
