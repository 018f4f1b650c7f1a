//! `rackwright crds`.

use anyhow::Result;
use rackwright_manifests::hci;

use crate::client::Offline;
use crate::output::{self, Syntax};

#[derive(clap::Args)]
pub struct Crds {
    /// Print the v1alpha3 CRDs of Azure Stack HCI in place of those for v1beta1 and v1beta2
    #[arg(long, env = "RACKWRIGHT_HCI_V1ALPHA3")]
    hci_v1alpha3: bool,

    #[command(flatten)]
    _offline: Offline,
}

impl Crds {
    pub fn run(self) -> Result<()> {
        let mut crds = rackwright_manifests::crds();
        if self.hci_v1alpha3 {
            crds.retain(|crd| crd.spec.group != hci::mirror::INFRASTRUCTURE_GROUP);
            crds.extend(hci::v1alpha3_crds());
        }
        crds.iter().try_for_each(|crd| output::print(Syntax::Yaml.render_next(crd)?))
    }
}
