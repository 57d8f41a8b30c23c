//! The types that C# already has, with the same names and the same layouts. The bindings refer to the C# types.

use std::time::Duration;

pub use roomcast::Vec3 as Vector3;

/// Unlike [`roomcast::Quat`], it is aligned to only four bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Quaternion([f32; 4]);

impl From<Quaternion> for roomcast::Quat {
    fn from(Quaternion(components): Quaternion) -> Self {
        Self::from_array(components)
    }
}

/// Zero means no player.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PlayerId(u32);

impl PlayerId {
    pub fn optional(self) -> Option<roomcast::PlayerId> {
        roomcast::PlayerId::new(self.0)
    }

    /// Converts zero to an id that is in no room, so that a lookup finds nothing.
    pub fn required(self) -> roomcast::PlayerId {
        const NOBODY: roomcast::PlayerId = roomcast::PlayerId::new(u32::MAX).unwrap();
        self.optional().unwrap_or(NOBODY)
    }
}

impl<T: Into<Option<roomcast::PlayerId>>> From<T> for PlayerId {
    fn from(player: T) -> Self {
        Self(player.into().map_or(0, roomcast::PlayerId::get))
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct NetworkEntityId {
    index: u16,
    generation: u32,
}

impl From<roomcast::EntityId> for NetworkEntityId {
    fn from(roomcast::EntityId { index, generation }: roomcast::EntityId) -> Self {
        Self { index, generation }
    }
}

impl From<NetworkEntityId> for roomcast::EntityId {
    fn from(NetworkEntityId { index, generation }: NetworkEntityId) -> Self {
        Self { index, generation }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Subject {
    entity: NetworkEntityId,
    player: PlayerId,
    is_entity: bool,
}

impl From<Subject> for roomcast::Subject {
    fn from(Subject { entity, player, is_entity }: Subject) -> Self {
        if is_entity { Self::Entity(entity.into()) } else { Self::Player(player.required()) }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FoundEntity {
    id: NetworkEntityId,
    position: Vector3,
}

impl From<(roomcast::EntityId, Vector3)> for FoundEntity {
    fn from((id, position): (roomcast::EntityId, Vector3)) -> Self {
        Self { id: id.into(), position }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sector {
    x: i32,
    z: i32,
}

impl From<roomcast::Sector> for Sector {
    fn from(roomcast::Sector { x, z }: roomcast::Sector) -> Self {
        Self { x, z }
    }
}

impl From<Sector> for roomcast::Sector {
    fn from(Sector { x, z }: Sector) -> Self {
        Self { x, z }
    }
}

/// A number of .NET ticks, which last 100 ns each.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TimeSpan(i64);

impl From<TimeSpan> for Duration {
    fn from(TimeSpan(ticks): TimeSpan) -> Self {
        /// `Timeout.InfiniteTimeSpan`, which is -1 ms. Any other negative time is zero.
        const INFINITE: i64 = -10_000;
        let ticks = if ticks == INFINITE { u64::MAX } else { u64::try_from(ticks).unwrap_or(0) };
        Duration::from_nanos(ticks.saturating_mul(100))
    }
}

impl From<Duration> for TimeSpan {
    fn from(duration: Duration) -> Self {
        Self((duration.as_nanos() / 100) as i64)
    }
}

/// The code of a refusal on the wire. Zero means that nothing was refused.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Refusal(u32);

impl Refusal {
    pub fn into_result(self) -> Result<(), roomcast::Refusal> {
        roomcast::Refusal::from_code(self.0).map_or(Ok(()), Err)
    }
}

impl From<roomcast::Refusal> for Refusal {
    fn from(refusal: roomcast::Refusal) -> Self {
        Self(refusal.code())
    }
}

#[repr(i32)]
#[derive(Clone, Copy, Default)]
pub enum SendResult {
    #[default]
    Queued = 0,
    TooLarge = 2,
    QueueFull = 3,
}

impl From<roomcast::MessageError> for SendResult {
    /// C# encodes each message itself, so only the channel can reject it.
    fn from(error: roomcast::MessageError) -> Self {
        match error {
            roomcast::MessageError::Link(roomcast::SendError::TooLarge { .. }) => Self::TooLarge,
            _ => Self::QueueFull,
        }
    }
}
