//! Telling from its heading what a column holds.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Field {
    Name,
    Serial,
    Address,
    Username,
    Password,
    Mac,
    Site,
    Row,
    Rack,
    Unit,
}

const BMC_NAMES: &str = "bmc idrac drac ilo ipmi xcc imm cimc irmc redfish oob outofband lightsout";

impl Field {
    /// Its headings in their plain form, the surest group first. A bare "IP" is missing on purpose:
    /// it is often the operating system's, which must not be sent the BMC's password.
    fn headings(self) -> &'static [&'static str] {
        match self {
            Self::Name => &["hostname servername nodename", "name host node server"],
            Self::Serial => &["serial serialnumber serialno sn servicetag systemserial"],
            Self::Address => {
                &["bmcip bmcipv4 bmcaddress bmcurl", "bmc bmchost bmchostname bmcfqdn bmcdnsname"]
            }
            Self::Username => &["bmcuser bmcusername bmclogin", "user username login"],
            Self::Password => &[
                "bmcpassword bmcpass bmcpwd bmcpasswd",
                "bmcdefaultpassword bmcfactorypassword password pass pwd passwd",
                "defaultpassword factorypassword",
            ],
            Self::Mac => &[
                "bootmac pxemac provisioningmac",
                "hostmac nic1mac lom1mac eth0mac eno1mac mac1",
                "mac",
            ],
            Self::Site => &["site datacenter datacentre dc"],
            Self::Row => &["rackrow"],
            Self::Rack => &["rack rackname rackid racknumber rackno", "cabinet"],
            Self::Unit => &["u ru rackunit racku upos uposition rackposition", "position slot"],
        }
    }

    /// Lower is surer.
    fn rank(self, heading: &str) -> Option<usize> {
        self.headings().iter().position(|group| group.split(' ').any(|known| known == heading))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What `--column` says.
#[derive(Clone)]
pub struct Choice {
    field: Field,
    heading: String,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let choice = text.split_once('=').and_then(|(field, heading)| {
            Some(Self { field: Field::from_str(field.trim(), true).ok()?, heading: heading.into() })
        });
        choice.ok_or_else(|| {
            let fields: Vec<_> = Field::value_variants().iter().map(Field::to_string).collect();
            format!("expected FIELD=HEADING, with one of {}", fields.join(", "))
        })
    }
}

/// The place and heading of each field that the sheet has.
pub struct Columns(BTreeMap<Field, (usize, String)>);

impl Columns {
    /// `None` unless these cells are the row of headings.
    pub fn of(cells: &[String], choices: &[Choice]) -> Result<Option<Self>> {
        let places = |field| candidates(field, cells, choices);
        let known = Field::value_variants().iter().filter(|field| !places(**field).is_empty());
        // A single word may be a title, or the heading of a group of columns.
        if places(Field::Address).is_empty() || known.count() < 2 {
            return Ok(None);
        }
        let mut columns = BTreeMap::new();
        for &field in Field::value_variants() {
            let choice = choices.iter().rfind(|choice| choice.field == field);
            match (&places(field)[..], choice) {
                ([], Some(Choice { heading, .. })) if !heading.is_empty() => {
                    bail!("no column has the heading {heading:?}")
                }
                ([], _) => {}
                (&[place], _) => _ = columns.insert(field, (place, cells[place].clone())),
                (&[one, other, ..], _) => bail!(
                    "both {:?} and {:?} could be the {field}; choose with --column {field}=HEADING, \
                     or rename one",
                    cells[one],
                    cells[other]
                ),
            }
        }
        Ok(Some(Self(columns)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Field, usize)> {
        self.0.iter().map(|(field, (place, _))| (*field, *place))
    }
}

impl fmt::Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|(field, (_, heading))| format!("{field} from {heading:?}"));
        f.write_str(&each.collect::<Vec<_>>().join(", "))
    }
}

/// The places of the cells that suit a field best.
fn candidates(field: Field, cells: &[String], choices: &[Choice]) -> Vec<usize> {
    let choice = choices.iter().rfind(|choice| choice.field == field);
    let rank = |cell: &str| match choice {
        Some(Choice { heading, .. }) => {
            (!heading.is_empty() && letters(cell) == letters(heading)).then_some(0)
        }
        None if choices.iter().any(|other| letters(&other.heading) == letters(cell)) => None,
        None => field.rank(&plain(cell)),
    };
    let ranks: Vec<_> = cells.iter().map(|cell| rank(cell)).collect();
    let best = ranks.iter().flatten().min();
    (0..cells.len()).filter(|place| best.is_some() && ranks[*place].as_ref() == best).collect()
}

fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// "iDRAC9 IP Address (static)" and "IP (iLO)" both become "bmcip".
fn plain(heading: &str) -> String {
    let (main, remark) = heading.split_once(['(', '[']).unwrap_or((heading, ""));
    let mut text = letters(main);
    let is_bmc = |text: &str| BMC_NAMES.split(' ').find(|name| text.starts_with(name));
    let mut prefix = is_bmc(&letters(remark)).map(|_| "bmc");
    while let Some(name) = is_bmc(&text) {
        text = text[name.len()..].trim_start_matches(char::is_numeric).into();
        prefix = Some("bmc");
    }
    for (long, short) in [("ipaddress", "ip"), ("ipaddr", "ip"), ("v4address", "v4")] {
        text = text.replace(long, short);
    }
    prefix.unwrap_or_default().to_owned() + &text.replace("macaddress", "mac")
}
