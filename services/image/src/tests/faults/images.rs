//! No wrong or partial image is ever served, and none that is in use is evicted.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use rackwright_faults::{Effect, Fault, Point, Trial, Workflow};
use rackwright_proto::image::v1::{ImageFormat, OsImageSpec};
use tempfile::TempDir;

use super::world::{Bench, DAMAGE, POWER_CUT, TORN_FILES};
use crate::tests::images::spec;
use crate::tests::{disk, noise, run, sha256};

const SIZE: usize = 8192;
const ROOMY: usize = 64 << 20;

#[test]
fn an_image_is_fetched_and_converted_once() {
    let (bench, raw, directory) = (Bench::new(), disk(1, SIZE), TempDir::new().unwrap());
    fs::write(directory.path().join("raw"), &raw).unwrap();
    run(directory.path(), "qemu-img convert -f raw -O qcow2 -o cluster_size=512 raw qcow2");
    let file = fs::read(directory.path().join("qcow2")).unwrap();
    Workflow::new("image: a qcow2 image is fetched", |trial: &Trial| {
        let mut world = bench.world(trial, ROOMY);
        let spec = spec(&world.publish("os", &file), &sha256(&file));
        trial.begin();
        world.obtain("os", &spec, &raw);
        world
    })
    .also(Point::Read, DAMAGE)
    .also(Point::Read, POWER_CUT)
    .also(Point::Call, Fault::LostStore)
    .check();
}

#[test]
fn a_checksum_file_moves_on_and_the_older_url_lasts() {
    let (bench, versions) = (Bench::new(), [disk(1, SIZE), disk(2, SIZE)]);
    let files = versions.each_ref().map(|raw| {
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(raw).unwrap();
        gzip.finish().unwrap()
    });
    Workflow::new("image: a checksum file moves on", |trial: &Trial| {
        let mut world = bench.world(trial, ROOMY);
        for (raw, file) in versions.iter().zip(&files) {
            let list = world.publish("os.sum", format!("{}  os\n", sha256(file)).as_bytes());
            let spec = spec(&world.publish("os", file), &list);
            world.obtain("os", &spec, raw);
            trial.begin();
        }
        world
    })
    .also(Point::Read, DAMAGE)
    // Only the download can show that a mirror's image is older than its list.
    .tolerate(Effect::Download, &[Fault::StaleRead])
    .check();
}

#[test]
fn firmware_without_a_checksum_is_served_whole() {
    // Long enough that half of it is more than the downloader looks at first.
    let (bench, file) = (Bench::new(), noise(1, 200_000));
    Workflow::new("image: firmware is fetched", |trial: &Trial| {
        let mut world = bench.world(trial, ROOMY);
        let format = ImageFormat::Firmware.into();
        let spec = OsImageSpec { format, ..spec(&world.publish("bios", &file), "") };
        trial.begin();
        world.obtain("bios", &spec, &file);
        world
    })
    .also(Point::Wait, TORN_FILES)
    // There is no other copy.
    .tolerate(Effect::Download, &[TORN_FILES])
    .check();
}

#[test]
fn only_unused_files_are_evicted_or_deleted() {
    let bench = Bench::new();
    let disks =
        [("in-use", 1), ("unused", 2), ("new", 3)].map(|(name, seed)| (name, disk(seed, SIZE)));
    Workflow::new("image: eviction and deletion", |trial: &Trial| {
        let mut world = bench.world(trial, 2 * SIZE);
        for (name, raw) in &disks {
            let spec = spec(&world.publish(name, raw), &sha256(raw));
            world.obtain(name, &spec, raw);
            if *name == "unused" {
                world.forget(name);
                trial.begin();
            }
        }
        world.delete("new");
        assert_eq!(world.files("images").len(), 1, "a deleted image stays");
        world
    })
    .also(Point::Read, DAMAGE)
    .also(Point::Read, POWER_CUT)
    .check();
}
