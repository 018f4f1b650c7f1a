//! Installing an image, a live ISO or a custom deployment.

use rackwright_proto::agent::v1::task;
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::*;

use super::world::{MAC, MINUTE, SpecChange, World, image, live_iso};

fn reference(name: &str) -> Option<SecretReference> {
    Some(SecretReference { name: name.into(), namespace: String::new() })
}

#[test]
fn one_boot_of_the_agent_inspects_and_installs() {
    let world = World::provisioned();
    let machine = &world.machine;
    assert_eq!((machine.boots, machine.writes, machine.on), (2, 1, true));
    assert_eq!((&machine.booted, &machine.media), (&None, &None));
    assert_eq!(
        (world.hostname(), world.activity(), &world.host.status.image),
        ("from the agent", "", &image("one"))
    );
    let expected = "Registered ProfileSet BMCAccessValidated InspectionStarted InspectionComplete \
                    ProvisioningStarted ProvisioningComplete";
    assert_eq!(world.events().join(" "), expected);

    let task = machine.last_task.clone().unwrap();
    let Some(task::Work::Deploy(deploy)) = task.work else { panic!("not a deploy") };
    assert_eq!(
        (deploy.root_device_hints.unwrap().device_name.as_str(), deploy.clean_first),
        ("/dev/sda", true)
    );
    assert_eq!(task.expected_machine.unwrap().known_macs, [MAC]);
}

#[test]
fn a_wrong_checksum_or_hint_leaves_the_disks_alone() {
    let mut world = World::new();
    world.run(MINUTE);
    let boots = world.machine.boots;
    world.change(|spec| {
        spec.image = Some(Image { checksum: "f".repeat(64), ..image("one").unwrap() })
    });
    assert_eq!(
        (world.run(10 * MINUTE), world.error(), world.machine.boots),
        (Provisioning, "wrong checksum", boots)
    );

    world.machine.refuses_tasks = true;
    world.change(|spec| spec.image = image("one"));
    assert_eq!((world.run(60 * MINUTE), world.error()), (Provisioning, "no disk matches"));
    assert_eq!(world.machine.boots, boots + 1, "the agent is kept for the next attempt");

    world.machine.refuses_tasks = false;
    world.change(|spec| spec.image = None);
    assert_eq!((world.run(MINUTE), world.machine.writes, world.machine.cleans), (Available, 0, 0));
}

#[test]
fn an_agent_that_dies_is_booted_again() {
    let mut world = World::new();
    world.change(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.host.work.dirty);
    world.machine.cut_power();
    world.run(MINUTE);
    assert_eq!(world.host.status.activity.as_ref().unwrap().percent, Some(50));
    world.run_until(6 * MINUTE, |world| !world.error().is_empty());
    assert_eq!(world.error(), "the agent fell silent for 5m while writing the image");
    assert_eq!((world.run(MINUTE), world.machine.writes), (Provisioned, 1));
}

#[test]
fn only_a_new_url_reinstalls() {
    let mut world = World::provisioned();
    world.change(|spec| {
        spec.image.as_mut().unwrap().checksum = "1".repeat(64);
        (spec.root_device_hints, spec.user_data) = (Some(Default::default()), reference("missing"));
    });
    assert_eq!((world.run(MINUTE), world.machine.boots), (Provisioned, 2));
    world.change(|spec| (spec.image, spec.user_data) = (image("two"), None));
    assert_eq!((world.run(MINUTE), &world.host.status.image), (Provisioned, &image("two")));
    assert_eq!((world.machine.cleans, world.machine.writes, world.machine.boots), (1, 2, 4));
}

#[test]
fn a_next_image_that_cannot_be_had_costs_nothing_and_fencing_still_works() {
    let mut world = World::provisioned();
    world.change(|spec| {
        spec.image = Some(Image { checksum: "f".repeat(64), ..image("two").unwrap() })
    });
    assert_eq!((world.run(30 * MINUTE), world.error()), (Provisioned, "wrong checksum"));
    assert_eq!((world.host.status.error_type(), world.machine.boots), (ErrorType::Provisioning, 2));

    world.change(|spec| {
        spec.reboots.push(Reboot { id: "fence".into(), hold: true, ..Reboot::default() })
    });
    world.run(MINUTE / 6);
    assert_eq!((world.host.status.powered_on, world.error()), (false, "wrong checksum"));
    world.change(|spec| (spec.image, spec.reboots) = (image("one"), Vec::new()));
    assert_eq!((world.run(MINUTE), world.error(), world.machine.on), (Provisioned, "", true));
    assert_eq!((world.machine.cleans, world.machine.writes), (0, 1));
}

#[test]
fn a_live_iso_is_booted_every_time_and_nothing_is_written() {
    let mut world = World::new();
    world.machine.forgets_boot = true;
    let iso = Image {
        url: "http://192.0.2.2/live.iso".into(),
        format: ImageFormat::LiveIso.into(),
        ..Image::default()
    };
    world.change(|spec| spec.image = Some(iso.clone()));
    assert_eq!((world.run(MINUTE), world.machine.booted.as_ref()), (Provisioned, Some(&iso.url)));
    world.machine.cut_power();
    world.run(2 * MINUTE);
    assert_eq!((world.machine.booted.as_ref(), world.machine.writes), (Some(&iso.url), 0));
}

#[test]
fn the_config_drive_waits_for_its_secrets() {
    let mut world = World::new();
    world.change(|spec| {
        (spec.image, spec.user_data, spec.meta_data) =
            (image("one"), reference("user"), reference("meta"));
        spec.preprovisioning_network_data_name = "net".into();
    });
    world.set_secret(
        "net",
        &[("networkData", "\u{feff}links:\r\n- ethernet_mac_address: 52:54:00:12:34:56\r\n")],
    );
    world.set_secret("meta", &[("value", "name: [hunter2")]);
    assert_eq!((world.run(MINUTE), world.error()), (Provisioning, ""));
    assert_eq!(
        world.activity(),
        "waiting: secret meta does not hold a YAML or JSON mapping (line 1)"
    );
    world.set_secret("meta", &[("metaData", "name: other\nzone: 3")]);
    world.run(5 * MINUTE);
    assert_eq!(world.error(), "the userData secret rack/user does not exist");

    world.set_secret("user", &[("value", "#cloud-config\r\n")]);
    assert_eq!(world.run(MINUTE), Provisioned);
    let drive = world.config_drive.unwrap();
    assert_eq!(drive.user_data, b"#cloud-config\r\n");
    assert_eq!(drive.network_data, br#"{"links":[{"ethernet_mac_address":"52:54:00:12:34:56"}]}"#);
    let expected = serde_json::json!({"uuid": "the-uid", "metal3-namespace": "rack", "metal3-name": "node",
        "name": "other", "local-hostname": "node", "local_hostname": "node", "zone": 3});
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&drive.meta_data).unwrap(), expected);
}

#[test]
fn what_cannot_be_done_is_an_error_and_writes_nothing() {
    let cases: [(SpecChange, &str); 6] = [
        (
            &|spec| {
                (spec.boot_mode, spec.architecture) = (BootMode::Legacy.into(), "aarch64".into())
            },
            "legacy is for x86_64",
        ),
        (
            &|spec| (spec.image, spec.custom_deploy_method) = (live_iso(), "install".into()),
            "customDeploy",
        ),
        (&|spec| spec.architecture = "ppc64le".into(), "no agent for ppc64le"),
        (&|spec| spec.hardware_profile = "hp".into(), "hardware profile \"hp\""),
        (&|spec| spec.unreadable_settings = vec!["annotation x".into()], "annotation x"),
        (&|spec| spec.image.as_mut().unwrap().checksum.clear(), "checksum"),
    ];
    for (spoil, cause) in cases {
        let mut world = World::new();
        world.change(|spec| spec.image = image("one"));
        world.change(spoil);
        world.run(MINUTE);
        assert!(world.error().contains(cause), "{:?} lacks {cause:?}", world.error());
        assert_eq!(world.machine.writes, 0);
    }
}

#[test]
fn a_custom_deployment_needs_no_image_and_a_new_method_reinstalls() {
    let method = |world: &World| match world.machine.last_task.clone().unwrap().work {
        Some(task::Work::CustomDeploy(custom)) => {
            let deploy = custom.deploy.unwrap();
            assert!(deploy.config_drive.is_some());
            (custom.method, deploy.image.is_some())
        }
        _ => panic!("not a custom deployment"),
    };
    let mut world = World::new().with(|spec| spec.custom_deploy_method = "first".into());
    assert_eq!((world.run(MINUTE), method(&world)), (Provisioned, ("first".into(), false)));
    assert_eq!(
        (&*world.host.status.custom_deploy_method, &world.host.status.image),
        ("first", &None)
    );

    world.change(|spec| (spec.custom_deploy_method, spec.image) = ("second".into(), image("one")));
    assert_eq!((world.run(MINUTE), method(&world)), (Provisioned, ("second".into(), true)));
    assert_eq!((world.machine.cleans, world.machine.writes), (1, 2));
    world.change(|spec| (spec.custom_deploy_method, spec.image) = Default::default());
    assert_eq!((world.run(MINUTE), &*world.host.status.custom_deploy_method), (Available, ""));
}

#[test]
fn an_oci_image_is_fetched_with_its_secret_and_the_architecture() {
    let url = "oci://192.0.2.2/os:1".into();
    let oci = Image { url, oci_auth_secret_name: "pull".into(), ..Image::default() };
    let mut world =
        World::new().with(|spec| (spec.image, spec.architecture) = (Some(oci), "aarch64".into()));
    assert_eq!(
        (world.run(MINUTE), world.host.status.error_type()),
        (Provisioning, ErrorType::Provisioning)
    );
    assert!(world.error().contains("rack/pull") && world.fetches.is_empty());

    let config = r#"{"auths":{"192.0.2.2":{"username":"me","password":"secret"}}}"#;
    world.set_secret("pull", &[(".dockerconfigjson", config)]);
    assert_eq!(world.run(MINUTE), Provisioned, "{}", world.error());
    let fetched = &world.fetches[0];
    assert_eq!((&*fetched.registry_config, &*fetched.architecture), (config.as_bytes(), "aarch64"));
}

#[test]
fn a_hold_outlasts_inspection_provisioning_and_deprovisioning() {
    let hold = Reboot { id: "reboot.metal3.io/mine".into(), hold: true, ..Reboot::default() };
    let mut world = World::new().with(|spec| spec.reboots = vec![hold]).installed();
    world.change(|spec| spec.image = image("two"));
    assert_eq!(
        (world.run(MINUTE), world.machine.writes, world.machine.on),
        (Provisioned, 2, false)
    );
    assert!(world.host.status.completed_reboots.is_empty());
}

#[test]
fn a_write_that_ends_while_the_service_is_down_is_not_repeated() {
    let mut world = World::new();
    world.change(|spec| spec.image = image("one"));
    world.run_until(MINUTE, |world| world.machine.writes == 1);
    world.facts.now += 600 * MINUTE;
    world.restart();
    assert_eq!((world.run(MINUTE), world.machine.writes, world.machine.boots), (Provisioned, 1, 2));
}
