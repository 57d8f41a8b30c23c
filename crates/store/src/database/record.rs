//! The content of a row, with its checksum.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::layout::Layout;
use crate::{Result, damaged};

#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    /// The version of the schema that wrote it.
    pub(crate) version: i64,
    /// The oldest version that may read it.
    pub(crate) min_version: i64,
    /// JSON. It is empty for a save that has been loaded, but not written yet.
    pub(crate) data: String,
    pub(crate) checksum: i64,
}

impl Record {
    /// Creates a record. The checksum covers its `place` too, so that a record is not valid in another row.
    pub(crate) fn new(place: &str, writer: &Layout, document: &impl Serialize) -> Self {
        let data = serde_json::to_string(document).expect("a document's keys are strings or numbers");
        Self { version: writer.version.into(), min_version: writer.min_version.into(), data, checksum: 0 }
            .seal(place)
    }

    pub(crate) fn empty(place: &str) -> Self {
        Self::default().seal(place)
    }

    /// Verifies the record, and returns its document if it has one.
    pub(crate) fn read<T: DeserializeOwned>(&self, place: &str) -> Result<Option<T>> {
        if self.checksum != self.crc(place) {
            return Err(damaged("its row is damaged or was edited, because its checksum is wrong"));
        }
        let document = (!self.data.is_empty()).then(|| serde_json::from_str(&self.data));
        document.transpose().map_err(|cause| damaged(format_args!("its row cannot be read ({cause})")))
    }

    fn seal(self, place: &str) -> Self {
        Self { checksum: self.crc(place), ..self }
    }

    fn crc(&self, place: &str) -> i64 {
        let mut crc = crc32fast::Hasher::new();
        crc.update(format!("{place}\n{}\n{}\n", self.version, self.min_version).as_bytes());
        crc.update(self.data.as_bytes());
        crc.finalize().into()
    }
}
