//! The folder of recordings, kept within its bound by deleting the oldest that are finished.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::file::write_block;
use crate::connection::RoomName;
use crate::net::entropy::unix_seconds;
use crate::ops::random_id;
use crate::room::Page;

/// What a file counts for besides its bytes, so that the bound holds for many small ones.
const FILE_OVERHEAD_BYTES: u64 = 4096;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Makes a new file. A test puts a full disk here.
pub(super) type Create = fn(&Path) -> io::Result<Box<dyn Write + Send>>;

/// Only its owner may read it, since it holds all that players said.
pub(super) fn create_private(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file: File = options.write(true).create_new(true).open(path)?;
    Ok(Box::new(file))
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stored {
    path: PathBuf,
    bytes: u64,
}

pub(super) struct Shelf {
    folder: PathBuf,
    max_bytes: u64,
    used_bytes: u64,
    create: Create,
    open: HashMap<u64, (Box<dyn Write + Send>, Stored)>,
    /// Oldest first.
    finished: VecDeque<Stored>,
    block: Vec<u8>,
}

impl Shelf {
    /// Makes the folder if need be, and takes over the recordings of earlier runs.
    pub(super) fn open(folder: &Path, max_bytes: u64, create: Create) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let probe = folder.join(format!(".probe-{:x}", random_id()));
        drop(create(&probe)?);
        fs::remove_file(probe)?;
        let mut finished = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            if metadata.is_file() && entry.file_name().to_str().is_some_and(is_own_name) {
                finished.push(Stored { path: entry.path(), bytes: metadata.len() + FILE_OVERHEAD_BYTES });
            }
        }
        finished.sort();
        Ok(Self {
            folder: folder.into(),
            max_bytes,
            used_bytes: finished.iter().map(|stored| stored.bytes).sum(),
            create,
            open: HashMap::new(),
            finished: finished.into(),
            block: Vec::new(),
        })
    }

    /// A recording that cannot go on is closed as it stands, and the rest of its pages are dropped.
    pub(super) fn store(&mut self, page: &Page) {
        if page.number > 0 && !self.open.contains_key(&page.recording) {
            return;
        }
        let written = self.write(page).inspect_err(|error| {
            tracing::warn!(room = ?page.room.as_str(), %error, "a recording stops, and its room plays on");
        });
        if written.is_err() || page.is_last {
            self.finished.extend(self.open.remove(&page.recording).map(|(_, stored)| stored));
        }
    }

    fn write(&mut self, page: &Page) -> io::Result<()> {
        self.block.clear();
        write_block(&mut self.block, page.number, &page.bytes);
        let bytes = self.block.len() as u64 + if page.number == 0 { FILE_OVERHEAD_BYTES } else { 0 };
        self.make_room(bytes)?;
        if page.number == 0 {
            let path = self.folder.join(file_name(page.room));
            self.open.insert(page.recording, ((self.create)(&path)?, Stored { path, bytes: 0 }));
        }
        let (file, stored) = self.open.get_mut(&page.recording).ok_or(io::ErrorKind::NotFound)?;
        stored.bytes += bytes;
        self.used_bytes += bytes;
        file.write_all(&self.block)
    }

    fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        while self.used_bytes + bytes > self.max_bytes {
            let Some(oldest) = self.finished.pop_front() else {
                return Err(io::Error::other("the folder is at its bound; raise --record-max-bytes"));
            };
            match fs::remove_file(&oldest.path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    tracing::warn!(path = ?oldest.path, %error, "an old recording cannot be deleted");
                }
                _ => self.used_bytes -= oldest.bytes,
            }
        }
        Ok(())
    }
}

/// Names sort by age, and no room's name can leave the folder or pass the 255 bytes that file systems allow.
fn file_name(room: RoomName) -> String {
    let room = utf8_percent_encode(room.as_str(), ESCAPED);
    format!("{:010}-{:08x}-{room}.rcrec", unix_seconds(), random_id() as u32)
}

/// A recording that somebody has renamed is theirs to keep.
fn is_own_name(name: &str) -> bool {
    let parts: Vec<_> = name.splitn(3, '-').collect();
    let is_number =
        |part: &str, digits, radix| part.len() == digits && part.chars().all(|c| c.is_digit(radix));
    matches!(parts[..], [time, id, room] if is_number(time, 10, 10) && is_number(id, 8, 16) && room.ends_with(".rcrec"))
}
