//! Real virtual functions: the agent's node mode on a real kernel, with QEMU's SR-IOV NIC.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rackwright_mesh::{Channel, Role};
use rackwright_proto::maintenance::v1 as maintenance;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::{
    ApplyNodePolicyRequest, DeleteNodePolicyRequest, GetNodeRequest, IssueNodeTokenRequest,
    NicSelector, NodePolicy, NodePolicySpec, Pf, SyncState,
};
use rackwright_rules::sriov::DEFAULT_NAMESPACE;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::machine::{Forward, network};
use super::{boot_image, disks};
use crate::support::{Mesh, Part, eventually, tool, within};

const NODE: &str = "guest";
const SERVICE_ADDRESS: &str = "10.0.2.101:7705";
/// An emulated processor is slow, and shares the real ones with the other tests.
const DEADLINE: Duration = Duration::from_mins(5);
const MODULES: [&str; 6] =
    ["virtio_pci", "virtio_net", "igb", "igbvf", "vfio_pci", "vfio_iommu_type1"];

#[tokio::test]
async fn policies_make_real_virtual_functions_and_deleting_them_restores_the_nic() {
    let mut mesh = Mesh::builder().tls().start().await;
    let channel = mesh.channel(Role::Admin, Role::Network);
    let mut nodes = NodeServiceClient::new(channel.clone());
    let mut policies = NodePolicyServiceClient::new(channel);
    let spec = maintenance::NodeSpec {
        readiness: maintenance::Readiness::Ready.into(),
        ..Default::default()
    };
    let node = maintenance::Node { metadata: Some(named("", NODE)), spec: Some(spec) };
    let request = maintenance::ApplyNodeRequest { node: Some(node), validate_only: false };
    mesh.nodes().apply_node(request).await.unwrap();
    let issued = nodes.issue_node_token(IssueNodeTokenRequest { name: NODE.into() }).await;
    let mut guest = Guest::boot(&mesh, &issued.unwrap().into_inner().token).await;

    let pf = guest.settle(&mut nodes, |_| true).await;
    let model = (&*pf.pci_address, &*pf.vendor, &*pf.device_id, pf.total_vfs);
    assert_eq!(model, ("0000:01:00.0", "8086", "10c9", 7));
    assert_eq!(guest.look("before").await, "pf igb 1500\ncount 0\nadministrative MACs set: 0\n");

    // The first needs no drain. The second changes a NIC that has virtual functions, and does.
    policies.apply_node_policy(policy("kernel", "0-1", "netdevice")).await.unwrap();
    guest.settle(&mut nodes, |pf| pf.num_vfs == 4).await;
    policies.apply_node_policy(policy("dpdk", "2-3", "vfio-pci")).await.unwrap();
    let is_bound = |pf: &Pf| pf.vfs.iter().filter(|vf| vf.driver == "vfio-pci").count() == 2;
    let pf = guest.settle(&mut nodes, is_bound).await;
    assert_eq!((pf.mtu, &*pf.link_admin_state, &*pf.vfs[0].device_id), (4000, "up", "10ca"));
    let configured = "\
pf igb 4000
count 4
virtfn0 igbvf 4000
virtfn1 igbvf 4000
virtfn2 vfio-pci -
virtfn3 vfio-pci -
/etc/sriov-operator/pci/0000:01:00.0
/etc/udev/rules.d/10-nm-disable-0000:01:00.0.rules
administrative MACs set: 6
";
    assert_eq!(guest.look("configured").await, configured);
    eventually("the drain's window in the history", async || {
        let entries = mesh.history().list_entries(maintenance::ListEntriesRequest::default()).await;
        entries.unwrap().into_inner().entries.pop()
    })
    .await;

    // The agent finds its way back to a service that has restarted.
    mesh.process(Part::Network).restart().await;
    let channel = mesh.channel(Role::Admin, Role::Network);
    let mut nodes = NodeServiceClient::new(channel.clone());
    let mut policies = NodePolicyServiceClient::new(channel);
    for name in ["dpdk", "kernel"] {
        let (namespace, name) = (DEFAULT_NAMESPACE.into(), name.into());
        let request = DeleteNodePolicyRequest { namespace, name, ..Default::default() };
        policies.delete_node_policy(request).await.unwrap();
    }
    guest.settle(&mut nodes, |pf| pf.num_vfs == 0).await;
    assert_eq!(guest.look("after").await, "pf igb 1500\ncount 0\nadministrative MACs set: 6\n");
}

fn named(namespace: &str, name: &str) -> Metadata {
    Metadata { namespace: namespace.into(), name: name.into(), ..Metadata::default() }
}

fn policy(name: &str, range: &str, device_type: &str) -> ApplyNodePolicyRequest {
    let pf_names = vec![format!("eth1#{range}")];
    let spec = NodePolicySpec {
        resource_name: name.into(),
        nic_selector: Some(NicSelector { pf_names, ..NicSelector::default() }),
        num_vfs: 4,
        mtu: 4000,
        device_type: device_type.into(),
        ..NodePolicySpec::default()
    };
    let metadata = Some(named(DEFAULT_NAMESPACE, name));
    let node_policy = Some(NodePolicy { metadata, spec: Some(spec), status: None });
    ApplyNodePolicyRequest { node_policy, validate_only: false }
}

/// Runs `node.sh` on the boot image's kernel and agent. Its one network reaches only the service.
struct Guest {
    qemu: Child,
    directory: TempDir,
}

impl Guest {
    async fn boot(mesh: &Mesh, token: &str) -> Self {
        let (image, directory) = (boot_image(), TempDir::new().unwrap());
        let initrd = directory.path().join("initrd.img");
        fs::write(&initrd, Self::initrd(&image, &directory.path().join("root"), mesh, token).await)
            .unwrap();
        let forward = Forward { from: SERVICE_ADDRESS, to: mesh.node_agent_port.address() };
        let hardware = "
            -accel tcg -M q35 -m 512 -nodefaults -no-reboot -display none -serial stdio
            -device intel-iommu -device virtio-rng-pci
            -device virtio-net-pci,romfile=,netdev=outside
            -device pcie-root-port,id=riser,chassis=1
            -netdev hubport,id=nowhere,hubid=0 -device igb,bus=riser,romfile=,netdev=nowhere";
        let arguments = "console=ttyS0 quiet panic=-1 rdinit=/node.sh intel_iommu=on iommu=pt";
        let run = tool("setpriv", ["--pdeathsig", "KILL", "qemu-system-x86_64"])
            .args(["-netdev", &network(&[forward]), "-append", arguments])
            .args([Path::new("-kernel"), &image.join("vmlinuz"), Path::new("-initrd"), &initrd])
            .args(hardware.split_whitespace());
        let console = File::create(directory.path().join("console")).unwrap();
        let mut command = Command::from(run.command());
        command.stdin(Stdio::piped()).stdout(console.try_clone().unwrap()).stderr(console);
        Self { qemu: command.kill_on_drop(true).spawn().unwrap(), directory }
    }

    async fn initrd(image: &Path, root: &Path, mesh: &Mesh, token: &str) -> Vec<u8> {
        disks::put(&root.join("server"), format!("https://{SERVICE_ADDRESS}"));
        disks::put(&root.join("token"), token);
        disks::put(&root.join("ca"), fs::read(mesh.tls_dir(Role::Admin).join("ca.crt")).unwrap());
        disks::put_program(&root.join("node.sh"), include_bytes!("node.sh"));
        for file in super::kernel::module_files(image, &MODULES).await {
            let copy = root.join("modules").join(file.file_name().unwrap());
            disks::put(&copy, fs::read(file).unwrap());
        }
        [fs::read(image.join("initrd.img")).unwrap(), disks::pack_with_busybox(root).await].concat()
    }

    /// Waits until the agent has done what it was told, and the NIC satisfies `is_met`.
    async fn settle(
        &mut self,
        nodes: &mut NodeServiceClient<Channel>,
        is_met: impl Fn(&Pf) -> bool,
    ) -> Pf {
        within(DEADLINE, "the guest's NIC", async || {
            assert_eq!(self.qemu.try_wait().unwrap(), None, "QEMU ended");
            let request = GetNodeRequest { name: NODE.into(), ..GetNodeRequest::default() };
            let nics = nodes.get_node(request).await.unwrap().into_inner().node?.status?.nics?;
            assert_eq!(nics.sync_error, "");
            let is_settled = nics.sync_state() == SyncState::Succeeded;
            nics.interfaces.into_iter().find(|pf| is_settled && pf.driver == "igb" && is_met(pf))
        })
        .await
    }

    /// What the guest's own sysfs says.
    async fn look(&mut self, name: &str) -> String {
        let keyboard = self.qemu.stdin.as_mut().unwrap();
        keyboard.write_all(format!("{name}\n").as_bytes()).await.unwrap();
        let end = format!("[end of {name}]");
        let console =
            eventually(&end, async || Some(self.console()).filter(|it| it.contains(&end)));
        disks::printed_file(&console.await, name).into()
    }

    fn console(&self) -> String {
        let bytes = fs::read(self.directory.path().join("console")).unwrap();
        String::from_utf8_lossy(&bytes).replace("\r\n", "\n")
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the guest's console\n{}", self.console());
        }
    }
}
