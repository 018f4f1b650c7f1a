use super::*;

fn metadata() -> Vec<u8> {
    file("driver/Chart.yaml", "name: driver\nversion: 1.0.0\n")
}

fn refusal(archive: &[u8]) -> String {
    format!("{:#}", Chart::decode(archive).err().expect("it is refused"))
}

#[test]
fn packing_does_not_change_a_chart() {
    let text = "name: driver\r\nversion: 1.10\r\n";
    let plain = gzip(&[file("a/Chart.yaml", text), file("a/templates/b.yaml", "b")]);
    let odd = gzip(&[
        entry("pax_global_header", EntryType::XGlobalHeader, 0, b""),
        entry("./templates/", EntryType::Directory, 0, b""),
        file("c\\templates\\b.yaml", "b"),
        file("./Chart.yaml", format!("\u{feff}{text}")),
    ]);
    let [plain, odd, other] = [plain, odd, archive("1.10")].map(|it| Chart::decode(&it).unwrap());
    assert_eq!((&*odd.version, &odd.files), ("1.10", &plain.files));
    assert!(odd.digest == plain.digest && other.digest != plain.digest);
}

#[test]
fn bad_entries_are_refused_by_name() {
    let huge = entry("driver/huge", EntryType::Regular, 1 << 32, b"");
    for (bad, cause) in [
        (file("driver/../../a", ""), "\"driver/../../a\" is outside the chart"),
        (file("/etc/a", ""), "outside the chart"),
        (file("driver\\..\\a", ""), "outside the chart"),
        (entry("driver/a", EntryType::Symlink, 0, b""), "\"driver/a\" is a link"),
        (entry("driver/a", EntryType::Link, 0, b""), "is a link"),
        (entry("driver/a", EntryType::Fifo, 0, b""), "not a regular file"),
        (file("driver/Chart.yaml", "{name: a, version: 1, type: library}"), "library chart"),
        (file("driver/Chart.yaml", "name: a"), "has no version"),
        (
            file("driver/charts/a.tgz", gzip(std::slice::from_ref(&huge))),
            "charts/a.tgz: it is over",
        ),
        (
            entry("driver/a", EntryType::Regular, 6 << 20, b""),
            "\"driver/a\" is over Helm's limit of 5 MiB",
        ),
        (huge, "over the limit of 32 MiB"),
        (file("driver/a", "").repeat(10_000), "over the limit of 10,000 files"),
    ] {
        assert_says(refusal(&gzip(&[metadata(), bad])), cause);
    }
}

#[test]
fn subcharts_share_the_limit() {
    let rest = entry("b/rest", EntryType::Regular, (32 << 20) - 1000, b"");
    let inner = file("driver/charts/a/charts/b.tgz", gzip(&[rest]));
    assert_says(refusal(&gzip(&[metadata(), file("driver/a", [0; 1000]), inner])), "32 MiB");
    let nested = (0..10).fold(archive("1"), |inner, _| gzip(&[file("a/charts/a.tgz", inner)]));
    assert_says(refusal(&nested), "8 levels");
}

#[test]
fn what_is_no_chart_says_so() {
    let whole = archive("1.0.0");
    for bytes in [&b"<html>"[..], b"", &whole[..whole.len() - 4]] {
        assert_eq!(refusal(bytes), "it is not a whole gzipped tar archive");
    }
    assert_eq!(refusal(&gzip(&[file("a/values.yaml", "")])), "it has no Chart.yaml");
}
