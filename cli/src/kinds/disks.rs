//! What has been done with a host's disks, for `describe`.

use rackwright_manifests::Spelling;
use rackwright_proto::hardware::v1::Raid;
use rackwright_proto::inventory::v1::Cleaning;

use crate::output::{Sheet, size, time};

pub fn describe_raid(raid: &Raid, sheet: &mut Sheet) {
    let capacity = |gibibytes| match gibibytes {
        None | Some(0) => "all".into(),
        Some(gibibytes) => format!("{gibibytes} GiB"),
    };
    let hardware = raid.hardware.iter().flat_map(|raid| &raid.volumes).map(|volume| {
        let (level, name) = (volume.level.clone(), volume.name.clone());
        ["hardware".into(), level, capacity(volume.size_gibibytes), name]
    });
    let software = raid.software.iter().flat_map(|raid| &raid.volumes).map(|volume| {
        ["software".into(), volume.level.clone(), capacity(volume.size_gibibytes), String::new()]
    });
    sheet.table("RAID", ["KIND", "LEVEL", "SIZE", "NAME"], hardware.chain(software));
}

pub fn describe_cleaning(cleaning: &Cleaning, sheet: &mut Sheet) {
    let rows = cleaning.erasures.iter().map(|erasure| {
        let disk = erasure.disk.clone().unwrap_or_default();
        let outcome = match erasure.method().spelling() {
            "" => format!("not erased: {}", erasure.skip_reason),
            method => format!("erased: {method}"),
        };
        [disk.name, size(disk.size_bytes), disk.serial_number, outcome]
    });
    sheet.section("Last cleaning", |sheet| {
        sheet.field("Ended", time(cleaning.end_time));
        sheet.table("Disks", ["NAME", "SIZE", "SERIAL", "OUTCOME"], rows);
    });
}
