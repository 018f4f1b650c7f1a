//! Whatever is accepted prints as an address that means the same, and leads to the host it names.
#![no_main]

#[path = "../../libs/bmc/src/address.rs"]
mod address;

use address::{Address, Protocol};
use url::{Host, Url};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(address) = text.parse::<Address>() else { return };
    let Protocol::Redfish(at) = address.protocol() else { return };
    let (_, authority) = at.endpoint.split_once("://").unwrap();
    let path = at.system_path.as_deref().unwrap_or_default();
    let printed = format!("{}://{authority}{path}", address.scheme());
    // The slashes may take it over the limit.
    if printed.len() <= 2048 {
        assert_eq!(printed.parse().as_ref(), Ok(&address));
    }
    match Url::parse(&at.endpoint).as_ref().ok().and_then(Url::host) {
        Some(Host::Domain(name)) => assert_eq!(name, address.host().to_lowercase()),
        Some(Host::Ipv4(ip)) => assert_eq!(address.host().parse(), Ok(ip)),
        Some(Host::Ipv6(ip)) => assert_eq!(address.host().parse(), Ok(ip)),
        None => {}
    }
});
