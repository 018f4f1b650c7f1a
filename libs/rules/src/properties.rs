//! What holds for any input of the parsers.

use proptest::collection::vec;
use proptest::prelude::*;
use rackwright_proto::chart::v1::ReleaseSpec;
use serde_json::{Value, json};

use crate::sriov::{PfName, VfRange};
use crate::{Amount, check_release, normal_mac, without_credentials};

fn ranges(ids: impl Strategy<Value = u32> + Clone) -> impl Strategy<Value = VfRange> {
    (ids.clone(), ids).prop_map(|(a, b)| VfRange { first: a.min(b), last: a.max(b) })
}

proptest! {
    #[test]
    fn a_printed_vf_range_reads_back(name in "[a-z][a-z0-9._-]{0,14}", range in ranges(0..=u32::MAX)) {
        let item = format!("{name}#{range}");
        prop_assert_eq!(PfName::parse(&item), Ok(PfName { name: &name, range: Some(range) }));
        prop_assert_eq!(PfName::parse(&name), Ok(PfName { name: &name, range: None }));
    }

    /// A bad range that read as none would take the whole NIC.
    #[test]
    fn a_vf_range_is_two_numbers_in_order_or_an_error(
        text in "[0-9]{0,2}[-#x ,]{0,2}[0-9]{0,2}(-[0-9])?|[0-9]{1,11}-[0-9]{1,11}",
    ) {
        let numbers: Vec<_> = text.split('-').map(|it| it.parse::<u64>().ok()).collect();
        let expected = match numbers[..] {
            [Some(first), Some(last)] if first <= last && last < 1 << 32 => Some(Some((first, last))),
            _ => None,
        };
        let range = PfName::parse(&format!("eth0#{text}")).map(|it| it.range).ok();
        prop_assert_eq!(range.map(|it| it.map(|it| (it.first.into(), it.last.into()))), expected);
    }

    #[test]
    fn vf_ranges_overlap_if_they_share_a_function(one in ranges(0..12_u32), other in ranges(0..12_u32)) {
        prop_assert_eq!(one.overlaps(other), (one.first..=one.last).any(|id| other.contains(id)));
    }

    #[test]
    fn a_percentage_allows_at_least_one_node_and_otherwise_no_more_than_it_says(
        percent in 1..=100_usize,
        total in 1..300_usize,
    ) {
        let most = (1..=total).rfind(|count| count * 100 <= percent * total).unwrap_or(1);
        prop_assert_eq!(format!("{percent}%").parse().map(|it: Amount| it.of(total)), Ok(most));
    }

    #[test]
    fn every_spelling_of_a_mac_is_the_same(digits in "[0-9a-fA-F]{12}") {
        let spelled = |width, separator| {
            let groups = (0..12).step_by(width).map(|at| &digits[at..at + width]);
            groups.collect::<Vec<_>>().join(separator)
        };
        for text in [spelled(2, ":"), spelled(2, "-"), spelled(4, "."), format!(" {digits}\r\n")] {
            prop_assert_eq!(normal_mac(&text), Some(spelled(2, ":").to_lowercase()));
            prop_assert_eq!(normal_mac(&text.trim()[1..]), None);
        }
    }

    #[test]
    fn a_repository_is_shown_without_its_password(
        scheme in "((https|oci)://)?",
        password in "[a-z][a-z0-9:@/?#%]{0,6}",
        place in r"example\.com(:8080)?(/[a-z]{1,5}){0,2}",
    ) {
        let shown = without_credentials(&format!("{scheme}me:{password}@{place}?token=a"));
        prop_assert_eq!(shown, scheme + &place);
    }

    #[test]
    fn only_nesting_counts_as_nesting(
        levels in vec((any::<bool>(), r#"[\[\]{}"\\a]{0,4}"#), 60..68),
    ) {
        let nested = levels.iter().fold(Value::Null, |inner, (is_list, text)| match is_list {
            true => json!([text, inner]),
            false => json!({text: inner}),
        });
        let values_json = json!({"before": [{}], "nested": nested}).to_string();
        let found = check_release("a", &ReleaseSpec { values_json, ..Default::default() });
        let is_refused = found.iter().any(|it| it.field == "spec.values_json");
        prop_assert_eq!(is_refused, levels.len() >= 64);
    }
}
