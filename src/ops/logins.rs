//! Ensures that each client id has one login, across all loops and servers.
//!
//! A loop is granted a client's login only when this server holds the directory's claim on that client, and no other
//! loop holds the login. The current holder is told to evict the player, and releases the login when the player's
//! jobs have finished. If several attempts are concurrent, the latest wins.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::auth::Bans;
use super::directory::{Directory, LoginClaim, LoginTimestamp};
use super::failure::Failure;
use super::lock;
use super::loops::Loops;
use crate::host::EntryAnswer;
use crate::{ClientId, Reason};

/// The delay before a loop that did not answer is asked again.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

/// The state of a client whose login a loop of this server holds or has requested.
#[derive(Default)]
struct Claim {
    /// The number of the latest attempt.
    attempt: u64,
    is_acquiring: bool,
    /// The time at which the directory last granted the claim.
    stamp: Option<LoginTimestamp>,
}

/// One session's attempt to log in.
pub(super) struct Attempt {
    client_id: ClientId,
    number: u64,
    /// Whether the directory has recorded this as the client's latest attempt.
    is_announced: bool,
}

pub(super) struct Logins {
    loops: Loops,
    directory: Option<Arc<Directory>>,
    claims: Mutex<HashMap<ClientId, Claim>>,
    attempts: AtomicU64,
    /// It stays empty on a server without sign-in.
    pub(super) bans: Arc<Bans>,
}

impl Logins {
    pub(super) fn new(loops: Loops, directory: Option<Arc<Directory>>) -> Self {
        Self { loops, directory, claims: Mutex::default(), attempts: AtomicU64::new(0), bans: Arc::default() }
    }

    pub(super) fn check_ban(&self, client_id: ClientId) -> Result<(), Failure> {
        self.bans.check(client_id)
    }

    /// Starts an attempt, which supersedes any other for this client. The caller must [finish](Self::finish) it.
    pub(super) fn begin(&self, client_id: ClientId) -> Attempt {
        let number = self.next_number();
        let mut claims = lock(&self.claims);
        let claim = claims.entry(client_id).or_default();
        claim.attempt = number;
        claim.is_acquiring = true;
        Attempt { client_id, number, is_announced: false }
    }

    /// Tries to get the login for the loop `origin`. `None` means that the caller should try again.
    pub(super) async fn try_acquire(&self, attempt: &mut Attempt, origin: usize) -> Option<EntryAnswer> {
        let client_id = attempt.client_id;
        let superseded = Some(EntryAnswer::Refused(Reason::Replaced, String::new()));
        if let Some(directory) = &self.directory
            && self.is_latest(attempt)
        {
            let claimed = directory.claim_login(client_id, !attempt.is_announced).await.ok()?;
            attempt.is_announced = true;
            match claimed {
                LoginClaim::Granted(stamp) => self.record_timestamp(client_id, stamp),
                LoginClaim::Held => return None,
                LoginClaim::Superseded => return superseded,
            }
        }
        if !self.is_latest(attempt) {
            return superseded;
        }
        let others = self.loops.iter().enumerate().filter(|&(index, _)| index != origin);
        let evictions: Vec<_> = others
            .map(|(_, other)| other.ask(move |server| server.core_mut().evict(client_id, Reason::Replaced)))
            .collect();
        let mut is_held = false;
        for eviction in evictions {
            is_held |= eviction.await.unwrap_or(true);
        }
        if !self.is_latest(attempt) {
            return superseded;
        }
        // This comes last, so that a later ban finds the login on its loop, and evicts it there.
        if let Err(ban) = self.check_ban(client_id) {
            return Some(EntryAnswer::Refused(Reason::Kicked, ban.to_string()));
        }
        (!is_held).then_some(EntryAnswer::LoginGranted)
    }

    pub(super) async fn finish(&self, attempt: Attempt) {
        if let Some(claim) = lock(&self.claims).get_mut(&attempt.client_id)
            && claim.attempt == attempt.number
        {
            claim.is_acquiring = false;
        }
        self.release_unused(vec![attempt.client_id]).await;
    }

    /// Releases the claims on those of `clients` whose login no loop holds or has requested.
    pub(super) async fn release_unused(&self, clients: Vec<ClientId>) {
        let idle_attempt = |client_id| {
            lock(&self.claims).get(&client_id).filter(|claim| !claim.is_acquiring).map(|claim| claim.attempt)
        };
        let idle: Vec<_> = clients.into_iter().filter_map(|id| Some((id, idle_attempt(id)?))).collect();
        let held = loop {
            let idle = idle.clone();
            let asked = self.loops.ask_all(move |server| {
                Vec::from_iter(idle.into_iter().map(|(client_id, _)| server.core().has_login(client_id)))
            });
            match asked.await {
                Ok(held) => break held,
                Err(_) => tokio::time::sleep(BUSY_PAUSE).await,
            }
        };
        let mut released = Vec::new();
        for (index, &(client_id, attempt)) in idle.iter().enumerate() {
            if !held.iter().any(|by_loop| by_loop[index])
                && idle_attempt(client_id) == Some(attempt)
                && let Some(Claim { stamp: Some(stamp), .. }) = lock(&self.claims).remove(&client_id)
            {
                released.push((client_id, stamp));
            }
        }
        if let Some(directory) = &self.directory
            && !released.is_empty()
        {
            directory.release_logins(&released).await;
        }
    }

    /// Handles another server's request for the login that the directory granted to this server at `stamp`. That
    /// server repeats the request until it has the login.
    pub(super) async fn evict(&self, client_id: ClientId, stamp: LoginTimestamp) {
        // A request that was sent before the client logged in here again must not end the newer login.
        let is_outdated =
            lock(&self.claims).get(&client_id).map(|claim| claim.is_acquiring || claim.stamp > Some(stamp));
        match (is_outdated, &self.directory) {
            (Some(false), _) => {
                let _ = self
                    .loops
                    .ask_all(move |server| server.core_mut().evict(client_id, Reason::Replaced))
                    .await;
            }
            // The release was lost, or the store ran the claim after this server had timed out on it.
            (None, Some(directory)) => directory.release_logins(&[(client_id, stamp)]).await,
            (Some(true), _) | (None, None) => {}
        }
    }

    /// Returns whether the directory has granted this server the client's login.
    pub(super) fn is_granted(&self, client_id: ClientId) -> bool {
        lock(&self.claims).get(&client_id).is_some_and(|claim| claim.stamp.is_some())
    }

    /// Returns the claims that the directory has granted.
    pub(super) fn granted(&self) -> Vec<(ClientId, LoginTimestamp)> {
        let claims = lock(&self.claims);
        claims.iter().filter_map(|(&client_id, claim)| Some((client_id, claim.stamp?))).collect()
    }

    /// Ends the logins that other servers took while this one had no lease. A claim that is later than the given
    /// timestamp is kept.
    pub(super) async fn end_lost(&self, lost: Vec<(ClientId, LoginTimestamp)>) -> Result<(), Failure> {
        let mut clients = Vec::new();
        for (client_id, stamp) in lost {
            if let Some(claim) = lock(&self.claims)
                .get_mut(&client_id)
                .filter(|claim| claim.stamp.is_some_and(|ours| ours <= stamp))
            {
                // An attempt in progress depends on the claim, so it is superseded.
                claim.attempt = self.next_number();
                claim.is_acquiring = false;
                clients.push(client_id);
            }
        }
        if clients.is_empty() {
            return Ok(());
        }
        tracing::warn!(players = clients.len(), "players logged in elsewhere while this server had no lease");
        let evicted = clients.clone();
        let evictions = self.loops.ask_all(move |server| {
            for client_id in evicted {
                server.core_mut().evict(client_id, Reason::LoginMoved);
            }
        });
        evictions.await?;
        self.release_unused(clients).await;
        Ok(())
    }

    fn is_latest(&self, attempt: &Attempt) -> bool {
        lock(&self.claims).get(&attempt.client_id).is_some_and(|claim| claim.attempt == attempt.number)
    }

    fn record_timestamp(&self, client_id: ClientId, stamp: LoginTimestamp) {
        if let Some(claim) = lock(&self.claims).get_mut(&client_id) {
            claim.stamp = claim.stamp.max(Some(stamp));
        }
    }

    fn next_number(&self) -> u64 {
        self.attempts.fetch_add(1, Ordering::Relaxed)
    }
}
