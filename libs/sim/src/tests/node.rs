//! The real node agent on a simulated server, under a scripted network service.

use std::time::Instant;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use rackwright_proto::network::v1::node_agent_service_server::{
    NodeAgentService, NodeAgentServiceServer,
};
use rackwright_proto::network::v1::{
    NodeLayout, NodeReport, Orders, Permit, PfLayout, Progress, ReportNodeRequest,
    ReportNodeResponse, VfGroup, WatchOrdersRequest, WatchOrdersResponse,
};
use tokio::sync::watch;
use tokio::time::timeout;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};

use super::*;
use crate::{HoldPoint, Node, NodeOptions, VfChange, most_down_together};

const TOKEN: &str = "of-this-node";

#[derive(Clone, Default)]
struct Network {
    orders: watch::Sender<Orders>,
    report: watch::Sender<NodeReport>,
}

#[tonic::async_trait]
impl NodeAgentService for Network {
    type WatchOrdersStream = BoxStream<'static, tonic::Result<WatchOrdersResponse>>;

    async fn watch_orders(
        &self,
        _: tonic::Request<WatchOrdersRequest>,
    ) -> tonic::Result<tonic::Response<Self::WatchOrdersStream>> {
        let mut orders = self.orders.subscribe();
        orders.mark_changed();
        let changes = stream::unfold(orders, async |mut orders| {
            orders.changed().await.ok()?;
            let message = WatchOrdersResponse { orders: Some(orders.borrow_and_update().clone()) };
            Some((Ok(message), orders))
        });
        Ok(changes.boxed().into())
    }

    async fn report_node(
        &self,
        request: tonic::Request<ReportNodeRequest>,
    ) -> tonic::Result<tonic::Response<ReportNodeResponse>> {
        let ReportNodeRequest { node, token, report, .. } = request.into_inner();
        assert_eq!((&*node, &*token), ("host-0", TOKEN));
        self.report.send_replace(report.unwrap());
        Ok(ReportNodeResponse {}.into())
    }
}

impl Network {
    /// Over TLS, with one node that has yet to boot.
    async fn start() -> (Self, Rack, Node) {
        let (network, (rack, _)) = (Self::default(), plain_rack().await);
        let made =
            rcgen::generate_simple_self_signed(["network.rackwright.internal".into()]).unwrap();
        let identity = Identity::from_pem(made.cert.pem(), made.signing_key.serialize_pem());
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let options = NodeOptions {
            url: format!("https://{}", incoming.local_addr().unwrap()),
            name: None,
            ca_pem: Some(made.cert.pem()),
            token: Some(TOKEN.into()),
        };
        let tls = ServerTlsConfig::new().identity(identity);
        let server = tonic::transport::Server::builder().tls_config(tls).unwrap();
        tokio::spawn(
            server.serve_with_incoming(NodeAgentServiceServer::new(network.clone()), incoming),
        );
        let node = rack.host(0).run_node_agent(options).unwrap();
        (network, rack, node)
    }

    fn order(&self, num_vfs: u32, device_type: &str) {
        let (vf_range, device_type) = (format!("0-{}", num_vfs - 1), device_type.into());
        let pf = PfLayout {
            pci_address: "0000:18:00.0".into(),
            name: "eth0".into(),
            num_vfs,
            vf_groups: vec![VfGroup { vf_range, device_type, ..VfGroup::default() }],
            ..PfLayout::default()
        };
        let layout = Some(NodeLayout { interfaces: vec![pf], bridges: vec![] });
        self.orders.send_replace(Orders { layout, layout_id: "1".into(), ..Orders::default() });
    }

    fn permit(&self, permit: Permit) {
        self.orders
            .send_modify(|it| (it.permit, it.permit_id) = (permit.into(), format!("{permit:?}")));
    }

    async fn hears(&self, wanted: impl FnMut(&NodeReport) -> bool) -> NodeReport {
        let mut reports = self.report.subscribe();
        let heard = timeout(LIMIT, reports.wait_for(wanted)).await;
        heard.unwrap_or_else(|_| panic!("{:?}", self.report.borrow())).unwrap().clone()
    }
}

#[tokio::test]
async fn a_reboot_loses_the_virtual_functions_and_the_agent_restores_them() {
    let (network, _rack, node) = Network::start().await;
    let server = node.server();
    network.order(12, "netdevice");
    server.boot_installed_system().unwrap();
    let first = network.hears(|it| it.progress() == Progress::Succeeded).await;
    assert_eq!((&first.interfaces[0].mac, first.interfaces[0].vfs.len()), (&server.mac(), 12));
    let before = server.up().await;

    server.power_off();
    before.ended().await;
    assert_eq!(node.vfs(0), 0);
    server.power_on();
    network.hears(|it| it.change_id != first.change_id).await;
    assert_ne!(server.up().await.boot_id, before.boot_id);
    assert_eq!(node.vfs(0), 12);
    assert_eq!(node.vf_changes(), [1, 2].map(|boot| VfChange { boot, port: 0, count: 12 }));
}

#[tokio::test]
async fn kernel_arguments_come_with_the_reboot_that_the_agent_orders() {
    let (network, _rack, node) = Network::start().await;
    node.server().boot_installed_system().unwrap();
    network.order(2, "vfio-pci");
    network.hears(|it| it.progress() == Progress::NeedsReboot).await;
    network.permit(Permit::Stage);
    network.hears(|it| it.progress() == Progress::Staged).await;
    assert_eq!(node.kernel_arguments(), "ro");

    network.orders.send_modify(|orders| orders.restart_id = "once".into());
    network.hears(|it| it.restarted_id == "once").await;
    network.permit(Permit::Finish);
    let report = network.hears(|it| it.progress() == Progress::Succeeded).await;
    assert_eq!(report.interfaces[0].vfs[1].driver, "vfio-pci");
    assert_eq!(node.kernel_arguments(), "ro intel_iommu=on iommu=pt");
    assert_eq!(node.server().counts().boots, 2);
}

#[tokio::test]
async fn https_without_an_authority_is_refused_at_once() {
    let (rack, _) = plain_rack().await;
    let options =
        NodeOptions { url: format!("https://{}", rack.address()), ..NodeOptions::default() };
    let error = rack.host(0).run_node_agent(options).err().unwrap().to_string();
    assert!(error.contains("host-0") && error.contains("--ca-file"), "{error}");
}

#[tokio::test]
async fn outages_tell_whether_two_were_down_together() {
    let (rack, _) = plain_rack().await;
    let (since, [a, b]) = (Instant::now(), [rack.host(0), rack.host(1)]);
    for server in [a, b] {
        server.boot_installed_system().unwrap();
        server.up().await;
    }
    assert_eq!(most_down_together([a, b], since), 0);
    for server in [a, b] {
        server.restart();
        server.up().await;
    }
    assert_eq!(most_down_together([a, b], since), 1);

    let _in_post = a.hold(HoldPoint::SelfTest);
    a.restart();
    b.power_off();
    assert_eq!(most_down_together([a, b], since), 2);
    assert_eq!(most_down_together([a, b], Instant::now()), 0);
}
