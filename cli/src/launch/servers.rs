//! Where a part finds the services that it calls: a `--NAME-server` for each.

use std::marker::PhantomData;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use rackwright_mesh::{Channel, Role, Security, connect};

use crate::client::Addresses;

/// Gives a part its channel to a service.
pub type Dial<'a> = &'a dyn Fn(Role) -> Result<Channel>;

/// Implemented by the options of each part.
pub trait Caller {
    const CALLS: &[Role];
}

/// Where a service in a process of its own listens, and is looked for, unless an option says otherwise.
pub fn default_address(service: Role) -> SocketAddr {
    let port = match service {
        Role::Inventory | Role::Admin | Role::Viewer | Role::Gateway => 7700,
        Role::Image => 7701,
        Role::Maintenance => 7702,
        Role::Firmware => 7703,
        Role::Network => 7704,
        Role::Chart => 7706,
        Role::Machine => 7707,
        Role::Rollout => 7708,
    };
    (Ipv4Addr::LOCALHOST, port).into()
}

pub struct Servers<C>(Vec<(Role, String)>, PhantomData<C>);

impl<C> Servers<C> {
    pub fn dial(&self, service: Role, security: &Security) -> Result<Channel> {
        let found = self.0.iter().find(|(role, _)| *role == service);
        let (_, address) = found.with_context(|| format!("this part does not call {service}"))?;
        connect(address, service, security)
    }
}

impl<C: Caller> Args for Servers<C> {
    fn augment_args(command: Command) -> Command {
        let argument = |&it| Addresses::argument(it).default_value(default_address(it).to_string());
        command.args(C::CALLS.iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<C: Caller> FromArgMatches for Servers<C> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let address = |&service| {
            let given = matches.get_one::<String>(Addresses::argument(service).get_id().as_str());
            Some((service, given?.clone()))
        };
        Ok(Self(C::CALLS.iter().filter_map(address).collect(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|servers| *self = servers)
    }
}
