//! Registration and inspection.

use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::*;

use super::world::{IPXE, MAC, MINUTE, World, image};

#[test]
fn without_a_boot_image_or_network_boot_inspection_boots_nothing() {
    let mut no_image = World::new();
    no_image.boot_image = false;
    let mut no_network = World::at(IPXE);
    no_network.network_boot = false;
    for mut world in [no_image, no_network] {
        world.change(|spec| spec.online = false);
        assert_eq!((world.run(MINUTE), world.hostname()), (Available, "from the BMC"));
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
    assert_eq!((world.run(MINUTE), world.hostname()), (Available, "from the BMC"));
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
    assert_eq!((world.run(MINUTE), world.hostname()), (Available, "from the BMC"));
}
