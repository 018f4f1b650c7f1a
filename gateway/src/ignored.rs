//! The API groups that a gateway leaves alone. It needs no rights on them, and none of their CRDs.

use clap::builder::BoolishValueParser;

#[derive(Clone, Copy, Debug, clap::Args)]
#[group(skip)]
pub struct Ignored {
    /// Neither read nor write BareMetalHosts and the other kinds of metal3.io
    #[arg(long = "ignore-hosts", env = "RACKWRIGHT_IGNORE_HOSTS")]
    #[arg(id = "ignore_hosts", value_parser = BoolishValueParser::new())]
    pub hosts: bool,

    /// Neither read nor write HostFirmwareSettings and the other firmware kinds
    #[arg(long = "ignore-firmware-objects", env = "RACKWRIGHT_IGNORE_FIRMWARE_OBJECTS")]
    #[arg(id = "ignore_firmware_objects", value_parser = BoolishValueParser::new())]
    pub firmware_objects: bool,

    /// Neither read nor write the kinds of repairman.k8s.io
    #[arg(long = "ignore-repairman", env = "RACKWRIGHT_IGNORE_REPAIRMAN")]
    #[arg(id = "ignore_repairman", value_parser = BoolishValueParser::new())]
    pub repairman: bool,

    /// Neither read nor write NodeMaintenances
    #[arg(long = "ignore-node-maintenances", env = "RACKWRIGHT_IGNORE_NODE_MAINTENANCES")]
    #[arg(id = "ignore_node_maintenances", value_parser = BoolishValueParser::new())]
    pub node_maintenances: bool,

    /// Neither read nor write the SR-IOV kinds, and deploy nothing to the nodes
    #[arg(long = "ignore-sriov", env = "RACKWRIGHT_IGNORE_SRIOV")]
    #[arg(id = "ignore_sriov", value_parser = BoolishValueParser::new())]
    pub sriov: bool,

    /// Neither read nor write SpecialResources and the other kinds of sro.openshift.io
    #[arg(long = "ignore-charts", env = "RACKWRIGHT_IGNORE_CHARTS")]
    #[arg(id = "ignore_charts", value_parser = BoolishValueParser::new())]
    pub charts: bool,

    /// Neither read nor write the Azure Stack HCI kinds
    #[arg(long = "ignore-machines", env = "RACKWRIGHT_IGNORE_MACHINES")]
    #[arg(id = "ignore_machines", value_parser = BoolishValueParser::new())]
    pub machines: bool,

    /// Neither read nor write Rollouts
    #[arg(long = "ignore-rollouts", env = "RACKWRIGHT_IGNORE_ROLLOUTS")]
    #[arg(id = "ignore_rollouts", value_parser = BoolishValueParser::new())]
    pub rollouts: bool,
}
