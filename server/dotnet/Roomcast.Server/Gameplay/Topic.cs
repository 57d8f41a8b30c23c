namespace Roomcast.Server;

/// <summary>
/// The events of one type on a room's event bus. Clients do not receive them. <see cref="Room.Topic"/> returns it.
/// </summary>
public sealed class Topic<T>
{
    private readonly Room _room;
    private readonly Queue<T> _waiting = new();

    // The array is replaced at each change, so a subscriber may subscribe and unsubscribe while it runs.
    private Action<T>[] _subscribers = [];
    private bool _isPublishing;

    internal Topic(Room room) => _room = room;

    /// <summary>
    /// Raised for each event. If a subscriber throws, that is logged and the other subscribers still run. In a game that
    /// saves anything, the room then closes, so that a half-made change is not committed.
    /// </summary>
    public event Action<T> Published
    {
        add => _subscribers = [.. _subscribers, value];
        remove
        {
            int index = Array.LastIndexOf(_subscribers, value);
            _subscribers = [.. _subscribers.Where((_, other) => other != index)];
        }
    }

    /// <summary>An event that a subscriber publishes waits until every subscriber has received the earlier ones.</summary>
    internal void Publish(T next)
    {
        _waiting.Enqueue(next);
        if (_isPublishing)
        {
            return;
        }
        _isPublishing = true;
        for (int count = 0; count <= ServerLimits.ChainedEvents && _waiting.TryDequeue(out next!); count++)
        {
            Deliver(next);
        }
        _isPublishing = false;
        if (_waiting.Count > 0)
        {
            _waiting.Clear();
            throw new InvalidOperationException($"The subscribers of {typeof(T)} publish it without end.");
        }
    }

    private void Deliver(T next)
    {
        Action<T>[] subscribers = _subscribers;
        foreach (Action<T> subscriber in subscribers)
        {
            try
            {
                if (subscribers == _subscribers || Array.IndexOf(_subscribers, subscriber) >= 0)
                {
                    subscriber(next);
                }
            }
            catch (Exception error)
            {
                _room.LogMistake("a subscriber", typeof(T), error);
                if (_room.App.SavesAnything)
                {
                    _room.FailAfterHook(error);
                }
            }
        }
    }
}

public sealed partial class Room
{
    private readonly Dictionary<Type, object> _topics = [];

    /// <summary>Returns the topic of one type of event on the room's bus. Subscribe to its event <c>Published</c>.</summary>
    public Topic<T> Topic<T>()
    {
        if (!IsInHook)
        {
            ThrowOutsideHook();
        }
        if (!_topics.TryGetValue(typeof(T), out object? topic))
        {
            _topics[typeof(T)] = topic = new Topic<T>(this);
        }
        return (Topic<T>)topic;
    }

    /// <summary>Delivers an event to the subscribers of its type, in the order in which they subscribed.</summary>
    public void Publish<T>(T gameEvent) => Topic<T>().Publish(gameEvent);
}
