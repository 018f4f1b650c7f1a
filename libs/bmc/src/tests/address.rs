use serde_json::json;

use crate::{Address, AddressError, BootMethod, Protocol, RedfishAddress};

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn agrees_with_metal3() {
    let corpus = super::corpus("metal3/bmc-addresses.json");
    let cases = corpus["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let (text, expected) = (case["address"].as_str().unwrap(), &case["expect"]);
        let address = match text.parse::<Address>() {
            Ok(address) => address,
            Err(AddressError::UnknownType(scheme)) => {
                assert_eq!(*expected, json!({"refused": "unknown-type", "type": scheme}), "{text}");
                continue;
            }
            Err(error) => {
                assert!(
                    expected["refused"] == "unparsable" || expected["refused"] == "bad-host",
                    "{text}: {error}"
                );
                continue;
            }
        };
        let boot = match address.boot_method() {
            BootMethod::Ipxe => "ipxe",
            BootMethod::VirtualMedia => "virtual-media",
            BootMethod::UefiHttp => "uefi-http",
        };
        let (key, protocol) = match address.protocol() {
            Protocol::Ipmi { port, privilege } => {
                ("ipmi", json!({"port": port, "privilege": privilege}))
            }
            Protocol::Redfish(at) => {
                ("redfish", json!({"endpoint": at.endpoint, "systemPath": at.system_path}))
            }
        };
        let got = json!({"type": address.scheme(), "boot": boot, "needsMac": address.needs_boot_mac(),
            "host": address.host(), "port": address.port(), key: protocol});
        for (key, value) in got.as_object().unwrap() {
            assert_eq!(*value, expected[key], "{key} of {text}");
        }
    }
}

#[test]
fn refuses_numbers_that_a_resolver_would_read_as_another_address() {
    for host in ["192.0.2.010", "192.0.2.300", "192.0.2", "3221225985"] {
        let refusal = format!("redfish://{host}").parse::<Address>();
        assert_eq!(refusal, Err(AddressError::BadHost(host.into())));
    }
}

#[test]
fn keeps_the_path_and_drops_a_password() {
    let address: Address =
        "Redfish-VirtualMedia+HTTP://root:calvin@[::1]:8000/Systems/1/".parse().unwrap();
    let expected = RedfishAddress {
        endpoint: "http://[::1]:8000".into(),
        system_path: Some("/Systems/1/".into()),
    };
    assert_eq!(*address.protocol(), Protocol::Redfish(expected));
    assert_eq!((address.scheme(), address.host()), ("redfish-virtualmedia+http", "::1"));
    assert!(!format!("{address:?}").contains("calvin"));
}

#[test]
fn names_what_is_wrong() {
    for (text, words) in [
        ("", "neither an IP address nor a DNS name"),
        ("redfish://my_bmc", "\"my_bmc\""),
        ("redfish://root:calvin/1@bmc", "port"),
        ("redfish://bmc:65536", "port"),
        ("redfish://bmc\n", "control character"),
        ("redfish+ftp://bmc", "unknown BMC type \"redfish+ftp\""),
        (&"a.".repeat(2000), "longer than"),
    ] {
        let error = text.parse::<Address>().unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("calvin"), "{text}: {error}");
    }
}
