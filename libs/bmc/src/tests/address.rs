use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use url::Url;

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
    for host in
        ["192.0.2.010", "192.0.2.300", "192.0.2", "3221225985", "192.0.2.0x10", "0XC0000201"]
    {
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

fn hosts() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<Ipv4Addr>().prop_map(|ip| ip.to_string()),
        any::<Ipv6Addr>().prop_map(|ip| format!("[{ip}]")),
        r"[a-zA-Z]([a-z0-9-]{0,8}[a-z0-9])?(\.[a-z0-9]{1,8}){0,3}",
    ]
}

proptest! {
    #[test]
    fn a_redfish_address_gives_back_its_parts_but_not_its_login(
        driver in select(&["redfish", "iDRAC-Redfish", "ilo5-virtualmedia", "redfish-uefihttp"]),
        (suffix, transport) in select(&[("", "https"), ("+https", "https"), ("+HTTP", "http")]),
        login in "(root:[a-z:@%!]{0,4}SECRET@)?",
        host in hosts(),
        port in option::of(any::<u16>()),
        path in option::of("/[A-Z][a-z0-9/.:@%+]{0,20}"),
        rest in "([?#][a-z=&/@?#]{0,10})?",
    ) {
        let authority = port.map_or(host.clone(), |port| format!("{host}:{port}"));
        let written = path.as_deref().unwrap_or_default();
        let address: Address = format!("{driver}{suffix}://{login}{authority}{written}{rest}").parse()?;
        let at = RedfishAddress { endpoint: format!("{transport}://{authority}"), system_path: path };
        prop_assert_eq!(address.protocol(), &Protocol::Redfish(at));
        prop_assert_eq!((address.host(), address.port()), (host.trim_matches(['[', ']']), port));
        let shown = format!("{address:?}");
        prop_assert!(!shown.contains("SECRET"));
    }

    #[test]
    fn an_ip_address_and_port_alone_mean_ipmi(ip: IpAddr, port: u16) {
        let bare = SocketAddr::new(ip, port).to_string();
        let address: Address = bare.parse()?;
        prop_assert_eq!(address.host(), ip.to_string());
        prop_assert_eq!(address.protocol(), &Protocol::Ipmi { port, privilege: "ADMINISTRATOR".into() });
        prop_assert_eq!(address, format!("ipmi://{bare}").parse()?);
    }

    /// Rules compare hosts as they are written, so no spelling may lead to another machine.
    #[test]
    fn the_http_client_reads_the_same_host(
        host in r"((0|0[xX]|[1-9])[0-9a-c]{0,2}\.){0,3}(0|0[xX]|[1-9])[0-9a-c]{0,2}",
    ) {
        if let Ok(address) = format!("redfish://{host}").parse::<Address>()
            && let Ok(url) = Url::parse(&format!("https://{host}"))
        {
            prop_assert_eq!(url.host_str(), Some(&*address.host().to_lowercase()));
        }
    }

    #[test]
    fn no_refusal_quotes_a_password(
        scheme in "((redfish|ipmi|ftp)(://|:))?",
        password in r"[a-z0-9:@/?#\[\] é]{0,4}SECRET",
        rest in r"[a-z0-9_:/?#\[\] é]{0,8}",
    ) {
        if let Err(refusal) = format!("{scheme}root:{password}@{rest}").parse::<Address>() {
            prop_assert!(!refusal.to_string().to_uppercase().contains("SECRET"), "{}", refusal);
        }
    }
}
