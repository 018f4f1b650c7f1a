//! What a check finds, and the rule that it breaks.

use std::fmt;

/// One way in which a resource is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// As the API spells it, such as `spec.boot_mac_address`.
    pub field: String,
    /// What is wrong. Names no field by its spelling, and quotes no URL, which may hold a token.
    pub message: String,
    pub rule: Rule,
}

impl Violation {
    pub(crate) fn new(rule: Rule, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into(), rule }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// The rule behind a [`Violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    NameInvalid,
    NameIsUuid,
    UnknownEnumValue,
    BmcAddressInvalid,
    MacRequired,
    MacInvalid,
    SecureBootUnsupported,
    RaidUnsupported,
    RaidBothKinds,
    RaidLevelInvalid,
    RaidControllerMissing,
    RaidDiskCount,
    RaidLimit,
    HintDeviceName,
    SparedDiskInvalid,
    TrustInvalid,
    ImageUrlInvalid,
    ChecksumRequired,
    SecretCrossNamespace,
    PowerOffDisabled,
    RebootIdInvalid,
    BmcAddressImmutable,
    MacImmutable,
    ExternalNeedsAvailable,
    DestinationInvalid,
    SpecImmutable,
    InvalidValue,
}

#[derive(Default)]
pub(crate) struct Violations(pub Vec<Violation>);

impl Violations {
    pub fn add(&mut self, rule: Rule, field: impl Into<String>, message: impl Into<String>) {
        self.0.push(Violation::new(rule, field, message));
    }

    /// An empty word is one that was left out.
    pub fn check_word(&mut self, field: &str, word: &str, allowed: &[&str]) {
        if !word.is_empty() && !allowed.contains(&word) {
            self.add(Rule::InvalidValue, field, format!("must be one of {}", allowed.join(", ")));
        }
    }

    /// Protobuf lets any number through as an enum, and its getters read a strange one as the default.
    pub fn check_enum<E: TryFrom<i32>>(&mut self, field: &str, number: i32) {
        if E::try_from(number).is_err() {
            self.add(Rule::UnknownEnumValue, field, format!("{number} is not a known value"));
        }
    }
}
