namespace Roomcast.Server;

/// <summary>An entity, named by its own id or by its player's id. Both ids convert to this type.</summary>
public readonly struct Subject
{
    // The native library reads these fields, in this order.
    private readonly NetworkEntityId _entity;
    private readonly PlayerId _player;
    private readonly bool _isEntity;

    private Subject(NetworkEntityId entity, PlayerId player, bool isEntity)
    {
        _entity = entity;
        _player = player;
        _isEntity = isEntity;
    }

    /// <summary>Names an entity.</summary>
    public static implicit operator Subject(NetworkEntityId entity) => new(entity, default, isEntity: true);

    /// <summary>Names an entity that a query has found.</summary>
    public static implicit operator Subject(FoundEntity found) => found.Id;

    /// <summary>Names the entity that represents a player.</summary>
    public static implicit operator Subject(PlayerId player) => new(default, player, isEntity: false);

    /// <inheritdoc/>
    public override string ToString() => _isEntity ? $"entity {_entity}" : $"player {_player}";
}

internal static class PlayerIds
{
    /// <summary>The native library uses the id 0 for no player.</summary>
    public static PlayerId? OrNull(this PlayerId player) => player.Number == 0 ? null : player;
}
