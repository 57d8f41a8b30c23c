//! The thread that takes filled pages to the disk, and gives them back to their pool.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::shelf::{Shelf, create_private};
use crate::limits::RECORD_SPARE_BLOCKS;
use crate::room::Spool;

/// It looks for pages this often, which spares the loops a system call to wake it.
const POLL: Duration = Duration::from_millis(25);

#[derive(Debug, Clone)]
pub(crate) struct RecordOptions {
    pub(crate) folder: PathBuf,
    pub(crate) max_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot record to {folder:?}: {cause}; give --record a folder that this user may write to")]
pub(crate) struct RecordError {
    folder: PathBuf,
    cause: io::Error,
}

/// Dropping it waits until every page that has been handed over is written.
pub(crate) struct Recorder {
    pub(crate) spool: Arc<Spool>,
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Recorder {
    /// `rooms` is the most that are open at once.
    pub(crate) fn start(options: &RecordOptions, rooms: usize) -> Result<Self, RecordError> {
        let error = |cause| RecordError { folder: options.folder.clone(), cause };
        let mut shelf = Shelf::open(&options.folder, options.max_bytes, create_private).map_err(error)?;
        let spool = Arc::new(Spool::new(2 * rooms + RECORD_SPARE_BLOCKS));
        let (own, (stop, stopped)) = (spool.clone(), mpsc::channel());
        let thread = std::thread::Builder::new().name("recorder".into()).spawn(move || {
            let mut is_running = true;
            while is_running {
                is_running = stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
                std::iter::from_fn(|| own.filled.pop()).for_each(|page| shelf.store(&page));
            }
        });
        Ok(Self { spool, running: Some((stop, thread.map_err(error)?)) })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
