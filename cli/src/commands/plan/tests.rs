use rackwright_proto::change::v1::Difference;
use rackwright_proto::inventory::v1::Consequence;
use rackwright_proto::maintenance::v1::{HostName, Target};

use super::*;

fn flashed(index: u32) -> HostPlan {
    let host = HostName { namespace: "default".into(), name: format!("h{index}") };
    let (subject, current, wanted) = ("firmware bios".into(), "1.0".into(), "2.0".into());
    HostPlan {
        target: Some(Target { host: Some(host), node: None }),
        differences: vec![Difference { subject, current, wanted }],
        drains: true,
        reboots: true,
        rollout: "spring".into(),
        wave: index / 2500 + 1,
        round: index / 10 + 1,
        ..HostPlan::default()
    }
}

fn fleet(size: u32) -> Forecast {
    let summary = PlanSummary { changed: size, rounds: size / 10, ..PlanSummary::default() };
    Forecast { objects: Vec::new(), summary, hosts: (0..size).map(flashed).collect() }
}

#[test]
fn ten_thousand_equal_hosts_fit_on_a_screen() {
    let text = text::render(&fleet(10_000));
    assert!(text.lines().count() < 24, "{text}");
    for part in [
        "10000 hosts, drain and reboot: h0, h1, h2, h3, h4, h5 and 9994 more",
        "~ firmware bios: 1.0 -> 2.0",
        "751-1000   spring 4",
        "no disk wiped",
    ] {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn every_wiped_host_is_named_at_the_end_however_long_the_plan() {
    let mut forecast = fleet(200);
    for (index, host) in forecast.hosts.iter_mut().enumerate() {
        host.differences[0].current = format!("1.{index}");
        if index >= 150 {
            let message = "write the image".into();
            host.consequences.push(Consequence { message, disrupts: false, erases: true });
            host.wipes = true;
        }
    }
    forecast.summary.wipes = 50;
    let text = text::render(&forecast);
    let last = text.rsplit("\n\n").next().unwrap();
    assert!(last.starts_with("!!! DATA LOSS: DISKS WOULD BE WIPED ON 50 HOSTS"), "{text}");
    assert!((150..200).all(|index| last.contains(&format!("h{index}"))), "{last}");
    assert!(!text.contains("no disk wiped"));
}

#[test]
fn the_gravest_finding_decides_the_exit_code() {
    let verdict = |effect| Verdict {
        object: "secret/a".into(),
        namespace: "".into(),
        effect,
        remarks: vec![],
    };
    let of_object =
        |fate| Forecast { objects: vec![verdict(fate)], ..Default::default() }.gravity();
    assert_eq!(of_object(Fate::Unchanged), Gravity::Nothing);
    assert_eq!(of_object(Fate::Unknown), Gravity::Changes);
    assert_eq!(of_object(Fate::Refused), Gravity::Blocked);

    let mut forecast = fleet(1);
    assert_eq!(forecast.gravity(), Gravity::Changes);
    forecast.hosts[0].obstacles.push("closed hours".into());
    assert_eq!(forecast.gravity(), Gravity::Blocked);
    forecast.summary.wipes = 1;
    assert_eq!(forecast.gravity(), Gravity::Wipes);
}

#[test]
fn a_value_from_a_bmc_cannot_forge_a_line() {
    let mut forecast = fleet(1);
    forecast.hosts[0].differences[0].current = "1\nNothing to do.".into();
    assert!(!text::render(&forecast).lines().any(|line| line.starts_with("Nothing")));
}
