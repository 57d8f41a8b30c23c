//! The room directory that servers share in Valkey or Redis.
//!
//! A room belongs to the server that its lease names, and only that server grants its seats. The others ask it
//! over publish and subscribe, so servers need no route to each other and no common key. Nothing here is in the
//! way of a tick: without the store, rooms play on.

mod store;
mod tenure;
mod url;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::store::{Inbox, Report, Store, StoreError};
use self::tenure::Tenure;
pub(crate) use self::url::DirectoryUrl;
use super::failure::Failure;
use super::figures::RoomFigures;
use super::lobby::{Applicant, Lobby, Place};
use super::matching::Vacancy;
use super::{lock, random_id};
use crate::limits::{DIRECTORY_PEER_TIMEOUT, DIRECTORY_RENEWAL};
use crate::room::WorkQueue;
use crate::{ConnectToken, RoomName};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// How often a server that is leaving looks whether its jobs have ended.
const LEAVE_POLL: Duration = Duration::from_millis(10);

/// A store that has come back may have forgotten its leases. The owners get this long to take them again.
const SETTLING: Duration = Duration::from_millis(1500);

/// Drawn for each run, so that a restarted server is not taken for the owner of rooms that it has lost.
pub(super) type ServerId = u64;

pub(super) enum Owner {
    Us,
    Other(ServerId),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the directory at {url}: {cause}; check that Valkey or Redis 6 or later runs there")]
pub(crate) struct DirectoryError {
    url: String,
    cause: StoreError,
}

/// What servers send each other, as JSON. One that cannot be read is ignored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Letter {
    Join { from: ServerId, number: u64, room: String, who: Applicant },
    Answer { number: u64, token: Result<String, Failure> },
}

pub(super) struct Directory {
    url: DirectoryUrl,
    game: &'static str,
    id: ServerId,
    /// While it is up, and from when it may be believed that a room has no owner.
    store: Mutex<Option<(Store, Instant)>>,
    tenure: Mutex<Tenure>,
    /// Rooms that are open here and belong to another server.
    lost: Mutex<HashSet<String>>,
    awaited: Mutex<HashMap<u64, oneshot::Sender<Result<String, Failure>>>>,
    has_news: Notify,
    /// Once it has left, not even a report that was under way may take its leases again.
    has_left: AtomicBool,
}

impl Directory {
    pub(super) fn new(url: &DirectoryUrl, game: &'static str, workers: Arc<[Arc<WorkQueue>]>) -> Self {
        let tenure = Mutex::new(Tenure::new(workers));
        let (store, lost, awaited, has_news, has_left) = Default::default();
        Self { url: url.clone(), game, id: random_id(), store, tenure, lost, awaited, has_news, has_left }
    }

    /// Enrols the server, and keeps it enrolled for as long as the runtime lasts.
    pub(super) async fn start(self: Arc<Self>, lobby: Arc<Lobby>) -> Result<(), DirectoryError> {
        let first = self.connect(&lobby, Duration::ZERO).await;
        let mut link = first.map_err(|cause| DirectoryError { url: self.url.to_string(), cause })?;
        tokio::spawn(async move {
            loop {
                let error = self.attend(&lobby, link).await;
                *lock(&self.store) = None;
                tracing::warn!(%error, "the directory is unreachable; open rooms play on");
                link = loop {
                    sleep(RECONNECT_PAUSE).await;
                    if let Ok(link) = self.connect(&lobby, SETTLING).await {
                        break link;
                    }
                };
                tracing::info!("the directory is back");
            }
        });
        Ok(())
    }

    /// Closes this server's rooms, and gives them up once their jobs have ended, so that they can open elsewhere
    /// at once. Failing that, the leases expire.
    pub(super) async fn leave(&self, lobby: &Lobby) {
        // The loops go on running, empty, so the leases go on being renewed.
        let closing = lobby.loops.ask_all(|server| {
            let rooms = RoomFigures::of(&server.core);
            server.core.shut_down(server.elapsed(), &mut server.socket);
            rooms
        });
        let Ok(closed) = closing.await else { return };
        let mut saved = lock(&self.tenure).update(closed.into_iter().flatten().map(|room| room.name));
        while !lock(&self.tenure).rooms().is_empty() {
            sleep(LEAVE_POLL).await;
            saved.extend(lock(&self.tenure).update([]));
        }
        self.has_left.store(true, Ordering::Relaxed);
        let Some((store, _)) = lock(&self.store).take() else { return };
        let _ = store.leave(&saved).await;
    }

    pub(super) fn note_open(&self, room: RoomName) {
        lock(&self.tenure).opened(room.to_string());
    }

    pub(super) fn is_up(&self) -> bool {
        lock(&self.store).is_some()
    }

    pub(super) fn report_soon(&self) {
        self.has_news.notify_one();
    }

    /// A room without an owner stays here if it is open here, and otherwise goes to the least loaded server.
    pub(super) async fn owner(&self, room: RoomName, is_open_here: bool) -> Result<Owner, Failure> {
        let claim = async {
            let (store, settled_at) = self.store()?;
            if !is_open_here && Instant::now() < settled_at {
                sleep_until(settled_at).await;
            }
            store.claim(room.as_str(), is_open_here).await.map_err(|_| unavailable())
        };
        match claim.await {
            Ok(Some(owner)) if owner != self.id => Ok(Owner::Other(owner)),
            Ok(Some(_)) => Ok(Owner::Us),
            Ok(None) => Err(Failure::unavailable("no_server", "no server takes new rooms; start another")),
            Err(_) if is_open_here && !lock(&self.lost).contains(room.as_str()) => Ok(Owner::Us),
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn ask_for_seat(
        &self,
        owner: ServerId,
        room: RoomName,
        who: &Applicant,
    ) -> Result<ConnectToken, Failure> {
        let (number, (answer, answered)) = (random_id(), oneshot::channel());
        lock(&self.awaited).insert(number, answer);
        let letter = Letter::Join { from: self.id, number, room: room.to_string(), who: who.clone() };
        let is_heard = self.store()?.0.post(owner, &letter).await.map_err(|_| unavailable())?;
        let answer = if is_heard { timeout(DIRECTORY_PEER_TIMEOUT, answered).await.ok() } else { None };
        let token = answer.and_then(Result::ok).transpose()?;
        token
            .and_then(|token| ConnectToken::from_bytes(&BASE64_STANDARD.decode(token).ok()?).ok())
            .ok_or_else(|| {
                Failure::unavailable(
                    "owner_unreachable",
                    "the room's server does not answer; try again in 5 s",
                )
            })
    }

    /// Of the other servers, as they last reported them.
    pub(super) async fn vacancies(&self) -> Result<Vec<Vacancy>, Failure> {
        self.store()?.0.vacancies().await.map_err(|_| unavailable())
    }

    /// The room that was last made for those who name none, or `fresh` if there is none or it is the `full` one.
    pub(super) async fn newest_room(
        &self,
        full: Option<RoomName>,
        fresh: RoomName,
    ) -> Result<RoomName, Failure> {
        let full = full.as_ref().map_or("", RoomName::as_str);
        let name = self.store()?.0.newest_room(full, fresh.as_str()).await.map_err(|_| unavailable())?;
        Ok(name.parse().unwrap_or(fresh))
    }

    fn store(&self) -> Result<(Store, Instant), Failure> {
        lock(&self.store).clone().ok_or_else(unavailable)
    }

    async fn connect(&self, lobby: &Lobby, settling: Duration) -> Result<(Store, Inbox), StoreError> {
        let (store, inbox) = Store::connect(&self.url, self.game, self.id).await?;
        self.report(lobby, &store).await?;
        *lock(&self.store) = Some((store.clone(), Instant::now() + settling));
        Ok((store, inbox))
    }

    /// Renews the leases and reads the letters, until the connection fails.
    async fn attend(self: &Arc<Self>, lobby: &Arc<Lobby>, (store, mut inbox): (Store, Inbox)) -> StoreError {
        let renew = async {
            loop {
                let _ = timeout(DIRECTORY_RENEWAL, self.has_news.notified()).await;
                lock(&self.awaited).retain(|_, answer| !answer.is_closed());
                if let Err(error) = self.report(lobby, &store).await {
                    return error;
                }
            }
        };
        let read = async {
            while let Some(letter) = inbox.next().await {
                match letter {
                    Letter::Join { from, number, room, who } => {
                        let (lobby, store) = (lobby.clone(), store.clone());
                        tokio::spawn(async move {
                            let token = grant(&lobby, &room, &who).await;
                            store.post(from, &Letter::Answer { number, token }).await
                        });
                    }
                    Letter::Answer { number, token } => {
                        let answer = lock(&self.awaited).remove(&number);
                        answer.map(|answer| answer.send(token));
                    }
                }
            }
            StoreError::Closed
        };
        tokio::select! {
            error = renew => error,
            error = read => error,
        }
    }

    async fn report(&self, lobby: &Lobby, store: &Store) -> Result<(), StoreError> {
        // A server whose loop has hung renews nothing, and so loses its rooms.
        let Ok(rooms) = lobby.rooms().await else { return Ok(()) };
        let seats = lobby.loops.seats();
        let (is_open, is_full) = (lobby.check_open().is_ok(), seats.active() >= seats.capacity());
        let saved = lock(&self.tenure).update(rooms.iter().map(|room| room.name.clone()));
        // Only where no room can open again meanwhile is a lease given up before it expires.
        if !is_open && !saved.is_empty() {
            store.leave(&saved).await?;
        }
        let report = Report {
            load: is_open.then(|| seats.active() + rooms.len() + if is_full { Report::FULL } else { 0 }),
            vacancies: if is_open && !is_full { Vacancy::among(&rooms) } else { Vec::new() },
            rooms: lock(&self.tenure).rooms(),
        };
        if self.has_left.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (lost, mut known) = (store.renew(report).await?, lock(&self.lost));
        for room in lost.difference(&known) {
            tracing::warn!(?room, "another server owns a room that is open here; its new players go there");
        }
        *known = lost;
        Ok(())
    }
}

/// The lease is looked at again, since the letter may have waited.
async fn grant(lobby: &Lobby, room: &str, who: &Applicant) -> Result<String, Failure> {
    let room = room.parse().map_err(Failure::bad_request)?;
    let message = "this room's server is shutting down; try again shortly, or join another room";
    lobby.check_open().map_err(|_| Failure::unavailable("draining", message))?;
    let place @ Place::Loop(..) = lobby.locate(room).await? else {
        return Err(Failure::unavailable("owner_unreachable", "the room has just moved; try again"));
    };
    Ok(BASE64_STANDARD.encode(lobby.admit(&place, room, who).await?.to_bytes()))
}

fn unavailable() -> Failure {
    let message = "the room directory is unreachable; try again, or join a room that is open on this server";
    Failure::unavailable("directory_unavailable", message)
}
