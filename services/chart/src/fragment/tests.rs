use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;

fn root() -> Value {
    json!({"Values": {
        "kernel": "6.8.0", "empty": "", "count": 10_000_000, "ratio": 0.5, "list": ["a", "b"],
        "map": {"z": 1, "a-b": null}, "quoted": "\", \"x\": \"{{.}}",
    }})
}

fn text(template: &str) -> Result<String> {
    let expanded = expand(&json!({"set": [template]}), &root())?;
    Ok(expanded["set"][0].as_str().unwrap().into())
}

#[test]
fn fragments_expand_as_in_go() {
    for (template, wanted) in [
        ("a }} {b}", "a }} {b}"),
        ("v{{.Values.kernel}}-{{ $.Values.count }}-{{.Values.ratio}}", "v6.8.0-10000000-0.5"),
        ("{{.Values.gone}} {{.Values.gone.deeper}}", "<no value> <no value>"),
        ("{{.Values.list}} {{.Values.map}}", "[a b] map[a-b:<nil> z:1]"),
        ("a \n{{- 1 -}}\t b {{-3}} {{- /* }} */ -}} c{{/**/}}", "a1b -3c"),
        (r#"{{"{{"}}{{`a"}}`}}{{"\"\n"}}{{true}}"#, "{{a\"}}\"\ntrue"),
        ("{{if .Values.empty}}a{{else if .Values.list}}b{{else}}c{{end}}", "b"),
        ("{{with .Values.map}}{{.z}}{{end}}{{with .Values.gone}}a{{ else }}b{{end}}", "1b"),
        ("{{range .Values.list}}{{.}}{{$.Values.map.z}} {{end}}", "a1 b1 "),
        ("{{range .Values.map}}{{.}}{{end}}{{range .x}}{{else}}!{{end}}", "<no value>1!"),
        (r#"{{or .Values.empty "x"}} {{and 1 0 (len 1)}} {{not .x}}"#, "x 0 true"),
        (r#"{{eq .Values.kernel "5" "6.8.0"}} {{ne 1 1}} {{eq .x "a"}}"#, "true false false"),
        (r#"{{index .Values "list" 1}} {{(index .Values "map").z}}"#, "b 1"),
        (r#"{{.Values.list | len | printf "%03d%%"}} {{print 1 2 "a" 3}}"#, "002% 1 2a3"),
        (
            r#"{{printf "%-3s|%q|%.1f|%v|%.1s|%04d" "a" "b" 0.26 true "cd" -5}}"#,
            "a  |\"b\"|0.3|true|c|-005",
        ),
    ] {
        assert_eq!(text(template).unwrap(), wanted, "{template}");
    }
}

#[test]
fn results_stay_text_and_keys_expand() {
    let tree = json!({"k{{.Values.kernel}}": "{{.Values.quoted}}", "n": "{{1}}", "m": 1});
    let wanted = json!({"k6.8.0": "\", \"x\": \"{{.}}", "n": "1", "m": 1});
    assert_eq!(expand(&tree, &root()).unwrap(), wanted);
    let clash = expand(&json!({"1": 1, "{{1}}": 2}), &root()).unwrap_err();
    assert_eq!(clash.to_string(), "{{1}} and another key expand to the same text");
}

#[test]
fn errors_name_the_string_and_the_cause() {
    let ranges = |body| "{{range $.Values.list}}".repeat(30) + body + &"{{end}}".repeat(30);
    for (template, cause) in [
        ("{{.Values.kernel", "not closed"),
        ("{{}}", "a value is missing"),
        ("{{.Values.kernel | quote}}", "quote is not supported"),
        ("{{template \"a\"}}", "template is not supported"),
        ("{{$a := 1}}", "variables"),
        ("{{if 1}}", "if has no end"),
        ("{{end}}", "belongs to no"),
        ("{{.Values.map.a-b}}", "use index"),
        ("{{.Values.kernel.major}}", "a string has no field major"),
        ("{{1 2}}", "only a function"),
        ("{{eq 1 \"1\"}}", "cannot compare a number with a string"),
        ("{{index .Values.list 2}}", "out of range"),
        ("{{not}}", "not cannot take 0 arguments"),
        ("{{printf \"%999999999d\" 1}}", "printf cannot apply"),
        (&format!("{{{{{}", "(".repeat(100_000)), "32 levels"),
        (&"{{if 1}}".repeat(100_000), "32 levels"),
        (&format!("{{{{1{}}}}}", "|not".repeat(100_000)), "32 levels"),
        (&ranges(""), "200,000 steps"),
        (&ranges(&"a".repeat(1000)), "4 MiB"),
        (&ranges(&format!("{{{{if ${}}}}}{{{{end}}}}", ".a".repeat(100_000))), "4 MiB"),
    ] {
        let error = text(template).unwrap_err().to_string();
        assert!(error.contains(" in set[0]: ") && error.contains(cause), "{template:.50}: {error}");
    }
}

/// An expression, and the string that it stands for.
fn expressions() -> impl Strategy<Value = (String, String)> {
    let leaves = prop_oneof![
        r#"[a{}"\\ |)é-]{0,4}"#.prop_map(|text| (json!(text).to_string(), text)),
        r#"[a{}"\\\n]{0,4}"#.prop_map(|text| (format!("`{text}`"), text)),
        select(&["kernel", "empty", "quoted"]).prop_map(|name| {
            (format!("$.Values.{name}"), root()["Values"][name].as_str().unwrap().to_owned())
        }),
    ];
    leaves.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), inner, 0..4).prop_map(|((a, first), (b, second), form)| match form {
            0 => (format!("(print {a} {b})"), first + &second),
            1 => (format!("({b} | printf \"%s-%v\" {a})"), format!("{first}-{second}")),
            2 => (format!("(or {a} {b})"), if first.is_empty() { second } else { first }),
            _ => (format!("( and\n{a}\t{b} )"), if first.is_empty() { first } else { second }),
        })
    })
}

/// A template, and the text that it stands for.
fn templates() -> impl Strategy<Value = (String, String)> {
    let leaves = prop_oneof![
        "[a-z}é.]{0,4}".prop_map(|text| (text.clone(), text)),
        expressions().prop_map(|(source, text)| (format!("{{{{{source}}}}}"), text)),
        Just((" \r\n{{- /* {{end}} */ -}}\t".into(), String::new())),
    ];
    leaves.prop_recursive(4, 16, 2, |inner| {
        let parts = (inner.clone(), inner, expressions(), select(&["", "if", "with", "range"]));
        parts.prop_map(|((a, first), (b, second), (subject, value), word)| {
            let block =
                |subject| format!("{{{{{word} {subject}}}}}{a}{{{{ else }}}}{b}{{{{end}}}}");
            match word {
                "" => (format!("{a}{b}"), first + &second),
                "range" => (block("$.Values.list"), first.repeat(2)),
                _ => (block(&subject), if value.is_empty() { second } else { first }),
            }
        })
    })
}

const PIECES: &str = "{{~}}~}}{{~{{- ~ -}}~{{end}}~{{else}}~if ~with ~range ~else ~(~)~|~ ~ ~.~$~\
    .Values~.list~.map~\"~`~\\~/*~*/~é~-~0~1e999~nil~and ~not ~eq ~len ~index ~print ~printf ~\
    \"%05.2f%é\"~\"%";

proptest! {
    #[test]
    fn a_template_expands_to_what_it_stands_for((template, wanted) in templates()) {
        prop_assert_eq!(text(&template).map_err(|it| it.to_string()), Ok(wanted));
    }

    #[test]
    fn a_value_is_never_read_as_a_template(value in r"(\{\{|\}\}|\.Values\.a|end|%s| ){0,6}") {
        let tree = json!(["{{.Values.a}}", "{{printf `%s` .Values.a}}"]);
        let expanded = expand(&tree, &json!({"Values": {"a": value}})).unwrap();
        prop_assert_eq!(expanded, json!([value, value]));
    }

    #[test]
    fn rubbish_expands_or_is_refused_briefly(
        actions in vec(vec(select(Vec::from_iter(PIECES.split('~'))), 1..9), 16),
    ) {
        for action in actions {
            if let Err(error) = text(&format!("{{{{{}}}}}", action.concat())) {
                let error = error.to_string();
                prop_assert!(error.contains(" in set[0]: ") && error.len() < 300, "{}", error);
            }
        }
    }
}
