//! Who may call what, besides admins. A method that is not here is for admins only.
//!
//! A part has the methods that it calls, and no others. Handlers narrow this where it depends on
//! the request: only the gateway speaks for Kubernetes, and a part touches only its own claims.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Role::{self, Chart, Firmware, Gateway, Inventory, Machine, Network, Rollout, Viewer};

/// Methods, separated by spaces, and the roles that may call them.
type Grant = (&'static str, &'static [Role]);

#[rustfmt::skip]
const GRANTS: &[(&str, &[Grant])] = &[
    ("inventory.v1.HostService", &[
        ("ApplyHost DeleteHost ReportSync", &[Gateway]),
        ("AnswerGate", &[Firmware]),
        ("GetHost PreviewHost", &[Viewer, Gateway, Rollout]),
        ("WatchHosts", &[Viewer, Gateway, Firmware, Rollout]),
        ("ListHosts", &[Viewer]),
    ]),
    ("inventory.v1.SecretService", &[
        ("ApplySecret DeleteSecret", &[Gateway]),
        ("GetSecret ListSecrets WatchSecrets", &[Viewer, Gateway]),
    ]),
    ("inventory.v1.SubscriptionService", &[
        ("ApplySubscription DeleteSubscription", &[Gateway]),
        ("GetSubscription WatchSubscriptions", &[Viewer, Gateway]),
        ("ListSubscriptions", &[Viewer]),
    ]),
    // A replica of inventory passes a call on to the one that serves the host.
    ("inventory.v1.BmcService", &[
        ("ReadFirmware ReadBiosRegistry ReadUpdateTask", &[Firmware, Inventory]),
        ("StageBios StartUpdate RestartBmc", &[Firmware, Inventory]),
    ]),
    ("inventory.v1.OperatorService", &[
        ("ResetBmc", &[Inventory]),
        ("GetHostLogs", &[Viewer, Inventory]),
    ]),
    ("agent.v1.AgentService", &[
        ("CheckIn", &[Inventory]),
    ]),

    ("image.v1.BootMediumService", &[
        ("ApplyBootMedium DeleteBootMedium", &[Inventory, Gateway]),
        ("GetBootMedium GetBootImage", &[Viewer, Inventory]),
        ("ListBootMedia WatchBootMedia", &[Viewer]),
    ]),
    ("image.v1.ConfigDriveService", &[
        ("ApplyConfigDrive DeleteConfigDrive", &[Inventory]),
        ("GetConfigDrive ListConfigDrives WatchConfigDrives", &[Viewer]),
    ]),
    ("image.v1.OsImageService", &[
        ("ApplyOsImage", &[Inventory, Firmware]),
        ("GetOsImage ListOsImages WatchOsImages", &[Viewer]),
    ]),

    ("maintenance.v1.ClaimService", &[
        ("ApplyClaim DeleteClaim", &[Gateway, Firmware, Network, Chart, Machine, Rollout]),
        ("ReportClaim", &[Firmware, Network, Chart, Rollout]),
        ("RenewClaim", &[Chart, Rollout]),
        ("WatchClaims", &[Viewer, Gateway, Firmware, Network, Chart, Machine, Rollout]),
        ("GetClaim", &[Viewer, Gateway]),
        ("ListClaims", &[Viewer, Rollout]),
    ]),
    ("maintenance.v1.WindowService", &[
        ("RecordWindow ForgetWindow ReportSync", &[Gateway]),
        ("GetWindow WatchWindows", &[Viewer, Gateway]),
        ("ListWindows", &[Viewer]),
    ]),
    ("maintenance.v1.HistoryService", &[
        ("ListEntries", &[Viewer, Rollout]),
        ("GetEntry WatchEntries", &[Viewer]),
    ]),
    ("maintenance.v1.PreviewService", &[
        ("ListUnits PreviewWindows", &[Viewer, Rollout]),
    ]),
    ("maintenance.v1.PolicyService", &[
        ("ApplyPolicy DeletePolicy", &[Gateway]),
        ("GetPolicy WatchPolicies", &[Viewer, Gateway]),
        ("ListPolicies", &[Viewer]),
    ]),
    ("maintenance.v1.PoolService", &[
        ("ApplyPool DeletePool", &[Gateway]),
        ("GetPool WatchPools", &[Viewer, Gateway]),
        ("ListPools", &[Viewer]),
    ]),
    ("maintenance.v1.LimitService", &[
        ("ApplyLimit DeleteLimit", &[Gateway]),
        ("GetLimit WatchLimits", &[Viewer, Gateway]),
        ("ListLimits", &[Viewer]),
    ]),
    ("maintenance.v1.ClusterService", &[
        ("ApplyCluster DeleteCluster", &[Gateway]),
        ("GetCluster WatchClusters", &[Viewer, Gateway]),
        ("ListClusters", &[Viewer]),
    ]),
    ("maintenance.v1.NodeService", &[
        ("ApplyNode DeleteNode", &[Machine]),
        ("GetNode ListNodes WatchNodes", &[Viewer]),
    ]),
    ("maintenance.v1.ServerService", &[
        ("ApplyServer DeleteServer", &[Inventory]),
        ("ListServers WatchOrders", &[Viewer, Inventory]),
        ("GetServer WatchServers", &[Viewer]),
    ]),
    ("maintenance.v1.RestarterService", &[
        ("ApplyRestarter DeleteRestarter", &[Network]),
        ("WatchRestarters WatchRestarts", &[Viewer, Network]),
        ("GetRestarter ListRestarters", &[Viewer]),
    ]),

    ("firmware.v1.BiosIntentService", &[
        ("ApplyBiosIntent DeleteBiosIntent", &[Gateway]),
        ("GetBiosIntent WatchBiosIntents", &[Viewer, Gateway]),
        ("ListBiosIntents", &[Viewer]),
    ]),
    ("firmware.v1.UpdateIntentService", &[
        ("ApplyUpdateIntent DeleteUpdateIntent", &[Gateway]),
        ("GetUpdateIntent WatchUpdateIntents", &[Viewer, Gateway]),
        ("ListUpdateIntents", &[Viewer]),
    ]),
    ("firmware.v1.UpdatePolicyService", &[
        ("ApplyUpdatePolicy DeleteUpdatePolicy", &[Gateway]),
        ("GetUpdatePolicy WatchUpdatePolicies", &[Viewer, Gateway]),
        ("ListUpdatePolicies", &[Viewer]),
    ]),
    ("firmware.v1.FirmwareReportService", &[
        ("ReportSync", &[Gateway]),
        ("GetFirmwareReport WatchFirmwareReports", &[Viewer, Gateway, Rollout]),
        ("ListFirmwareReports", &[Viewer]),
    ]),
    ("firmware.v1.BiosReportService", &[
        ("GetBiosReport", &[Viewer, Gateway, Rollout]),
        ("WatchBiosReports", &[Viewer, Gateway]),
        ("ListBiosReports", &[Viewer]),
    ]),
    ("firmware.v1.BiosSchemaService", &[
        ("GetBiosSchema WatchBiosSchemas", &[Viewer, Gateway]),
        ("ListBiosSchemas", &[Viewer]),
    ]),
    ("firmware.v1.AssignmentService", &[
        ("ApplyAssignment DeleteAssignment", &[Rollout]),
        ("GetAssignment WatchAssignments", &[Viewer, Rollout]),
        ("ListAssignments", &[Viewer]),
    ]),
    ("firmware.v1.PreviewService", &[
        ("PreviewFirmware", &[Viewer, Rollout]),
    ]),

    ("network.v1.NetworkService", &[
        ("ApplyNetwork DeleteNetwork", &[Gateway]),
        ("GetNetwork WatchNetworks", &[Viewer, Gateway]),
        ("ListNetworks", &[Viewer]),
    ]),
    ("network.v1.NodePolicyService", &[
        ("ApplyNodePolicy DeleteNodePolicy ReviewNodePolicy", &[Gateway]),
        ("GetNodePolicy", &[Viewer, Gateway]),
        ("WatchNodePolicies", &[Viewer, Gateway, Rollout]),
        ("ListNodePolicies", &[Viewer]),
    ]),
    ("network.v1.OperatorConfigService", &[
        ("ApplyOperatorConfig DeleteOperatorConfig ReviewOperatorConfig ReportSync", &[Gateway]),
        ("GetOperatorConfig WatchOperatorConfigs", &[Viewer, Gateway]),
        ("GetSettings", &[Viewer, Gateway, Rollout]),
        ("ListOperatorConfigs", &[Viewer]),
    ]),
    ("network.v1.NodeService", &[
        ("ApplyNode DeleteNode", &[Gateway]),
        ("GetNode", &[Viewer, Gateway, Rollout]),
        ("WatchNodes", &[Viewer, Gateway]),
        ("ListNodes", &[Viewer]),
    ]),
    ("network.v1.AssignmentService", &[
        ("ApplyAssignment DeleteAssignment", &[Rollout]),
        ("GetAssignment WatchAssignments", &[Viewer, Rollout]),
        ("ListAssignments", &[Viewer]),
    ]),
    ("network.v1.PreviewService", &[
        ("PreviewLayouts", &[Viewer, Rollout]),
    ]),

    ("chart.v1.ReleaseService", &[
        ("ApplyRelease DeleteRelease ReportSync", &[Gateway]),
        ("GetRelease", &[Viewer, Gateway]),
        ("WatchReleases", &[Viewer, Gateway, Rollout]),
        ("ListReleases", &[Viewer]),
    ]),
    ("chart.v1.ModuleService", &[
        ("ApplyModule DeleteModule", &[Gateway]),
        ("GetModule WatchModules", &[Viewer, Gateway]),
        ("ListModules", &[Viewer]),
    ]),
    ("chart.v1.PreflightService", &[
        ("ApplyPreflight DeletePreflight", &[Gateway]),
        ("GetPreflight WatchPreflights", &[Viewer, Gateway]),
        ("ListPreflights", &[Viewer]),
    ]),
    ("chart.v1.AssignmentService", &[
        ("ApplyAssignment DeleteAssignment", &[Rollout]),
        ("GetAssignment WatchAssignments", &[Viewer, Rollout]),
        ("ListAssignments", &[Viewer]),
    ]),
    // Not for viewers: it fetches and renders whatever chart the request names.
    ("chart.v1.PreviewService", &[
        ("PreviewDrivers", &[Rollout]),
    ]),

    ("machine.v1.ClusterService", &[
        ("ApplyCluster DeleteCluster ReportSync", &[Gateway]),
        ("GetCluster WatchClusters", &[Viewer, Gateway]),
        ("ListClusters", &[Viewer]),
    ]),
    ("machine.v1.LoginService", &[
        ("ApplyLogin DeleteLogin", &[Gateway]),
        ("GetLogin WatchLogins", &[Viewer, Gateway]),
        ("ListLogins", &[Viewer]),
    ]),
    ("machine.v1.VirtualMachineService", &[
        ("ApplyVirtualMachine DeleteVirtualMachine", &[Gateway]),
        ("GetVirtualMachine WatchVirtualMachines", &[Viewer, Gateway]),
        ("ListVirtualMachines", &[Viewer]),
    ]),
    ("machine.v1.LoadBalancerService", &[
        ("ApplyLoadBalancer DeleteLoadBalancer", &[Gateway]),
        ("GetLoadBalancer WatchLoadBalancers", &[Viewer, Gateway]),
        ("ListLoadBalancers", &[Viewer]),
    ]),

    ("rollout.v1.RolloutService", &[
        ("ApplyRollout DeleteRollout ReportSync", &[Gateway]),
        ("GetRollout WatchRollouts", &[Viewer, Gateway]),
        ("ListRollouts", &[Viewer]),
    ]),
    ("rollout.v1.PlanService", &[
        ("PreviewPlan", &[Viewer]),
    ]),
    ("rollout.v1.TimelineService", &[
        ("GetTimeline", &[Viewer]),
    ]),
];

static BY_PATH: LazyLock<HashMap<String, &[Role]>> = LazyLock::new(|| rows().collect());

/// `path` is such as `rackwright.inventory.v1.HostService/GetHost`.
pub fn allows(role: Role, path: &str) -> bool {
    role == Role::Admin || BY_PATH.get(path).is_some_and(|roles| roles.contains(&role))
}

fn rows() -> impl Iterator<Item = (String, &'static [Role])> {
    GRANTS.iter().flat_map(|(service, grants)| {
        grants.iter().flat_map(move |(methods, roles)| {
            methods.split(' ').map(move |method| (format!("rackwright.{service}/{method}"), *roles))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit;

    #[test]
    fn each_row_names_a_method_of_the_api_once() {
        assert_eq!(rows().count(), BY_PATH.len());
        for (path, _) in rows() {
            assert!(audit::is_in_api(&path), "{path}");
        }
    }

    #[test]
    fn viewers_change_nothing() {
        for (path, _) in rows().filter(|(_, roles)| roles.contains(&Viewer)) {
            assert!(!audit::may_change(&path), "{path}");
        }
    }

    #[test]
    fn a_method_that_nobody_listed_is_for_admins() {
        let may_call = |role: &Role| allows(*role, "rackwright.inventory.v1.HostService/GetKeys");
        assert_eq!(Vec::from_iter(Role::ALL.into_iter().filter(may_call)), [Role::Admin]);
    }
}
