use std::fs;

use rackwright_proto::agent::v1::Clean;
use rackwright_proto::agent::v1::task::Work;

use super::images::{self, made_by, zeros};
use super::machine::{Fault, FileMachine};
use super::{perform, tool};
use crate::disk::MIB;

const CLEAN: Work = Work::Clean(Clean { rules: None });
const PARTITION_SIZE: u64 = 16 * MIB;

fn partition(machine: &FileMachine, script: &str) {
    tool(&format!("sfdisk -q --no-tell-kernel {}", machine.path(0)), script);
}

/// What wipefs finds in the partition that starts at so many MiB.
fn signatures(machine: &FileMachine, start: u64) -> String {
    let copy = format!("{}.partition", machine.path(0));
    fs::write(&copy, machine.read(0, start * MIB, PARTITION_SIZE)).unwrap();
    tool(&format!("wipefs {copy}"), "")
}

/// Fills a partition with a file system, a second LUKS2 header and a RAID 0.90 superblock.
fn occupy(machine: &FileMachine, start: u64) {
    let offset = start * MIB;
    machine.write(0, offset, &made_by("mkfs.ext4 -q", "", zeros(8 * MIB)));
    machine.write(0, offset + 4 * MIB, b"SKUL\xba\xbe\0\x02\0\0\0\0\0\x40\0\0\0\0\0\0\0\0\0\0");
    machine.write(0, offset + 4 * MIB + 256, &(4 * MIB).to_be_bytes());
    let superblock = [0xa92b_4efc_u32, 0, 90].map(u32::to_le_bytes).concat();
    machine.write(0, offset + PARTITION_SIZE - 65_536, &superblock);
    machine.write(0, offset + 9 * MIB, b"data");
    let found = signatures(machine, start);
    assert!(
        ["ext4", "crypto_LUKS", "linux_raid_member"].iter().all(|it| found.contains(it)),
        "{found}"
    );
}

#[tokio::test]
async fn tables_and_the_signatures_in_partitions_are_erased() {
    let gpt = "label: gpt\n8M,16M\n25M,16M\n44M,16M\n";
    let mbr = "label: dos\n8M,16M\n24M,40M,E\n25M,16M\n44M,16M\n";
    for (script, primary_is_lost) in [(gpt, false), (gpt, true), (mbr, false)] {
        let machine = FileMachine::new(&[80 * MIB], 512);
        partition(&machine, script);
        [8, 25, 44].into_iter().for_each(|start| occupy(&machine, start));
        if primary_is_lost {
            machine.write(0, 0, &zeros(MIB));
        }
        perform(&machine, CLEAN).await.unwrap();
        assert_eq!(tool(&format!("wipefs --force {}", machine.path(0)), ""), "");
        assert!(tool(&format!("sgdisk -p {}", machine.path(0)), "").contains("Creating new GPT"));
        for start in [8, 25, 44] {
            assert_eq!(signatures(&machine, start), "", "{script}");
            assert_eq!(machine.read(0, (start + 9) * MIB, 4), b"data");
        }
    }
}

#[tokio::test]
async fn every_disk_is_erased_whatever_its_size() {
    let sizes = [64 * MIB, 64 * MIB, 64 * 1024];
    let machine = FileMachine::new(&sizes, 4096);
    let mut image = images::gpt_for_4k_sectors();
    images::put(&mut image, 9 * MIB - 4, b"tail");
    machine.write(0, 0, &image);
    tool(&format!("mkfs.ext4 -q {}", machine.path(1)), "");
    tool(&format!("mkswap {}", machine.path(2)), "");
    perform(&machine, CLEAN).await.unwrap();
    for (disk, size) in sizes.into_iter().enumerate() {
        assert_eq!(tool(&format!("blkid -p {}", machine.path(disk)), ""), "");
        assert_eq!(fs::metadata(machine.path(disk)).unwrap().len(), size);
    }
    assert_eq!(machine.read(0, 9 * MIB - 4, 4), [0; 4], "the end of the partition");
    assert!(machine.read(0, 12 * MIB - 4096, 4096) == zeros(4096), "the stranded backup GPT");
}

#[tokio::test]
async fn a_table_that_loops_or_points_past_the_end_is_erased() {
    let machine = FileMachine::new(&[32 * MIB], 512);
    let entry =
        |kind, start: u32| [[0; 4], [kind, 0, 0, 0], start.to_le_bytes(), [0xff; 4]].concat();
    for (record, entries) in [
        (0, [entry(5, 8192), entry(0x83, u32::MAX)]),
        (4 * MIB, [entry(5, 0), entry(0x83, u32::MAX)]),
    ] {
        machine.write(0, record + 446, &entries.concat());
        machine.write(0, record + 510, &[0x55, 0xaa]);
    }
    perform(&machine, CLEAN).await.unwrap();
    assert!(fs::read(machine.path(0)).unwrap() == zeros(32 * MIB));
}

#[tokio::test]
async fn failures_say_whether_a_disk_was_touched() {
    let machine = FileMachine::new(&[8 * MIB, 8 * MIB], 512);
    *machine.fault.lock() = Fault::FailsWrites;
    let failure = perform(&machine, CLEAN).await.unwrap_err();
    assert!(failure.disks_touched && failure.message.contains("medium error"), "{failure:?}");
    assert_eq!(failure.erasures.len(), 2, "one disk's failure kept the other from being tried");

    fs::remove_file(machine.path(1)).unwrap();
    let failure = perform(&machine, CLEAN).await.unwrap_err();
    assert!(!failure.disks_touched && failure.message.contains("cannot open"), "{failure:?}");
}
