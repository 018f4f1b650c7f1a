//! `demo`, `up`, `serve`, `pki` and `sim`.

use std::fs;

use rackwright_mesh::Role;
use rackwright_proto::image::v1::ListOsImagesRequest;
use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::Component;
use tempfile::TempDir;

use super::{assert_mentions, unmanaged, words};
use crate::support::{Lab, Mesh, Part, Port, Process, http_client, rackwright};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/examples/rollout.yaml");

#[tokio::test]
async fn the_demo_changes_each_host_in_one_reboot_whatever_the_services_variables_say() {
    let demo = rackwright(["demo"]).env("RACKWRIGHT_BOOT_TIMEOUT", "nonsense");
    let printed = demo.succeeds().await;
    assert_mentions(&printed, &["8 hosts provisioned, with 8 image writes and 1 download"]);
    let (_, counted) = printed.split_once("What the simulator counted").unwrap();
    let rows: Vec<_> = counted.lines().filter(|it| it.starts_with("host-")).map(words).collect();
    assert_eq!(rows.len(), 8, "{printed}");
    for row in rows {
        assert_eq!(row[2..], ["1", "1", "2.1.0", "set", "8"], "{printed}");
    }
}

#[tokio::test]
async fn the_link_and_the_commands_that_a_kept_demo_suggests_work() {
    let mut demo = rackwright(words("demo --hosts 1 --keep")).spawn();
    let link = demo.line_after("Watch at ").await;
    let exports = demo.line_after("export ").await;
    demo.line_after("With `approval").await;

    let (url, token) = link.split_once("/#token=").unwrap();
    let login = http_client().post(format!("{url}/api/login")).header("origin", url);
    let login = login.json(&serde_json::json!({"token": token})).send().await.unwrap();
    assert!(login.status().is_success(), "{login:?}");

    let program = format!("{} ", env!("CARGO_BIN_EXE_rackwright"));
    let log = demo.log();
    let suggested: Vec<_> =
        log.lines().filter_map(|line| line.trim().strip_prefix(&program)).collect();
    assert_eq!(suggested.len(), 5, "{log}");
    for line in suggested {
        let variables = words(&exports).into_iter().filter_map(|pair| pair.split_once('='));
        let run =
            variables.fold(rackwright(words(line)), |run, (name, value)| run.env(name, value));
        let subject = if line.contains("rollout") { "tune-up" } else { "host-0" };
        assert_mentions(&run.succeeds().await, &[subject]);
    }
    assert!(demo.terminate().await.success());
    assert!(!fs::exists(exports.rsplit_once('=').unwrap().1).unwrap(), "its directory stays");
}

#[tokio::test]
async fn the_example_rollout_flashes_hosts_that_have_no_nodes() {
    rackwright(["check", "-f", EXAMPLE]).succeeds().await;
    let (lab, mesh) = (Lab::start(2).await, Mesh::builder().start().await);
    mesh.apply(&lab.rack.manifests()).await;
    mesh.cli(words("wait hosts --all --for=state=available --timeout 2m")).succeeds().await;

    let example = fs::read_to_string(EXAMPLE).unwrap();
    let example = example.replace("http://127.0.0.1:8000", &lab.rack.url());
    let plan = mesh.cli(words("plan -f -")).stdin(example.clone()).succeeds().await;
    assert_mentions(&plan, &["host-0", "2.1.0", "SysProfile"]);
    mesh.apply(&example).await;
    mesh.cli(words("wait rollout tune-up --for=state=completed --timeout 2m")).succeeds().await;
    for host in lab.rack.hosts() {
        assert_eq!(host.firmware_version(Component::Bios), "2.1.0");
        assert_eq!(host.bios_setting("SysProfile"), "Performance");
        assert_eq!(host.counts().flashes, 1);
    }
}

#[tokio::test]
async fn sim_and_up_provision_by_hand_with_their_defaults() {
    let home = TempDir::new().unwrap();
    let (file, boot) = (home.path().join("hosts.yaml"), home.path().join("boot"));
    let user = |line| rackwright(words(line)).env("XDG_DATA_HOME", home.path());

    let sim = user("sim --hosts 1 --vendor dell --tls --latency 1ms --manifests").arg(&file);
    let mut sim = sim.arg("--boot-image").arg(&boot).spawn();
    let (url, checksum) =
        (sim.line_after("image url: ").await, sim.line_after("image checksum: ").await);
    sim.line_after("manifests: ").await;
    let mut up = user("up --listen 127.0.0.1:0 --boot-image").arg(&boot).spawn();
    let address = up.line_after("grpc: ").await;

    let client = |line| user(line).args(["--server", words(&address)[0]]);
    let image = format!("  image: {{url: '{url}', checksum: '{checksum}'}}\n");
    client("apply -f -").stdin(fs::read_to_string(&file).unwrap() + &image).succeeds().await;
    client("wait host host-0 --for=state=provisioned --timeout 2m").succeeds().await;

    for kept in
        words("inventory image firmware network store.key pki/admin/tls.key pki/viewer/tls.key")
    {
        assert!(home.path().join("rackwright").join(kept).exists(), "{kept}");
    }
    assert!(up.terminate().await.success() && sim.terminate().await.success());
}

#[tokio::test]
async fn sim_replays_a_recording() {
    let directory = TempDir::new().unwrap();
    let (recording, file) =
        (directory.path().join("bmc.json"), directory.path().join("hosts.yaml"));
    let bodies = serde_json::json!({
        "/redfish/v1": { "Systems": { "@odata.id": "/redfish/v1/Systems" } },
        "/redfish/v1/Systems": { "Members": [{ "@odata.id": "/redfish/v1/Systems/1" }] },
        "/redfish/v1/Systems/1": { "Id": "1", "PowerState": "On", "Model": "Recorded 9000" },
    });
    fs::write(&recording, bodies.to_string()).unwrap();
    let sim = rackwright(words("sim --hosts 0 --replay")).arg(recording);
    let mut sim = sim.arg("--manifests").arg(&file).spawn();
    sim.line_after("manifests: ").await;

    let mesh = Mesh::builder().start().await;
    mesh.cli(["apply", "-f"]).arg(file).succeeds().await;
    let hardware = mesh.wait_for_state("replay-0", HostState::Available).await.hardware.unwrap();
    assert_eq!(hardware.system_vendor.unwrap().product_name, "Recorded 9000");
}

#[tokio::test]
async fn separate_processes_provision_over_mutual_tls() {
    let lab = Lab::start(1).await;
    let mut mesh = Mesh::builder().separate().tls().boot_image(&lab).start().await;
    mesh.apply(&lab.manifests_with_image()).await;
    mesh.wait_for_state("host-0", HostState::Provisioned).await;
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());
    assert!(!mesh.logs().contains(&lab.rack.host(0).password()));
    let cached = mesh.images().list_os_images(ListOsImagesRequest::default()).await.unwrap();
    assert_eq!(cached.get_ref().os_images.len(), 1);
    assert_mentions(&mesh.process(Part::Image).metrics().await, &["ApplyOsImage"]);

    let images = mesh.cli(words("get images -A"));
    assert_mentions(&images.clone().fails().await, &["another service listens there"]);
    let listed = images.args(["--server", &mesh.address(Role::Image)]).succeeds().await;
    assert_mentions(&listed, &[&lab.image_url()]);
}

#[tokio::test]
async fn up_keeps_its_authority_and_records_and_a_viewer_only_reads() {
    let mut mesh = Mesh::builder().tls().start().await;
    mesh.apply(&unmanaged("n1")).await;
    let earlier = mesh.data_dir().join("earlier-viewer");
    fs::rename(mesh.tls_dir(Role::Viewer), &earlier).unwrap();
    mesh.process(Part::Inventory).restart().await;

    let viewer = |line| mesh.cli(words(line)).arg("--tls-dir").arg(&earlier);
    viewer("get host n1").succeeds().await;
    assert_mentions(&viewer("delete host n1").fails().await, &["the viewer role may not"]);
}

#[tokio::test]
async fn plaintext_is_refused_beyond_loopback_before_anything_is_made() {
    let directory = TempDir::new().unwrap();
    for launcher in [
        "up",
        "serve inventory",
        "serve image",
        "serve maintenance",
        "serve firmware",
        "serve network",
    ] {
        let run = rackwright(words(launcher)).args(words("--insecure --listen 0.0.0.0:0"));
        assert_mentions(
            &run.arg("--data-dir").arg(directory.path()).fails().await,
            &["loopback only"],
        );
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[tokio::test]
async fn a_failure_to_connect_says_what_to_try() {
    let (secure, plain) = tokio::join!(Mesh::builder().tls().start(), Mesh::builder().start());
    let (unused, strangers) = (Port::reserve(), TempDir::new().unwrap());
    rackwright(["pki", "init"]).arg(strangers.path()).succeeds().await;
    let get = || secure.cli(words("get hosts"));
    let failures = [
        (get().args(["--server", &unused.to_string()]), "is `rackwright up` running"),
        (get().arg("--insecure"), "leave out --insecure"),
        (get().args(["--server", &plain.address(Role::Inventory)]), "add --insecure"),
        (get().arg("--tls-dir").arg(strangers.path().join("admin")), "this server's authority"),
        (get().arg("--data-dir").arg(strangers.path()), "no TLS identity"),
    ];
    let checks = failures.map(async |(run, advice)| {
        let error = run.fails().await;
        assert!(error.contains(advice) && error.lines().count() == 1, "{error}");
    });
    futures::future::join_all(checks).await;
}

#[tokio::test]
async fn an_observer_leaves_the_data_directory_alone() {
    let (directory, deaf) = (TempDir::new().unwrap(), Port::reserve());
    let [data, kubeconfig] = ["data", "kubeconfig"].map(|name| directory.path().join(name));
    let config = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], \
         clusters: [{{name: a, cluster: {{server: 'http://{deaf}'}}}}]}}"
    );
    fs::write(&kubeconfig, config).unwrap();
    let up = rackwright(words("up --observe --listen 127.0.0.1:0 --kubeconfig")).arg(kubeconfig);
    let _up = Process::launch(up.arg("--data-dir").arg(&data)).await;
    assert!(!data.exists());
}
