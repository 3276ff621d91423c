use super::*;
use crate::provider::{Failure, Player};

pub fn placement(players: impl IntoIterator<Item = impl ToString>) -> Placement {
    let players = players.into_iter().map(|id| Player { id: id.to_string(), latencies: Vec::new() });
    Placement { id: "match-1".to_owned(), is_retry: false, waited_ms: 0, players: players.collect() }
}

#[tokio::test]
async fn players_share_a_placement_and_each_gets_a_player_session() {
    let (mock, provider) = start("").await;
    let mut wanted = placement(["ada", "bo"]);
    wanted.players[0].latencies = vec![("eu-west-1".to_owned(), 18), ("made-up".to_owned(), 20)];
    assert_eq!(provider.start(&wanted).await.unwrap(), Progress::Pending);
    let request = json!({
        "PlacementId": "match-1",
        "GameSessionQueueName": "relaykit-relayed",
        "MaximumPlayerSessionCount": 60,
        "DesiredPlayerSessions": [{ "PlayerId": "ada" }, { "PlayerId": "bo" }],
        "PlayerLatencies": [{ "PlayerId": "ada", "RegionIdentifier": "eu-west-1", "LatencyInMilliseconds": 18.0 }],
    });
    assert_eq!(mock.calls("StartGameSessionPlacement"), [request]);

    let fulfilled = Progress::Fulfilled {
        session: "arn:aws:gamelift:us-west-2::gamesession/fleet-1/match-1".to_owned(),
        location: Some("eu-west-1".to_owned()),
        player_sessions: ["ada", "bo"].map(|id| (id.to_owned(), format!("psess-{id}"))).into(),
    };
    assert_eq!(provider.poll("match-1").await.unwrap(), fulfilled);
}

#[tokio::test]
async fn every_other_status_has_its_meaning() {
    let (mock, provider) = start("").await;
    provider.start(&placement(["ada"])).await.unwrap();
    for (status, progress) in [
        ("PENDING", Progress::Pending),
        ("CANCELLED", Progress::Failed(Failure::Cancelled)),
        ("TIMED_OUT", Progress::Failed(Failure::TimedOut)),
        ("FAILED", Progress::Failed(Failure::PlacementFailed)),
        ("YET_TO_BE_INVENTED", Progress::Pending),
    ] {
        mock.service().status = status;
        assert_eq!(provider.poll("match-1").await.unwrap(), progress, "{status}");
    }
}

#[tokio::test]
async fn starting_again_finds_the_first_match() {
    let (_mock, provider) = start("").await;
    provider.start(&placement(["ada", "bo"])).await.unwrap();
    let again = provider.start(&placement(["ada"])).await.unwrap();
    assert!(matches!(again, Progress::Fulfilled { player_sessions, .. } if player_sessions.len() == 2));
}

#[tokio::test]
async fn a_refused_start_keeps_its_own_cause() {
    let (mock, provider) = start("").await;
    mock.service().errors = ["UnsupportedRegionException"].into();
    assert!(refused(provider.start(&placement(["ada"])).await).contains("UnsupportedRegion"));
}

#[tokio::test]
async fn a_start_that_may_have_worked_is_not_given_up() {
    let (mock, provider) = start("").await;
    mock.service().errors = ["InvalidRequestException", "UnauthorizedException"].into();
    unavailable(provider.start(&placement(["ada"])).await);
}

#[tokio::test]
async fn a_match_without_the_gateway_needs_allow_direct() {
    for allowed in [false, true] {
        let (mock, provider) = start(&format!("allow_direct = {allowed}")).await;
        mock.service().direct = true;
        provider.start(&placement(["ada"])).await.unwrap();
        match provider.poll("match-1").await {
            polled if allowed => assert!(matches!(polled, Ok(Progress::Fulfilled { .. }))),
            polled => assert!(refused(polled).contains("allow_direct")),
        }
    }
}

#[tokio::test]
async fn stopping_is_safe_at_any_stage() {
    let (mock, provider) = start("").await;
    provider.stop("match-1").await.unwrap();
    provider.start(&placement(["ada"])).await.unwrap();
    provider.stop("match-1").await.unwrap();
    assert!(matches!(provider.poll("match-1").await, Ok(Progress::Fulfilled { .. })));
    mock.service().errors = ["UnauthorizedException"].into();
    unavailable(provider.stop("match-1").await);
}
