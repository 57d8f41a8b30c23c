#nullable enable
// The calls (RPCs) that the room itself answers: those for effects, and those for the entities that a client owns.

using System;
using System.Collections.Generic;
using System.Numerics;

namespace Roomcast.Room
{
    /// <summary>The result of a call that creates an entity or an effect.</summary>
    internal struct EntityHandle : IValue
    {
        public NetworkEntityId Id;

        public readonly void Write(BitWriter writer) => writer.Entity(Id);

        public void Read(ref BitReader reader) => Id = reader.Entity();
    }

    internal abstract class BuiltInCall<TResult> : ICallToServer<TResult> where TResult : struct, IValue
    {
        protected BuiltInCall(int number) => Id = (ushort)(Protocol.FirstReservedId + number);

        public ushort Id { get; }

        public TimeSpan Timeout => TimeSpan.FromSeconds(5);

        public abstract void Write(BitWriter writer);

        public void Read(ref BitReader reader) => throw new NotSupportedException("Only the room reads a built-in call.");
    }

    internal sealed class PlayEffect : BuiltInCall<EntityHandle>
    {
        public string? Name;
        public Vector3 Position;

        public PlayEffect() : base(0) { }

        public override void Write(BitWriter writer)
        {
            writer.Text(Name, Limits.EffectNameBytes);
            writer.Vector(Position);
        }
    }

    internal sealed class CompleteEffect : BuiltInCall<NoResult>
    {
        public EntityHandle Handle;

        public CompleteEffect() : base(1) { }

        public override void Write(BitWriter writer) => Handle.Write(writer);
    }

    internal sealed class SpawnEntity : BuiltInCall<EntityHandle>
    {
        public int Kind;
        public Vector3 Position;
        public IReadOnlyList<IValue> Fields = null!;

        public SpawnEntity() : base(2) { }

        public override void Write(BitWriter writer)
        {
            writer.Bits((uint)Kind, 8);
            writer.Vector(Position);
            writer.Varint((uint)Fields.Count);
            foreach (IValue field in Fields)
            {
                field.Write(writer);
            }
        }
    }

    internal sealed class DespawnEntity : BuiltInCall<NoResult>
    {
        public NetworkEntityId Entity;

        public DespawnEntity() : base(3) { }

        public override void Write(BitWriter writer) => writer.Entity(Entity);
    }

    internal sealed class SetOwner : BuiltInCall<NoResult>
    {
        public NetworkEntityId Entity;
        public PlayerId? Owner;

        public SetOwner() : base(4) { }

        public override void Write(BitWriter writer)
        {
            writer.Entity(Entity);
            writer.Optional(Owner, static (writer, owner) => writer.Player(owner));
        }
    }
}
