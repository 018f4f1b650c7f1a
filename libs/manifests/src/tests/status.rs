use rackwright_proto::Timestamp;
use rackwright_proto::hardware::v1::{Cpu, Disk, Hardware, Nic, Vlan};
use rackwright_proto::inventory::v1::{
    Activity, ErrorType, Health, HostState, HostStatus, OperationalStatus, Step,
};

use crate::kubernetes::Condition;
use crate::metal3::{BareMetalHostStatus, status_from_proto};
use crate::schema::Checked;

fn at(seconds: i64, state: HostState) -> HostStatus {
    let update_time = Some(Timestamp { seconds, nanos: 0 });
    HostStatus { state: state.into(), update_time, ..HostStatus::default() }
}

fn condition<'a>(status: &'a BareMetalHostStatus, type_: &str) -> &'a Condition {
    status.conditions.iter().find(|condition| condition.type_ == type_).unwrap()
}

#[test]
fn conditions_follow_the_state() {
    use HostState::*;
    use OperationalStatus::{Detached, Error, Ok};
    for (state, operational, expected) in [
        (
            Unmanaged,
            Ok,
            "-NotManaged -NotAvailable -NotProvisioned -NotProvisioned -NotProgressing",
        ),
        (
            Registering,
            Error,
            "-RegistrationFailed -NotAvailable -NotProvisioned -Error +Registering",
        ),
        (Available, Ok, "+Manageable +Available -NotProvisioned -NotProvisioned -NotProgressing"),
        (
            Provisioning,
            Ok,
            "+Manageable -NotAvailable -NotProvisioned -NotProvisioned +Provisioning",
        ),
        (Provisioned, Ok, "+Manageable -NotAvailable +Provisioned +Provisioned -NotProgressing"),
        (Provisioned, Detached, "+Manageable -NotAvailable +Provisioned -Detached -Detached"),
    ] {
        let status = HostStatus { operational_status: operational.into(), ..at(1, state) };
        let conditions = status_from_proto(&status, None).conditions;
        let brief = |c: &Condition| {
            format!("{}{}", if c.status.as_str() == "True" { '+' } else { '-' }, c.reason)
        };
        assert_eq!(Vec::from_iter(conditions[..5].iter().map(brief)).join(" "), expected);
    }
}

#[test]
fn only_what_changed_is_rewritten() {
    let start = HostStatus { health: Health::Warning.into(), ..at(10, HostState::Available) };
    let mut first = status_from_proto(&start, None);
    let foreign = Condition { type_: "example.com/Cabled".into(), ..first.conditions[0].clone() };
    first.conditions.insert(0, foreign.clone());
    assert_eq!(status_from_proto(&start, Some(&first)), first);
    assert_eq!(HostStatus::from(&first), start);

    let activity = Activity {
        step: Step::WritingImage.into(),
        message: "writing /dev/sda".into(),
        percent: Some(40),
        ..Activity::default()
    };
    let busy = HostStatus {
        activity: Some(activity),
        error_type: ErrorType::PowerManagement.into(),
        error_message: "no answer".into(),
        ..at(20, HostState::Provisioning)
    };
    let second = status_from_proto(&busy, Some(&first));
    let since =
        |type_| condition(&second, type_).last_transition_time.as_ref().unwrap().0.as_second();
    assert_eq!((since("Provisioned"), since("Progressing")), (10, 20));
    assert_eq!(second.conditions[0], foreign);
    assert_eq!(condition(&second, "Progressing").message, "writing image: writing /dev/sda (40%)");
    assert_eq!(condition(&second, "Ready").message, "no answer");
    assert_eq!(condition(&second, "Manageable").reason, "PowerFailure");
    assert_eq!(condition(&second, "Healthy").reason, "Warning");
}

#[test]
fn no_reading_makes_a_status_invalid() {
    let nic = |mac: &str| Nic {
        mac: mac.into(),
        vlan_id: 4095,
        vlans: vec![Vlan { id: u32::MAX, name: String::new() }],
        ..Nic::default()
    };
    let hardware = Hardware {
        ram_mebibytes: u64::MAX,
        cpu: Some(Cpu { clock_megahertz: f64::NAN, ..Cpu::default() }),
        nics: vec![nic("N/A"), nic("52-54-00-AB-CD-EF")],
        disks: vec![Disk { r#type: 99, size_bytes: u64::MAX, ..Disk::default() }],
        ..Hardware::default()
    };
    let wild = HostStatus {
        hardware: Some(hardware),
        error_type: 99,
        error_message: "€".repeat(40_000),
        observed_generation: -1,
        ..at(i64::MIN, HostState::Inspecting)
    };
    let status = status_from_proto(&wild, None);
    assert_eq!(BareMetalHostStatus::schema().check(&status), []);
    let stored = serde_json::to_string(&status).unwrap();
    assert_eq!(serde_json::from_str::<BareMetalHostStatus>(&stored).unwrap(), status);
    let macs = status.hardware.unwrap().nics.into_iter().map(|nic| nic.mac);
    assert_eq!(Vec::from_iter(macs), ["", "52:54:00:ab:cd:ef"]);
}

#[test]
fn a_warning_shows_in_conditions_and_is_no_error() {
    for (state, shown_in, not_in) in [
        (HostState::Available, "AvailableForProvisioning", "Provisioned"),
        (HostState::Provisioned, "Provisioned", "AvailableForProvisioning"),
    ] {
        let mut host = HostStatus { warnings: vec!["one".into(), "two".into()], ..at(1, state) };
        let status = status_from_proto(&host, None);
        let message = |type_| &*condition(&status, type_).message;
        assert_eq!([shown_in, "Ready", not_in].map(message), ["one; two", "one; two", ""]);
        assert_eq!(condition(&status, shown_in).status.as_str(), "True");
        assert_eq!(status.error_message, "");

        host.error_message = "failed".into();
        assert_eq!(condition(&status_from_proto(&host, None), "Ready").message, "failed; one; two");
    }
}

#[test]
fn servicing_and_its_errors_convert_both_ways() {
    use OperationalStatus::{Error, Servicing};
    for (operational, error, words) in [
        (Servicing, ErrorType::Unspecified, ["servicing", "", "Servicing"]),
        (Error, ErrorType::Servicing, ["error", "servicing error", "Error"]),
        (Error, ErrorType::Preparation, ["error", "preparation error", "Error"]),
    ] {
        let mut host = at(1, HostState::Provisioned);
        (host.operational_status, host.error_type) = (operational.into(), error.into());
        let status = status_from_proto(&host, None);
        let ready = &*condition(&status, "Ready").reason;
        assert_eq!([status.operational_status.as_str(), status.error_type.as_str(), ready], words);
        assert_eq!(HostStatus::from(&status), host);
    }
}
