use rackwright_proto::agent::v1::task;
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Origin;

use super::world::{IPXE, MAC, MINUTE, World, image, live_iso};

type SpecChange<'a> = &'a dyn Fn(&mut HostSpec);

fn reference(name: &str) -> Option<SecretReference> {
    Some(SecretReference { name: name.into(), namespace: String::new() })
}

fn hostname(world: &World) -> &str {
    &world.host.status.hardware.as_ref().unwrap().hostname
}

#[test]
fn one_boot_of_the_agent_inspects_and_installs() {
    let world = World::provisioned();
    let machine = &world.machine;
    assert_eq!((machine.boots, machine.writes, machine.on), (2, 1, true));
    assert_eq!((&machine.booted, &machine.media), (&None, &None));
    assert_eq!(
        (hostname(&world), world.activity(), &world.host.status.image),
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
fn without_a_boot_image_or_network_boot_inspection_boots_nothing() {
    let mut no_image = World::new();
    no_image.boot_image = false;
    let mut no_network = World::at(IPXE);
    no_network.network_boot = false;
    for mut world in [no_image, no_network] {
        world.change(|spec| spec.online = false);
        assert_eq!((world.run(MINUTE), hostname(&world)), (Available, "from the BMC"));
        assert_eq!(world.machine.resets, []);
    }
}

#[test]
fn an_agent_that_is_not_needed_again_is_removed() {
    let mut world = World::new();
    world.change(|spec| (spec.online, spec.image) = (false, image("one")));
    assert_eq!(world.run(MINUTE), Available);
    assert_eq!((world.machine.on, world.machine.writes, &world.machine.media), (false, 0, &None));
    assert!(world.host.work.agent.is_none());
}

#[test]
fn an_inspection_order_is_taken_once() {
    let mut world = World::new();
    world.run(MINUTE);
    world.boot_image = false;
    world.change(|spec| spec.inspection_order_id = "again".into());
    assert_eq!((world.run(MINUTE), hostname(&world)), (Available, "from the BMC"));
    assert_eq!(world.events().iter().filter(|event| **event == "InspectionStarted").count(), 2);
}

#[test]
fn credential_errors_come_in_order_and_heal() {
    let mut world = World::new();
    let good = world.host.spec.bmc.clone().unwrap();
    let expect = |world: &mut World, start: &str| {
        assert_eq!(
            (world.run(MINUTE), world.host.status.error_type()),
            (Registering, ErrorType::Registration)
        );
        assert!(world.error().starts_with(start), "{}", world.error());
    };
    world.change(|spec| spec.bmc = Some(Bmc { credentials_name: String::new(), ..good.clone() }));
    expect(&mut world, "No BMC CredentialsName defined");
    world
        .change(|spec| spec.bmc = Some(Bmc { credentials_name: "other".into(), ..Bmc::default() }));
    expect(&mut world, "BMC CredentialsName secret doesn't exist");
    world.set_secret("other", &[("username", " ")]);
    expect(&mut world, "Empty BMC address");
    world.change(|spec| spec.bmc = Some(Bmc { credentials_name: "other".into(), ..good.clone() }));
    expect(&mut world, "Validation error with BMC credentials: 'username'");
    world.set_secret("other", &[("username", "admin")]);
    expect(&mut world, "Validation error with BMC credentials: 'password'");
    assert_eq!((world.steps, world.events()), (0, vec!["BMCCredentialError"; 5]));
    world.set_secret("other", &[("username", "admin"), ("password", "wrong")]);
    expect(&mut world, "wrong password");

    world.set_secret("other", &[("username", "admin"), ("password", "right\r\n")]);
    assert_eq!(
        (world.run(MINUTE / 6), world.error(), world.host.status.error_count),
        (Available, "", 0)
    );
    assert_eq!(world.host.status.good_credentials, world.host.status.tried_credentials);
}

#[test]
fn a_host_without_a_bmc_is_unmanaged() {
    let mut world = World::new();
    world.change(|spec| spec.bmc = None);
    assert_eq!(
        (world.run(MINUTE), world.host.status.operational_status()),
        (Unmanaged, OperationalStatus::Discovered)
    );
}

#[test]
fn failures_back_off_and_a_change_tries_at_once() {
    let mut world = World::new();
    world.machine.unreachable = true;
    world.run(60 * MINUTE);
    assert!((10..=19).contains(&world.steps), "{} attempts in an hour", world.steps);
    world.machine.unreachable = false;
    world.change(|spec| spec.description = "mended".into());
    assert_eq!(world.run(MINUTE / 6), Available);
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
fn a_boot_that_times_out_says_whether_the_iso_was_fetched() {
    let mut world = World::new();
    world.machine.never_boots = true;
    assert_eq!((world.run(29 * MINUTE), world.error()), (Inspecting, ""));
    world.run(2 * MINUTE);
    assert!(
        world.error().contains("within 30m: the boot ISO was never fetched"),
        "{}",
        world.error()
    );
    world.machine.never_boots = false;
    world.change(|spec| {
        spec.reboots.push(Reboot { id: "now".into(), force: true, ..Reboot::default() })
    });
    assert_eq!(world.run(MINUTE), Available);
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
fn a_running_server_without_the_boot_mac_is_not_restarted_until_somebody_decides() {
    let decisions: [&dyn Fn(&mut World); 2] =
        [&|world| world.change(|spec| spec.boot_mac_address = MAC.into()), &|world| {
            world.host.inbox.retries.push("vouched".into());
            world.host.inbox.edition += 1;
        }];
    for decide in decisions {
        let mut world = World::new();
        world.machine.on = true;
        world.change(|spec| spec.boot_mac_address = "52:54:00:00:00:99".into());
        world.run(MINUTE);
        world.change(|spec| spec.description = "no cure".into());
        assert_eq!((world.run(60 * MINUTE), world.machine.resets.len()), (Registering, 0));
        assert!(world.error().contains("does not list the boot MAC address"), "{}", world.error());
        decide(&mut world);
        assert_eq!(world.run(MINUTE), Available);
    }
}

#[test]
fn a_host_that_holds_nothing_starts_over_at_a_new_address() {
    let mut world = World::new();
    world.run(MINUTE);
    world.network_boot = false;
    world.change(|spec| spec.bmc.as_mut().unwrap().address = "redfish://192.0.2.99".into());
    assert_eq!((world.run(MINUTE), hostname(&world)), (Available, "from the BMC"));
}

#[test]
fn deprovisioning_finishes_while_offline_and_cleans_only_if_asked() {
    for (mode, cleans) in [(CleaningMode::Unspecified, 1), (CleaningMode::Disabled, 0)] {
        let mut world = World::provisioned();
        world.change(|spec| {
            (spec.image, spec.online, spec.cleaning_mode) = (None, false, mode.into())
        });
        assert_eq!((world.run(MINUTE), &world.host.status.image), (Available, &None));
        assert_eq!(
            (world.machine.cleans, world.machine.on, &world.machine.media),
            (cleans, false, &None)
        );
    }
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
fn a_live_iso_that_never_booted_is_withdrawn_without_cleaning() {
    let mut world = World::new();
    world.run(MINUTE);
    let url = "http://192.0.2.2/typo.iso".into();
    world.change(|spec| {
        spec.image = Some(Image { url, format: ImageFormat::LiveIso.into(), ..Image::default() })
    });
    world.run_until(MINUTE, |world| world.machine.media.is_some());
    world.change(|spec| spec.image = None);
    assert_eq!(
        (world.run(MINUTE), world.machine.cleans, &world.machine.media),
        (Available, 0, &None)
    );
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
fn deletion_cleans_and_powers_off() {
    for origin in [Origin::Kubernetes, Origin::Direct] {
        let mut world = World::provisioned();
        world.host.metadata.set_origin(origin);
        world.delete();
        assert_eq!(
            (world.run(MINUTE), world.machine.cleans, world.machine.on),
            (Deleting, 1, false)
        );
        assert_eq!((world.host.status.released, world.removed), (true, origin == Origin::Direct));
    }
}

#[test]
fn deletion_gives_up_on_a_dead_bmc_but_not_quickly() {
    let mut world = World::provisioned();
    world.machine.unreachable = true;
    world.delete();
    assert_eq!(world.run(4 * MINUTE), Deprovisioning);
    assert_eq!(world.run(15 * MINUTE), Deleting);
    assert!(
        world.events().contains(&"CleaningAbandoned")
            && world.events().contains(&"PowerOffAbandoned")
    );
}

#[test]
fn some_deletions_touch_nothing() {
    let cases: [&dyn Fn(&mut World); 3] = [
        &|world| world.change(|spec| spec.detach = Some(Detach::default())),
        &|world| world.facts.secrets.0.clear(),
        &|world| world.facts.rival = Some("the server belongs to host rack/other".into()),
    ];
    for prepare in cases {
        let mut world = World::provisioned();
        let steps = world.steps;
        prepare(&mut world);
        world.delete();
        assert_eq!((world.run(MINUTE), world.steps), (Deleting, steps));
    }
}

#[test]
fn a_provisioned_host_is_protected_from_a_removed_image_by() {
    let guards: [SpecChange; 5] = [
        &|spec| spec.paused = true,
        &|spec| spec.detach = Some(Detach::default()),
        &|spec| spec.externally_provisioned = true,
        &|spec| spec.unreadable_settings = vec!["annotation x".into()],
        &|spec| spec.bmc.as_mut().unwrap().address = "redfish-virtualmedia://192.0.2.99".into(),
    ];
    for guard in guards {
        let mut world = World::provisioned();
        world.change(|spec| spec.image = None);
        world.change(guard);
        assert!(matches!(world.run(60 * MINUTE), Provisioned | ExternallyProvisioned));
        assert_eq!((world.machine.cleans, world.machine.boots, world.machine.on), (0, 2, true));
    }
}

#[test]
fn a_detached_host_is_let_go_and_taken_back() {
    let mut world = World::provisioned();
    world.change(|spec| spec.detach = Some(Detach { delay_deletion: true, force: false }));
    world.delete();
    assert_eq!(
        (world.run(MINUTE), world.host.status.operational_status()),
        (Provisioned, OperationalStatus::Detached)
    );
    assert!(!world.facts.connected);
    world.change(|spec| spec.detach = None);
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Deleting, 1));
}

#[test]
fn a_detach_stops_work_that_has_not_reached_the_disks_and_lets_a_write_end() {
    let mut booting = World::provisioned().with(|spec| spec.image = None);
    booting.run_until(MINUTE, |world| world.machine.booted.is_some());
    booting.change(|spec| spec.detach = Some(Detach::default()));
    let writes = booting.machine.bmc_writes;
    assert_eq!((booting.run(60 * MINUTE), booting.machine.cleans), (Deprovisioning, 0));
    assert_eq!(booting.machine.bmc_writes, writes);

    let mut writing = World::new().with(|spec| spec.image = image("one"));
    writing.run_until(MINUTE, |world| world.host.work.dirty);
    writing.change(|spec| spec.detach = Some(Detach::default()));
    assert_eq!(writing.run(MINUTE), Provisioned);
    for world in [booting, writing] {
        assert_eq!(world.host.status.operational_status(), OperationalStatus::Detached);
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
fn turning_externally_provisioned_off_erases_nothing_by_itself() {
    let mut world = World::new().with(|spec| spec.externally_provisioned = true);
    world.machine.on = true;
    world.run(MINUTE);
    world.change(|spec| spec.externally_provisioned = false);
    assert_eq!(world.run(60 * MINUTE), ExternallyProvisioned);
    assert!(world.activity().contains("set its image"));

    world.change(|spec| spec.image = image("one"));
    assert_eq!((world.run(60 * MINUTE), &world.host.status.image), (Provisioned, &image("one")));
    assert_eq!(world.machine.bmc_writes, 0);
    world.change(|spec| spec.image = None);
    assert_eq!((world.run(MINUTE), world.machine.cleans), (Available, 1));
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
