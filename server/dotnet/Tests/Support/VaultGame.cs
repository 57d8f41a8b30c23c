using Vault1;

namespace Roomcast.Server.Tests;

/// <summary>A game with saved players, a saved chest and a saved state, which lists the hooks that have run.</summary>
internal sealed class VaultGame : GameBase, IDisposable
{
    public VaultGame()
    {
        Trades = SavedState?.Trades ?? 0;
        Room.UseInputs<C_Steer, NoState>(Step);
        if (!Room.IsRestored)
        {
            Room.Get(Room.Spawn(Chest.Kind, Vector3.One)!.Value, Chest.Gems).Add(1);
        }
    }

    public uint Trades { get; set; }

    public List<string> Hooks { get; } = [];

    /// <summary>Runs in each hook that <see cref="Hooks"/> lists, and in the hooks "tick", "pay" and "save".</summary>
    public Action<string>? During { get; set; }

    public static void Step(ref Vector3 position, ref NoState _, in C_Steer steer, float seconds) => position.X += steer.Walk * seconds;

    public void AddGold(PlayerId player, long gold) => Room.Set(player, Player.Gold, (uint)(Room.Get(player, Player.Gold)!.Value + gold));

    public void Dispose() => Hooks.Add("dispose");

    protected override Ledger OnSave()
    {
        During?.Invoke("save");
        return new Ledger { Trades = Trades };
    }

    protected override void OnJoin(Joiner joiner)
    {
        AddGold(joiner.Player, joiner.HasSave ? 0 : 100);
        Note("join");
    }

    protected override void OnLeave(PlayerId player, DisconnectReason reason) => Note("leave");

    protected override void OnResume(PlayerId player) => Note("resume");

    protected override void OnClose() => Note("close");

    protected override void OnTick() => During?.Invoke("tick");

    protected override ulong Digest() => Trades;

    protected override Reply<PayResult> OnPay(PlayerId from, Pay call) => Trade(from, call);

    private async Task<Reply<PayResult>> Trade(PlayerId from, Pay call)
    {
        AddGold(from, -call.Gold);
        During?.Invoke("pay");
        AddGold(call.To, call.Gold);
        uint trades = ++Trades;
        await Room.WhenSaved();
        return new PayResult { Trades = trades };
    }

    private void Note(string hook)
    {
        Hooks.Add(hook);
        During?.Invoke(hook);
    }
}
