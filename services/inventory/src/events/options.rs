//! The settings of the event listener.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use rackwright_mesh::parse_duration;
use tonic::transport::Uri;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Subscribe to every Redfish BMC's events, at a URL that they reach, such as https://192.0.2.1:7712
    #[arg(long, env = "RACKWRIGHT_EVENT_URL", value_name = "URL", value_parser = parse_url)]
    pub event_url: Option<EventUrl>,

    /// Where to listen for those events [default: that URL's port]
    #[arg(long, env = "RACKWRIGHT_EVENT_LISTEN", value_name = "ADDR")]
    pub event_listen: Option<SocketAddr>,

    /// Directory with that listener's tls.crt and tls.key [default: a self-signed certificate]
    #[arg(long, env = "RACKWRIGHT_EVENT_TLS_DIR", value_name = "DIR")]
    pub event_tls_dir: Option<PathBuf>,

    /// How often a BMC is asked whether it still has that subscription
    #[arg(long, env = "RACKWRIGHT_EVENT_CHECK_INTERVAL", value_name = "TIME", default_value = "5m", value_parser = parse_duration)]
    pub event_check_interval: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            event_url: None,
            event_listen: None,
            event_tls_dir: None,
            event_check_interval: Duration::from_mins(5),
        }
    }
}

/// An empty one is off, so that a deployment can always set the variable.
#[derive(Clone, Debug)]
pub struct EventUrl(Option<Uri>);

impl Options {
    pub(super) fn url(&self) -> Option<&Uri> {
        self.event_url.as_ref()?.0.as_ref()
    }

    pub(super) fn listen_address(&self, url: &Uri) -> SocketAddr {
        let ip = match host_of(url).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() => ip,
            Ok(IpAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let port = url.port_u16().unwrap_or(if is_https(url) { 443 } else { 80 });
        self.event_listen.unwrap_or(SocketAddr::new(ip, port))
    }
}

pub(super) fn host_of(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub(super) fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

fn parse_url(text: &str) -> Result<EventUrl, &'static str> {
    if text.is_empty() {
        return Ok(EventUrl(None));
    }
    let url = text.parse::<Uri>().ok().filter(|url| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.path_and_query().is_none_or(|rest| rest == "/")
            && url.port_u16() != Some(0)
            && !host_of(url).parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    });
    url.map(|url| EventUrl(Some(url)))
        .ok_or("it must be https://HOST:PORT or http://HOST:PORT, as BMCs dial it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_tells_where_to_listen() {
        let listens = |text| {
            let options = Options { event_url: Some(parse_url(text)?), ..Options::default() };
            Ok::<_, &str>(options.url().map(|url| options.listen_address(url).to_string()))
        };
        assert_eq!(listens(""), Ok(None));
        assert_eq!(listens("http://127.0.0.1:81/"), Ok(Some("127.0.0.1:81".into())));
        assert_eq!(listens("https://events.test"), Ok(Some("0.0.0.0:443".into())));
        assert_eq!(listens("https://[2001:db8::1]:7712"), Ok(Some("[::]:7712".into())));
        for bad in ["events.test:1", "ftp://a.test", "https://a.test/x", "https://0.0.0.0:1"] {
            assert!(listens(bad).is_err(), "{bad}");
        }
    }
}
