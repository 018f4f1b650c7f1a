//! What previews foretell.

use rackwright_proto::change::v1::{Disruption, Forecast};
use rackwright_proto::network::v1::{NodePolicySpec, Pf, Progress};

use super::{World, policy};
use crate::preview::Forecaster;

impl World {
    fn forecasts(&self) -> Vec<Forecast> {
        Forecaster::new(&self.rulebook()).forecasts(&self.node, self.agent).to_vec()
    }

    fn first_nic(&mut self) -> &mut Pf {
        &mut self.node.report.as_mut().unwrap().interfaces[0]
    }
}

fn lines(forecast: &Forecast) -> Vec<String> {
    let all = forecast.differences.iter();
    all.map(|it| format!("{}: {} -> {}", it.subject, it.current, it.wanted)).collect()
}

#[test]
fn what_happens_at_once_is_told_apart_from_what_is_held() {
    let mut world = World::settled();
    assert_eq!(world.forecasts(), []);
    world.hold("a", |spec| spec.num_vfs = 8);
    world.policies.push(policy("b", 9, "ens1f1", 2));
    let [at_once, held] = &world.forecasts()[..] else { panic!("{:?}", world.forecasts()) };
    assert_eq!(lines(at_once), ["ens1f1 VFs:  -> 0-1 b (netdevice)", "ens1f1 numVfs:  -> 2"]);
    assert_eq!((at_once.disruption(), &*at_once.claim_owner), (Disruption::Unspecified, ""));
    assert_eq!(lines(held)[1], "ens1f0 numVfs: 4 -> 8");
    assert_eq!((&*at_once.held_for, &*held.held_for, &*held.claim_owner), ("", "r", "network"));
}

#[test]
fn the_disruption_is_what_the_agent_would_ask_for() {
    use Disruption::{PartialDrain, Reboot, Unspecified};
    type Edit = fn(&mut NodePolicySpec);
    type Case = (Edit, fn(&mut World), Disruption);
    let (more, vfio): (Edit, Edit) =
        (|it| it.num_vfs = 8, |it| (it.num_vfs, it.device_type) = (8, "vfio-pci".into()));
    let iommu = |it: &mut World| {
        let arguments = ["intel_iommu=on", "iommu=pt"].map(String::from).into();
        it.node.report.as_mut().unwrap().kernel_arguments = arguments;
    };
    let systemd =
        |it: &mut World| it.config.as_mut().unwrap().configuration_mode = "systemd".into();
    let cases: [Case; 9] = [
        (more, |_| {}, PartialDrain),
        (more, |it| it.first_nic().num_vfs = 0, Unspecified),
        (more, |it| it.config.as_mut().unwrap().disable_drain = true, Unspecified),
        (more, |it| it.first_nic().vendor = "15b3".into(), Reboot),
        (more, systemd, Reboot),
        (vfio, |_| {}, Reboot),
        (vfio, iommu, PartialDrain),
        (|it| it.need_vhost_net = true, |_| {}, Unspecified),
        (|it| it.node_selector = [("fast".into(), "yes".into())].into(), |_| {}, PartialDrain),
    ];
    for (number, (edit, prepare, expected)) in cases.into_iter().enumerate() {
        let mut world = World::settled();
        prepare(&mut world);
        world.hold("a", edit);
        let [forecast] = &world.forecasts()[..] else { panic!("case {number}") };
        assert_eq!((forecast.disruption(), forecast.problems.len()), (expected, 0), "{number}");
    }
}

#[test]
fn nodes_share_a_forecast_only_if_they_are_alike() {
    let mut world = World::settled();
    world.hold("a", |spec| spec.num_vfs = 16);
    let rulebook = world.rulebook();
    let mut forecaster = Forecaster::new(&rulebook);
    assert_eq!(forecaster.forecasts(&world.node, world.agent)[0].problems, [""; 0]);
    world.first_nic().total_vfs = 8;
    assert_eq!(
        forecaster.forecasts(&world.node, world.agent)[0].problems,
        ["ens1f0 can have 8 virtual functions, not 16"]
    );
}

#[test]
fn a_node_whose_change_failed_does_not_pass_for_one_that_matches() {
    let mut world = World::settled();
    world.hold("a", |_| {});
    assert_eq!(world.forecasts(), []);
    world.report(Progress::Failed);
    assert_eq!(lines(&world.forecasts()[0]), ["NICs: why -> as laid out"]);
}
