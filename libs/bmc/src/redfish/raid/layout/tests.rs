use rackwright_proto::hardware::v1::HardwareRaidVolume;

use super::*;
use crate::redfish::raid::level::LEVELS;
use crate::redfish::raid::survey::Role;

const GIB: u64 = 1 << 30;

/// Two small flash drives, `d0` and `d1`, and four spinning ones.
fn controller() -> Controller {
    let drive = |index| Drive {
        id: format!("d{index}"),
        name: "Drive".into(),
        size_bytes: if index < 2 { 100 * GIB } else { 1000 * GIB },
        rotational: Some(index >= 2),
        ..Drive::default()
    };
    let raid_types = Some(["RAID0", "RAID1", "RAID5", "RAID10"].map(String::from).into());
    Controller {
        id: "c".into(),
        raid_types,
        drives: (0..6).map(drive).collect(),
        ..Controller::default()
    }
}

fn existing(id: &str, level: &str, gibibytes: u64, drives: &[usize]) -> Volume {
    let level = LEVELS.iter().find(|it| it.name == level);
    let (size_bytes, drives) = (gibibytes * GIB, drives.into());
    Volume { id: id.into(), level, size_bytes, drives, ..Volume::default() }
}

fn holding(volumes: impl Into<Vec<Volume>>) -> Controller {
    Controller { volumes: volumes.into(), ..controller() }
}

fn raid(level: &str) -> HardwareRaidVolume {
    HardwareRaidVolume { level: level.into(), ..HardwareRaidVolume::default() }
}

fn sized(level: &str, gibibytes: u64) -> HardwareRaidVolume {
    HardwareRaidVolume { size_gibibytes: Some(gibibytes), ..raid(level) }
}

fn on(drives: &[&str], volume: HardwareRaidVolume) -> HardwareRaidVolume {
    let physical_disks = drives.iter().map(|name| name.to_string()).collect();
    HardwareRaidVolume { physical_disks, ..volume }
}

fn flash(volume: HardwareRaidVolume) -> HardwareRaidVolume {
    HardwareRaidVolume { rotational: Some(false), ..volume }
}

fn counted(count: u32, volume: HardwareRaidVolume) -> HardwareRaidVolume {
    HardwareRaidVolume { number_of_physical_disks: Some(count), ..volume }
}

/// Such as `-old +d0,d1`, or the reason for a refusal.
fn outcome(controller: &Controller, volumes: &[HardwareRaidVolume], may_delete: bool) -> String {
    let layout = HardwareRaid { volumes: volumes.into() };
    let steps = |plan: Plan| {
        let ids = |it: &NewVolume| Vec::from_iter(it.drives.iter().map(|d| &*d.id)).join(",");
        let deleted = plan.delete.iter().map(|(_, volume)| format!("-{}", volume.id));
        Vec::from_iter(deleted.chain(plan.create.iter().map(|it| format!("+{}", ids(it)))))
            .join(" ")
    };
    plan(&layout, std::slice::from_ref(controller), may_delete).map_or_else(|why| why, steps)
}

#[test]
fn volumes_get_the_fewest_and_smallest_drives_that_leave_room_for_the_rest() {
    for (volumes, expected) in [
        (vec![raid("1")], "+d0,d1"),
        (vec![sized("1", 101)], "+d2,d3"),
        (vec![raid("5")], "+d2,d3,d4"),
        (vec![sized("5", 2001)], "+d2,d3,d4,d5"),
        (vec![counted(3, raid("0"))], "+d2,d3,d4"),
        (vec![raid("1"), raid("1+0")], "+d0,d1 +d2,d3,d4,d5"),
        (vec![raid("1"), flash(raid("1"))], "+d2,d3 +d0,d1"),
        (vec![raid("0"), on(&["d1", "d0"], raid("1"))], "+d2 +d0,d1"),
        (vec![on(&["d2", "d3"], sized("1", 50)), on(&["d2", "d3"], raid("1"))], "+d2,d3 +d2,d3"),
    ] {
        assert_eq!(outcome(&controller(), &volumes, false), expected, "{volumes:?}");
    }
}

#[test]
fn an_impossible_layout_is_refused_with_its_cause() {
    let named = || HardwareRaidVolume { name: "a".into(), ..raid("0") };
    let elsewhere = HardwareRaidVolume { controller: "x".into(), ..raid("0") };
    let mirror = |volume| on(&["d0", "d1"], volume);
    for (volumes, expected) in [
        (vec![raid("2")], "no RAID level \"2\""),
        (vec![raid("6")], "RAID 6 is not offered by c"),
        (vec![named(), named()], "two volumes are named"),
        (vec![elsewhere], "no RAID controller \"x\", only c"),
        (vec![counted(3, raid("1"))], "takes 2 drives, not 3"),
        (vec![counted(5, raid("1+0"))], "an even number of at least 4"),
        (vec![counted(3, mirror(raid("0")))], "numberOfPhysicalDisks is 3"),
        (vec![on(&["d9"], raid("0"))], "no drive \"d9\", only: d0, d1"),
        (vec![on(&["Drive"], raid("0"))], "several drives named"),
        (vec![on(&["d0", "d0"], raid("1"))], "twice"),
        (vec![flash(on(&["d2"], raid("0")))], "d2 does not agree with rotational"),
        (vec![flash(raid("5"))], "at least 3 flash drives"),
        (vec![sized("1", u64::MAX)], "with room for"),
        (vec![mirror(sized("1", 60)), mirror(sized("1", 60))], "volume 2: its drives have too"),
        (vec![mirror(raid("1")), mirror(raid("1"))], "too little space"),
        (vec![mirror(sized("1", 1)), on(&["d1"], raid("0"))], "d1 is in another volume"),
        (vec![raid("1+0"), raid("5")], "volume 2 needs at least 3 drives"),
    ] {
        let found = outcome(&holding([existing("old", "0", 100, &[0])]), &volumes, true);
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn what_matches_is_kept_and_the_rest_is_deleted() {
    let controller = holding([existing("a", "1", 99, &[0, 1]), existing("b", "1", 1000, &[2, 3])]);
    for (volumes, expected) in [
        (vec![], "-a -b"),
        (vec![raid("1"), raid("1")], ""),
        (vec![raid("1"), flash(raid("1"))], ""),
        (vec![raid("1"), sized("1", 99), raid("0")], "+d4"),
        (vec![sized("1", 1000)], "-a"),
        (vec![sized("1", 50), raid("1")], "-b +d2,d3"),
        (vec![on(&["d2", "d4"], raid("1"))], "-a -b +d2,d4"),
        // The second could keep `b`, but then the third would have no drives.
        (vec![flash(raid("1")), raid("1"), on(&["d2"], raid("0"))], "-b +d3,d4 +d2"),
    ] {
        assert_eq!(outcome(&controller, &volumes, true), expected, "{volumes:?}");
        let careful = outcome(&controller, &volumes, false);
        assert_eq!(careful.contains("would have to be deleted"), expected.starts_with('-'));
    }
    let half_used = holding([existing("a", "1", 50, &[0, 1])]);
    assert_eq!(outcome(&half_used, &[raid("1")], true), "-a +d0,d1");
    let unexplained = holding([existing("a", "1", 50, &[])]);
    assert!(outcome(&unexplained, &[raid("1")], true).contains("which drives hold volume a"));
}

#[test]
fn plain_disks_are_taken_last_and_spares_never() {
    let mut controller = controller();
    controller.drives[0].role = Role::PlainDisk;
    controller.drives[2].role = Role::Unavailable("is a hot spare");
    assert_eq!(outcome(&controller, &[raid("1")], true), "+d3,d4");
    assert_eq!(outcome(&controller, &[flash(raid("1"))], true), "+d0,d1");
    assert!(outcome(&controller, &[flash(raid("1"))], false).contains("1 are free"));
    assert!(outcome(&controller, &[on(&["d0"], raid("0"))], false).contains("plain disk"));
    assert!(outcome(&controller, &[on(&["d2"], raid("0"))], true).contains("hot spare"));
}

#[test]
fn planning_again_after_each_write_ends_and_undoes_nothing() {
    let kinds = [
        raid("0"),
        raid("1"),
        flash(raid("1")),
        sized("1", 100),
        sized("5", 300),
        on(&["d2", "d3"], sized("1", 100)),
        on(&["d2", "d3"], raid("1")),
    ];
    let mut built = 0;
    for code in 0..kinds.len().pow(3) {
        let pick = |place| kinds[code / kinds.len().pow(place) % kinds.len()].clone();
        let layout = HardwareRaid { volumes: (0..3).map(pick).collect() };
        let mut all = [holding([existing("a", "1", 1000, &[3, 4]), existing("b", "0", 100, &[0])])];
        let Ok(needed) = plan(&layout, &all, true).map(|plan| plan.writes()) else { continue };
        for left in (1..=needed).rev() {
            let next = plan(&layout, &all, true).unwrap();
            assert!(next.writes() <= left, "{layout:?}");
            match (next.delete.last().map(|(_, it)| it.id.clone()), next.create.first()) {
                (Some(id), _) => all[0].volumes.retain(|volume| volume.id != id),
                (None, Some(new)) => {
                    let volume = as_built(new);
                    all[0].volumes.push(volume);
                }
                (None, None) => break,
            }
        }
        assert_eq!(plan(&layout, &all, true).unwrap().writes(), 0, "{layout:?}");
        built += 1;
    }
    assert!(built > 100, "{built}");
}

fn as_built(new: &NewVolume) -> Volume {
    let drives: Vec<usize> = new.drives.iter().map(|it| it.id[1..].parse().unwrap()).collect();
    let sharing = new.controller.volumes.iter().filter(|other| other.drives == drives);
    let rest = new.drives[0].size_bytes - sharing.map(|other| other.size_bytes).sum::<u64>();
    let size_bytes = new.size_bytes.unwrap_or(rest);
    Volume { level: Some(new.level), size_bytes, drives, ..Volume::default() }
}

#[test]
fn a_hopeless_search_ends() {
    let drive = |index: u64| Drive { size_bytes: GIB * (index + 1), ..Drive::default() };
    let controller = Controller { drives: (0..24).map(drive).collect(), ..controller() };
    assert!(outcome(&controller, &vec![raid("0"); 25], true).contains("volume 25 needs"));
}
