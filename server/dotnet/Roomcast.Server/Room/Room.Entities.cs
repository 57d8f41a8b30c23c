namespace Roomcast.Server;

public sealed unsafe partial class Room
{
    /// <summary>Spawns an entity. Returns null if the room is full, or the position is outside the kind's range.</summary>
    public NetworkEntityId? Spawn(Kind kind, Vector3 position)
    {
        NetworkEntityId id;
        return Native.rc_spawn(Scope, IndexOf(kind), position, &id) ? id : null;
    }

    /// <summary>Despawns an entity.</summary>
    public bool Despawn(NetworkEntityId entity) => Native.rc_despawn(Scope, entity);

    /// <summary>Returns an entity's kind, or null if there is no such entity.</summary>
    public Kind? KindOf(Subject subject) => Find(subject) is { kind: var kind } && kind < App.Schema.Kinds.Count ? App.Schema.Kinds[kind] : null;

    /// <summary>Returns an entity's position, without quantisation.</summary>
    public Vector3? Position(Subject subject)
    {
        Vector3 position;
        return Native.rc_position(Scope, subject, &position) ? position : null;
    }

    /// <summary>Sets an entity's position. For a player who sends moves, this is a teleport.</summary>
    public bool SetPosition(Subject subject, Vector3 position) => Native.rc_set_position(Scope, subject, position);

    /// <summary>
    /// Returns a field's value as the clients receive it. Returns null if there is no such entity, or if it is of
    /// another kind.
    /// </summary>
    public T? Get<T>(Subject subject, Field<T> field) where T : struct => TryGet(subject, field, out T value) ? value : null;

    /// <summary>Returns the value of a field that holds the id of a player or of an entity.</summary>
    public T? Get<T>(Subject subject, Field<T?> field) where T : struct => TryGet(subject, field, out T? value) ? value : null;

    /// <summary>Sets a field. Setting the current value again uses no bandwidth.</summary>
    public bool Set<T>(Subject subject, Field<T> field, FieldValue<T> value) => Set(subject, field.Update(value.Value), field.Index);

    /// <summary>Sets a text field.</summary>
    public bool Set(Subject subject, Field<Label> field, string value) => Set(subject, field.Update(value), field.Index);

    /// <summary>Returns the player who owns an entity. Each player owns the entity that represents it.</summary>
    public PlayerId? Owner(NetworkEntityId entity) => Find(entity)?.owner.OrNull();

    /// <summary>Sets or clears an entity's owner. The schema says what happens to the entity when its owner leaves.</summary>
    public bool SetOwner(NetworkEntityId entity, PlayerId? owner) =>
        owner is not { Number: 0 } && Native.rc_set_owner(Scope, entity, owner ?? default);

    /// <summary>Returns the team of a player or an entity.</summary>
    public ushort? Team(Subject subject) => Find(subject) is { team: >= 0 and var team } ? (ushort)team : null;

    /// <summary>Sets or clears the team of a player or an entity.</summary>
    public bool SetTeam(Subject subject, ushort? team) => Native.rc_set_team(Scope, subject, team ?? -1);

    /// <summary>Sets which players receive an entity. This overrides the audience of its kind.</summary>
    public bool SetAudience(Subject subject, Audience audience) => Native.rc_set_audience(Scope, subject, (byte)audience);

    /// <summary>Hides an entity from all players, or shows it again.</summary>
    public bool SetHidden(Subject subject, bool isHidden) => Native.rc_set_hidden(Scope, subject, isHidden);

    /// <summary>
    /// Hides an entity from one player or spectator, or shows it again. The server sends that client none of its state.
    /// Setting the current value again costs nothing.
    /// </summary>
    public bool SetHiddenFrom(Subject subject, PlayerId viewer, bool isHidden) => Native.rc_set_hidden_from(Scope, subject, viewer, isHidden);

    /// <summary>Returns true if <see cref="SetHiddenFrom"/> has hidden an entity from a player or a spectator.</summary>
    public bool IsHiddenFrom(Subject subject, PlayerId viewer) => Native.rc_is_hidden_from(Scope, subject, viewer);

    /// <summary>Finds the entities of a kind.</summary>
    public FoundEntities Entities(Kind kind) => new(Native.rc_entities(Scope, IndexOf(kind)));

    /// <summary>Finds the entities of a kind that are within a distance of a point. It searches only the sectors there.</summary>
    public FoundEntities Near(Kind kind, Vector3 point, float distance) => new(Native.rc_near(Scope, IndexOf(kind), point, distance));

    /// <summary>Decodes a field's value from the native library. Returns false if there are no bytes.</summary>
    internal static bool TryDecode<T>(Bytes encoded, Field<T> field, out T value)
    {
        ReadOnlySpan<byte> bytes = encoded.Items<byte>();
        BitReader reader = ThreadState.Current.ReadValue(bytes);
        value = bytes.IsEmpty ? default! : field.Codec.Read(ref reader);
        return !bytes.IsEmpty;
    }

    private EntityInfo? Find(Subject subject)
    {
        EntityInfo info;
        return Native.rc_entity(Scope, subject, &info) ? info : null;
    }

    private bool TryGet<T>(Subject subject, Field<T> field, out T value) =>
        TryDecode(Native.rc_get(Scope, subject, IndexOf(field.Kind), (byte)field.Index), field, out value);

    private bool Set<T>(Subject subject, FieldUpdate<T> update, int field)
    {
        IndexOf(update.Kind);
        InvalidValue error = Encode(update, out ReadOnlySpan<byte> bytes);
        if (error != InvalidValue.None)
        {
            LogMistake("Set", $"{update.Kind}.{update.Kind.Fields[field].Name}", error);
            return false;
        }
        fixed (byte* start = bytes)
        {
            return Native.rc_set(Scope, subject, new Bytes(start, bytes.Length));
        }
    }
}
