//! Signs players in, checks their sessions, and follows the bans and session keys that other servers write.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use roomcast_core::saves::{StoreError, StoreErrorKind};
use roomcast_store::{Accounts, Address, Ban};
use roomcast_wire::limits::{
    BAN_POLL_INTERVAL, NEW_ACCOUNTS_PER_ADDRESS_PER_MINUTE, SESSION_KEY_RENEWAL, SESSION_LIFETIME,
    SESSION_REQUEST_RATE, SIGN_IN_RATE, SIGN_INS_PER_ID_PER_MINUTE,
};
use tokio::time::sleep;

use super::accounts_thread::AccountsThread;
use super::bans::{self, Bans, session_expired};
use super::provider::{self, Provider};
use super::sessions::{Sessions, SignedSession};
use super::{AuthOptions, unix_now};
use crate::ops::failure::Failure;
use crate::ops::http::{KeyedLimiter, Source};
use crate::ops::lobby::Lobby;
use crate::ops::loops::Loops;
use crate::ops::{ServiceError, lock, random_id};
use crate::{ClientId, Reason};

/// The most banned ids that one command to a loop looks up, so that a long list does not delay a tick.
const EVICTIONS_PER_COMMAND: usize = 256;

/// The stored form of a device secret, or of a provider's user. It is a hash, so it cannot be used to sign in.
pub(super) struct Credential(String);

impl Credential {
    /// A device secret is long and random, so it needs no salt and no slow hash.
    pub(super) fn of_guest(device_secret: &str) -> Self {
        Self::hash("guest", device_secret)
    }

    /// OpenID identifies a user by these two claims. NUL separates them, because no issuer contains it.
    fn of_user(issuer: &str, subject: &str) -> Self {
        Self::hash("jwt", &format!("{issuer}\0{subject}"))
    }

    fn hash(kind: &str, text: &str) -> Self {
        Self(format!("{kind}:{}", BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))))
    }
}

pub(in crate::ops) struct Auth {
    pub(super) allows_guests: bool,
    pub(super) replica: Arc<Replica>,
    providers: Vec<Provider>,
    accounts: AccountsThread,
    sign_ins_by_address: KeyedLimiter,
    sign_ins_by_id: KeyedLimiter,
    new_accounts: KeyedLimiter,
    requests_by_id: KeyedLimiter,
}

/// This server's copy of the store's bans and session keys. Only the thread for accounts updates it.
pub(super) struct Replica {
    pub(super) sessions: Sessions,
    pub(super) bans: Arc<Bans>,
    revision: AtomicI64,
    /// The ids that have been banned, and may still have a player on this server.
    to_evict: std::sync::Mutex<Vec<ClientId>>,
}

impl Replica {
    fn update(&self, accounts: &mut Accounts) -> Result<(), StoreError> {
        let changes = accounts.changes_since(self.revision.load(Ordering::Relaxed))?;
        self.revision.store(changes.revision, Ordering::Relaxed);
        self.sessions.trust(changes.session_keys, unix_now());
        for (client_id, Ban { why, expires_at, is_deletion }) in changes.bans {
            self.bans.set(client_id, bans::Entry { why, expires_at, is_deletion });
            lock(&self.to_evict).push(client_id);
        }
        Ok(())
    }

    /// Makes the stored key outlive every session that this server issues before the next renewal, or the one after.
    fn renew_key(&self, accounts: &mut Accounts) -> Result<(), StoreError> {
        let now = unix_now();
        let expires_at = now + (SESSION_LIFETIME + 2 * SESSION_KEY_RENEWAL).as_secs() as i64;
        self.bans.forget_expired();
        accounts.put_session_key(&self.sessions.public_key(), expires_at, now)
    }
}

impl Auth {
    /// Opens the store and reads the bans. It must be called in the context of the HTTP thread's runtime.
    pub(in crate::ops) fn start(options: AuthOptions, lobby: &Lobby) -> Result<Arc<Self>, ServiceError> {
        let replica = Arc::new(Replica {
            sessions: Sessions::new(),
            bans: lobby.logins.bans.clone(),
            revision: 0.into(),
            to_evict: Default::default(),
        });
        let schema = lobby.schema;
        let shared = replica.clone();
        let accounts = AccountsThread::start(move || {
            let address = options.store.0.parse::<Address>();
            let address = address.map_err(|cause| StoreError::new(StoreErrorKind::Unavailable, cause))?;
            let mut accounts = Accounts::open(address.clone(), &schema)?;
            shared.renew_key(&mut accounts)?;
            shared.update(&mut accounts)?;
            tracing::info!(store = %address, "players can sign in");
            Ok(accounts)
        })?;
        let auth = Arc::new(Self {
            allows_guests: options.methods.allows_guests,
            replica,
            providers: options.methods.providers.into_iter().map(Provider::start).collect(),
            accounts,
            sign_ins_by_address: KeyedLimiter::new(SIGN_IN_RATE),
            sign_ins_by_id: KeyedLimiter::per_minute(SIGN_INS_PER_ID_PER_MINUTE),
            new_accounts: KeyedLimiter::per_minute(NEW_ACCOUNTS_PER_ADDRESS_PER_MINUTE),
            requests_by_id: KeyedLimiter::new(SESSION_REQUEST_RATE),
        });
        tokio::spawn(auth.clone().follow_store());
        tokio::spawn(auth.clone().evict_banned(lobby.loops.clone()));
        Ok(auth)
    }

    /// Runs `job` on the thread for accounts.
    pub(in crate::ops) async fn with_store<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Accounts) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Failure> {
        self.accounts.run(job).await
    }

    /// Returns the client id of a session, and counts one request of that id.
    pub(in crate::ops) async fn check_session(
        &self,
        text: &str,
        source: Source,
    ) -> Result<ClientId, Failure> {
        let expired = || session_expired("the session has expired or is unknown");
        let session = SignedSession::parse(text, unix_now()).ok_or_else(expired)?;
        let is_trusted = || self.replica.sessions.is_trusted(&session, unix_now());
        if !is_trusted() {
            // The server that issued it may have started since the last poll. But anyone can sign a session with a key
            // of its own, so asking the store counts as a sign-in.
            self.count_attempt(source)?;
            let replica = self.replica.clone();
            self.with_store(move |accounts| replica.update(accounts)).await?;
            is_trusted().then_some(()).ok_or_else(expired)?;
        }
        self.replica.bans.check(session.client_id)?;
        limit(&self.requests_by_id, Some(session.client_id.0.into()), "this player sends too many requests")?;
        Ok(session.client_id)
    }

    /// Counts an attempt to sign in or to link, before anything is spent on it.
    pub(super) fn count_attempt(&self, source: Source) -> Result<(), Failure> {
        limit(&self.sign_ins_by_address, source.limited_address(), "this address signs in too often")
    }

    pub(super) async fn check_token(&self, token: &str) -> Result<Credential, Failure> {
        let (issuer, subject) = provider::verify(&self.providers, token).await?;
        Ok(Credential::of_user(&issuer, &subject))
    }

    /// Returns the id that the credential belongs to. A new credential is given to `link_to`, or to a new id.
    pub(super) async fn owner(
        &self,
        Credential(credential): Credential,
        link_to: Option<ClientId>,
        source: Source,
    ) -> Result<ClientId, Failure> {
        let wanted = credential.clone();
        if let Some(owner) = self.with_store(move |accounts| accounts.find(&wanted)).await? {
            return Ok(owner);
        }
        limit(&self.new_accounts, source.limited_address(), "this address creates too many accounts")?;
        self.accounts.add(credential, link_to.unwrap_or_else(|| ClientId(random_id()))).await
    }

    pub(super) fn issue_session(&self, client_id: ClientId) -> Result<String, Failure> {
        self.replica.bans.check(client_id)?;
        limit(&self.sign_ins_by_id, Some(client_id.0.into()), "this player signs in too often")?;
        Ok(self.replica.sessions.issue(client_id, unix_now()))
    }

    /// Writes a ban. It is in force on this server when this returns.
    pub(super) async fn put_ban(&self, client_id: ClientId, ban: Ban) -> Result<(), Failure> {
        let replica = self.replica.clone();
        self.with_store(move |accounts| {
            replica.update(accounts)?;
            // The sessions of a deleted account must stay ended.
            if replica.bans.get(client_id).is_some_and(|ban| ban.is_deletion) {
                return Ok(());
            }
            accounts.put_ban(client_id, &ban)?;
            replica.update(accounts)
        })
        .await
    }

    async fn follow_store(self: Arc<Self>) {
        // The key expires by the wall clock, which also runs while the machine is suspended.
        let mut renewed = unix_now();
        let mut is_failing = false;
        loop {
            sleep(BAN_POLL_INTERVAL).await;
            let is_renewal_due = unix_now().abs_diff(renewed) >= SESSION_KEY_RENEWAL.as_secs();
            let replica = self.replica.clone();
            let polled = self.accounts.run_patiently(move |accounts| {
                replica.update(accounts)?;
                if is_renewal_due { replica.renew_key(accounts) } else { Ok(()) }
            });
            let polled = polled.await;
            match &polled {
                Ok(()) if is_failing => tracing::info!("the store of accounts works again"),
                Err(error) if !is_failing => tracing::warn!(%error, "cannot use the store of accounts"),
                _ => {}
            }
            is_failing = polled.is_err();
            if is_renewal_due && !is_failing {
                renewed = unix_now();
            }
        }
    }

    /// Disconnects the players whose ids have been banned.
    async fn evict_banned(self: Arc<Self>, loops: Loops) {
        loop {
            sleep(BAN_POLL_INTERVAL / 4).await;
            let mut banned = std::mem::take(&mut *lock(&self.replica.to_evict));
            banned.retain(|&client_id| self.replica.bans.get(client_id).is_some());
            for chunk in banned.chunks(EVICTIONS_PER_COMMAND) {
                let clients = chunk.to_vec();
                let evicted = loops.ask_all(move |server| {
                    for client_id in clients {
                        server.core_mut().evict(client_id, Reason::Kicked);
                    }
                });
                if evicted.await.is_err() {
                    lock(&self.replica.to_evict).extend(chunk);
                }
            }
        }
    }
}

/// Counts one event of `key`. A caller without a key has no limit.
fn limit(limiter: &KeyedLimiter, key: Option<u128>, cause: &str) -> Result<(), Failure> {
    if key.is_none_or(|key| limiter.allows(key)) {
        return Ok(());
    }
    Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", format!("{cause}; slow down")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, every player loses its account.
    #[test]
    fn credentials_keep_their_stored_form() {
        assert_eq!(Credential::of_guest("abc").0, "guest:ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0");
        assert_eq!(Credential::of_user("i", "s").0, "jwt:xCSr10YLETEqvJ4g3Kn6iv71PF25o1BQ7WSxWuE7h6Q");
    }
}
