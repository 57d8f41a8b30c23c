//! Fetches connect tokens on background threads, so that the bots' thread never blocks.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use roomcast_core::ConnectToken;

/// Where the bots get their connect tokens.
pub trait TokenSource: Send + Sync {
    /// Requests a token for a new player in this room, and blocks until it has one. An error is a sentence that says why
    /// no token was issued.
    fn fetch(&self, room: &str) -> Result<ConnectToken, String>;
}

/// The number of requests in flight. A busy server answers a request only when its event loop wakes.
pub const CONNECTIONS: usize = 8;

/// Fetches tokens in the background. Its threads end when it is dropped.
pub(super) struct TokenFetcher {
    /// The queue of each thread. A request is a bot's index and the name of its room.
    queues: Vec<Sender<(usize, String)>>,
    /// The result of each finished request, with the bot's index.
    pub(super) ready: Receiver<(usize, Result<ConnectToken, String>)>,
}

impl TokenFetcher {
    pub(super) fn start(source: &Arc<dyn TokenSource>) -> io::Result<Self> {
        let (results, ready) = mpsc::channel();
        let mut queues = Vec::with_capacity(CONNECTIONS);
        for _ in 0..CONNECTIONS {
            let source = Arc::clone(source);
            let results = results.clone();
            let (queue, requests) = mpsc::channel::<(usize, String)>();
            std::thread::Builder::new().name("tickets".into()).spawn(move || {
                for (bot, room) in requests {
                    if results.send((bot, source.fetch(&room))).is_err() {
                        break;
                    }
                }
            })?;
            queues.push(queue);
        }
        Ok(Self { queues, ready })
    }

    pub(super) fn request(&self, bot: usize, room: String) {
        self.queues[bot % CONNECTIONS].send((bot, room)).expect("the threads live as long as their senders");
    }
}
