#nullable enable
using System;
using System.Numerics;

namespace Roomcast
{
    /// <summary>A player in the room, as the roster or <see cref="RoomView.PlayerEntered"/> reports it.</summary>
    public readonly struct RosterEntry
    {
        internal RosterEntry(PlayerId id, bool isSelf, Vector3? position)
        {
            Id = id;
            IsSelf = isSelf;
            Position = position;
        }

        /// <summary>The player's id.</summary>
        public PlayerId Id { get; }

        /// <summary>True if this is the local player.</summary>
        public bool IsSelf { get; }

        /// <summary>The player's position, or null if the player is not visible to this client.</summary>
        public Vector3? Position { get; }
    }

    /// <summary>A field's new value that the server has refused, as <see cref="RoomClient.SetRefused"/> reports it.</summary>
    public readonly struct RefusedSet
    {
        internal RefusedSet(NetworkEntityId entity, string field, Refusal refusal)
        {
            Entity = entity;
            Field = field;
            Refusal = refusal;
        }

        /// <summary>The entity.</summary>
        public NetworkEntityId Entity { get; }

        /// <summary>The field's name in the schema.</summary>
        public string Field { get; }

        /// <summary>The reason for the refusal.</summary>
        public Refusal Refusal { get; }
    }

    /// <summary>One playback of an effect.</summary>
    public readonly struct Effect
    {
        internal Effect(NetworkEntityId handle, string name, Vector3 position, TimeSpan age)
        {
            Handle = handle;
            Name = name;
            Position = position;
            Age = age;
        }

        /// <summary>Identifies this playback. No two playbacks in a room have the same handle.</summary>
        public NetworkEntityId Handle { get; }

        /// <summary>The name of the effect's pool.</summary>
        public string Name { get; }

        /// <summary>The position at which the effect plays.</summary>
        public Vector3 Position { get; }

        /// <summary>How long the effect has been playing.</summary>
        public TimeSpan Age { get; }
    }

    /// <summary>
    /// One square cell of the grid that divides the world's XZ plane. The corner of sector (0, 0) with the lowest
    /// coordinates is at the origin.
    /// </summary>
    public readonly struct Sector : IEquatable<Sector>
    {
        /// <summary>Creates the sector at this column and row.</summary>
        public Sector(int x, int z)
        {
            X = x;
            Z = z;
        }

        /// <summary>The sector's column, along the X axis.</summary>
        public int X { get; }

        /// <summary>The sector's row, along the Z axis.</summary>
        public int Z { get; }

        /// <summary>Returns true if both are the same sector.</summary>
        public static bool operator ==(Sector a, Sector b) => a.Equals(b);

        /// <summary>Returns true if the sectors are different.</summary>
        public static bool operator !=(Sector a, Sector b) => !a.Equals(b);

        /// <inheritdoc/>
        public bool Equals(Sector other) => X == other.X && Z == other.Z;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Sector other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(X, Z);

        /// <inheritdoc/>
        public override string ToString() => $"({X}, {Z})";
    }
}
