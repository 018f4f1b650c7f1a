//! The forecast, against what the schedule then does.

use std::collections::BTreeSet;

use rackwright_proto::maintenance::v1::*;

use super::model::{GROUP, MINUTE, Model, claim_on};
use crate::durations::Durations;
use crate::schedule::forecast;

fn wish(node: usize) -> WindowWish {
    WindowWish { target: claim_on(&format!("n{node}"), "").target, ..WindowWish::default() }
}

fn foresee(model: &Model, waves: impl IntoIterator<Item = Vec<WindowWish>>) -> Vec<WindowForecast> {
    let waves: Vec<_> = waves.into_iter().map(|windows| Wave { windows }).collect();
    forecast(model.world(), &waves).into_iter().map(|it| it.window).collect()
}

#[test]
fn the_rounds_are_those_in_which_the_queue_is_served() {
    for seed in 0..60 {
        let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Model::new(10));
        for node in 0..10 {
            model.label(&format!("n{node}"), "rack", &random.u8(..3).to_string());
            model.node(&format!("n{node}")).spec.unschedulable = random.u8(..10) == 0;
        }
        let topology = vec![TopologyLimit {
            label: "rack".into(),
            max_unavailable: random.u8(1..4).to_string(),
            max_domains: random.u32(..3),
        }];
        let max_unavailable = random.u8(1..6).to_string();
        model.policy("all", PolicySpec { max_unavailable, topology, ..PolicySpec::default() });
        model.pool("pool", "rack=0", "1");
        let wishes = (0..10).map(|it| WindowWish { pool_groups: vec![GROUP.into()], ..wish(it) });
        let forecasts = foresee(&model, [wishes.collect()]);

        for node in (0..10).map(|node| format!("n{node}")) {
            model.file(&node, ClaimSpec { pool_group: GROUP.into(), ..claim_on(&node, "a") });
        }
        for round in 1..=11 {
            model.schedule();
            let foreseen = (0..10).filter(|node| forecasts[*node].round == round);
            let foreseen: BTreeSet<_> = foreseen.map(|node| format!("n{node}")).collect();
            assert_eq!(BTreeSet::from_iter(model.held()), foreseen, "seed {seed}, round {round}");
            // They all close at once.
            model.windows.clear();
            foreseen.iter().for_each(|node| model.release(node));
        }
    }
}

#[test]
fn a_wave_begins_after_the_one_before_and_tells_what_limits_it() {
    let forecasts = foresee(&Model::new(3), [vec![wish(0)], vec![wish(1), wish(2), wish(7)]]);
    let told: Vec<_> = forecasts.iter().map(|it| (it.round, it.limited_by.as_str())).collect();
    assert_eq!(told, [(1, ""), (2, ""), (3, "the default budget"), (0, "")]);
    assert_eq!(forecasts[0].target.clone().unwrap().host.unwrap().name, "h0");
    assert_eq!(forecasts[3].obstacles, ["node n7 is not known"]);
}

#[test]
fn it_names_what_would_be_waited_for() {
    let mut model = Model::new(2);
    model.node("n1").spec.set_readiness(Readiness::NotReady);
    let night = WeeklyPeriod { days: Vec::new(), start: "22:00".into(), end: "04:00".into() };
    let hours = Some(Hours { time_zone: "UTC".into(), periods: vec![night] });
    model.policy("strict", PolicySpec { hours, manual_approval: true, ..PolicySpec::default() });
    let [forecast] = &foresee(&model, [vec![wish(0)]])[..] else { panic!() };
    let [approval, hours, budget] = &forecast.obstacles[..] else { panic!("{forecast:?}") };
    assert_eq!(approval, "waiting for approval, as policy strict asks");
    assert!(hours.starts_with("outside the hours of policy strict"), "{hours}");
    assert_eq!(budget, "waiting for the default budget: 1 of 1 in use (n1 is down)");
    assert_eq!(forecast.round, 0);
}

#[test]
fn a_duration_comes_from_the_most_similar_windows_that_closed_well() {
    let mut model = Model::new(1);
    for (owner, minutes, report) in
        [("chart/a", 3, Report::Staged), ("b", 20, Report::Staged), ("chart/c", 9, Report::Failed)]
    {
        model.file(owner, claim_on("n0", owner));
        model.pass(MINUTE * minutes);
        model.report(owner, report);
        model.settle();
        model.do_turns();
        model.settle();
    }
    let mut durations = Durations::new(model.history.iter());
    let mut like = |owner: &str, reboot| {
        let (time, count) =
            durations.like(&WindowWish { owners: vec![owner.into()], reboot, ..wish(0) });
        (time.map(|it| it.seconds / 60), count)
    };
    assert_eq!(like("chart/other", false), (Some(3), 1));
    assert_eq!(like("stranger", false), (Some(20), 2));
    assert_eq!(like("chart/a", true), (None, 0));
}
