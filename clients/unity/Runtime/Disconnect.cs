#nullable enable
namespace Roomcast
{
    /// <summary>
    /// The reason why a connection ended. An unknown reason from a later version is reported as <see cref="Closed"/>.
    /// </summary>
    public enum DisconnectReason
    {
        /// <summary>The server closed the connection.</summary>
        Closed = 0,

        /// <summary>The player left.</summary>
        Left = 1,

        /// <summary>The room or the server is full. Try again later, or join another room.</summary>
        Full = 2,

        /// <summary>The client and the server use different versions of the protocol. Update the older one.</summary>
        WrongVersion = 3,

        /// <summary>
        /// The schemas of the client and the server do not work together. The detail says why.
        /// </summary>
        WrongSchema = 4,

        /// <summary>The game refused to admit the player.</summary>
        Refused = 5,

        /// <summary>The player was kicked.</summary>
        Kicked = 6,

        /// <summary>
        /// The client fell too far behind. Call <see cref="RoomClient.Poll"/> every frame, or send less data to the
        /// client.
        /// </summary>
        TooSlow = 7,

        /// <summary>The server is shutting down. Join another server.</summary>
        Draining = 8,

        /// <summary>The same client connected again, and the new connection replaced this one.</summary>
        Replaced = 9,

        /// <summary>No packet arrived from the other side before the timeout.</summary>
        TimedOut = 10,

        /// <summary>The room was closed.</summary>
        RoomClosed = 11,

        /// <summary>The room's game code failed. The server's log shows the cause.</summary>
        RoomFailed = 12,

        /// <summary>The other side violated the protocol.</summary>
        ProtocolError = 13,

        /// <summary>The player was transferred to another room.</summary>
        Transferred = 14,

        /// <summary>The token expired before a server accepted it. Get a new token.</summary>
        TokenExpired = 15,

        /// <summary>No server answered, so the connection could not be made.</summary>
        NoAnswer = 16,

        /// <summary>The server is overloaded. Try again later, or join another server.</summary>
        Overloaded = 17,

        /// <summary>Another server has taken over the room. Join the room again.</summary>
        RoomMoved = 18,

        /// <summary>
        /// The server could not reach its directory, or the player's previous room is still saving. Try again.
        /// </summary>
        Unavailable = 19,

        /// <summary>
        /// The same client logged in on another server while this server could not reach its directory.
        /// </summary>
        LoginMoved = 20,

        /// <summary>The server cannot use its store of saved data. Try again later.</summary>
        StoreUnavailable = 21,

        /// <summary>
        /// The server cannot read the saved data of the player or the room, and has left it as it is. The server's log
        /// shows the cause.
        /// </summary>
        SaveUnreadable = 22,

        /// <summary>
        /// Another server has loaded the room's saved data, so the room's last changes are discarded. Join again.
        /// </summary>
        Fenced = 23,

        /// <summary>The room is locked, and admits no new players. Join another room.</summary>
        Locked = 24,
    }

    /// <summary>Describes how a connection ended.</summary>
    public readonly struct Disconnect
    {
        private readonly string? _detail;

        internal Disconnect(DisconnectReason reason, string detail)
        {
            Reason = reason;
            _detail = detail;
        }

        /// <summary>The reason why the connection ended.</summary>
        public DisconnectReason Reason { get; }

        /// <summary>
        /// Extra text from the server or its game, or an empty string. The text comes from the network, so show it as
        /// plain text.
        /// </summary>
        public string Detail => _detail ?? "";

        /// <summary>A message for a log, with the reason, the way to fix the problem, and the detail.</summary>
        public string Message => Detail.Length == 0 ? Explanation : $"{Explanation} ({Detail})";

        private string Explanation => Reason switch
        {
            DisconnectReason.Left => "The player left.",
            DisconnectReason.Full => "The server or the room is full; try again later, or join another room.",
            DisconnectReason.WrongVersion =>
                "Client and server speak different versions of the protocol; update the older.",
            DisconnectReason.WrongSchema =>
                "The schemas of client and server do not work together; update the older one.",
            DisconnectReason.Refused => "The game refused the player.",
            DisconnectReason.Kicked => "The player was kicked.",
            DisconnectReason.TooSlow => "The client fell too far behind; poll it every frame, or send it less.",
            DisconnectReason.Draining => "The server is shutting down; join another.",
            DisconnectReason.Replaced => "The same client connected again.",
            DisconnectReason.TimedOut => "Nothing was heard from the other end in time.",
            DisconnectReason.RoomClosed => "The room was closed.",
            DisconnectReason.RoomFailed => "The room's game failed; the server's log has the cause.",
            DisconnectReason.ProtocolError => "The other end broke the protocol.",
            DisconnectReason.Transferred => "The player was sent on to another room.",
            DisconnectReason.TokenExpired => "The token expired before a server accepted it; get a new one.",
            DisconnectReason.NoAnswer =>
                "No server answered. Check that it runs and that UDP reaches it, that the token is unused and has its "
                + "key, protocol id and public address, that its clock agrees with the token service's, and that it "
                + "did not just restart.",
            DisconnectReason.Overloaded => "The server is overloaded; try again later, or join another.",
            DisconnectReason.RoomMoved => "Another server has taken over the room; join it again.",
            DisconnectReason.Unavailable =>
                "The server could not reach its directory, or the player's last room is still saving; try again.",
            DisconnectReason.LoginMoved =>
                "The same client logged in elsewhere while this server was cut off from its directory.",
            DisconnectReason.StoreUnavailable => "The server cannot use its store of saved data; try again later.",
            DisconnectReason.SaveUnreadable =>
                "The server cannot read the saved data, and has left it as it is; its log has the cause.",
            DisconnectReason.Fenced =>
                "Another server has loaded this room's saved data, so its last changes here are discarded; join again.",
            DisconnectReason.Locked => "The room is locked; join another.",
            _ => "The server closed the connection.",
        };

        /// <inheritdoc/>
        public override string ToString() => Message;
    }
}
