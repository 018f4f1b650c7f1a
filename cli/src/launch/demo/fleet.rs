//! The demo's servers, and the manifests that put them in racks.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rackwright_sim::{Rack, RackOptions, Server};

use crate::launch::sim::Samples;

const RACKS: [&str; 4] = ["a", "b", "c", "d"];

/// Long enough for the progress to be seen.
const BOOT_TIME: Duration = Duration::from_millis(400);

const USER_DATA: &str = "---
apiVersion: v1
kind: Secret
metadata:
  name: user-data
stringData:
  userData: |
    #cloud-config
    final_message: Provisioned by Rackwright
";

pub struct Fleet {
    /// One listener serves the BMCs of all racks.
    pub bmcs: Rack,
    pub samples: Samples,
}

impl Fleet {
    pub async fn start(hosts: usize, boot_image: &Path) -> Result<Self> {
        let options = RackOptions { hosts, boot_time: BOOT_TIME, ..RackOptions::default() };
        Ok(Self { bmcs: Rack::start(options).await?, samples: Samples::start(boot_image).await? })
    }

    /// Each server with its rack.
    pub fn places(&self) -> impl Iterator<Item = (&Server, &'static str)> {
        self.bmcs.hosts().iter().zip(RACKS.into_iter().cycle())
    }

    pub fn racks(&self) -> BTreeMap<&'static str, Vec<&Server>> {
        let mut racks = BTreeMap::<_, Vec<_>>::new();
        self.places().for_each(|(server, rack)| racks.entry(rack).or_default().push(server));
        racks
    }

    /// Each host is linked to the node of its own name.
    pub fn host_manifests(&self) -> String {
        const HOST: &str = "kind: BareMetalHost\nmetadata:\n";
        let Samples { url, image, .. } = &self.samples;
        let wanted = format!(
            "  image:\n    url: {url}\n    checksum: {}\n  userData:\n    name: user-data\n",
            image.sha256
        );
        let hosts = self.places().map(|(server, rack)| {
            let node = server.name();
            let placed = format!(
                "{HOST}  labels: {{rack: {rack}}}\n  annotations: {{rackwright.io/node: {node}}}\n"
            );
            server.manifests().replace(HOST, &placed) + &wanted
        });
        hosts.collect::<String>() + USER_DATA
    }

    pub fn node_manifests(&self) -> String {
        let node = |(server, rack): (&Server, _)| {
            format!(
                "---
apiVersion: v1
kind: Node
metadata:
  name: {}
  labels: {{rack: {rack}, pool: simulated}}
",
                server.name()
            )
        };
        self.places().map(node).collect()
    }
}
