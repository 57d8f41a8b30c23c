//! Lease renewal: registers the server, renews its leases, takes them again after a failure, and releases them at the
//! end.
//!
//! Every new connection starts by claiming all the server's rooms and logins again. Any that another server has taken
//! meanwhile are closed here, before the connection is used for anything else.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roomcast_wire::limits::{DIRECTORY_LOGIN_RETENTION, DIRECTORY_RENEWAL, DIRECTORY_SETTLING};
use tokio::time::{Instant, sleep, timeout};

use super::scripts::BUSY_PENALTY;
use super::store::{RenewalRequest, Store, StoreError, Subscription};
use super::{Directory, DirectoryError, LocalServer};
use crate::RoomName;
use crate::host::SchemaId;
use crate::ops::listings::ListedRoom;
use crate::ops::lock;
use crate::ops::vacancy::Vacancy;

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// How often a starting server checks whether the store's settling period has ended.
const SETTLING_POLL: Duration = Duration::from_millis(10);

impl Directory {
    /// Registers the server, and spawns a task that keeps it registered until the runtime stops.
    pub(in crate::ops) async fn start(
        self: Arc<Self>,
        local: Arc<impl LocalServer>,
    ) -> Result<(), DirectoryError> {
        let first = self.connect(&*local).await;
        let mut connection = first.map_err(|cause| DirectoryError { url: self.url.to_string(), cause })?;
        let directory = self.clone();
        tokio::spawn(async move { directory.send_posts().await });
        let directory = self.clone();
        tokio::spawn(async move {
            loop {
                let mut error = directory.run_connection(&local, connection).await;
                *lock(&directory.store) = None;
                *lock(&directory.lease_valid_until) = None;
                connection = loop {
                    directory.log_once(&error);
                    sleep(RECONNECT_PAUSE).await;
                    match directory.connect(&*local).await {
                        Ok(connection) => break connection,
                        Err(next) => error = next,
                    }
                };
                lock(&directory.last_error).clear();
                tracing::info!("the directory is back");
            }
        });
        // The first server of a cluster waits too, because an empty store looks like one that has just lost its data.
        let deadline = Instant::now() + 2 * DIRECTORY_SETTLING;
        while !self.has_lease() && Instant::now() < deadline {
            sleep(SETTLING_POLL).await;
        }
        Ok(())
    }

    /// Releases the leases of a server whose rooms have closed and saved, so that they can open elsewhere
    /// immediately. If this fails, the leases expire.
    pub(in crate::ops) async fn leave(&self) {
        self.has_left.store(true, Ordering::Relaxed);
        let Some(store) = lock(&self.store).take() else { return };
        let rooms = lock(&self.room_leases).rooms();
        let _ = tokio::join!(store.release_rooms(&rooms), store.leave(SchemaId::of(&self.schema)));
    }

    async fn connect(&self, local: &impl LocalServer) -> Result<(Store, Subscription), StoreError> {
        let (store, subscription) = Store::connect(&self.url, self.schema.name(), self.id).await?;
        self.renew(local, &store, true).await?;
        *lock(&self.store) = Some(store.clone());
        Ok((store, subscription))
    }

    /// Renews the leases and handles the messages from other servers, until the connection fails.
    async fn run_connection(
        &self,
        local: &Arc<impl LocalServer>,
        (store, subscription): (Store, Subscription),
    ) -> StoreError {
        let renewals = async {
            let mut logins_renewed_at = Instant::now();
            let mut pause = if self.has_lease() { DIRECTORY_RENEWAL } else { Duration::ZERO };
            loop {
                let _ = timeout(pause, self.renew_now.notified()).await;
                lock(&self.pending_requests).retain(|_, answer| !answer.is_closed());
                let with_logins = logins_renewed_at.elapsed() > DIRECTORY_LOGIN_RETENTION / 4;
                pause = match self.renew(&**local, &store, with_logins).await {
                    Ok(Duration::ZERO) => DIRECTORY_RENEWAL,
                    Ok(settling) => settling.min(DIRECTORY_RENEWAL),
                    Err(error) => return error,
                };
                if with_logins {
                    logins_renewed_at = Instant::now();
                }
            }
        };
        tokio::select! {
            error = renewals => error,
            () = self.handle_messages(local, &store, subscription) => StoreError::Closed,
        }
    }

    /// Renews the leases once, and closes what this server has lost. Returns the time left in the store's settling
    /// period.
    async fn renew(
        &self,
        local: &impl LocalServer,
        store: &Store,
        with_logins: bool,
    ) -> Result<Duration, StoreError> {
        // A server whose loop has hung renews nothing, and so loses its rooms.
        let asked = local.loops().ask_all(|server| (server.core().rooms(), server.core().closing_rooms()));
        let (rooms, closing): (Vec<_>, Vec<_>) =
            asked.await.or(Err(StoreError::LoopBusy))?.into_iter().unzip();
        let rooms = rooms.concat();
        let closing = closing.iter().flatten().map(RoomName::to_string);
        let is_open = local.is_open();
        let finished =
            lock(&self.room_leases).update(rooms.iter().map(|room| room.name.clone()).chain(closing));
        // A lease is released before it expires only while the server is closed, because then the room cannot reopen
        // meanwhile.
        if !is_open && !finished.is_empty() {
            store.release_rooms(&finished).await?;
        }
        let sessions = local.loops().sessions();
        let is_busy =
            sessions.active >= sessions.capacity || local.loops().is_overloaded() || local.is_surplus();
        // A join may wait for admission for longer than its claim on the room lasts.
        let mut leased = lock(&self.room_leases).rooms();
        leased.extend(local.rooms_being_joined().iter().map(RoomName::to_string));
        let penalty = if is_busy { BUSY_PENALTY } else { 0 };
        let request = RenewalRequest {
            load: is_open.then(|| sessions.active + rooms.len() + penalty),
            vacancies: if is_open && !is_busy {
                Vacancy::fullest_of_each(Vacancy::among(&rooms, local.records()))
            } else {
                Vec::new()
            },
            rooms: leased,
            logins: with_logins.then(|| local.granted_logins()),
        };
        if self.has_left.load(Ordering::Relaxed) {
            return Ok(Duration::ZERO);
        }
        let sent_at = Instant::now();
        let renewal = store.renew(SchemaId::of(&self.schema), request).await?;
        // Logins are ended first, so that a game learns which players of a lost room it must not save.
        local.end_lost_logins(renewal.lost_logins).await.or(Err(StoreError::LoopBusy))?;
        self.close_lost_rooms(local, &renewal.lost_rooms).await?;
        // If the store restarts at this moment, it assigns nothing during the settling period, which is shorter than
        // a lease.
        *lock(&self.lease_valid_until) = renewal.settling.is_zero().then_some(sent_at + DIRECTORY_SETTLING);
        let listing = ListedRoom::among(&rooms, local.records());
        if self.has_listing.swap(!listing.is_empty(), Ordering::Relaxed) || !listing.is_empty() {
            store.publish_listing(&listing).await?;
        }
        Ok(renewal.settling)
    }

    async fn close_lost_rooms(&self, local: &impl LocalServer, lost: &[String]) -> Result<(), StoreError> {
        let lost: Vec<RoomName> = lost.iter().filter_map(|name| name.parse().ok()).collect();
        if lost.is_empty() {
            return Ok(());
        }
        let closing = local.loops().ask_all(move |server| {
            Vec::from_iter(lost.into_iter().filter(|&room| server.core_mut().close_lost_room(room)))
        });
        for room in closing.await.or(Err(StoreError::LoopBusy))?.concat() {
            tracing::warn!(room = ?room.as_str(), "another server has taken over a room, so its copy here is closed");
            self.rooms_lost.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }
}
