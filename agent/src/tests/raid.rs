use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Deploy, Download};
use rackwright_proto::hardware::v1::{Disk, SoftwareRaid, SoftwareRaidVolume};

use super::deploy::{assert_config_drive_at, assert_sound_gpt, order, partitions};
use super::images::{self, zeros};
use super::machine::{FileMachine, by_serial};
use super::server::serve;
use super::{assert_refused, perform, tool};
use crate::ArrayKind::{BootMirror, Mirror, StripedMirrors};
use crate::disk::{GIB, MIB};
use crate::raid::plan::Volumes;
use crate::spared::Spared;

fn volume(level: &str, gibibytes: u64, disks: &[usize]) -> SoftwareRaidVolume {
    SoftwareRaidVolume {
        level: level.into(),
        size_gibibytes: Some(gibibytes),
        physical_disks: disks.iter().map(|&disk| by_serial(disk)).collect(),
    }
}

async fn onto(machine: &FileMachine, volumes: &[SoftwareRaidVolume], image: Download) -> Deploy {
    let software_raid = Some(SoftwareRaid { volumes: volumes.into() });
    Deploy { software_raid, ..order(machine, image).await }
}

#[tokio::test]
async fn every_member_gets_the_image_and_an_efi_partition_that_firmware_can_read() {
    let (machine, image) = (FileMachine::new(&[2 * GIB, GIB, 3 * GIB], 512), images::gpt());
    let order = onto(&machine, &[volume("1", 0, &[])], serve(image.clone()).await).await;
    let order = Deploy { spared_disks: vec![by_serial(1)], ..order };
    assert_eq!(perform(&machine, Work::Deploy(order)).await.unwrap().erasures.len(), 3);

    let expected =
        [("md0", Mirror(2026 * MIB), "0:1 2:1"), ("esp", BootMirror(2 * MIB), "0:2 2:2")];
    let expected = expected.map(|(name, kind, members)| (name.into(), kind, members.into()));
    assert_eq!(*machine.arrays.created.lock(), expected);
    assert!(!*machine.arrays.running.lock());
    assert_eq!(machine.opened_to_write(), [0, 2]);
    assert_sound_gpt(&machine);
    assert_eq!(partitions(&machine, 512), [(4, 2043), (1, 3)]);
    let listing = tool(&format!("sgdisk -p {}", machine.path(2)), "");
    assert!(listing.contains("FD00") && listing.contains("EF00"), "{listing}");

    let volume = 20;
    assert_config_drive_at(&machine, volume + 2026 - 65, "iso9660");
    let part =
        |start: u64, length: u64| &image[(start * MIB) as usize..][..(length * MIB) as usize];
    for disk in [0, 2] {
        assert!(machine.read(disk, MIB, 2 * MIB) == part(1, 2));
        assert!(machine.read(disk, (volume + 1) * MIB, MIB) == zeros(MIB), "the image's own");
        assert!(machine.read(disk, (volume + 3) * MIB, 8 * MIB) == part(3, 8));
    }
}

#[tokio::test]
async fn a_second_volume_with_a_size_comes_first_on_its_disks_and_starts_empty() {
    let machine = FileMachine::new(&[2 * GIB; 4], 512);
    machine.write(0, 20 * MIB, b"XFSB");
    let volumes = [volume("1", 0, &[1, 0]), volume("1+0", 1, &[0, 1, 2])];
    let order = onto(&machine, &volumes, serve(images::gpt()).await).await;
    perform(&machine, Work::Deploy(order)).await.unwrap();
    let expected = [
        ("md0", Mirror(1006 * MIB), "1:2 0:2"),
        ("md1", StripedMirrors, "0:1 1:1 2:1"),
        ("esp", BootMirror(2 * MIB), "1:3 0:3"),
    ];
    let expected = expected.map(|(name, kind, members)| (name.into(), kind, members.into()));
    assert_eq!(*machine.arrays.created.lock(), expected);
    assert_eq!(partitions(&machine, 512), [(4, 1020), (1024, 1023), (1, 3)]);
    assert_eq!(machine.read(0, 20 * MIB, 4), [0; 4]);
    assert_eq!(machine.opened_to_write(), [0, 1, 2]);
}

#[tokio::test]
async fn a_wrongly_written_image_leaves_nothing_to_boot() {
    let machine = FileMachine::new(&[GIB; 2], 512);
    let image = Download { blake3: "0".repeat(64), ..serve(images::gpt()).await };
    let order = onto(&machine, &[volume("1", 0, &[])], image).await;
    let failure = perform(&machine, Work::Deploy(order)).await.unwrap_err();
    assert!(failure.message.contains("wrong checksum"), "{failure:?}");
    assert!(machine.read(0, MIB, 2 * MIB) == zeros(2 * MIB) && !*machine.arrays.running.lock());
}

#[tokio::test]
async fn an_impossible_layout_is_refused_before_any_write() {
    let machine = FileMachine::new(&[2 * GIB, 2 * GIB, GIB, 100 * MIB, 8 * MIB], 512);
    let pair = volume("1", 0, &[0, 1]);
    let good = onto(&machine, std::slice::from_ref(&pair), serve(images::gpt()).await).await;
    let good = Deploy { clean_first: true, ..good };
    for (volumes, cause) in [
        (vec![volume("0", 0, &[0, 1])], "must be level 1"),
        (vec![pair.clone(), volume("5", 1, &[0, 1, 2])], "not 0, 1 or 1+0"),
        (vec![pair.clone(); 3], "one or two volumes"),
        (vec![pair.clone(); 2], "both software RAID volumes ask for all"),
        (vec![volume("1", 0, &[0])], "at least two disks"),
        (vec![volume("1", 0, &[0, 0])], "in it already"),
        (vec![volume("1", 0, &[0, 9])], "no disk matches"),
        (vec![volume("1", 2, &[0, 2])], "would need 2.0 GiB, and has 1.0 GiB"),
        (vec![volume("1", u64::MAX, &[0, 1])], "volume 1 does not fit"),
        (vec![volume("1", 1, &[0, 2]), volume("0", 0, &[0, 2])], "volume 2 does not fit"),
        (vec![volume("1", 0, &[])], "volume 1 does not fit"),
        (vec![volume("1", 0, &[0, 3]), volume("0", 1, &[0, 3])], "volume 2 does not fit"),
    ] {
        let order = Deploy { software_raid: Some(SoftwareRaid { volumes }), ..good.clone() };
        assert_refused(&machine, Work::Deploy(order), cause).await;
    }
    let without_efi = Some(serve(images::mbr()).await);
    for (order, cause) in [
        (Deploy { spared_disks: vec![by_serial(1)], ..good.clone() }, "but is spared"),
        (Deploy { legacy_boot: true, ..good.clone() }, "needs UEFI"),
        (Deploy { image: without_efi, ..good.clone() }, "no EFI system partition"),
    ] {
        assert_refused(&machine, Work::Deploy(order), cause).await;
    }

    let small = FileMachine::new(&[40 * MIB; 2], 512);
    let mut image = images::gpt();
    image.resize(19 << 20, 0);
    let order = Deploy { image: Some(serve(image).await), ..good };
    let cause = "larger than the first software RAID volume (18.0 MiB)";
    assert_refused(&small, Work::Deploy(order), cause).await;
}

#[test]
fn two_paths_to_one_disk_are_no_mirror() {
    let path = |(disk, wwn): (usize, &str)| Disk {
        name: disk.to_string(),
        serial_number: by_serial(disk).serial_number,
        wwn: wwn.into(),
        size_bytes: GIB,
        ..Disk::default()
    };
    let disks = [(0, "0x5a"), (1, "0x5a"), (2, "0x5b")].map(path);
    let choose = |members: &[usize]| {
        let raid = SoftwareRaid { volumes: vec![volume("1", 0, members)] };
        Volumes::choose(&raid, &disks, &Spared { disks: Vec::new() })
    };
    assert!(choose(&[0, 1]).is_err());
    let all = choose(&[]).unwrap();
    assert_eq!(disks.each_ref().map(|disk| all.includes(disk)), [true, false, true]);
}
