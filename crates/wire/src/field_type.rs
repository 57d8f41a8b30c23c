//! The types of replicated field. Each is stored and sent as *components*: unsigned integers of up to 32 bits.

use arrayvec::ArrayVec;
use glam::Quat;

use crate::limits::{MAX_COLLECTION_ITEMS, MAX_LABEL_BYTES};
use crate::motion::SpinScale;
use crate::{MotionScale, RotationScale, Scale, bit_length};

/// The most components that one field takes.
pub const MAX_FIELD_COMPONENTS: usize = 1 + MAX_LABEL_BYTES / 4;

/// The type of a replicated field, with its range and precision.
#[derive(Debug, Clone, Copy)]
pub struct FieldType(#[doc(hidden)] pub Repr);

/// The representation behind a [`FieldType`].
#[derive(Debug, Clone, Copy)]
pub enum Repr {
    /// An integer in an inclusive range. It is stored as its offset from `min`.
    Int {
        /// The lowest value.
        min: i64,
        /// The highest value.
        max: i64,
    },
    /// Any `u64`, stored as its low and high halves.
    Long,
    /// A quantised `f32`.
    Float(Scale),
    /// A [`Vec3`](glam::Vec3), quantised with one scale for each axis.
    Vector([Scale; 3]),
    /// A [`Quat`] in the smallest-three encoding.
    Rotation(RotationScale),
    /// UTF-8 text, stored as its length and then four bytes in each component.
    Text {
        /// The most bytes of text.
        max_bytes: usize,
    },
    /// A player's id, or 0 for none.
    Player,
    /// An entity's index plus 1, or 0 for none, and then its generation.
    Entity,
    /// A position that is extrapolated from its velocity.
    Motion(MotionScale),
    /// A rotation that is extrapolated from its angular velocity.
    Spin(SpinScale),
    /// A list or a map. Its items are sent separately, so its one component has no bits.
    Collection {
        /// The most items.
        max_items: usize,
        /// Whether it is a map.
        is_map: bool,
    },
}

impl FieldType {
    /// A `bool`.
    pub const FLAG: Self = Self::int(0, 1);
    /// Any `u64`.
    pub const LONG: Self = Self(Repr::Long);
    /// An `Option<PlayerId>`.
    pub const PLAYER: Self = Self(Repr::Player);
    /// An `Option<EntityId>`.
    pub const ENTITY: Self = Self(Repr::Entity);

    /// An integer from `min` to `max` inclusive.
    ///
    /// # Panics
    /// If the range is empty or holds more than 2³² values.
    pub const fn int(min: i64, max: i64) -> Self {
        assert!(min <= max && max.abs_diff(min) <= u32::MAX as u64, "an integer field has 1 to 2^32 values");
        Self(Repr::Int { min, max })
    }

    /// An `f32`, quantised to `scale`.
    pub const fn float(scale: Scale) -> Self {
        Self(Repr::Float(scale))
    }

    /// A [`Vec3`](glam::Vec3), quantised with one scale for each axis.
    pub const fn vector(axes: [Scale; 3]) -> Self {
        Self(Repr::Vector(axes))
    }

    /// A [`Quat`]. The error in each of its four parts is at most `precision`.
    pub const fn rotation(precision: f64) -> Self {
        Self(Repr::Rotation(RotationScale::new(precision)))
    }

    /// A [`Label`](crate::Label) of at most `max_bytes` bytes of UTF-8.
    ///
    /// # Panics
    /// If `max_bytes` is more than [`MAX_LABEL_BYTES`].
    pub const fn text(max_bytes: usize) -> Self {
        assert!(max_bytes <= MAX_LABEL_BYTES, "a text field holds at most limits::MAX_LABEL_BYTES");
        Self(Repr::Text { max_bytes })
    }

    /// A [`Motion`](crate::Motion): a position that uses no bandwidth while its velocity is constant. `max_speed`
    /// is the highest speed along each axis, in distance per second.
    pub const fn motion(axes: [Scale; 3], max_speed: f64) -> Self {
        Self(Repr::Motion(MotionScale::new(axes, max_speed)))
    }

    /// A [`Spin`](crate::Spin): a rotation that uses no bandwidth while its angular velocity is constant.
    /// `max_speed` is the highest speed about each axis, in radians per second.
    pub const fn spin(precision: f64, max_speed: f64) -> Self {
        Self(Repr::Spin(SpinScale::new(precision, max_speed)))
    }

    /// A list of at most `max_items` items.
    ///
    /// # Panics
    /// If `max_items` is more than [`MAX_COLLECTION_ITEMS`].
    pub const fn list(max_items: usize) -> Self {
        Self::collection(max_items, false)
    }

    /// A map with at most `max_items` entries.
    ///
    /// # Panics
    /// If `max_items` is more than [`MAX_COLLECTION_ITEMS`].
    pub const fn map(max_items: usize) -> Self {
        Self::collection(max_items, true)
    }

    const fn collection(max_items: usize, is_map: bool) -> Self {
        assert!(max_items <= MAX_COLLECTION_ITEMS, "it holds at most limits::MAX_COLLECTION_ITEMS");
        Self(Repr::Collection { max_items, is_map })
    }

    #[doc(hidden)]
    pub const fn is_collection(&self) -> bool {
        matches!(self.0, Repr::Collection { .. })
    }

    #[doc(hidden)]
    pub const fn components(&self) -> usize {
        match self.0 {
            Repr::Int { .. } | Repr::Float(_) | Repr::Player | Repr::Collection { .. } => 1,
            Repr::Long | Repr::Entity => 2,
            Repr::Vector(_) => 3,
            Repr::Rotation(_) => 4,
            Repr::Motion(_) => 7,
            Repr::Spin(_) => 8,
            Repr::Text { max_bytes } => 1 + max_bytes.div_ceil(4),
        }
    }

    /// Returns the width of each component, in bits.
    #[doc(hidden)]
    pub fn bits(&self) -> ArrayVec<u32, MAX_FIELD_COMPONENTS> {
        let list = |widths: &[u32]| widths.iter().copied().collect();
        match self.0 {
            Repr::Int { min, max } => list(&[bit_length(max.abs_diff(min))]),
            Repr::Long => list(&[32, 32]),
            Repr::Float(scale) => list(&[scale.bits()]),
            Repr::Vector(axes) => list(&axes.map(|axis| axis.bits())),
            Repr::Rotation(scale) => list(&scale.bits()),
            Repr::Player => list(&[32]),
            Repr::Collection { .. } => list(&[0]),
            Repr::Entity => list(&[17, 32]),
            Repr::Motion(scale) => list(&scale.bits()),
            Repr::Spin(scale) => list(&scale.bits()),
            Repr::Text { max_bytes } => {
                let words = (0..max_bytes).step_by(4).map(|at| 8 * (max_bytes - at).min(4) as u32);
                [bit_length(max_bytes as u64)].into_iter().chain(words).collect()
            }
        }
    }

    /// Writes the value that a new entity starts with: zero, or the value in range that is nearest to zero. A
    /// rotation starts as the identity.
    #[doc(hidden)]
    pub fn initial(&self, components: &mut [u32]) {
        components.fill(0);
        let identity = |scale: &RotationScale| scale.quantise(Quat::IDENTITY).unwrap_or_default();
        match &self.0 {
            Repr::Int { min, max } => components[0] = 0.clamp(*min, *max).abs_diff(*min) as u32,
            Repr::Float(scale) => components[0] = scale.nearest(0.0),
            Repr::Vector(axes) => components.copy_from_slice(&axes.map(|axis| axis.nearest(0.0))),
            Repr::Rotation(scale) => components.copy_from_slice(&identity(scale)),
            Repr::Motion(scale) => scale.initial(components),
            Repr::Spin(scale) => scale.initial(components),
            Repr::Long | Repr::Text { .. } | Repr::Player | Repr::Entity | Repr::Collection { .. } => {}
        }
    }

    /// Returns whether the field's value can change with time while its components stay the same.
    #[doc(hidden)]
    pub const fn is_extrapolated(&self) -> bool {
        matches!(self.0, Repr::Motion(_) | Repr::Spin(_))
    }

    #[doc(hidden)]
    pub const fn is_position(&self) -> bool {
        matches!(self.0, Repr::Vector(_) | Repr::Motion(_))
    }

    #[doc(hidden)]
    pub const fn fits(&self, shape: Shape) -> bool {
        match (&self.0, shape) {
            (Repr::Int { min, max }, Shape::Int(low, high)) => low <= *min && *max <= high,
            (Repr::Collection { .. }, _) => false,
            (_, Shape::Any)
            | (Repr::Long, Shape::Long)
            | (Repr::Float(_), Shape::Float)
            | (Repr::Vector(_), Shape::Vector)
            | (Repr::Rotation(_), Shape::Rotation)
            | (Repr::Text { .. }, Shape::Text)
            | (Repr::Player, Shape::Player)
            | (Repr::Entity, Shape::Entity)
            | (Repr::Motion(_), Shape::Motion)
            | (Repr::Spin(_), Shape::Spin) => true,
            _ => false,
        }
    }
}

/// Describes the field types whose values a Rust type can hold.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Any,
    Int(i64, i64),
    Long,
    Float,
    Vector,
    Rotation,
    Text,
    Player,
    Entity,
    Motion,
    Spin,
}
