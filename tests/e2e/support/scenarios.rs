//! Many scenarios in one test, since an API server is slow to start.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};

/// Runs every scenario to its end, and then names those that failed.
macro_rules! side_by_side {
    ($($scenario:expr),* $(,)?) => {
        $crate::support::run_all(vec![
            $((stringify!($scenario), futures::FutureExt::boxed_local($scenario))),*
        ]).await
    };
}
pub(crate) use side_by_side;

pub async fn run_all(scenarios: Vec<(&str, LocalBoxFuture<'_, ()>)>) {
    let outcomes = scenarios.into_iter().map(|(name, scenario)| async move {
        AssertUnwindSafe(scenario).catch_unwind().await.err().map(|_| name)
    });
    let failed: Vec<_> = join_all(outcomes).await.into_iter().flatten().collect();
    assert!(failed.is_empty(), "failed: {failed:#?}");
}
