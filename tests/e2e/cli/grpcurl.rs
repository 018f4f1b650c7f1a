//! The commands of docs/grpc.md, run as they are printed there.

use std::fs;

use rackwright_mesh::Role;

use super::assert_mentions;
use crate::support::{Lab, Mesh, Part, tool};

const MANUAL: &str = include_str!("../../../docs/grpc.md");

#[tokio::test]
async fn grpcurl_enrols_and_watches_a_host_by_reflection() {
    tool("grpcurl", ["-version"]).succeeds().await;
    let blocks = MANUAL.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let [plaintext, tls, enrol, watch] = blocks.collect::<Vec<_>>()[..] else {
        panic!("the manual has four blocks of commands");
    };
    for (connect, builder) in [(plaintext, Mesh::builder()), (tls, Mesh::builder().tls())] {
        let (lab, mut mesh) = (Lab::start(1).await, builder.start().await);
        let (server, script) = (lab.rack.host(0), mesh.data_dir().join("enrol.sh"));
        fs::write(&script, [connect, enrol, watch].concat()).unwrap();
        let mut shell = tool("sh", ["-eu"])
            .arg(script)
            .env("RACKWRIGHT_SERVER", mesh.address(Role::Inventory))
            .env("RACKWRIGHT_DATA_DIR", mesh.data_dir())
            .env("BMC_ADDRESS", server.bmc_address())
            .env("BMC_USERNAME", server.username())
            .env("BMC_PASSWORD", server.password())
            .spawn();
        shell.line_after("CHANGE_SYNCED").await;
        shell.line_after("HOST_STATE_AVAILABLE").await;

        // A server that stops ends its watches, and with them the script.
        assert!(mesh.process(Part::Inventory).terminate().await.success());
        shell.exit().await;
        assert_mentions(&shell.log(), &["EFFECT_CREATED", &server.mac()]);
    }
}
