namespace Roomcast.Server;

/// <summary>Whether a message has left its room. Every failure is logged.</summary>
public enum PostResult
{
    /// <summary>The message is on its way. It arrives at most once.</summary>
    Posted = (int)PostOutcome.Posted,

    /// <summary>A value does not fit the schema.</summary>
    InvalidValue = (int)PostOutcome.InvalidValue,

    /// <summary>The message is too large for a message between rooms.</summary>
    TooLarge = (int)PostOutcome.TooLarge,

    /// <summary>The topic's name is empty, is too long or has a control character.</summary>
    InvalidTopic = (int)PostOutcome.InvalidTopic,

    /// <summary>The room posts too many messages. Limit what each player may send.</summary>
    TooFrequent = (int)PostOutcome.TooFrequent,
}

public sealed unsafe partial class Room
{
    /// <summary>
    /// Makes the room receive a topic's messages in <c>OnTopicMessage</c> (publish/subscribe). Returns false if the name
    /// is not valid as a room's name, or if the room has joined too many topics.
    /// </summary>
    public bool JoinTopic(string topic)
    {
        using var name = new Utf8(topic);
        return Native.rc_join_topic(Scope, name);
    }

    /// <summary>Stops a topic's messages. Returns true if the room had joined it.</summary>
    public bool LeaveTopic(string topic)
    {
        using var name = new Utf8(topic);
        return Native.rc_leave_topic(Scope, name);
    }

    /// <summary>Sends a message to every room, on any server, that has joined a topic. That may include this room.</summary>
    /// <remarks>
    /// It arrives at most once. Messages from one room to one recipient keep their order. A message is lost if the
    /// directory is down, or if a queue on its way is full.
    /// </remarks>
    public PostResult Post<T>(string topic, T message) where T : struct, IMessage
    {
        using var name = new Utf8(topic);
        return Post(isTopic: true, name, clientId: 0, message);
    }

    /// <summary>
    /// Sends a message to a client's player, in whichever room it is. That room's game is asked in
    /// <c>AllowDirectMessage</c>. The message is lost if the player is offline or between two rooms.
    /// </summary>
    /// <inheritdoc cref="Post{T}(string, T)" path="/remarks"/>
    public PostResult Post<T>(ulong clientId, T message) where T : struct, IMessageToClient => Post(isTopic: false, default, clientId, message);

    private PostResult Post<T>(bool isTopic, Bytes topic, ulong clientId, T message) where T : struct, IMessage
    {
        InvalidValue error = Encode(message, out ReadOnlySpan<byte> body);
        if (error != InvalidValue.None)
        {
            LogMistake("Post", typeof(T), error);
            return PostResult.InvalidValue;
        }
        (ushort id, Channel channel) = (message.Id, message.Channel);
        fixed (byte* start = body)
        {
            return (PostResult)Native.rc_post(Scope, isTopic, topic, clientId, id, (byte)channel, new Bytes(start, body.Length));
        }
    }
}
