//! What holds for any manifest and any label selector.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use rackwright_proto::Selector;
use serde_json::{Value, json};

use super::{HOST, object, try_read};
use crate::Manifest;
use crate::kubernetes::{LabelSelector, secret_to_proto};

const KEYS: &[&str] = &["a", "in", "notin", "example.com/a"];
const VALUES: &[&str] = &["", "b", "in", "1.0"];

/// A key, an operator and its values.
type Term = (&'static str, &'static str, Vec<&'static str>);

fn labels() -> impl Strategy<Value = BTreeMap<&'static str, &'static str>> {
    btree_map(select(KEYS), select(VALUES), 0..3)
}

fn terms() -> impl Strategy<Value = Term> {
    prop_oneof![
        (select(KEYS), select(&["In", "NotIn"]), vec(select(VALUES), 1..4)),
        (select(KEYS), select(&["Exists", "DoesNotExist"]), Just(Vec::new())),
    ]
}

fn meets(labels: &BTreeMap<&str, &str>, (key, operator, values): &Term) -> bool {
    match (*operator, labels.get(key)) {
        ("In", Some(value)) => values.contains(value),
        ("NotIn", Some(value)) => !values.contains(value),
        ("Exists", Some(_)) | ("NotIn" | "DoesNotExist", None) => true,
        _ => false,
    }
}

proptest! {
    #[test]
    fn a_selector_means_the_same_as_text_and_back(
        wanted in btree_map(select(KEYS), select(VALUES), 0..2),
        terms in vec(terms(), 0..3),
        nodes in vec(labels(), 16),
    ) {
        let expression = |(key, operator, values): &Term| json!({"key": key, "operator": operator, "values": values});
        let expressions: Value = terms.iter().map(expression).collect();
        let selector: LabelSelector = object(json!({"matchLabels": wanted, "matchExpressions": expressions}));
        let text = selector.to_text("").unwrap();
        prop_assert_eq!(LabelSelector::from_text(&text), selector);
        let parsed: Selector = text.parse().unwrap();
        for labels in nodes {
            let expected = wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
                && terms.iter().all(|term| meets(&labels, term));
            prop_assert_eq!(parsed.matches(|key| labels.get(key).copied()), expected, "{}", text);
        }
    }

    #[test]
    fn a_password_is_read_as_it_was_quoted_however_the_file_was_saved(
        password in r#"([ -~]|[\t\r\né€😀]|yes|0x1|---){0,12}"#,
        as_json: bool,
        line_end in select(&["\n", "\r\n", " \n\n"]),
        encoding in select(&["UTF-8", "UTF-8 with a mark", "UTF-16LE", "UTF-16BE"]),
    ) {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"password": password}});
        let text = match as_json {
            true => format!("{secret:#}"),
            false => format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  password: {}\n", json!(password)),
        };
        let marked = format!("\u{feff}{}", text.replace('\n', line_end));
        let saved: Vec<u8> = match encoding {
            "UTF-16LE" => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "UTF-16BE" => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            "UTF-8" => marked.trim_start_matches('\u{feff}').into(),
            _ => marked.into(),
        };
        let [Manifest::Secret(secret)] = &try_read(saved)?[..] else { panic!("not one Secret") };
        let data = secret_to_proto(secret, Default::default()).data;
        prop_assert_eq!(&data["password"], password.as_bytes());
    }

    #[test]
    fn a_damaged_host_is_read_or_refused_at_one_of_its_lines(
        edits in vec((0..HOST.len(), 0..8_usize, r#"([\[\]{}:,"'|>#!?\n\t -]|&a |\*a|<<: |---|~){0,3}"#), 1..4),
    ) {
        let mut text = HOST.to_owned();
        for (at, length, replacement) in edits {
            text.replace_range(at.min(text.len())..(at + length).min(text.len()), &replacement);
        }
        for error in try_read(&text).err().into_iter().flat_map(|errors| errors.0) {
            let lines = 1..=text.lines().count() + 1;
            prop_assert!(error.line.is_none_or(|line| lines.contains(&line)), "{}", error);
            prop_assert!(!error.to_string().contains('\n'), "{}", error);
        }
    }
}
