#nullable enable
namespace Roomcast
{
    /// <summary>What became of a message. Unless it was queued, no part of it is sent.</summary>
    public enum SendResult
    {
        /// <summary>It will be delivered as its channel promises.</summary>
        Queued,

        /// <summary>Send after the roster and before the disconnect.</summary>
        NotInRoom,

        /// <summary>It is past <see cref="Limits"/> for its channel. Split it, or use a reliable channel.</summary>
        TooLarge,

        /// <summary>Too much waits on its channel. Try again later.</summary>
        QueueFull,

        /// <summary>A number in it is NaN or infinite.</summary>
        NotFinite,

        /// <summary>A value is outside its range. Clamp it, or widen the range in the schema.</summary>
        OutOfRange,

        /// <summary>A text or a list is longer than the schema allows.</summary>
        TooLong,
    }
}
