#nullable enable
namespace Roomcast
{
    /// <summary>Why a connection ended.</summary>
    public enum DisconnectReason
    {
        /// <summary>x</summary>
        Full,
        /// <summary>x</summary>
        TokenExpired,
        /// <summary>x</summary>
        NoAnswer,
        /// <summary>x</summary>
        TimedOut,
        /// <summary>x</summary>
        Closed,
        /// <summary>x</summary>
        Malformed,
        /// <summary>x</summary>
        Left,
    }
}
