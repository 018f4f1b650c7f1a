//! JSON and YAML.

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

#[derive(Clone, Copy)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)?,
            Self::Yaml => serde_saphyr::to_string(&Guarded(&serde_json::to_value(value)?))?,
        };
        Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }

    /// For one of several documents in a stream.
    pub fn render_next(self, value: &impl Serialize) -> Result<String> {
        let separator = if matches!(self, Self::Yaml) { "---\n" } else { "" };
        Ok(format!("{separator}{}", self.render(value)?))
    }
}

/// Quotes a MAC such as 52:54:00:12:34:56, which YAML 1.1 readers take for a number in base 60,
/// and text with a tab, which only quotes let us escape.
struct Guarded<'a>(&'a Value);

impl Serialize for Guarded<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let numeric = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        match self.0 {
            Value::String(text) if numeric(text) || text.contains('\t') => {
                DoubleQuoted(text).serialize(out)
            }
            Value::Array(items) => out.collect_seq(items.iter().map(Guarded)),
            Value::Object(fields) => out.collect_map(fields.iter().map(|(k, v)| (k, Guarded(v)))),
            other => other.serialize(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::output::text::printable;

    #[test]
    fn a_mac_of_digits_is_quoted() {
        let yaml = Syntax::Yaml.render(&json!({ "macs": ["52:54:00:12:34:56"] })).unwrap();
        assert_eq!(yaml, "macs:\n- \"52:54:00:12:34:56\"");
    }

    #[test]
    fn awkward_text_is_printable_and_reads_back_the_same() {
        let texts = [
            "a\u{1b}[2J",
            "a\u{9b}b",
            "a\u{7f}",
            "a\tb",
            "a\r\nb\n",
            "a\n\tb\n",
            "a\n\u{1b}b\n\n",
            "no",
            "010",
            "1e3",
            "12:34:56:00:11:22",
            "",
            "two\nlines\n\n",
        ];
        for value in texts.map(|text| json!({ "text": text })) {
            let [json, yaml] = [Syntax::Json, Syntax::Yaml]
                .map(|syntax| printable(&syntax.render(&value).unwrap()) + "\n");
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value, "{yaml}");
        }
    }
}
