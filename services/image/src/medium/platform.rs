//! The kinds of firmware that a medium can be for.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    /// From its name in the API, where none means x86-64.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|architecture| name.is_empty() || architecture.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Platform {
    Uefi(Architecture),
    Bios,
}

impl Default for Platform {
    fn default() -> Self {
        Self::Uefi(Architecture::X86_64)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Uefi(architecture) => architecture.name(),
            Self::Bios => "legacy BIOS",
        })
    }
}
