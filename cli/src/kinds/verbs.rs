//! Get, List, Delete and Watch, with the type of the message taken out.

use futures::future::LocalBoxFuture;
use futures::stream::LocalBoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, future};
use rackwright_proto::Named;
use rackwright_proto::chart::v1 as chart;
use rackwright_proto::firmware::v1 as firmware;
use rackwright_proto::image::v1 as image;
use rackwright_proto::inventory::v1 as inventory;
use rackwright_proto::machine::v1 as machine;
use rackwright_proto::maintenance::v1 as maintenance;
use rackwright_proto::meta::v1::{Change, Origin};
use rackwright_proto::network::v1 as network;
use rackwright_proto::rollout::v1 as rollout;
use rackwright_store::Key;
use tonic::Status;

use super::{Item, metadata_of};
use crate::client::{Query, Server, found};

pub enum Notice {
    Put(Item),
    Removed(Key),
    Synced,
}

pub type Notices = LocalBoxStream<'static, Result<Notice, Status>>;
pub(super) type Reply<'a, T> = LocalBoxFuture<'a, Result<T, Status>>;
/// What [`Verbs::delete`] returns.
pub(super) type Deletion = Reply<'static, Option<bool>>;

pub trait Verbs: Sync {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>>;

    /// One page, and the token of the next.
    fn page(&self, server: &Server, query: &Query, token: String)
    -> Reply<'_, (Vec<Item>, String)>;

    fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices>;

    /// Whether the object is gone already, or `None` if there was none.
    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>>;
}

impl dyn Verbs {
    /// Every page.
    pub(super) async fn list(&self, server: &Server, query: &Query) -> Result<Vec<Item>, Status> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let (more, next) = self.page(server, query, token).await?;
            items.extend(more);
            if next.is_empty() {
                return Ok(items);
            }
            token = next;
        }
    }
}

/// The verbs of the service of `M`. The function finds the object in a message, if it holds one.
pub(super) struct Service<M>(pub fn(M) -> Option<Item>);

fn notice<M: Named>(
    change: Change,
    message: Option<M>,
    object: fn(M) -> Option<Item>,
) -> Option<Notice> {
    if change == Change::Synced {
        return Some(Notice::Synced);
    }
    let message = message?;
    let removed = Notice::Removed(Key::of(metadata_of(&message)));
    match change {
        Change::Put => Some(object(message).map_or(removed, Notice::Put)),
        Change::Removed => Some(removed),
        _ => None,
    }
}

macro_rules! service {
    (
        $package:ident::$message:ident by $client:ident, fields: $one:ident, $many:ident;
        $get:ident($get_request:ident), $list:ident($list_request:ident),
        $watch:ident($watch_request:ident)
        $(, $delete:ident($delete_request:ident))? $(; undeletable: $refusal:literal)?
    ) => {
        impl Verbs for Service<$package::$message> {
            fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
                let (mut client, Key { namespace, name }) = (server.$client(), key.clone());
                async move {
                    let reply =
                        found(client.$get($package::$get_request { namespace, name }).await)?;
                    Ok(reply.and_then(|reply| self.0(reply.into_inner().$one?)))
                }
                .boxed_local()
            }

            fn page(
                &self,
                server: &Server,
                query: &Query,
                page_token: String,
            ) -> Reply<'_, (Vec<Item>, String)> {
                let (mut client, Query { namespace, selector, .. }) =
                    (server.$client(), query.clone());
                let request = $package::$list_request {
                    namespace,
                    label_selector: selector,
                    page_size: 0,
                    page_token,
                };
                async move {
                    let page = client.$list(request).await?.into_inner();
                    Ok((page.$many.into_iter().filter_map(self.0).collect(), page.next_page_token))
                }
                .boxed_local()
            }

            fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices> {
                let (mut client, Query { namespace, name, selector }) =
                    (server.$client(), query.clone());
                let request = $package::$watch_request {
                    namespace,
                    name,
                    label_selector: selector,
                    after: None,
                };
                let object = self.0;
                async move {
                    let replies = client.$watch(request).await?.into_inner();
                    let notices = replies.try_filter_map(move |reply| {
                        future::ok(notice(reply.change(), reply.$one, object))
                    });
                    Ok(notices.boxed_local())
                }
                .boxed_local()
            }

            $(fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
                let (mut client, Key { namespace, name }) = (server.$client(), key.clone());
                let (uid, origin) = (String::new(), Origin::Direct.into());
                let request = $package::$delete_request { namespace, name, uid, origin, forget };
                async move {
                    Ok(found(client.$delete(request).await)?.map(|reply| reply.get_ref().gone))
                }
                .boxed_local()
            })?

            $(fn delete(&self, _: &Server, _: &Key, _: bool) -> Reply<'_, Option<bool>> {
                refuse($refusal)
            })?
        }
    };
}

service! {
    inventory::Host by hosts, fields: host, hosts;
    get_host(GetHostRequest), list_hosts(ListHostsRequest),
    watch_hosts(WatchHostsRequest), delete_host(DeleteHostRequest)
}

service! {
    inventory::Secret by secrets, fields: secret, secrets;
    get_secret(GetSecretRequest), list_secrets(ListSecretsRequest),
    watch_secrets(WatchSecretsRequest), delete_secret(DeleteSecretRequest)
}

service! {
    inventory::Subscription by subscriptions, fields: subscription, subscriptions;
    get_subscription(GetSubscriptionRequest), list_subscriptions(ListSubscriptionsRequest),
    watch_subscriptions(WatchSubscriptionsRequest), delete_subscription(DeleteSubscriptionRequest)
}

service! {
    image::OsImage by images, fields: os_image, os_images;
    get_os_image(GetOsImageRequest), list_os_images(ListOsImagesRequest),
    watch_os_images(WatchOsImagesRequest), delete_os_image(DeleteOsImageRequest)
}

service! {
    maintenance::Claim by claims, fields: claim, claims;
    get_claim(GetClaimRequest), list_claims(ListClaimsRequest),
    watch_claims(WatchClaimsRequest), delete_claim(DeleteClaimRequest)
}

service! {
    maintenance::Policy by policies, fields: policy, policies;
    get_policy(GetPolicyRequest), list_policies(ListPoliciesRequest),
    watch_policies(WatchPoliciesRequest), delete_policy(DeletePolicyRequest)
}

service! {
    maintenance::Limit by limits, fields: limit, limits;
    get_limit(GetLimitRequest), list_limits(ListLimitsRequest),
    watch_limits(WatchLimitsRequest), delete_limit(DeleteLimitRequest)
}

service! {
    maintenance::Node by nodes, fields: node, nodes;
    get_node(GetNodeRequest), list_nodes(ListNodesRequest),
    watch_nodes(WatchNodesRequest), delete_node(DeleteNodeRequest)
}

service! {
    maintenance::Cluster by clusters, fields: cluster, clusters;
    get_cluster(GetClusterRequest), list_clusters(ListClustersRequest),
    watch_clusters(WatchClustersRequest), delete_cluster(DeleteClusterRequest)
}

service! {
    maintenance::Window by windows, fields: window, windows;
    get_window(GetWindowRequest), list_windows(ListWindowsRequest),
    watch_windows(WatchWindowsRequest);
    undeletable: "a window is not deleted; end it with `rackwright abort` or `release`"
}

service! {
    firmware::BiosIntent by bios_intents, fields: bios_intent, bios_intents;
    get_bios_intent(GetBiosIntentRequest), list_bios_intents(ListBiosIntentsRequest),
    watch_bios_intents(WatchBiosIntentsRequest), delete_bios_intent(DeleteBiosIntentRequest)
}

service! {
    firmware::UpdateIntent by update_intents, fields: update_intent, update_intents;
    get_update_intent(GetUpdateIntentRequest), list_update_intents(ListUpdateIntentsRequest),
    watch_update_intents(WatchUpdateIntentsRequest), delete_update_intent(DeleteUpdateIntentRequest)
}

service! {
    firmware::UpdatePolicy by update_policies, fields: update_policy, update_policies;
    get_update_policy(GetUpdatePolicyRequest), list_update_policies(ListUpdatePoliciesRequest),
    watch_update_policies(WatchUpdatePoliciesRequest), delete_update_policy(DeleteUpdatePolicyRequest)
}

service! {
    firmware::BiosReport by bios_reports, fields: bios_report, bios_reports;
    get_bios_report(GetBiosReportRequest), list_bios_reports(ListBiosReportsRequest),
    watch_bios_reports(WatchBiosReportsRequest);
    undeletable: "it goes when its host is deleted"
}

service! {
    firmware::FirmwareReport by firmware_reports, fields: firmware_report, firmware_reports;
    get_firmware_report(GetFirmwareReportRequest), list_firmware_reports(ListFirmwareReportsRequest),
    watch_firmware_reports(WatchFirmwareReportsRequest);
    undeletable: "it goes when its host is deleted"
}

service! {
    firmware::BiosSchema by bios_schemas, fields: bios_schema, bios_schemas;
    get_bios_schema(GetBiosSchemaRequest), list_bios_schemas(ListBiosSchemasRequest),
    watch_bios_schemas(WatchBiosSchemasRequest);
    undeletable: "a schema comes from a BMC, and goes when no host uses it"
}

service! {
    maintenance::Pool by pools, fields: pool, pools;
    get_pool(GetPoolRequest), list_pools(ListPoolsRequest),
    watch_pools(WatchPoolsRequest), delete_pool(DeletePoolRequest)
}

service! {
    network::Network by networks, fields: network, networks;
    get_network(GetNetworkRequest), list_networks(ListNetworksRequest),
    watch_networks(WatchNetworksRequest), delete_network(DeleteNetworkRequest)
}

service! {
    network::NodePolicy by node_policies, fields: node_policy, node_policies;
    get_node_policy(GetNodePolicyRequest), list_node_policies(ListNodePoliciesRequest),
    watch_node_policies(WatchNodePoliciesRequest), delete_node_policy(DeleteNodePolicyRequest)
}

service! {
    network::Node by network_nodes, fields: node, nodes;
    get_node(GetNodeRequest), list_nodes(ListNodesRequest),
    watch_nodes(WatchNodesRequest), delete_node(DeleteNodeRequest)
}

service! {
    network::OperatorConfig by operator_configs, fields: operator_config, operator_configs;
    get_operator_config(GetOperatorConfigRequest), list_operator_configs(ListOperatorConfigsRequest),
    watch_operator_configs(WatchOperatorConfigsRequest),
    delete_operator_config(DeleteOperatorConfigRequest)
}

service! {
    chart::Release by releases, fields: release, releases;
    get_release(GetReleaseRequest), list_releases(ListReleasesRequest),
    watch_releases(WatchReleasesRequest), delete_release(DeleteReleaseRequest)
}

service! {
    chart::Module by modules, fields: module, modules;
    get_module(GetModuleRequest), list_modules(ListModulesRequest),
    watch_modules(WatchModulesRequest), delete_module(DeleteModuleRequest)
}

service! {
    chart::Preflight by preflights, fields: preflight, preflights;
    get_preflight(GetPreflightRequest), list_preflights(ListPreflightsRequest),
    watch_preflights(WatchPreflightsRequest), delete_preflight(DeletePreflightRequest)
}

service! {
    machine::Cluster by hci_clusters, fields: cluster, clusters;
    get_cluster(GetClusterRequest), list_clusters(ListClustersRequest),
    watch_clusters(WatchClustersRequest), delete_cluster(DeleteClusterRequest)
}

service! {
    machine::VirtualMachine by hci_vms, fields: virtual_machine, virtual_machines;
    get_virtual_machine(GetVirtualMachineRequest), list_virtual_machines(ListVirtualMachinesRequest),
    watch_virtual_machines(WatchVirtualMachinesRequest),
    delete_virtual_machine(DeleteVirtualMachineRequest)
}

service! {
    machine::LoadBalancer by hci_balancers, fields: load_balancer, load_balancers;
    get_load_balancer(GetLoadBalancerRequest), list_load_balancers(ListLoadBalancersRequest),
    watch_load_balancers(WatchLoadBalancersRequest),
    delete_load_balancer(DeleteLoadBalancerRequest)
}

service! {
    machine::Login by hci_logins, fields: login, logins;
    get_login(GetLoginRequest), list_logins(ListLoginsRequest),
    watch_logins(WatchLoginsRequest), delete_login(DeleteLoginRequest)
}

service! {
    rollout::Rollout by rollouts, fields: rollout, rollouts;
    get_rollout(GetRolloutRequest), list_rollouts(ListRolloutsRequest),
    watch_rollouts(WatchRolloutsRequest), delete_rollout(DeleteRolloutRequest)
}

/// Reads as `from` does, and deletes in a way of its own.
pub(super) struct WithDelete<V> {
    pub from: V,
    pub delete: fn(&Server, &Key, bool) -> Deletion,
}

impl<V: Verbs> Verbs for WithDelete<V> {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
        self.from.get(server, key)
    }

    fn page(
        &self,
        server: &Server,
        query: &Query,
        token: String,
    ) -> Reply<'_, (Vec<Item>, String)> {
        self.from.page(server, query, token)
    }

    fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices> {
        self.from.watch(server, query)
    }

    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
        (self.delete)(server, key, forget)
    }
}

pub(super) fn refuse(reason: &str) -> Deletion {
    future::err(Status::failed_precondition(reason)).boxed_local()
}
