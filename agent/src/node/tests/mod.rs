//! The node mode from orders to reports, on a fake kernel.

mod faults;
#[path = "../../../../libs/sim/src/node/kernel.rs"]
pub(super) mod kernel;
mod nics;
mod reboots;

use std::time::Instant;

use rackwright_proto::network::v1::{
    AgentSettings, NodeLayout, NodeReport, Orders, Permit, PfLayout, Progress, VfGroup,
};

use self::kernel::{Card, FakeKernel, Nic, address};
use super::fake_host::FakeHost;
use super::follow::Follower;
use super::machine::Machine;
use super::{Device, Host, Kernel, LinkChange, Output};

const X710: Card = Card { pf_id: "0x1572", vf_id: "0x154c", driver: "i40e", total_vfs: 8 };

struct Rig {
    kernel: FakeKernel,
    fake: FakeHost,
    agent: Option<Follower>,
    orders: Orders,
    now: Instant,
    layouts: u32,
}

impl Rig {
    /// The node has two Ethernet NICs, and InfiniBand as the third.
    fn new() -> Self {
        let nic = |bus| {
            let (name, mac) = (format!("ens{bus}"), format!("02:00:00:00:{bus:02x}:00"));
            (bus, Nic { card: X710, name, mac, is_infiniband: bus == 3 })
        };
        let kernel = FakeKernel::new((1..=3).map(nic).collect());
        let programs = kernel.clone();
        let fake = FakeHost::new(move |words| programs.answer(words));
        kernel.install(&fake.host);
        let orders = Orders { settings: Some(AgentSettings::default()), ..Orders::default() };
        let mut rig = Self { kernel, fake, agent: None, orders, now: Instant::now(), layouts: 0 };
        rig.reboot();
        rig
    }

    fn machine(&self) -> Machine {
        Machine::open(self.fake.host.clone(), Box::new(self.kernel.clone()), None).unwrap()
    }

    fn restart_agent(&mut self) {
        self.agent = Some(Follower::start(self.machine(), "node-1".into()).unwrap());
    }

    fn reboot(&mut self) {
        self.kernel.boot();
        self.restart_agent();
    }

    fn settings(&mut self) -> &mut AgentSettings {
        self.orders.settings.as_mut().unwrap()
    }

    /// A new layout, with no permit.
    fn order(&mut self, interfaces: impl Into<Vec<PfLayout>>) -> NodeReport {
        self.layouts += 1;
        self.orders.layout = Some(NodeLayout { interfaces: interfaces.into(), bridges: vec![] });
        self.orders.layout_id = format!("layout-{}", self.layouts);
        self.permit(Permit::Unspecified)
    }

    fn permit(&mut self, permit: Permit) -> NodeReport {
        self.orders.set_permit(permit);
        self.orders.permit_id = format!("{}-{permit:?}", self.layouts);
        self.look()
    }

    /// The last report of a round.
    fn look(&mut self) -> NodeReport {
        let mut last = None;
        let agent = self.agent.as_mut().unwrap();
        agent.follow(&self.orders, self.now, &mut |report| last = Some(report));
        last.expect("a report")
    }

    fn take_changes(&self) -> Vec<String> {
        std::mem::take(&mut self.kernel.state.lock().changes)
    }

    fn file(&self, path: &str) -> Option<String> {
        self.fake.host.read(path).unwrap()
    }
}

fn pf(nic: u32, num_vfs: u32, vf_groups: impl Into<Vec<VfGroup>>) -> PfLayout {
    let (pci_address, name) = (address(nic), format!("ens{nic}"));
    PfLayout { pci_address, name, num_vfs, vf_groups: vf_groups.into(), ..PfLayout::default() }
}

fn group(range: &str, device_type: &str) -> VfGroup {
    VfGroup { vf_range: range.into(), device_type: device_type.into(), ..VfGroup::default() }
}

fn drivers(report: &NodeReport, nic: usize) -> Vec<&str> {
    report.interfaces[nic - 1].vfs.iter().map(|vf| &*vf.driver).collect()
}

#[track_caller]
fn expect(report: NodeReport, progress: Progress, message: &str) -> NodeReport {
    assert_eq!((report.progress(), &*report.message), (progress, message));
    report
}

#[track_caller]
fn succeeded(report: NodeReport) -> NodeReport {
    expect(report, Progress::Succeeded, "")
}
