//! Takes requests from the queue, and answers them when their transaction is durable.

use std::collections::HashSet;
use std::sync::Arc;

use roomcast_core::saves::{
    Claim, LoadedPlayer, LoadedRoom, SaveKey, StoreError, StoreErrorKind, StoreQueue, StoreRequest,
};
use roomcast_wire::limits::{MAX_STORE_BATCH_BYTES, MAX_STORE_BATCH_REQUESTS};

use crate::batch::{Done, Executor};
use crate::build::Build;
use crate::connection::Connection;
use crate::database::{self, IfMissing};
use crate::{Address, Result, catalogue, context, unavailable};

/// The most failures that are remembered, so that they are not logged again.
const MAX_LOGGED: usize = 1024;

pub(crate) struct Service {
    queue: Arc<StoreQueue>,
    connection: Connection,
    executor: Executor,
    /// Whether the last transaction failed.
    is_failing: bool,
    logged: HashSet<String>,
}

impl Service {
    pub(crate) fn open(queue: Arc<StoreQueue>) -> Result<Self> {
        let address: Address = queue.address.0.parse().map_err(unavailable)?;
        let build = Build::new(&queue.schema, &queue.migrations)?;
        let open = || {
            let mut database = database::connect(&address, build.game, IfMissing::Create)?;
            database.check_integrity()?;
            catalogue::register(&mut *database, &build).map(|_| database)
        };
        let database = open().map_err(context(format_args!("cannot use the store {address}")))?;
        tracing::info!(store = %address, "opened the store");
        let connection = Connection::new(address, build.game, database);
        Ok(Self {
            queue,
            connection,
            executor: Executor::new(build),
            is_failing: false,
            logged: HashSet::new(),
        })
    }

    /// Serves requests until the queue is empty.
    pub(crate) fn drain(&mut self) {
        loop {
            let mut requests = Vec::new();
            let mut bytes = 0;
            while requests.len() < MAX_STORE_BATCH_REQUESTS
                && bytes < MAX_STORE_BATCH_BYTES
                && let Some(request) = self.queue.pop()
            {
                if let StoreRequest::Commit(commit, _) = &request {
                    bytes += commit.entries.len();
                }
                requests.push(request);
            }
            if requests.is_empty() {
                return;
            }
            self.serve(requests);
        }
    }

    fn serve(&mut self, mut requests: Vec<StoreRequest>) {
        match self.connection.transact(|database| self.executor.run(database, &requests)) {
            Ok(outcomes) => {
                if std::mem::take(&mut self.is_failing) {
                    self.logged.clear();
                    tracing::info!(store = %self.connection.address(), "the store works again");
                }
                for error in outcomes.each.iter().filter_map(|it| it.as_ref().err()).chain(&outcomes.left_out)
                {
                    self.log(error);
                }
                for (request, outcome) in requests.into_iter().zip(outcomes.each) {
                    self.answer(request, outcome);
                }
            }
            // Bisection finds the requests that touch a damaged page, so that the others succeed.
            Err(error) if error.kind == StoreErrorKind::Damaged && requests.len() > 1 => {
                let second_half = requests.split_off(requests.len() / 2);
                self.serve(requests);
                self.serve(second_half);
            }
            Err(error) => {
                let error =
                    context(format_args!("the store {} has failed", self.connection.address()))(error);
                // Damage does not go away when another request succeeds.
                self.is_failing |= error.kind != StoreErrorKind::Damaged;
                self.log(&error);
                for request in requests {
                    self.answer(request, Err(error.clone()));
                }
            }
        }
    }

    fn answer(&mut self, request: StoreRequest, outcome: Result<Done>) {
        let claim = |key, token| Claim::new(&self.queue, key, token);
        match (request, outcome) {
            (StoreRequest::LoadPlayer(client, reply), Ok(Done::Player { token, fields })) => {
                reply.send(Ok(LoadedPlayer { claim: claim(SaveKey::Player(client), token), fields }));
            }
            (StoreRequest::LoadRoom(name, reply), Ok(Done::Room { token, entries, players })) => {
                let players =
                    players.into_iter().map(|(id, token)| claim(SaveKey::Player(id), token)).collect();
                reply.send(Ok(LoadedRoom { claim: claim(SaveKey::Room(name), token), entries, players }));
            }
            (StoreRequest::LoadPlayer(_, reply), Err(error)) => reply.send(Err(error)),
            (StoreRequest::LoadRoom(_, reply), Err(error)) => reply.send(Err(error)),
            (StoreRequest::LoadPlayer(..) | StoreRequest::LoadRoom(..), Ok(_)) => {}
            (StoreRequest::Commit(commit, reply), outcome) => reply.send((commit, outcome.map(drop))),
            (StoreRequest::Release { key, token }, _) => self.executor.forget(key, token),
        }
    }

    /// Logs a failure, unless it is the repetition of an earlier one.
    fn log(&mut self, error: &StoreError) {
        if self.logged.len() == MAX_LOGGED {
            self.logged.clear();
        }
        if self.logged.insert(error.message.clone()) {
            match error.kind {
                StoreErrorKind::Fenced => tracing::warn!(reason = error.kind.label(), "{error}"),
                _ => tracing::error!(reason = error.kind.label(), "{error}"),
            }
        }
    }
}
