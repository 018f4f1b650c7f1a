//! What all of the agent's resources have in common.

use tonic::Request;
use tonic::transport::Channel;

use crate::wire::compute::virtual_machine_agent_client::VirtualMachineAgentClient;
use crate::wire::compute::{VirtualMachine, VirtualMachineBatch};
use crate::wire::group::group_agent_client::GroupAgentClient;
use crate::wire::group::{Group, GroupBatch};
use crate::wire::network::load_balancer_agent_client::LoadBalancerAgentClient;
use crate::wire::network::network_interface_agent_client::NetworkInterfaceAgentClient;
use crate::wire::network::virtual_network_agent_client::VirtualNetworkAgentClient;
use crate::wire::network::*;
use crate::wire::security::key_vault_agent_client::KeyVaultAgentClient;
use crate::wire::security::secret_agent_client::SecretAgentClient;
use crate::wire::security::{KeyVault, KeyVaultBatch, Secret, SecretBatch};
use crate::wire::storage::virtual_hard_disk_agent_client::VirtualHardDiskAgentClient;
use crate::wire::storage::{VirtualHardDisk, VirtualHardDiskBatch};
use crate::wire::{Operation, Status, Tags};

/// A list of a group's virtual machines may repeat the bootstrap data of each.
const LARGEST_REPLY: usize = 64 << 20;

pub trait Resource: Clone + Default + Send + Sync + 'static {
    fn name(&self) -> &str;
    /// Its group, or the location of a group.
    fn scope(&self) -> &str;
    fn status(&self) -> Option<&Status>;
    fn status_mut(&mut self) -> &mut Status;
    fn tags(&self) -> Option<&Tags>;

    /// Only what identifies one. A secret also needs its vault.
    fn named(scope: &str, name: &str) -> Self;

    fn invoke(
        channel: Channel,
        request: Request<(Self, Operation)>,
    ) -> impl Future<Output = tonic::Result<Vec<Self>>> + Send;
}

macro_rules! resources {
    ($($resource:ident in $scope:ident: $batch:ident to $client:ident;)*) => {$(
        impl Resource for $resource {
            fn name(&self) -> &str {
                &self.name
            }

            fn scope(&self) -> &str {
                &self.$scope
            }

            fn status(&self) -> Option<&Status> {
                self.status.as_ref()
            }

            fn status_mut(&mut self) -> &mut Status {
                self.status.get_or_insert_default()
            }

            fn tags(&self) -> Option<&Tags> {
                self.tags.as_ref()
            }

            fn named(scope: &str, name: &str) -> Self {
                Self { name: name.into(), $scope: scope.into(), ..Self::default() }
            }

            async fn invoke(channel: Channel, request: Request<(Self, Operation)>) -> tonic::Result<Vec<Self>> {
                let request = request.map(|(item, operation)| $batch { items: vec![item], operation: operation.into() });
                let mut client = $client::new(channel).max_decoding_message_size(LARGEST_REPLY);
                Ok(client.invoke(request).await?.into_inner().items)
            }
        }
    )*};
}

resources! {
    Group in location: GroupBatch to GroupAgentClient;
    KeyVault in group: KeyVaultBatch to KeyVaultAgentClient;
    LoadBalancer in group: LoadBalancerBatch to LoadBalancerAgentClient;
    NetworkInterface in group: NetworkInterfaceBatch to NetworkInterfaceAgentClient;
    Secret in group: SecretBatch to SecretAgentClient;
    VirtualHardDisk in group: VirtualHardDiskBatch to VirtualHardDiskAgentClient;
    VirtualMachine in group: VirtualMachineBatch to VirtualMachineAgentClient;
    VirtualNetwork in group: VirtualNetworkBatch to VirtualNetworkAgentClient;
}
