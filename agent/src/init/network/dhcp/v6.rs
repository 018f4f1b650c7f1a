//! The messages of DHCPv6 (RFC 8415). Routes are not its job: they come from routers.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use dhcproto::v6::{DhcpOption, DhcpOptions, IAAddr, IANA, Message, MessageType, ORO, OptionCode};
use dhcproto::{Decodable, Encodable};

use super::wire::Wire;
use super::{Extension, Lease, Protocol};
use crate::init::network::step::{Mac, Step};

/// How long settings that came without an address are good for.
const REFRESH: Duration = Duration::from_secs(86_400);

pub struct Client {
    pub wire: Wire,
    pub mac: Mac,
    pub wants_address: bool,
}

impl Protocol for Client {
    type Server = DhcpOption;

    async fn acquire(&self) -> Option<Lease<DhcpOption>> {
        if !self.wants_address {
            return lease(&self.ask(MessageType::InformationRequest, None, None).await?);
        }
        let offer = lease(&self.ask(MessageType::Solicit, None, None).await?)?;
        let reply = self.ask(MessageType::Request, Some(&offer.server), address(&offer)).await?;
        lease(&reply).filter(|lease| lease.address.is_some())
    }

    async fn extend(&self, held: &Lease<DhcpOption>, ask_anyone: bool) -> Extension<DhcpOption> {
        let (kind, server) = match (self.wants_address, ask_anyone) {
            (false, _) => (MessageType::InformationRequest, None),
            (true, false) => (MessageType::Renew, Some(&held.server)),
            (true, true) => (MessageType::Rebind, None),
        };
        let Some(reply) = self.ask(kind, server, address(held)).await else {
            return Extension::Unanswered;
        };
        let lease = lease(&reply).filter(|lease| lease.address.is_some() == self.wants_address);
        lease.map_or(Extension::Refused, Extension::Granted)
    }
}

impl Client {
    async fn ask(
        &self,
        kind: MessageType,
        server: Option<&DhcpOption>,
        address: Option<Ipv6Addr>,
    ) -> Option<Message> {
        let mut question = Message::new(kind);
        let options = question.opts_mut();
        // A DUID made of the Ethernet address, so that servers can reserve by MAC.
        options.insert(DhcpOption::ClientId([&[0, 3, 0, 1][..], &self.mac].concat()));
        options.insert(DhcpOption::ElapsedTime(0));
        options.insert(DhcpOption::ORO(ORO { opts: vec![OptionCode::DomainNameServers] }));
        if let Some(server) = server {
            options.insert(server.clone());
        }
        if self.wants_address {
            let wish =
                |addr| IAAddr { addr, preferred_life: 0, valid_life: 0, opts: DhcpOptions::new() };
            let opts = address.map(wish).map(DhcpOption::IAAddr).into_iter().collect();
            options.insert(DhcpOption::IANA(IANA { id: 1, t1: 0, t2: 0, opts }));
        }
        let wanted = |answer: &Message| match kind {
            MessageType::Solicit => {
                answer.msg_type() == MessageType::Advertise && granted(answer).is_some()
            }
            _ => answer.msg_type() == MessageType::Reply,
        };
        let accept = |bytes: &[u8]| {
            Message::from_bytes(bytes).ok().filter(|it| it.xid() == question.xid() && wanted(it))
        };
        self.wire.ask(self.wire.servers, &question.to_vec().ok()?, accept).await
    }
}

fn address(lease: &Lease<DhcpOption>) -> Option<Ipv6Addr> {
    match lease.address {
        Some((IpAddr::V6(address), _)) => Some(address),
        _ => None,
    }
}

fn granted(answer: &Message) -> Option<&IAAddr> {
    let DhcpOption::IANA(association) = answer.opts().get(OptionCode::IANA)? else { return None };
    association.opts.iter().find_map(|option| match option {
        DhcpOption::IAAddr(address) if address.valid_life > 0 => Some(address),
        _ => None,
    })
}

fn lease(answer: &Message) -> Option<Lease<DhcpOption>> {
    let name_servers = match answer.opts().get(OptionCode::DomainNameServers) {
        Some(DhcpOption::DomainNameServers(servers)) => &servers[..],
        _ => &[],
    };
    let granted = granted(answer);
    Some(Lease {
        address: granted.map(|granted| (granted.addr.into(), 128)),
        settings: name_servers.iter().map(|&server| Step::AddNameServer(server.into())).collect(),
        server: answer.opts().get(OptionCode::ServerId)?.clone(),
        lifetime: granted.map_or(REFRESH, |granted| Duration::from_secs(granted.valid_life.into())),
    })
}
