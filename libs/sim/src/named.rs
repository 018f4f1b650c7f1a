//! Enums whose values have names on the command line.

/// Declares an enum with `ALL`, `name`, `Display` and `FromStr`.
macro_rules! named_enum {
    ($(#[$meta:meta])* $type:ident as $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $type {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)*
                    _ => Err(crate::Error::UnknownName {
                        what: $what,
                        name: name.to_owned(),
                        known: [$($name),*].join(", "),
                    }),
                }
            }
        }
    };
}

pub(crate) use named_enum;
