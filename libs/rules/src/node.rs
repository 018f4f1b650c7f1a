//! How a host names its node.

use rackwright_proto::Selector;

/// Reads "NODE" or "CLUSTER/NODE".
pub fn split_node(text: &str) -> Option<(Option<&str>, &str)> {
    let text = text.trim();
    let (cluster, node) =
        text.split_once('/').map_or((None, text), |(cluster, node)| (Some(cluster), node));
    let is_name = |name: &str| name.len() <= 253 && Selector::is_label(name) && !name.contains('/');
    (is_name(node) && cluster.is_none_or(is_name)).then_some((cluster, node))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_may_be_in_another_cluster() {
        assert_eq!(
            ["n1.example ", "prod/n1"].map(split_node),
            [Some((None, "n1.example")), Some((Some("prod"), "n1"))]
        );
        assert_eq!(["", "prod/", "/n1", "a/b/c", "n 1"].map(split_node), [None; 5]);
    }
}
