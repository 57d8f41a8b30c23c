#nullable enable
using System;
using System.Numerics;
using Roomcast.State;

namespace Roomcast
{
    /// <summary>
    /// A networked entity that is visible to this client, with its state as of the last <see cref="RoomClient.Poll"/>.
    /// With <see cref="Interpolation.DelayEvents"/>, that is the state in the tick that is drawn.
    /// The client reuses this object after <see cref="RoomView.EntityGone"/>. To refer to the entity after that event,
    /// keep its <see cref="Id"/>.
    /// </summary>
    public sealed class Entity
    {
        private readonly RoomView _room;
        private readonly uint[] _components;
        private ulong _presentMask;
        private ulong _changedMask;

        internal Entity(RoomView room, int componentCount)
        {
            _room = room;
            _components = new uint[componentCount];
        }

        /// <summary>The entity's id. The room never gives the same id to another entity.</summary>
        public NetworkEntityId Id { get; private set; }

        /// <summary>The entity's kind, as the schema declares it.</summary>
        public Kind Kind { get; private set; } = null!;

        /// <summary>
        /// The player who owns the entity, or whom the entity represents. Null if there is no such player.
        /// </summary>
        /// <remarks>
        /// This property changes to the local player only when the owner-only fields have arrived and can be read.
        /// </remarks>
        public PlayerId? Owner { get; private set; }

        /// <summary>The tick of the snapshot that the entity's position came from.</summary>
        public Tick Tick { get; private set; }

        /// <summary>The entity's latest position, without interpolation.</summary>
        public Vector3 Position => Kind.Position(_components, 0, _room.ViewTime);

        /// <summary>
        /// Any object that your game attaches to the entity. It is reset to null each time an entity appears.
        /// </summary>
        public object? Tag { get; set; }

        /// <summary>The record that this entity was copied from. Hold the session's lock to read its members.</summary>
        internal EntityRecord? Record { get; private set; }

        internal KindLayout Layout { get; private set; } = null!;

        internal Quaternion Rotation => Layout.RotationField is int field ? Kind.Rotation(field, _components, 0, _room.ViewTime) : Quaternion.Identity;

        internal bool HasMoved => (_changedMask & Kind.ComponentMask(0)) != 0;

        /// <summary>
        /// The index in the view's list of entities or effects, or -1 until the game has been notified of the entity.
        /// </summary>
        internal int ListIndex { get; set; } = -1;

        /// <summary>For an effect, the index of its pool when the client first received it.</summary>
        internal int Pool { get; set; }

        /// <summary>
        /// Returns true if the field belongs to this entity's kind, and this client is in the field's audience.
        /// </summary>
        public bool Has<T>(Field<T> field) => field.Kind == Kind && (_presentMask & field.ComponentMask) != 0;

        /// <summary>
        /// Returns true if the field is one of the changes that the current event for this entity reports.
        /// </summary>
        public bool HasChanged<T>(Field<T> field) => field.Kind == Kind && (_changedMask & field.ComponentMask) != 0;

        /// <summary>Returns the latest value of a field.</summary>
        /// <exception cref="InvalidOperationException">
        /// The entity does not have the field on this client. Check with <see cref="Has{T}(Field{T})"/> first.
        /// </exception>
        public T Get<T>(Field<T> field) => Has(field) ? field.Read(_components, 0, _room.ViewTime) : throw Missing(field.Kind, field.Index);

        /// <summary>
        /// Returns true if the list or the map belongs to this entity's kind, and this client is in its audience.
        /// </summary>
        public bool Has(CollectionField field) =>
            field.Kind == Kind && ((_presentMask & Kind.ComponentMask(field.Index)) != 0 || _room.Replicas.Find(Id, field) != null);

        /// <summary>Returns the items of a list.</summary>
        /// <exception cref="InvalidOperationException">
        /// The entity does not have the list on this client. Check with <see cref="Has(CollectionField)"/> first.
        /// </exception>
        public ListView<T> Get<T>(ListField<T> field) =>
            Has(field) ? new ListView<T>(_room.Replicas, Id, field) : throw Missing(field.Kind, field.Index);

        /// <summary>Returns the entries of a map.</summary>
        /// <exception cref="InvalidOperationException">
        /// The entity does not have the map on this client. Check with <see cref="Has(CollectionField)"/> first.
        /// </exception>
        public MapView<TKey, TValue> Get<TKey, TValue>(MapField<TKey, TValue> field) =>
            Has(field) ? new MapView<TKey, TValue>(_room.Replicas, Id, field) : throw Missing(field.Kind, field.Index);

        /// <summary>
        /// Copies a record's values and tick. This is the only way in which new values reach the game's thread. If an
        /// age is given, the public fields come from that sample in the record's history.
        /// </summary>
        /// <returns>True if there is a change to report.</returns>
        internal bool Apply(EntityRecord record, PlayerId? owner, bool isNew, int? age)
        {
            bool hasNewOwner = Owner != owner;
            Record = record;
            Id = record.Id;
            Kind = record.Kind;
            Layout = record.Layout;
            Tick = record.Parts[0].Tick!.Value;
            Owner = owner;
            _presentMask = record.PresentMask;
            _changedMask = record.ChangedMask;
            if (age is int sample)
            {
                ulong changed = CopySample(record, sample);
                _changedMask = isNew ? _changedMask : (_changedMask & ~Kind.ComponentMask(Audience.Everyone)) | changed;
                return isNew || hasNewOwner || _changedMask != 0;
            }
            Array.Copy(record.Components, _components, Kind.ComponentCount);
            return true;
        }

        internal void ClearChanges() => _changedMask = 0;

        /// <summary>Returns a mask of the components that have other values in a record.</summary>
        internal ulong DifferencesFrom(EntityRecord record)
        {
            ulong differences = 0;
            for (int i = 0; i < Kind.ComponentCount; i++)
            {
                differences |= _components[i] == record.Components[i] ? 0 : 1ul << i;
            }
            return differences;
        }

        private InvalidOperationException Missing(Kind kind, int field) =>
            new($"This {Kind} has no {kind}.{kind.Fields[field].Name} for this client. Ask Has first.");

        /// <summary>Returns a mask of the components that have changed.</summary>
        private ulong CopySample(EntityRecord record, int age)
        {
            InterpolationBuffer history = record.History!;
            ulong delayed = Kind.ComponentMask(Audience.Everyone);
            ulong changed = 0;
            for (int i = 0, offset = history.OffsetOf(age); i < Kind.ComponentCount; i++)
            {
                uint value = (delayed >> i & 1) != 0 ? history.Components[offset + i] : record.Components[i];
                changed |= _components[i] == value ? 0 : 1ul << i;
                _components[i] = value;
            }
            Tick = history.TickOf(age);
            return changed;
        }
    }
}
