//! Enum values as custom resources spell them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// An enum of the API whose values have words of their own in custom resources.
pub trait Spelling: Copy + PartialEq + 'static {
    /// In the order of the CRD. Of two words for one value, the first is the one to write.
    const WORDS: &'static [(&'static str, Self)];

    /// The word for this value, such as `externally provisioned`. Empty for "unspecified".
    fn spelling(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }

    fn from_spelling(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(known, _)| *known == word).map(|(_, value)| *value)
    }
}

/// A field that holds a value of `E`, or a word from a newer CRD.
///
/// A plain enum would let one such object make a whole list from the API server unreadable.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(transparent, bound = "")]
pub struct Word<E> {
    text: String,
    #[serde(skip)]
    of: PhantomData<E>,
}

impl<E: Spelling + Default> Word<E> {
    /// The value, which is "unspecified" for an absent field, or `None` for an unknown word.
    pub fn known(&self) -> Option<E> {
        if self.text.is_empty() { Some(E::default()) } else { E::from_spelling(&self.text) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The number of the value in the API, taking an unknown word as unspecified.
    pub(crate) fn number(&self) -> i32
    where
        E: Into<i32>,
    {
        self.known().unwrap_or_default().into()
    }
}

impl<E: Spelling> From<E> for Word<E> {
    fn from(value: E) -> Self {
        Self { text: value.spelling().to_owned(), of: PhantomData }
    }
}

impl<E> fmt::Debug for Word<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

impl<E: Spelling> JsonSchema for Word<E> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<E>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let words: Vec<&str> = E::WORDS.iter().map(|(word, _)| *word).collect();
        json_schema!({ "type": "string", "enum": words })
    }
}

macro_rules! spell {
    ($($type:ident { $($word:literal => $value:ident,)* })*) => {$(
        impl Spelling for $type {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$value)),*];
        }
    )*};
}

pub(crate) use spell;
