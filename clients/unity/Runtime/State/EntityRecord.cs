#nullable enable
namespace Roomcast.State
{
    /// <summary>The replication state of one part of an entity.</summary>
    internal struct PartState
    {
        /// <summary>The tick of the part's current values, or null if it has no values.</summary>
        public Tick? Tick;

        /// <summary>
        /// The number of chunk slots that hold the part. It can be above one, because the chunk copies may be from
        /// different ticks.
        /// </summary>
        public int SlotCount;

        public Tick? SlotReleasedAt;
        public bool IsLingering;

        public readonly bool IsEmpty => Tick == null && SlotCount == 0 && !IsLingering;
    }

    /// <summary>
    /// The network thread's copy of an entity. The game sees an <see cref="Entity"/>, which is copied from this record.
    /// </summary>
    internal sealed class EntityRecord
    {
        public VisibilityPeriod Visibility;

        public EntityRecord(int componentCount) => Components = new uint[componentCount];

        public NetworkEntityId Id { get; set; }

        public KindLayout Layout { get; set; } = null!;

        public Kind Kind => Layout.Kind;

        public PlayerId Owner { get; set; }

        public uint[] Components { get; }

        public PartState[] Parts { get; } = new PartState[EntityPart.Count];

        /// <summary>A bit for each component that the client currently has.</summary>
        public ulong PresentMask { get; set; }

        /// <summary>A bit for each component that has changed since the last report to the game.</summary>
        public ulong ChangedMask { get; set; }

        /// <summary>The recent values. They are recorded only while interpolation is on.</summary>
        public InterpolationBuffer? History { get; set; }

        /// <summary>Null until the record has held an entity with a slot in a far chunk.</summary>
        public FarSlot? Far { get; set; }

        /// <summary>If part 0 has the values of a far chunk, the number of ticks between its samples. Otherwise 0.</summary>
        public int FarInterval { get; set; }

        public bool IsDirty { get; set; }

        /// <summary>True while the record waits for the timeline to reach its newer samples.</summary>
        public bool IsHeld { get; set; }

        /// <summary>
        /// The object that the game received for this entity. Only <see cref="RoomClient.Poll"/> may use its members.
        /// </summary>
        public Entity? GameEntity { get; set; }

        /// <summary>
        /// While this is <see cref="Completeness.Unknown"/>, the record is in the queue that
        /// <see cref="EntityTable.UpdateCompleteness"/> checks.
        /// </summary>
        public Completeness Completeness { get; set; } = Completeness.Confirmed;

        /// <summary>
        /// Returns true if every part that this player may see has arrived. A client knows whether it owns the entity.
        /// But it learns whether it is on the entity's team only from a complete tick.
        /// </summary>
        public bool HasAllPartsFor(PlayerId self) => Completeness == Completeness.Confirmed
            || (!LacksOwnPart(self) && (Completeness == Completeness.TimedOut || !Lacks(Audience.Team)));

        public bool LacksOwnPart(PlayerId self) => Owner == self && Lacks(Audience.Owner);

        private bool Lacks(Audience part) => (Layout.Parts[(int)part].ComponentMask & ~PresentMask) != 0;
    }
}
