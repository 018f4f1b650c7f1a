use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use rackwright_proto::hardware::v1::{Disk, Hardware};
use rackwright_sparse::Encoder;
use tempfile::NamedTempFile;

use super::*;
use crate::disk::GIB;
use crate::job::STOPPED;
use crate::tests::server::{Mishap, serve, serve_with};
use crate::{BlockDevice, Machine};

const OLD: u8 = 0xda;
const DISK_SIZE: usize = 8 << 20;

/// Has holes in its head, across the head's end and in the middle, and ends in one off a sector.
fn raw_image() -> Vec<u8> {
    let mut image = vec![0; (7 << 20) + 100];
    for data in [0..512, 300_000..400_000, 1_500_000..4_000_000, 5_000_000..5_000_001] {
        fastrand::Rng::with_seed(data.start as u64).fill(&mut image[data]);
    }
    image
}

fn encode(image: &[u8], more_zeros: u64) -> (Vec<u8>, u64) {
    let mut encoder = Encoder::new(Vec::new());
    encoder.push(image).unwrap();
    encoder.push_zeros(more_zeros).unwrap();
    let (file, size) = encoder.finish().unwrap();
    (file, size.unwrap())
}

async fn serve_sparse((file, expanded_bytes): (Vec<u8>, u64)) -> Download {
    Download { expanded_bytes, ..serve(file).await }
}

#[derive(Clone, Copy)]
enum Zeroing {
    ByKernel,
    ByWriting,
    Ignored,
}

struct Bench {
    file: NamedTempFile,
    zeroing: Zeroing,
}

impl Bench {
    fn with_old_data(zeroing: Zeroing) -> Arc<Self> {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, vec![OLD; DISK_SIZE]).unwrap();
        Arc::new(Self { file, zeroing })
    }

    /// Opens the image and the disk, on a thread that may block.
    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        download: Download,
        work: impl FnOnce(&mut Image, &mut OpenDisk<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let (bench, job) = (self.clone(), Arc::new(Job::new()));
        let result = tokio::task::spawn_blocking(move || {
            let disk = Disk { name: "/dev/sda".into(), ..Disk::default() };
            work(&mut Image::open(&download, &job)?, &mut OpenDisk::open(&*bench, &disk, &job)?)
        });
        result.await.unwrap().map_err(|error| format!("{error:#}"))
    }
}

impl Machine for Bench {
    fn inventory(&self) -> io::Result<Hardware> {
        Ok(Hardware::default())
    }

    fn open_disk(&self, _: &Disk) -> io::Result<Box<dyn BlockDevice>> {
        Ok(Box::new(Device(FileDevice::new(self.file.reopen()?, 512), self.zeroing)))
    }

    fn set_clock(&self, _: SystemTime) -> io::Result<()> {
        Ok(())
    }
}

struct Device(FileDevice, Zeroing);

impl BlockDevice for Device {
    fn sector_size(&self) -> u64 {
        self.0.sector_size()
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.sync()
    }

    fn write_zeros(&mut self, area: Range<u64>) -> io::Result<()> {
        match self.1 {
            Zeroing::ByKernel => self.0.write_zeros(area),
            Zeroing::ByWriting => overwrite_with_zeros(self, area),
            Zeroing::Ignored => Ok(()),
        }
    }
}

impl Read for Device {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Device {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Seek for Device {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

fn install(image: &mut Image, disk: &mut OpenDisk<'_>) -> Result<()> {
    image.write(disk, 0..50)?;
    image.read_back(disk, 50..100)?;
    disk.write_at(0, image.head())
}

#[tokio::test]
async fn holes_read_as_zeros_on_a_used_disk_and_nothing_past_the_image_changes() {
    let mut expected = raw_image();
    let download = serve_sparse(encode(&expected, 0)).await;
    assert!(download.size_bytes < 3 * MIB);
    expected.resize(DISK_SIZE, OLD);
    for zeroing in [Zeroing::ByKernel, Zeroing::ByWriting] {
        let bench = Bench::with_old_data(zeroing);
        bench.run(download.clone(), install).await.unwrap();
        assert!(fs::read(&bench.file).unwrap() == expected);
    }
}

#[tokio::test]
async fn a_disk_that_only_pretends_to_zero_is_found_out() {
    let download = serve_sparse(encode(&raw_image(), 0)).await;
    let failure = Bench::with_old_data(Zeroing::Ignored).run(download, install).await.unwrap_err();
    assert!(failure.starts_with("/dev/sda does not read back what was written"), "{failure}");
}

#[tokio::test]
async fn empty_space_takes_no_room_on_thin_storage() {
    for (zeroing, empty) in [(Zeroing::ByKernel, 20 * GIB), (Zeroing::ByWriting, 64 * MIB)] {
        let bench = Bench::with_old_data(zeroing);
        bench.file.as_file().set_len(21 * GIB).unwrap();
        bench.run(serve_sparse(encode(&raw_image(), empty)).await, install).await.unwrap();
        let taken = File::open(&bench.file).unwrap().metadata().unwrap().blocks() * 512;
        assert!(taken < 16 * MIB, "{taken}");
    }
}

#[tokio::test]
async fn a_sparse_image_can_be_read_anywhere_and_passed_on_whole() {
    let raw = raw_image();
    let (bench, download) = (Bench::with_old_data(Zeroing::Ignored), serve_sparse(encode(&raw, 0)));
    let read = bench.run(download.await, |image, _| {
        let mut copies = [Vec::new(), Vec::new()];
        copies.iter_mut().try_for_each(|copy| image.copy_to(copy))?;
        Ok((image.read_at(350_000, 8 * MIB)?, copies))
    });
    let (part, copies) = read.await.unwrap();
    assert!(copies.iter().all(|copy| *copy == raw));
    let mut expected = raw[350_000..].to_vec();
    expected.resize(8 << 20, 0);
    assert!(part == expected);
}

#[tokio::test]
async fn a_map_that_was_changed_on_the_way_does_not_pass() {
    let (file, size) = encode(&raw_image(), 0);
    let sound = serve_sparse((file.clone(), size)).await;
    let mut moved = file.clone();
    for bound in [file.len() - 40, file.len() - 32] {
        moved[bound + 2] += 1;
    }
    let moved = Download { blake3: sound.blake3.clone(), ..serve_sparse((moved, size)).await };
    for (download, cause) in [
        (moved, "the image has the wrong checksum"),
        (Download { expanded_bytes: size + 1, ..sound }, "not the expected"),
        (
            serve_sparse((file[..file.len() - 1].into(), size)).await,
            "map of empty space is damaged",
        ),
    ] {
        let bench = Bench::with_old_data(Zeroing::ByKernel);
        let failure = bench.run(download, install).await.unwrap_err();
        assert!(failure.contains(cause), "{failure}");
    }
}

#[tokio::test]
async fn a_map_is_fetched_across_a_broken_connection() {
    let (file, expanded_bytes) = encode(&raw_image(), 0);
    let cut = file.len() as u64 - 10;
    let (download, script) = serve_with(file, [Mishap::EndsAt(cut)]).await;
    let bench = Bench::with_old_data(Zeroing::ByKernel);
    bench.run(Download { expanded_bytes, ..download }, install).await.unwrap();
    assert_eq!(script.lock().starts[1], cut);
}

#[tokio::test]
async fn a_stopped_task_zeroes_nothing() {
    let bench = Bench::with_old_data(Zeroing::ByKernel);
    let stopped = bench.run(serve_sparse(encode(&raw_image(), 0)).await, |image, disk| {
        image.job.stop.cancel();
        install(image, disk)
    });
    assert_eq!(stopped.await.unwrap_err(), STOPPED);
    assert!(fs::read(&bench.file).unwrap() == vec![OLD; DISK_SIZE]);
}
