//! The versions of the library's simulation rules. A replay verifies only under the rules with which it was recorded.

/// A version of the rules. Its number equals the version of the recording format. Only a replay runs with an earlier
/// version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    /// The first version. It differs from `V2` in these ways:
    ///
    /// - A motion or a spin takes a new velocity only when it stops or has deviated from its extrapolated path.
    /// - For an entity whose position is a motion, the room uses the position that was last set.
    /// - The game's `allow_effect` hook runs before the effect's slot is reserved.
    /// - No jobs are reserved for saves.
    /// - A subscriber's panic never closes the room.
    V1 = 1,
    /// The current version.
    V2 = 2,
}

impl Rules {
    /// The rules of live rooms and new recordings.
    pub const CURRENT: Self = Self::V2;

    /// Returns the rules for a version of the recording format, or `None` if the version is unknown.
    pub fn from_version(version: u16) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|&rules| rules as u16 == version)
    }
}
