namespace Roomcast.Server;

public sealed partial class Room
{
    /// <summary>Returns an entity's list, to read it and to edit it.</summary>
    public ReplicatedList<T> Get<T>(Subject subject, ListField<T> field) => new(new NativeItems(this, subject, field), field.Item);

    /// <summary>Returns an entity's map, to read it and to edit it.</summary>
    public ReplicatedMap<TKey, TValue> Get<TKey, TValue>(Subject subject, MapField<TKey, TValue> field) =>
        new(new NativeItems(this, subject, field), field);
}
