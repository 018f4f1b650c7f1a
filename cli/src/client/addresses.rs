//! Where each service listens: `--server`, and a `--NAME-server` for each.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use rackwright_mesh::Role;

use super::DEFAULT_SERVER;

pub const HEADING: &str = "Services with an address of their own (default: --server)";
const COMMON: &str = "server";

#[derive(Clone, Default)]
pub struct Addresses {
    common: Option<String>,
    own: Vec<(Role, String)>,
}

impl Addresses {
    pub fn all_at(address: &str) -> Self {
        Self { common: Some(address.into()), own: Vec::new() }
    }

    pub fn of(&self, service: Role) -> &str {
        self.given(service).unwrap_or(DEFAULT_SERVER)
    }

    /// What the user has named, by an option or a variable.
    pub fn given(&self, service: Role) -> Option<&str> {
        self.own(service).or(self.common.as_deref())
    }

    pub fn own(&self, service: Role) -> Option<&str> {
        self.own.iter().find(|(role, _)| *role == service).map(|(_, address)| address.as_str())
    }

    /// The option that the service's address comes from.
    pub fn option(&self, service: Role) -> String {
        self.own(service).map_or_else(|| format!("--{COMMON}"), |_| format!("--{}", name(service)))
    }

    /// Its `--NAME-server`.
    pub fn argument(service: Role) -> Arg {
        option(name(service)).help(format!("The {service} service"))
    }
}

fn option(name: String) -> Arg {
    let variable = format!("RACKWRIGHT_{}", name.replace('-', "_").to_uppercase());
    Arg::new(name.clone()).long(name).env(variable).value_name("ADDR")
}

fn name(service: Role) -> String {
    format!("{service}-{COMMON}")
}

impl Args for Addresses {
    fn augment_args(command: Command) -> Command {
        let common = option(COMMON.into()).default_value(DEFAULT_SERVER);
        let own = Role::SERVICES.map(|it| Self::argument(it).help_heading(HEADING));
        command.arg(common.help("Where the services listen")).args(own)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Addresses {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name: &str, weakest: ValueSource| {
            let counts = matches.value_source(name).is_some_and(|source| source >= weakest);
            matches.get_one::<String>(name).filter(|_| counts).cloned()
        };
        // Whoever types --server must not reach another installation by a forgotten variable.
        let weakest = match matches.value_source(COMMON) {
            Some(ValueSource::CommandLine) => ValueSource::CommandLine,
            _ => ValueSource::EnvVariable,
        };
        let own =
            Role::SERVICES.into_iter().filter_map(|it| Some((it, value(&name(it), weakest)?)));
        Ok(Self { common: value(COMMON, ValueSource::EnvVariable), own: own.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|addresses| *self = addresses)
    }
}
