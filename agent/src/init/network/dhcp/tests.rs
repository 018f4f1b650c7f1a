//! The clients on loopback sockets, with the test as the server. Their steps are not carried out.

use dhcproto::{Decodable, Encodable, v4 as proto4, v6 as proto6};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::*;
use crate::init::network::step::Route;

const MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];

async fn wire() -> (Wire, UdpSocket) {
    let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    server.connect(socket.local_addr().unwrap()).await.unwrap();
    (Wire { socket, servers: server.local_addr().unwrap() }, server)
}

/// Runs a client until the server's script ends, and returns its first steps.
async fn steps(client: impl Protocol, count: usize, script: impl Future<Output = ()>) -> Vec<Step> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let sender = &sender;
    let apply = |steps| async move { sender.send(steps).unwrap() };
    let observe = async {
        script.await;
        let mut steps = Vec::new();
        while steps.len() < count {
            steps.extend(receiver.recv().await.unwrap());
        }
        steps
    };
    tokio::select! {
        steps = timeout(Duration::from_secs(120), observe) => steps.unwrap(),
        never = maintain(&client, "eth0", apply) => never,
    }
}

/// Skips repeats of earlier questions.
async fn receive<M: Decodable>(server: &UdpSocket, is_next: impl Fn(&M) -> bool) -> M {
    let mut buffer = [0; 1500];
    loop {
        let length = server.recv(&mut buffer).await.unwrap();
        if let Some(message) = Some(M::from_bytes(&buffer[..length]).unwrap()).filter(&is_next) {
            return message;
        }
    }
}

#[tokio::test]
async fn a_v4_lease_is_taken_renewed_and_given_up() {
    use proto4::{DhcpOption, Message, MessageType, OptionCode};
    let (address, router) = (Ipv4Addr::new(192, 0, 2, 5), Ipv4Addr::new(192, 0, 2, 1));
    let (wire, server) = wire().await;
    let answer = async |question: &Message, kind| {
        let mut answer = Message::default();
        let options = answer.set_xid(question.xid()).set_yiaddr(address).opts_mut();
        options.insert(DhcpOption::MessageType(kind));
        options.insert(DhcpOption::ServerIdentifier(Ipv4Addr::LOCALHOST));
        options.insert(DhcpOption::SubnetMask([255, 255, 255, 0].into()));
        options.insert(DhcpOption::Router(vec![router]));
        options.insert(DhcpOption::AddressLeaseTime(4));
        server.send(&answer.to_vec().unwrap()).await.unwrap();
    };
    let script = async {
        let discover = receive(&server, |_: &Message| true).await;
        assert!(discover.flags().broadcast() && discover.chaddr() == MAC);
        server.send(b"noise").await.unwrap();
        answer(&discover, MessageType::Offer).await;
        let request =
            receive(&server, |it: &Message| it.opts().has_msg_type(MessageType::Request)).await;
        let wish = request.opts().get(OptionCode::RequestedIpAddress);
        assert_eq!(wish, Some(&DhcpOption::RequestedIpAddress(address)));
        answer(&request, MessageType::Ack).await;
        let mut last = request.xid();
        for verdict in [MessageType::Ack, MessageType::Nak] {
            let renewal = receive(&server, |it: &Message| it.xid() != last).await;
            assert_eq!(renewal.ciaddr(), address);
            answer(&renewal, verdict).await;
            last = renewal.xid();
        }
    };
    let client = v4::Client { wire, link: "eth0".into(), mac: MAC, metric: 7 };
    let (link, ip) = (|| "eth0".to_owned(), address.into());
    let route = Route {
        network: Ipv4Addr::UNSPECIFIED.into(),
        prefix: 0,
        gateway: Some(router.into()),
        metric: 7,
    };
    let expected = [
        Step::AddAddress { link: link(), ip, prefix: 24 },
        Step::AddRoute { link: link(), route },
        Step::RemoveAddress { link: link(), ip, prefix: 24 },
    ];
    assert_eq!(steps(client, 3, script).await, expected);
}

#[tokio::test]
async fn a_v6_lease_is_taken_and_lapses_if_renewal_goes_unanswered() {
    use proto6::{DhcpOption, DhcpOptions, IAAddr, IANA, Message, MessageType, OptionCode};
    let [addr, name_server] =
        ["2001:db8::5", "2001:db8::2"].map(|ip| ip.parse::<Ipv6Addr>().unwrap());
    let identity = DhcpOption::ServerId(vec![0, 3, 0, 1, 2, 0, 0, 0, 0, 9]);
    let (wire, server) = wire().await;
    let script = async {
        for (asked, answered) in [
            (MessageType::Solicit, MessageType::Advertise),
            (MessageType::Request, MessageType::Reply),
        ] {
            let question = receive(&server, |it: &Message| it.msg_type() == asked).await;
            let mut answer = Message::new_with_id(answered, question.xid());
            let granted =
                IAAddr { addr, preferred_life: 4, valid_life: 4, opts: DhcpOptions::new() };
            let opts = [DhcpOption::IAAddr(granted)].into_iter().collect();
            answer.opts_mut().insert(DhcpOption::IANA(IANA { id: 1, t1: 0, t2: 0, opts }));
            answer.opts_mut().insert(DhcpOption::DomainNameServers(vec![name_server]));
            answer.opts_mut().insert(identity.clone());
            server.send(&answer.to_vec().unwrap()).await.unwrap();
        }
        let renewal = receive(&server, |it: &Message| it.msg_type() == MessageType::Renew).await;
        assert_eq!(renewal.opts().get(OptionCode::ServerId), Some(&identity));
        assert!(renewal.opts().get(OptionCode::IANA).is_some());
    };
    let expected = [
        Step::AddAddress { link: "eth0".into(), ip: addr.into(), prefix: 128 },
        Step::AddNameServer(name_server.into()),
        Step::RemoveAddress { link: "eth0".into(), ip: addr.into(), prefix: 128 },
    ];
    assert_eq!(
        steps(v6::Client { wire, mac: MAC, wants_address: true }, 3, script).await,
        expected
    );
}
