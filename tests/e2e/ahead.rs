//! Tests start in the order of their names. The longest has to start early, or it ends alone.

mod rollout {
    #[tokio::test(flavor = "multi_thread")]
    async fn each_of_24_nodes_goes_down_once_as_planned_where_separate_changes_take_four_windows() {
        crate::rollout::together_and_one_after_another().await;
    }
}
