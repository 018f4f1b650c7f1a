//! The messages of DHCPv4 (RFC 2131).

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use dhcproto::v4::{DhcpOption, Flags, Message, MessageType, OptionCode};
use dhcproto::{Decodable, Encodable};

use super::wire::Wire;
use super::{Extension, Lease, Protocol};
use crate::init::network::step::{Mac, Route, Step};

/// Some relays drop anything shorter than a BOOTP message.
const SHORTEST_MESSAGE: usize = 300;
const WANTED: [OptionCode; 6] = [
    OptionCode::SubnetMask,
    OptionCode::ClasslessStaticRoute,
    OptionCode::Router,
    OptionCode::DomainNameServer,
    OptionCode::Hostname,
    OptionCode::InterfaceMtu,
];

pub struct Client {
    pub wire: Wire,
    pub link: String,
    pub mac: Mac,
    pub metric: u32,
}

impl Protocol for Client {
    type Server = Ipv4Addr;

    async fn acquire(&self) -> Option<Lease<Ipv4Addr>> {
        let mut message = self.message(MessageType::Discover);
        // Without an address, a UDP socket hears only broadcasts.
        message.set_flags(Flags::default().set_broadcast());
        // A PXE proxy makes offers too, but of no address.
        let is_offer = |it: &Message| {
            it.opts().has_msg_type(MessageType::Offer) && !it.yiaddr().is_unspecified()
        };
        let offer = self.ask(self.wire.servers, &message, is_offer).await?;

        let options = message.opts_mut();
        options.insert(DhcpOption::MessageType(MessageType::Request));
        options.insert(DhcpOption::RequestedIpAddress(offer.yiaddr()));
        options.insert(offer.opts().get(OptionCode::ServerIdentifier)?.clone());
        self.lease(&self.ask(self.wire.servers, &message, is_verdict).await?)
    }

    async fn extend(&self, lease: &Lease<Ipv4Addr>, ask_anyone: bool) -> Extension<Ipv4Addr> {
        let Some((IpAddr::V4(address), _)) = lease.address else { return Extension::Refused };
        let mut message = self.message(MessageType::Request);
        message.set_ciaddr(address);
        let servers = self.wire.servers;
        let to = if ask_anyone { servers } else { (lease.server, servers.port()).into() };
        match self.ask(to, &message, is_verdict).await {
            Some(verdict) => self.lease(&verdict).map_or(Extension::Refused, Extension::Granted),
            None => Extension::Unanswered,
        }
    }
}

fn is_verdict(message: &Message) -> bool {
    matches!(message.opts().msg_type(), Some(MessageType::Ack | MessageType::Nak))
}

impl Client {
    fn message(&self, kind: MessageType) -> Message {
        let mut message = Message::default();
        let options = message.set_chaddr(&self.mac).opts_mut();
        options.insert(DhcpOption::MessageType(kind));
        options.insert(DhcpOption::ParameterRequestList(WANTED.into()));
        message
    }

    async fn ask(
        &self,
        to: SocketAddr,
        question: &Message,
        wanted: fn(&Message) -> bool,
    ) -> Option<Message> {
        let mut bytes = question.to_vec().ok()?;
        bytes.resize(bytes.len().max(SHORTEST_MESSAGE), 0);
        let accept = |bytes: &[u8]| {
            Message::from_bytes(bytes).ok().filter(|it| it.xid() == question.xid() && wanted(it))
        };
        self.wire.ask(to, &bytes, accept).await
    }

    fn lease(&self, verdict: &Message) -> Option<Lease<Ipv4Addr>> {
        if !verdict.opts().has_msg_type(MessageType::Ack) {
            return None;
        }
        let link = || self.link.clone();
        let (mut prefix, mut server, mut seconds) = (32, Ipv4Addr::BROADCAST, u32::MAX);
        let (mut settings, mut classless, mut router) = (Vec::new(), None, None);
        for (_, option) in verdict.opts().iter() {
            match option {
                DhcpOption::SubnetMask(mask) => prefix = mask.to_bits().leading_ones() as u8,
                DhcpOption::ServerIdentifier(identifier) => server = *identifier,
                DhcpOption::AddressLeaseTime(time) => seconds = *time,
                DhcpOption::Router(routers) => router = routers.first().copied(),
                DhcpOption::ClasslessStaticRoute(routes) => classless = Some(routes),
                DhcpOption::DomainNameServer(servers) => {
                    settings
                        .extend(servers.iter().map(|&server| Step::AddNameServer(server.into())));
                }
                DhcpOption::Hostname(name) => {
                    settings.push(Step::SetHostname(name.trim_end_matches('\0').into()));
                }
                // Below this, the kernel would turn IPv6 off.
                DhcpOption::InterfaceMtu(mtu @ 1280..) => {
                    settings.push(Step::SetMtu { link: link(), mtu: (*mtu).into() });
                }
                _ => {}
            }
        }
        // Classless routes replace the router option (RFC 3442).
        let routes: Vec<_> = match classless {
            Some(routes) => {
                routes.iter().map(|(to, via)| (to.network(), to.prefix_len(), *via)).collect()
            }
            None => router.map(|via| (Ipv4Addr::UNSPECIFIED, 0, via)).into_iter().collect(),
        };
        settings.extend(routes.into_iter().map(|(network, prefix, via)| {
            let gateway = (!via.is_unspecified()).then_some(via.into());
            let route = Route { network: network.into(), prefix, gateway, metric: self.metric };
            Step::AddRoute { link: link(), route }
        }));
        let address = Some((verdict.yiaddr().into(), prefix));
        Some(Lease { address, settings, server, lifetime: Duration::from_secs(seconds.into()) })
    }
}
