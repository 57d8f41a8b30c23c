//! The thread that runs sign-in's database requests. It has its own connection and its own bounded queue, so saves
//! never wait in a queue behind sign-ins.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Instant;

use roomcast_core::saves::{StoreError, StoreErrorKind};
use roomcast_store::Accounts;
use roomcast_wire::limits::{
    ACCOUNT_ANSWER_TIMEOUT, MAX_ACCOUNT_BATCH, MAX_ACCOUNT_REQUESTS, STORE_RECONNECT_PAUSE,
};
use tokio::sync::oneshot;

use crate::ClientId;
use crate::ops::ServiceError;
use crate::ops::failure::Failure;

/// After adding accounts, the thread rests this many times as long as that took. SQLite has one write lock, and this
/// leaves it free for saves three quarters of the time.
const REST_FACTOR: u32 = 3;

type Answer<T> = oneshot::Sender<Result<T, StoreError>>;

enum Request {
    Run(Box<dyn FnOnce(&mut Accounts) + Send>),
    Add(Addition),
}

struct Addition {
    credential: String,
    client_id: ClientId,
    answer: Answer<ClientId>,
}

/// The thread ends when this is dropped.
pub(super) struct AccountsThread(SyncSender<Request>);

impl AccountsThread {
    /// Runs `open` on a new thread, and waits for it.
    pub(super) fn start(
        open: impl FnOnce() -> Result<Accounts, StoreError> + Send + 'static,
    ) -> Result<Self, ServiceError> {
        let (sender, requests) = mpsc::sync_channel(MAX_ACCOUNT_REQUESTS);
        let (opened_sender, opened) = mpsc::channel();
        thread::Builder::new().name("accounts".into()).spawn(move || match open() {
            Ok(accounts) => {
                let _ = opened_sender.send(Ok(()));
                serve(accounts, &requests);
            }
            Err(error) => drop(opened_sender.send(Err(error))),
        })?;
        opened.recv().map_err(|_| ServiceError::Panicked)?.map_err(ServiceError::Store)?;
        Ok(Self(sender))
    }

    /// Runs `job`, unless its caller has given up by then.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Accounts) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Failure> {
        self.ask(|answer| Request::Run(boxed(job, answer))).await
    }

    /// Like [`run`](Self::run), but waits for space in the queue, and for the answer, as long as that takes.
    pub(super) async fn run_patiently<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Accounts) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (answer, answered) = oneshot::channel();
        let requests = self.0.clone();
        tokio::task::spawn_blocking(move || drop(requests.send(Request::Run(boxed(job, answer)))));
        let has_ended = |_| StoreError::new(StoreErrorKind::Unavailable, "the thread for accounts has ended");
        answered.await.map_err(has_ended)?
    }

    /// Gives the credential to `client_id`, unless it has an id already. Returns the id that it belongs to.
    pub(super) async fn add(&self, credential: String, client_id: ClientId) -> Result<ClientId, Failure> {
        self.ask(|answer| Request::Add(Addition { credential, client_id, answer })).await
    }

    async fn ask<T>(&self, request: impl FnOnce(Answer<T>) -> Request) -> Result<T, Failure> {
        let busy = || Failure::unavailable("busy", "too many sign-ins are waiting; try again");
        let (answer, answered) = oneshot::channel();
        self.0.try_send(request(answer)).map_err(|_| busy())?;
        let answer = tokio::time::timeout(ACCOUNT_ANSWER_TIMEOUT, answered).await;
        answer.ok().and_then(Result::ok).ok_or_else(busy)?.map_err(|error| {
            // The cause may name the database, so the caller does not get it.
            tracing::debug!(%error, "a request for accounts failed");
            Failure::unavailable(
                "store_unavailable",
                "the server cannot use its store of accounts; try again",
            )
        })
    }
}

fn boxed<T: Send + 'static>(
    job: impl FnOnce(&mut Accounts) -> Result<T, StoreError> + Send + 'static,
    answer: Answer<T>,
) -> Box<dyn FnOnce(&mut Accounts) + Send> {
    Box::new(move |accounts| {
        if !answer.is_closed() {
            let _ = answer.send(job(accounts));
        }
    })
}

fn serve(mut accounts: Accounts, requests: &Receiver<Request>) {
    while let Ok(first) = requests.recv() {
        let mut additions = Vec::new();
        for request in std::iter::once(first).chain(requests.try_iter()).take(MAX_ACCOUNT_BATCH) {
            match request {
                Request::Run(job) => job(&mut accounts),
                Request::Add(addition) if addition.answer.is_closed() => {}
                Request::Add(addition) => additions.push(addition),
            }
        }
        if !additions.is_empty() {
            let started = Instant::now();
            add_together(&mut accounts, additions);
            thread::sleep((started.elapsed() * REST_FACTOR).min(STORE_RECONNECT_PAUSE));
        }
    }
}

/// Uses one transaction for all of them (group commit).
fn add_together(accounts: &mut Accounts, additions: Vec<Addition>) {
    let rows: Vec<_> = additions.iter().map(|each| (each.credential.as_str(), each.client_id)).collect();
    let owners = accounts.add(&rows);
    for (index, addition) in additions.into_iter().enumerate() {
        let _ = addition.answer.send(owners.as_ref().map(|owners| owners[index]).map_err(Clone::clone));
    }
}
