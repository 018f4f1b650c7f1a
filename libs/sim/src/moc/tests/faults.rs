//! What the client makes of refusals and silence, and what the agent has done meanwhile.

use super::*;

#[tokio::test]
async fn a_refusal_arrives_with_its_code_and_only_not_found_means_absent() {
    let (cloud, agent) = cloud_with_network(Options::default()).await;
    let refused_with = async |code| {
        cloud.inject_once(Kind::Group, Operation::Get, Fault::Refuse(code));
        agent.get(group()).await
    };
    for code in [ErrorCode::AlreadyExists, ErrorCode::OutOfMemory, ErrorCode::PathNotFound] {
        let message = format!("simulated fault: {code:?}");
        assert_eq!(refused_with(code).await, Err(Error::Refused { code, message }));
    }
    assert_eq!(refused_with(ErrorCode::NotFound).await, Ok(None));
    assert!(matches!(refused_with(ErrorCode::Timeout).await, Err(Error::Unanswered(_))));
    assert!(agent.get(group()).await.unwrap().is_some());
}

#[tokio::test]
async fn a_lost_request_and_a_lost_reply_look_alike() {
    let (cloud, agent) = empty_cloud(Options::default()).await;
    cloud.inject(Kind::Group, Operation::Post, Fault::LoseRequest);
    for _ in 0..2 {
        assert_eq!(code(agent.post(group()).await), None);
    }
    assert!(cloud.contents().is_empty());

    cloud.clear_faults();
    cloud.inject_once(Kind::Group, Operation::Post, Fault::LoseReply);
    assert_eq!(code(agent.post(group()).await), None);
    assert_eq!(code(agent.post(group()).await), Some(ErrorCode::AlreadyExists));
    let effects: Vec<_> = cloud.calls().iter().map(|call| call.took_effect).collect();
    assert_eq!(effects, [false, false, true, false]);
}

#[tokio::test]
async fn a_timeout_is_unanswered_and_never_absent() {
    let (cloud, _) = empty_cloud(Options { latency: LIMIT, ..Options::default() }).await;
    let hasty = Agent::new(cloud.address(), None, Duration::from_millis(50)).unwrap();
    assert!(matches!(hasty.get(group()).await, Err(Error::Unanswered(_))));
    assert!(matches!(hasty.list::<Group>("basement").await, Err(Error::Unanswered(_))));
    assert!(matches!(hasty.delete(group()).await, Err(Error::Unanswered(_))));
}

#[tokio::test]
async fn a_call_takes_effect_though_its_caller_hangs_up() {
    let latency = Duration::from_millis(500);
    let (cloud, agent) = empty_cloud(Options { latency, ..Options::default() }).await;
    let done = cloud.hold(Kind::Group, Operation::Post, When::After);
    let caller = tokio::spawn(async move { agent.post(group()).await });
    eventually(async || !cloud.calls().is_empty()).await;
    caller.abort();
    done.reached(LIMIT).await.unwrap();
    assert_eq!(cloud.contents().groups.len(), 1);
}

#[tokio::test]
async fn a_held_call_is_released_or_lost_while_others_go_on() {
    let (cloud, agent) = empty_cloud(Options::default()).await;
    for is_released in [false, true] {
        let hold = cloud.hold(Kind::Group, Operation::Post, When::Before);
        let meanwhile = async {
            hold.reached(LIMIT).await.unwrap();
            assert_eq!(agent.get(group()).await, Ok(None));
            if is_released { hold.release() } else { hold.discard() }
        };
        let (reply, ()) = tokio::join!(agent.post(group()), meanwhile);
        assert_eq!((reply.is_ok(), cloud.contents().is_empty()), (is_released, !is_released));
    }
    assert_eq!(cloud.most_at_once(), 2);
}

#[tokio::test]
async fn a_correlation_id_is_sent_if_a_header_can_carry_it() {
    let (cloud, agent) = empty_cloud(Options::default()).await;
    for id in ["order-17", "", "two\nlines"] {
        agent.clone().correlated(id).get(group()).await.unwrap();
    }
    let ids: Vec<_> = cloud.calls().into_iter().map(|call| call.correlation_id).collect();
    assert_eq!(ids, ["order-17", "", ""]);
}
