//! Conversions between types that differ only in how their fields are held.

use crate::schema::Int;

/// A number that does not fit becomes the nearest that does, which the rules then refuse.
pub(super) fn unsigned(number: Int) -> u32 {
    u32::try_from(number.max(0)).unwrap_or(u32::MAX)
}

pub(super) fn signed(number: impl TryInto<Int>) -> Int {
    number.try_into().unwrap_or(Int::MAX)
}

pub(super) fn each<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

/// `From`, both ways. A field that either type gains and this does not name fails to compile.
macro_rules! mirror {
    (
        $resource:ty, $api:ty, same: [$($same:ident),*]
        $(, numbers: [$($number:ident),*])? $(, list: $list:ident)?
    ) => {
        mirror!(@one $resource, $api, unsigned, [$($same)*] [$($($number)*)?] [$($list)?]);
        mirror!(@one $api, $resource, signed, [$($same)*] [$($($number)*)?] [$($list)?]);
    };
    (
        @one $from:ty, $to:ty, $cast:ident,
        [$($same:ident)*] [$($number:ident)*] [$($list:ident)?]
    ) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                Self {
                    $($same: from.$same,)*
                    $($number: super::mirror::$cast(from.$number),)*
                    $($list: super::mirror::each(from.$list),)?
                }
            }
        }
    };
}

pub(super) use mirror;
