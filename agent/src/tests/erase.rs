use std::fs;
use std::sync::Arc;

use rackwright_proto::agent::v1::Clean;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::hardware::v1::EraseMethod::{
    self, AtaSecureErase, Auto, Discard, Metadata, NvmeFormat, Overwrite, Unspecified,
};
use rackwright_proto::hardware::v1::{CleaningRules, Erasure};

use super::drives::{Ata, Firmware, Temper};
use super::images::zeros;
use super::machine::{Fault, FileMachine, by_serial};
use super::{assert_refused, perform, tool};
use crate::disk::MIB;

/// Not a whole number of MiB, and with a middle that cleaning metadata leaves.
const SIZE: u64 = 8 * MIB + 512;
const DATA: u8 = 0xda;

fn machine(drives: &[Firmware]) -> Arc<FileMachine> {
    let machine = FileMachine::new(&vec![SIZE; drives.len()], 512);
    for (disk, firmware) in drives.iter().enumerate() {
        *machine.firmware[disk].lock() = firmware.clone();
        machine.write(disk, 0, &vec![DATA; SIZE as usize]);
    }
    machine
}

fn clean(method: EraseMethod, spared: &[usize]) -> Work {
    let spared_disks = spared.iter().map(|&disk| by_serial(disk)).collect();
    Work::Clean(Clean { rules: Some(CleaningRules { spared_disks, erase: method.into() }) })
}

fn methods(erasures: &[Erasure]) -> Vec<EraseMethod> {
    erasures.iter().map(Erasure::method).collect()
}

fn is_blank(machine: &FileMachine, disk: usize) -> bool {
    fs::read(machine.path(disk)).unwrap() == zeros(SIZE)
}

fn frozen() -> Firmware {
    Firmware::ata(Ata { frozen: true, ..Ata::default() })
}

#[tokio::test]
async fn auto_takes_the_best_method_that_works_and_records_it() {
    let ata = Firmware::ata(Ata::default());
    let (drives, expected): (Vec<_>, Vec<_>) = [
        (Firmware::nvme(0, true), NvmeFormat),
        (Firmware::nvme(0b111, false), NvmeFormat),
        (Firmware::nvme(0b010, true), Overwrite),
        (Firmware { temper: Temper::Pretends, ..Firmware::nvme(0, false) }, Overwrite),
        (ata.clone(), AtaSecureErase),
        (Firmware { temper: Temper::Refuses, ..ata }, Overwrite),
        (frozen(), Overwrite),
        (Firmware { discards: true, ..Firmware::default() }, Overwrite),
    ]
    .into_iter()
    .unzip();
    let machine = machine(&drives);
    let erasures = perform(&machine, clean(Auto, &[])).await.unwrap().erasures;
    assert_eq!(methods(&erasures), expected);
    assert!((0..drives.len()).all(|disk| is_blank(&machine, disk)));

    let firmware = |disk: usize| machine.firmware[disk].lock().clone();
    assert_eq!(firmware(0).erases, [0x1333], "the same format, with a user data erase");
    assert_eq!(firmware(1).erases, [0x1533], "the same format, with a cryptographic erase");
    assert_eq!(firmware(2).erases, [0; 0], "it would have erased another namespace");
    assert_eq!(firmware(4).erases, [2], "an enhanced erase");
    assert_eq!(firmware(5).ata.unwrap().password, None);
}

#[tokio::test]
async fn a_spared_disk_is_not_even_opened_for_writing() {
    let (nvme, ata) = (Firmware::nvme(0, false), Firmware::ata(Ata::default()));
    for (method, drive) in [
        (Metadata, Firmware::default()),
        (NvmeFormat, nvme),
        (AtaSecureErase, ata),
        (Discard, Firmware { discards: true, ..Firmware::default() }),
        (Overwrite, Firmware::default()),
    ] {
        let machine = machine(&[drive, Firmware::default()]);
        let erasures = perform(&machine, clean(method, &[1])).await.unwrap().erasures;
        assert_eq!(methods(&erasures), [method, Unspecified]);
        assert_eq!(erasures[1].skip_reason, "spared");
        assert_eq!(erasures[1].disk.as_ref().unwrap().serial_number, by_serial(1).serial_number);
        assert_eq!(is_blank(&machine, 0), method != Metadata);
        assert_eq!(machine.opened_to_write(), [0]);
    }
}

#[tokio::test]
async fn what_one_disk_cannot_do_is_done_to_none() {
    let (nvme, ata) = (Firmware::nvme(0, false), Firmware::ata(Ata::default()));
    let secured = Ata { password: Some(b"theirs".into()), ..Ata::default() };
    let locked = Firmware::ata(Ata { locked: true, ..secured.clone() });
    let discards = Firmware { discards: true, ..Firmware::default() };
    for (method, drives, cause) in [
        (NvmeFormat, [nvme.clone(), ata.clone()], "1 by NVMe format: it is not an NVMe disk"),
        (NvmeFormat, [nvme.clone(), Firmware::nvme(1, true)], "other namespaces"),
        (AtaSecureErase, [ata.clone(), nvme], "not an ATA disk"),
        (AtaSecureErase, [ata.clone(), frozen()], "frozen"),
        (AtaSecureErase, [ata.clone(), Firmware::ata(secured)], "given it a password"),
        (Metadata, [ata, locked], "not Rackwright's"),
        (Discard, [discards, Firmware::default()], "cannot discard"),
    ] {
        let machine = machine(&drives);
        assert_refused(&machine, clean(method, &[]), cause).await;
        assert!(machine.firmware.iter().all(|firmware| firmware.lock().erases.is_empty()));
    }
    let machine = machine(&[Firmware::default()]);
    assert_refused(&machine, clean(Overwrite, &[7]), "no disk matches the hints for a spared")
        .await;
    let unknown = CleaningRules { erase: 99, ..CleaningRules::default() };
    assert_refused(&machine, Work::Clean(Clean { rules: Some(unknown) }), "erase method").await;
}

#[tokio::test]
async fn a_disk_that_an_unfinished_erase_left_locked_is_freed() {
    for method in [Metadata, AtaSecureErase] {
        let locked = Ata { password: Some(b"rackwright".into()), locked: true, ..Ata::default() };
        let machine = machine(&[Firmware::ata(locked)]);
        assert_eq!(
            methods(&perform(&machine, clean(method, &[])).await.unwrap().erasures),
            [method]
        );
        let ata = machine.firmware[0].lock().ata.clone().unwrap();
        assert_eq!((ata.password, ata.locked), (None, false));
    }
}

#[tokio::test]
async fn a_failure_leaves_a_true_record() {
    for (temper, cause) in [(Temper::Refuses, "aborted"), (Temper::Pretends, "still has its data")]
    {
        let good = Firmware::nvme(0, false);
        let machine = machine(&[Firmware { temper, ..good.clone() }, good.clone(), good]);
        let failure = perform(&machine, clean(NvmeFormat, &[2])).await.unwrap_err();
        assert!(failure.disks_touched && failure.message.contains(cause), "{failure:?}");
        assert_eq!(methods(&failure.erasures), [Unspecified, NvmeFormat, Unspecified]);
        assert!(failure.erasures[0].skip_reason.contains(cause), "{failure:?}");
        assert!(!is_blank(&machine, 0) && is_blank(&machine, 1));
    }
}

#[tokio::test]
async fn a_disk_that_drops_writes_is_not_recorded_as_erased() {
    let machine = machine(&[Firmware::default()]);
    *machine.fault.lock() = Fault::LosesWriteAt(0);
    let failure = perform(&machine, clean(Overwrite, &[])).await.unwrap_err();
    assert!(failure.message.contains("does not keep what is written"), "{failure:?}");
    assert_eq!(methods(&failure.erasures), [Unspecified]);
}

#[tokio::test]
async fn no_member_of_a_spared_disks_array_is_erased() {
    let magic = 0xa92b_4efc_u32;
    let modern = |id| [magic, 1, 0, 0, id, id, id, id].map(u32::to_le_bytes).concat();
    let ancient = |id| [magic, 0, 90, 0, 0, id].map(u32::to_le_bytes).concat();
    let lvm = |id| {
        let mut header =
            [&[0; 4][..], b" LVM2 x[5A%r0N*>", &[0; 20], &512_u64.to_le_bytes()].concat();
        header.resize(512, 0);
        [header, format!("data {{\nid = \"group-{id}\"\nseqno = 1\n").into()].concat()
    };
    type Superblock<'a> = &'a dyn Fn(u32) -> Vec<u8>;
    let cases: [(u64, Superblock<'_>, &str); 6] = [
        (4096, &modern, "RAID array 07000000"),
        (MIB, &modern, "RAID array"),
        (5 * MIB - 8192, &modern, "RAID array"),
        (5 * MIB - 65_536, &ancient, "RAID array"),
        (MIB + 4096, &lvm, "LVM volume group group-7"),
        (MIB + 65_536, &lvm, "LVM volume group group-7"),
    ];
    for (offset, superblock, cause) in cases {
        let machine = FileMachine::new(&[SIZE; 3], 512);
        for (disk, id) in [7, 7, 8].into_iter().enumerate() {
            tool(
                &format!("sfdisk -q --no-tell-kernel {}", machine.path(disk)),
                "label: dos\n1M,4M\n",
            );
            machine.write(disk, offset, &superblock(id));
        }
        assert_refused(&machine, clean(Metadata, &[0]), cause).await;
        perform(&machine, clean(Metadata, &[0, 1])).await.unwrap();
        assert_eq!(machine.read(2, offset, 32), zeros(32));
        assert_eq!(machine.opened_to_write(), [1, 2]);
    }
}
