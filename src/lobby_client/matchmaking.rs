//! Parties and matchmaking queues.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::account::parse_id;
use super::http::{Request, parse};
use super::{JoinGrant, LobbyClient};
use crate::cli::FetchError;
use crate::{ClientId, Rng, RoomOptions};

/// A server ends each long poll after about 45 s.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(60);

// The delays double, with jitter. These attempts take about a minute in total.
const MAX_FAILURES: u32 = 20;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(4);

/// Players whom a queue puts in the same match.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartyInfo {
    /// The code with which a friend joins the party.
    pub code: String,
    /// The leader.
    pub leader: ClientId,
    /// All the members, including the leader.
    pub members: Vec<ClientId>,
}

impl LobbyClient {
    /// Creates a party that this player leads. Friends join it with its [`code`](PartyInfo::code).
    pub fn create_party(&self) -> Result<PartyInfo, FetchError> {
        self.request_party(&Request::new(Method::POST, "/v1/party").body(json!({})))
    }

    /// Joins the party that has this code.
    pub fn join_party(&self, code: &str) -> Result<PartyInfo, FetchError> {
        self.request_party(&Request::new(Method::POST, "/v1/party/join").body(json!({ "code": code })))
    }

    /// Returns this player's party as it is now.
    pub fn party(&self) -> Result<PartyInfo, FetchError> {
        self.request_party(&Request::new(Method::GET, "/v1/party"))
    }

    /// Leaves this player's party.
    pub fn leave_party(&self) -> Result<(), FetchError> {
        self.account.send(&Request::new(Method::DELETE, "/v1/party")).map(drop)
    }

    /// Waits in a matchmaking queue, and gets a place in the match. Each member of a party calls this. If the server is lost or
    /// busy, it tries again for about a minute, and keeps the same ticket.
    ///
    /// # Errors
    /// The [code](FetchError::code) is `ticket_expired` if no match was found in time, and `cancelled` after
    /// [`cancel_queue`](Self::cancel_queue) by any member.
    pub fn queue(&self, queue: &str, options: Option<&RoomOptions>) -> Result<JoinGrant, FetchError> {
        let body = self.with_schema_and_options(json!({ "queue": queue }), options)?;
        let request = Request::new(Method::POST, "/v1/queue").body(body).timeout(LONG_POLL_TIMEOUT);
        let mut jitter = Rng::new(self.client_id().0);
        let mut failures = 0;
        let cancellations = self.cancellations.load(Relaxed);
        // A request after a cancellation would make a new ticket.
        while self.cancellations.load(Relaxed) == cancellations {
            match self.account.send(&request) {
                Ok(answer) if answer["status"] == "waiting" => failures = 0,
                Err(error) if error.is_temporary() && failures < MAX_FAILURES => {
                    let limit = MAX_DELAY.min(FIRST_DELAY * 2u32.pow(failures));
                    std::thread::sleep(limit / 2 + limit / 2 * u32::from(jitter.bits() as u8) / 256);
                    failures += 1;
                }
                result => return JoinGrant::read(&result?),
            }
        }
        Err(FetchError::Refused {
            status: 409,
            code: "cancelled".into(),
            message: "the ticket was cancelled".into(),
        })
    }

    /// Cancels this player's ticket. Call it from another thread, while [`queue`](Self::queue) waits.
    pub fn cancel_queue(&self) -> Result<(), FetchError> {
        self.cancellations.fetch_add(1, Relaxed);
        self.account.send(&Request::new(Method::DELETE, "/v1/queue")).map(drop)
    }

    fn request_party(&self, request: &Request) -> Result<PartyInfo, FetchError> {
        #[derive(Deserialize)]
        struct JsonParty {
            code: String,
            leader: String,
            members: Vec<String>,
        }
        let JsonParty { code, leader, members } = parse(&self.account.send(request)?)?;
        let members = members.iter().map(|id| parse_id(id)).collect::<Result<_, _>>()?;
        Ok(PartyInfo { code, leader: parse_id(&leader)?, members })
    }
}
