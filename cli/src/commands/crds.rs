//! `rackwright crds`.

use anyhow::Result;

use crate::client::Offline;
use crate::output::{self, Syntax};

#[derive(clap::Args)]
pub struct Crds {
    #[command(flatten)]
    _offline: Offline,
}

impl Crds {
    pub fn run(self) -> Result<()> {
        let crds = rackwright_manifests::crds();
        crds.iter().try_for_each(|crd| output::print(Syntax::Yaml.render_next(crd)?))
    }
}
