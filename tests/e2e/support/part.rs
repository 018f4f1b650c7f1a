//! The parts that have a Deployment and a place in the mesh.

use rackwright_mesh::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Inventory,
    Image,
    Maintenance,
    Firmware,
    Network,
    Chart,
    Machine,
    Rollout,
    Gateway,
}

impl Part {
    /// Each comes after those that it calls.
    pub const SERVICES: [Self; 8] = [
        Self::Image,
        Self::Maintenance,
        Self::Inventory,
        Self::Firmware,
        Self::Network,
        Self::Chart,
        Self::Machine,
        Self::Rollout,
    ];

    pub fn role(self) -> Role {
        match self {
            Self::Inventory => Role::Inventory,
            Self::Image => Role::Image,
            Self::Maintenance => Role::Maintenance,
            Self::Firmware => Role::Firmware,
            Self::Network => Role::Network,
            Self::Chart => Role::Chart,
            Self::Machine => Role::Machine,
            Self::Rollout => Role::Rollout,
            Self::Gateway => Role::Gateway,
        }
    }

    /// Also that of its Deployment.
    pub fn name(self) -> &'static str {
        self.role().name()
    }
}
