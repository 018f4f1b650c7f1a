use rackwright_bmc::BootSource;
use rackwright_bmc::Reset::HardRestart;
use rackwright_proto::agent::v1::{ExpectedMachine, task};
use rackwright_proto::image::v1::{NetworkIdentity, Ramdisk};
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::*;

use super::world::*;

fn identity(world: &World) -> Option<NetworkIdentity> {
    world.medium.clone().unwrap().network_identity
}

fn expected(world: &World) -> ExpectedMachine {
    world.machine.last_task.clone().unwrap().expected_machine.unwrap()
}

fn without_boot_mac(address: &str) -> World {
    World::at(address)
        .with(|spec| (spec.boot_mac_address, spec.discover_boot_mac) = (String::new(), true))
}

#[test]
fn every_path_installs_with_one_boot_of_the_agent_and_leaves_nothing_behind() {
    for address in EVERY_PATH {
        let world = World::at(address).installed();
        let machine = &world.machine;
        assert_eq!((machine.boots, machine.writes, machine.on), (2, 1, true), "{address}");
        assert_eq!([&machine.booted, &machine.media, &machine.on_network], [&None; 3], "{address}");
        assert_eq!(identity(&world).is_some(), [IPXE, IPMI].contains(&address), "{address}");
    }
}

#[test]
fn a_live_iso_boots_on_every_path_every_time() {
    for address in EVERY_PATH {
        let mut world = World::at(address).with(|spec| spec.image = live_iso());
        world.machine.forgets_boot = true;
        assert_eq!(world.run(MINUTE), Provisioned, "{address}");
        // As if it had expired at the image service.
        world.machine.on_network = None;
        world.run(15 * MINUTE);
        world.machine.cut_power();
        world.run(2 * MINUTE);
        assert_eq!(world.machine.booted, live_iso().map(|iso| iso.url), "{address}");

        world.change(|spec| spec.image = None);
        assert_eq!(world.run(MINUTE), Available, "{address}");
        assert_eq!([&world.machine.booted, &world.machine.on_network], [&None; 2], "{address}");
    }
}

#[test]
fn a_host_is_known_by_its_boot_mac_or_else_by_what_its_bmc_tells() {
    let by_mac = NetworkIdentity { macs: vec![MAC.into()], system_uuid: String::new() };
    let by_uuid = NetworkIdentity { macs: Vec::new(), system_uuid: UUID.into() };
    let cases = [
        (World::at(IPMI), &by_mac, (MAC, vec![], "")),
        (without_boot_mac(IPXE), &by_mac, ("", vec![MAC.to_owned()], "")),
        (without_boot_mac(IPMI), &by_uuid, ("", vec![], UUID)),
    ];
    for (mut world, name, guards) in cases {
        assert_eq!((world.run(MINUTE), identity(&world).as_ref()), (Available, Some(name)));
        let ExpectedMachine { boot_mac, known_macs, system_uuid } = expected(&world);
        assert_eq!((&*boot_mac, known_macs, &*system_uuid), guards);

        let world = world.installed();
        assert_eq!(identity(&world).as_ref(), Some(&by_mac));
        assert_eq!(expected(&world).known_macs, [MAC]);
    }
}

#[test]
fn a_host_that_cannot_be_named_is_not_booted_until_its_bmc_knows_more() {
    for address in [IPXE, IPMI] {
        let mut world = without_boot_mac(address);
        world.machine.is_nameless = true;
        assert_eq!((world.run(10 * MINUTE), world.machine.bmc_writes), (Inspecting, 0));
        assert!(world.error().contains("set bootMACAddress"), "{}", world.error());
        world.machine.is_nameless = false;
        assert_eq!(world.run(11 * MINUTE), Available);
    }
}

#[test]
fn an_agent_that_came_by_name_must_have_a_mac_that_the_bmc_lists() {
    const ONBOARD: &str = "52:54:00:00:00:99";
    for online_at_first in [false, true] {
        let booting_from_a_card = |onboard_mac| {
            let mut world = World::at(IPXE).with(|spec| spec.online = online_at_first);
            (world.machine.listed_mac, world.machine.onboard_mac) = (Some(ONBOARD), onboard_mac);
            assert_eq!(world.run(MINUTE), Available);
            world.with(|spec| (spec.online, spec.image) = (true, image("one")))
        };
        assert_eq!(booting_from_a_card(Some(ONBOARD)).run(MINUTE), Provisioned);

        let mut world = booting_from_a_card(None);
        assert_eq!((world.run(30 * MINUTE), world.machine.writes), (Registering, 0));
        assert!(world.error().contains("does not list the boot MAC"), "{}", world.error());
        world.retry();
        assert_eq!(world.run(MINUTE), Provisioned);
    }
}

#[test]
fn without_network_boot_the_error_names_the_option() {
    for (address, payload, state) in [
        (IPXE, image("one"), Provisioning),
        (IPXE, live_iso(), Provisioning),
        (IPMI, None, Inspecting),
    ] {
        let mut world = World::at(address).with(|spec| spec.image = payload);
        world.network_boot = false;
        assert_eq!((world.run(MINUTE), world.machine.bmc_writes), (state, 0));
        assert!(world.error().contains("--network-boot"), "{}", world.error());
    }
}

#[test]
fn an_ipmi_override_is_renewed_before_each_power_on() {
    let mut world = World::at(IPMI);
    world.run_until(MINUTE, |world| world.machine.boot.is_some());
    world.facts.now += 10 * MINUTE;
    assert_eq!(world.run(MINUTE), Available);

    let mut world = world.installed();
    world.lose_store();
    world.machine.cut_power();
    world.run_until(2 * MINUTE, |world| world.machine.boot.is_some());
    assert_eq!(world.machine.boot.take().unwrap().0, BootSource::Disk);
    assert!(!world.machine.on);
}

#[test]
fn legacy_bios_reaches_the_bmc_the_medium_and_the_agent() {
    let world = World::at(IPMI).with(|spec| spec.set_boot_mode(BootMode::Legacy)).installed();
    let Some(task::Work::Deploy(deploy)) = world.machine.last_task.clone().unwrap().work else {
        panic!("not a deploy")
    };
    assert!(
        world.machine.legacy && world.medium.as_ref().unwrap().legacy_boot && deploy.legacy_boot
    );

    let mut world = world.with(|spec| spec.set_boot_mode(BootMode::Uefi));
    world.machine.cut_power();
    world.run(2 * MINUTE);
    assert!(world.machine.on && world.machine.legacy, "it boots as it was installed");
}

#[test]
fn a_wrong_boot_mode_can_be_corrected_while_provisioning() {
    let mut world = World::at(UEFI_HTTP)
        .with(|spec| (spec.boot_mode, spec.image) = (BootMode::Legacy.into(), image("one")));
    assert_eq!(world.run(MINUTE), Provisioning);
    assert!(world.error().contains("redfish-uefihttp"), "{}", world.error());
    world.change(|spec| spec.set_boot_mode(BootMode::Uefi));
    assert_eq!((world.run(MINUTE), world.host.status.boot_mode()), (Provisioned, BootMode::Uefi));
}

#[test]
fn secure_boot_is_on_only_for_what_the_user_runs() {
    let cases = [(image("one"), CleaningMode::Metadata), (live_iso(), CleaningMode::Disabled)];
    for (payload, cleaning) in cases {
        let mut world = World::new().with(|spec| {
            (spec.image, spec.cleaning_mode) = (payload, cleaning.into());
            spec.set_boot_mode(BootMode::UefiSecureBoot);
        });
        world.machine.secure_boot = true;
        assert_eq!((world.run(MINUTE), world.machine.booted_securely), (Provisioned, true));
        world.change(|spec| spec.image = None);
        assert_eq!((world.run(MINUTE), world.machine.secure_boot), (Available, false));
    }
}

#[test]
fn a_bmc_that_will_not_change_secure_boot_stops_only_a_host_that_wants_it() {
    let mut world = World::new();
    world.machine.locks_secure_boot = true;
    assert_eq!(world.run(MINUTE), Available);
    assert!(world.events().contains(&"SecureBootKept"));

    world.change(|spec| {
        (spec.boot_mode, spec.image) = (BootMode::UefiSecureBoot.into(), image("one"))
    });
    assert_eq!((world.run(10 * MINUTE), world.error()), (Provisioning, "secure boot is locked"));
    assert_eq!((world.machine.writes, world.machine.boots_since_write), (1, 0));
}

#[test]
fn the_architecture_is_the_specs_or_else_the_machines() {
    let told = World::new().with(|spec| spec.architecture = "aarch64".into());
    let mut found = World::new();
    found.machine.architecture = "aarch64".into();
    for mut world in [told, found] {
        assert_eq!(world.run(MINUTE), Available);
        assert_eq!(world.medium.unwrap().architecture, "aarch64");
    }
}

#[test]
fn the_agent_waits_for_its_builder() {
    let built = |image| move |spec: &mut HostSpec| spec.agent_image = Some(image);
    let mut world = World::new()
        .with(built(AgentImage { pending_reason: "not built yet".into(), ..Default::default() }));
    world.boot_image = false;
    assert_eq!((world.run(10 * MINUTE), world.error()), (Inspecting, ""));
    assert_eq!(world.activity(), "waiting for the agent's image: not built yet");
    world.run(21 * MINUTE);
    assert_eq!(world.error(), "the agent's image is not ready: not built yet");

    world.change(built(AgentImage { error_message: "no space".into(), ..Default::default() }));
    world.run(MINUTE);
    assert_eq!(
        (world.host.status.error_type(), world.machine.bmc_writes),
        (ErrorType::Registration, 0)
    );

    let ramdisk =
        Some(Ramdisk { iso_url: "http://192.0.2.2/agent.iso".into(), ..Default::default() });
    world.change(built(AgentImage { ramdisk: ramdisk.clone(), ..Default::default() }));
    assert_eq!((world.run(MINUTE), world.error()), (Available, ""));
    assert_eq!(identity(&world).unwrap().macs, [MAC], "its agent asks by name");
    assert_eq!(world.medium.unwrap().ramdisk, ramdisk);
}

#[test]
fn a_host_that_may_not_be_powered_off_lives_its_whole_life_on_restarts() {
    let mut world = World::new().with(|spec| spec.disable_power_off = true);
    world.machine.on = true;
    assert_eq!((world.run(MINUTE), &world.machine.booted), (Available, &None));
    let mut world = world.installed();
    world.change(|spec| spec.image = live_iso());
    assert_eq!(world.run(MINUTE), Provisioned);
    assert_eq!(world.machine.booted, live_iso().map(|iso| iso.url));
    world.delete();
    assert_eq!((world.run(MINUTE), world.machine.cleans, world.machine.on), (Deleting, 2, true));
    assert_eq!(world.machine.resets, [HardRestart; 7]);
}

#[test]
fn a_restart_that_was_refused_is_sent_again() {
    let mut world =
        World::new().with(|spec| (spec.disable_power_off, spec.image) = (true, image("one")));
    world.run_until(MINUTE, |world| world.machine.writes == 1);
    world.machine.refuses_resets = true;
    assert_eq!((world.run(MINUTE), world.error()), (Provisioning, "not now"));
    world.machine.refuses_resets = false;
    assert_eq!((world.run(2 * MINUTE), world.machine.boots_since_write), (Provisioned, 1));
}
