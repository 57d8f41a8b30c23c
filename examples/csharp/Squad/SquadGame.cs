using Roomcast;
using Roomcast.Server;

namespace Squad;

/// <summary>A match whose players share one chat with the players of all other matches.</summary>
internal sealed class SquadGame : GameBase
{
    private const string GlobalChat = "global";
    private static readonly TimeSpan ChatInterval = TimeSpan.FromSeconds(0.5);

    private readonly Dictionary<PlayerId, TimeSpan> _nextChat = [];

    public SquadGame() => Room.JoinTopic(GlobalChat);

    protected override Refusal OnChat(PlayerId from, C_Chat message)
    {
        // Each line reaches every player of the game, so nobody may send many. A control character could forge a line.
        if (Room.Time < _nextChat.GetValueOrDefault(from))
        {
            return Refusal.TooFrequent;
        }
        if (message.Text.Any(char.IsControl) || Room.ClientId(from) is not ulong sender)
        {
            return Refusal.NotAllowed;
        }
        _nextChat[from] = Room.Time + ChatInterval;
        PostResult result = Room.Post(GlobalChat, new S_Chat { From = sender, Text = message.Text });
        return result == PostResult.Posted ? Refusal.None : Refusal.Exhausted;
    }

    protected override void OnTopicMessage(S_Chat message, string topic) => Room.Send(To.Everyone, message);

    protected override void OnLeave(PlayerId player, DisconnectReason reason) => _nextChat.Remove(player);
}
