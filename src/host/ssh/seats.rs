//! Finds a connection with room for a session. Under `MaxSessions 1`, a host needs one for each.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::sleep;

use super::connection::Connection;
use super::pool::{Pool, Route};
use crate::host::HostError;

/// How long to wait for a seat on a host that takes no further connection, as behind a firewall's rate limit.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Seat {
    pub route: Route,
    pub connection: Arc<Connection>,
    // Dropped before the turn, so that whoever has the next turn finds it free.
    place: OwnedSemaphorePermit,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Seat {
    /// Connections are added one at a time, and a seat that comes free meanwhile is taken instead.
    pub async fn find(pool: &Arc<Pool>, route: &Route) -> Result<Self, HostError> {
        let (mut route, mut connection) = (route.clone(), pool.get(route).await?);
        let turn = connection.turns.clone().acquire_owned().await.ok();
        let mut full = FuturesUnordered::new();
        loop {
            if let Ok(place) = connection.seats.clone().try_acquire_owned() {
                return Ok(Self { route, connection, place, _turn: turn });
            }
            let further = Route { lane: route.lane + 1, ..route.clone() };
            full.push(async move { (connection.seats.clone().acquire_owned().await, route, connection) });
            let another = async {
                let outcome = pool.get(&further).await;
                if outcome.is_err() {
                    sleep(PATIENCE).await;
                }
                outcome
            };
            connection = tokio::select! {
                biased;
                Some((Ok(place), route, connection)) = full.next() => {
                    return Ok(Self { route, connection, place, _turn: turn });
                }
                connection = another => connection?,
            };
            route = further;
        }
    }

    /// For a seat on which no session could be opened. Says whether its connection is of any more use.
    pub fn give_up(self, error: &russh::Error) -> bool {
        matches!(error, russh::Error::ChannelOpenFailure(_)) && self.connection.remove_seat(self.place)
    }
}
