//! The agent of one node: orders from the service go to the follower, and its reports go back.

use std::time::{Duration, Instant};

use anyhow::Result;
use rackwright_proto::network::v1::{NodeReport, Orders};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use super::follow::Follower;
use super::host::Host;
use super::kernel::Kernel;
use super::machine::Machine;
use super::programs::Call;
use super::service::{Service, secret_of};

const LOOK_EVERY: Duration = Duration::from_secs(30);
/// For pods that ask for /dev/vhost-net.
const MODULES: [&str; 2] = ["tun", "vhost_net"];

pub struct Agent {
    pub(super) service: Service,
    pub(super) machine: Machine,
}

impl Agent {
    /// For a node that has no metadata service to ask.
    pub fn new(service: Service, host: Host, kernel: Box<dyn Kernel>) -> Result<Self> {
        Ok(Self { service, machine: Machine::open(host, kernel, None)? })
    }

    /// Blocks until `stop`, and then until the round that is under way has ended. The connection
    /// is served on `runtime`.
    pub fn run(
        self,
        runtime: &Handle,
        stop: impl Future<Output = ()> + Send + 'static,
        set_log_level: impl Fn(u32),
    ) -> Result<()> {
        let Self { service, machine } = self;
        let host = machine.host.clone();
        let secret = secret_of(&host)?;
        let mut follower = Follower::start(machine, service.node.clone())?;
        for module in MODULES {
            if let Err(error) = host.run(&Call::on_host(["modprobe", module])) {
                warn!("{error:#}");
            }
        }

        let (order_sender, mut orders) = watch::channel(None::<Orders>);
        let (report_sender, reports) = watch::channel(None);
        runtime.spawn(async move {
            tokio::select! {
                () = stop => {}
                _ = service.stay_connected(&secret, &order_sender, reports) => {}
            }
        });
        loop {
            let woken = runtime.block_on(async { timeout(LOOK_EVERY, orders.changed()).await });
            if matches!(woken, Ok(Err(_))) || orders.has_changed().is_err() {
                return Ok(());
            }
            let Some(orders) = orders.borrow_and_update().clone() else { continue };
            set_log_level(orders.settings.as_ref().map_or(0, |settings| settings.log_level));
            follower.follow(&orders, Instant::now(), &mut |report| publish(&report_sender, report));
        }
    }
}

fn publish(sender: &watch::Sender<Option<NodeReport>>, report: NodeReport) {
    sender.send_if_modified(|last| {
        let standing = |report: &NodeReport| (report.progress(), report.message.clone());
        if last.as_ref().map(standing) != Some(standing(&report)) {
            info!("{:?} {}", report.progress(), report.message);
        }
        last.replace(report.clone()) != Some(report)
    });
}
