use std::sync::Arc;

use axum::http::StatusCode;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Deploy, Download};
use rackwright_proto::hardware::v1::DiskHints;

use super::images::{self, IMAGE_SIZE, USER_DATA, made_by, put, zeros};
use super::machine::{Fault, FileMachine, by_serial};
use super::server::{Mishap, serve, serve_with};
use super::{perform, tool};
use crate::disk::{GIB, MIB};

const DISK_SIZE: u64 = 8 * GIB;

pub async fn order(machine: &FileMachine, image: Download) -> Deploy {
    Deploy {
        image: Some(image),
        config_drive: Some(serve(images::config_drive()).await),
        root_device_hints: Some(DiskHints { device_name: machine.path(0), ..DiskHints::default() }),
        ..Deploy::default()
    }
}

async fn deployed(image: Vec<u8>, disk_size: u64, sector_size: u64) -> Arc<FileMachine> {
    let machine = FileMachine::new(&[disk_size], sector_size);
    perform(&machine, Work::Deploy(order(&machine, serve(image).await).await)).await.unwrap();
    machine
}

/// The start and size of each partition, in MiB.
pub fn partitions(machine: &FileMachine, sector_size: u64) -> Vec<(u64, u64)> {
    let listing =
        tool(&format!("fdisk -b {sector_size} -l -o Start,Sectors {}", machine.path(0)), "");
    for complaint in ["corrupt", "mismatch", "not on the end"] {
        assert!(!listing.contains(complaint), "{listing}");
    }
    let rows = listing.lines().filter_map(|line| {
        let mut mebibytes =
            line.split_whitespace().map(|it| Some(it.parse::<u64>().ok()? * sector_size / MIB));
        Some((mebibytes.next()??, mebibytes.next()??))
    });
    rows.collect()
}

pub fn assert_config_drive_at(machine: &FileMachine, mebibytes: u64, kind: &str) {
    let found = tool(&format!("blkid -p -O {} {}", mebibytes * MIB, machine.path(0)), "");
    assert!(found.contains(r#" LABEL="config-2""#), "{found}");
    assert!(found.contains(&format!(r#" TYPE="{kind}""#)), "{found}");
}

pub fn assert_sound_gpt(machine: &FileMachine) {
    let verdict = tool(&format!("sgdisk --verify {}", machine.path(0)), "");
    assert!(verdict.contains("No problems found") && !verdict.contains("invalid"), "{verdict}");
}

#[tokio::test]
async fn a_gpt_is_stretched_over_the_disk_and_gets_a_config_partition() {
    let image = images::gpt();
    let machine = deployed(image.clone(), DISK_SIZE, 512).await;
    assert_sound_gpt(&machine);
    assert_eq!(partitions(&machine, 512), [(1, 2), (3, 8), (8127, 64)]);
    assert_config_drive_at(&machine, 8127, "iso9660");
    assert!(machine.read(0, MIB, 10 * MIB) == image[MIB as usize..][..10 * MIB as usize]);
    assert_eq!(machine.read(0, IMAGE_SIZE - 512, 512), zeros(512), "the old backup header");
}

#[tokio::test]
async fn an_mbr_gets_a_config_partition_within_its_reach() {
    for (disk_size, start) in [(DISK_SIZE, 8128), (3000 * GIB, 2 * 1024 * 1024 - 65)] {
        let machine = deployed(images::mbr(), disk_size, 512).await;
        assert_eq!(partitions(&machine, 512), [(1, 10), (start, 64)]);
        assert_config_drive_at(&machine, start, "iso9660");
    }
}

#[tokio::test]
async fn a_gpt_reaches_past_2_tib() {
    let machine = deployed(images::gpt(), 3000 * GIB, 512).await;
    assert_sound_gpt(&machine);
    assert_config_drive_at(&machine, 3000 * 1024 - 65, "iso9660");
}

#[tokio::test]
async fn a_partition_named_config_2_is_used_even_if_the_image_fills_the_disk() {
    let image = images::partitioned("label: gpt\n1M,2M\nstart=3M,size=2M,name=config-2\n");
    let machine = deployed(image, IMAGE_SIZE, 512).await;
    assert_sound_gpt(&machine);
    assert_eq!(partitions(&machine, 512), [(1, 2), (3, 2)]);
    assert_config_drive_at(&machine, 3, "iso9660");
}

#[tokio::test]
async fn a_logical_partition_labelled_config_2_is_used() {
    let file_systems = [
        made_by("mkfs.vfat -n CONFIG-2", "", zeros(2 * MIB)),
        made_by("mkfs.ext2 -q -L config-2", "", zeros(2 * MIB)),
        images::config_drive(),
    ];
    for file_system in file_systems {
        let mut image = images::partitioned("label: dos\n1M,2M\n3M,8M,E\n4M,2M\n7M,2M\n");
        put(&mut image, 7 * MIB, &file_system);
        let machine = deployed(image, DISK_SIZE, 512).await;
        assert_eq!(partitions(&machine, 512), [(1, 2), (3, 8), (4, 2), (7, 2)]);
        assert_config_drive_at(&machine, 7, "iso9660");
    }
}

#[tokio::test]
async fn a_disk_with_4k_sectors_gets_the_config_drive_as_fat() {
    let machine = deployed(images::gpt_for_4k_sectors(), DISK_SIZE, 4096).await;
    assert_eq!(partitions(&machine, 4096), [(1, 8), (8127, 64)]);
    assert_config_drive_at(&machine, 8127, "vfat");
    let volume = format!("{}@@{}", machine.path(0), 8127 * MIB);
    assert_eq!(tool(&format!("mtype -i {volume} ::openstack/latest/user_data"), ""), USER_DATA);
    made_by("fsck.fat -n", "", machine.read(0, 8127 * MIB, 4 * MIB));
}

#[tokio::test]
async fn other_disks_are_cleaned_only_on_request() {
    for clean_first in [false, true] {
        let machine = FileMachine::new(&[DISK_SIZE, DISK_SIZE], 512);
        for disk in [0, 1] {
            tool(&format!("sfdisk -q --no-tell-kernel {}", machine.path(disk)), "label: gpt\n,\n");
        }
        let order = Deploy { clean_first, ..order(&machine, serve(images::mbr()).await).await };
        perform(&machine, Work::Deploy(order)).await.unwrap();
        assert!(!tool(&format!("wipefs {}", machine.path(0)), "").contains("gpt"));
        assert_eq!(tool(&format!("wipefs {}", machine.path(1)), "").is_empty(), clean_first);
    }
}

#[tokio::test]
async fn a_download_resumes_where_it_broke() {
    let mishaps = [
        Mishap::Answers(StatusCode::SERVICE_UNAVAILABLE),
        Mishap::EndsAt(1000),
        Mishap::EndsAt(5 * MIB + 7),
        Mishap::Answers(StatusCode::NOT_FOUND),
    ];
    let (image, script) = serve_with(images::gpt(), mishaps).await;
    let machine = FileMachine::new(&[DISK_SIZE], 512);
    perform(&machine, Work::Deploy(order(&machine, image).await)).await.unwrap();
    assert_eq!(script.lock().starts, [0, 0, 1000, 5 * MIB + 7, 5 * MIB + 7]);
    assert_sound_gpt(&machine);
}

async fn assert_refused(machine: &Arc<FileMachine>, order: Deploy, cause: &str) {
    let order = Work::Deploy(Deploy { clean_first: true, ..order });
    super::assert_refused(machine, order, cause).await;
}

#[tokio::test]
async fn a_spared_disk_is_neither_cleaned_nor_taken_as_the_root_disk() {
    let machine = FileMachine::new(&[DISK_SIZE; 3], 512);
    let order = Deploy { clean_first: true, ..order(&machine, serve(images::gpt()).await).await };
    let sparing = |disk| Deploy { spared_disks: vec![by_serial(disk)], ..order.clone() };
    assert_refused(&machine, sparing(0), "would be the root disk, but is spared").await;
    assert_refused(&machine, sparing(3), "no disk matches the hints for a spared disk").await;
    let erasures = perform(&machine, Work::Deploy(sparing(1))).await.unwrap().erasures;
    let reasons: Vec<_> = erasures.iter().map(|erasure| &erasure.skip_reason).collect();
    assert_eq!(reasons, ["", "spared", ""]);
    assert_eq!(machine.opened_to_write(), [0, 2]);
}

#[tokio::test]
async fn an_image_that_cannot_work_is_refused_before_any_write() {
    let mut damaged = images::gpt();
    damaged[1024] ^= 1;
    let mut small_partition = images::partitioned("label: gpt\n1M,2M\n3M,256K\n");
    put(&mut small_partition, 3 * MIB, &made_by("mkfs.vfat -n CONFIG-2", "", zeros(MIB / 4)));
    let table = images::partitioned;
    for (image, disk_size, sector_size, cause) in [
        (made_by("mkfs.ext2 -q", "", zeros(4 * MIB)), DISK_SIZE, 512, "not a whole-disk image"),
        (made_by("mkfs.vfat", "", zeros(4 * MIB)), DISK_SIZE, 512, "not a whole-disk image"),
        (b"<html>".into(), DISK_SIZE, 512, "not a whole-disk image"),
        (damaged, DISK_SIZE, 512, "GPT is damaged"),
        (table("label: gpt\n"), DISK_SIZE, 512, "table is empty"),
        (images::gpt()[..5 * MIB as usize].into(), DISK_SIZE, 512, "cut short"),
        (images::gpt(), IMAGE_SIZE - MIB, 512, "is larger than"),
        (images::gpt(), IMAGE_SIZE + 63 * MIB, 512, "no room for the config drive"),
        (small_partition, DISK_SIZE, 512, "larger than the config-2 partition"),
        (table("label: dos\n,1M\n,1M\n,1M\n,1M,83\n"), DISK_SIZE, 512, "all four entries"),
        (table("label: gpt\ntable-length: 1\n1M,1M\n"), DISK_SIZE, 512, "every entry"),
        (
            table("label: gpt\nsize=1M,name=config-2\nsize=1M,name=config-2\n"),
            DISK_SIZE,
            512,
            "more than one",
        ),
        (images::gpt(), DISK_SIZE, 4096, "made for 512-byte sectors"),
        (images::mbr(), DISK_SIZE, 4096, "made for 512-byte sectors"),
        (images::gpt_for_4k_sectors(), DISK_SIZE, 512, "made for 4096-byte sectors"),
    ] {
        let machine = FileMachine::new(&[disk_size, DISK_SIZE], sector_size);
        assert_refused(&machine, order(&machine, serve(image).await).await, cause).await;
    }
}

#[tokio::test]
async fn a_faulty_order_is_refused_before_any_write() {
    let machine = FileMachine::new(&[DISK_SIZE], 512);
    let good = order(&machine, serve(images::gpt()).await).await;
    type Edit = fn(&mut Download, &mut Download, &mut DiskHints);
    let cases: [(Edit, &str); 7] = [
        (
            |image, _, _| image.url += "-not",
            "cannot download the image: the image service answered 404",
        ),
        (|image, _, _| image.url.insert(4, 's'), "plain HTTP"),
        (|image, _, _| image.size_bytes += 1, "not the expected"),
        (|image, _, _| image.blake3.truncate(32), "malformed"),
        (
            |image, drive, _| drive.blake3 = image.blake3.clone(),
            "config drive has the wrong checksum",
        ),
        (|_, drive, _| drive.size_bytes = GIB, "larger than 64.0 MiB"),
        (|_, _, hints| hints.model = "absent".into(), "no disk matches"),
    ];
    for (edit, cause) in cases {
        let mut order = good.clone();
        let Deploy {
            image: Some(image),
            config_drive: Some(drive),
            root_device_hints: Some(hints),
            ..
        } = &mut order
        else {
            unreachable!()
        };
        edit(image, drive, hints);
        assert_refused(&machine, order, cause).await;
    }
}

#[tokio::test]
async fn a_disk_that_was_written_wrongly_does_not_boot() {
    let good = serve(images::gpt()).await;
    let mismatched = Download { blake3: "0".repeat(64), ..good.clone() };
    for (image, fault, cause) in [
        (mismatched, Fault::None, "the image has the wrong checksum"),
        (good.clone(), Fault::LosesWriteAt(6 * MIB), "does not read back"),
        (good, Fault::LosesWriteAt(8127 * MIB), "does not read back"),
    ] {
        let machine = FileMachine::new(&[DISK_SIZE], 512);
        machine.write(0, 0, &images::mbr()[..512]);
        *machine.fault.lock() = fault;
        let failure =
            perform(&machine, Work::Deploy(order(&machine, image).await)).await.unwrap_err();
        assert!(failure.message.contains(cause) && failure.disks_touched, "{failure:?}");
        assert!(machine.read(0, 0, MIB) == zeros(MIB));
    }
}
