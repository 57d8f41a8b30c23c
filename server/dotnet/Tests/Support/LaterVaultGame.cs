using System.Text.Json.Nodes;
using Vault2;

namespace Roomcast.Server.Tests;

/// <summary>A later build of <see cref="VaultGame"/>, whose schema has renamed a saved field.</summary>
internal sealed class LaterVaultGame : GameBase
{
    /// <summary>The migration throws for a player who has this much gold.</summary>
    public const uint UnluckyGold = 13;

    private readonly Ledger _ledger;

    public LaterVaultGame() => _ledger = SavedState ?? default;

    public static App CreateApp() => new(Schema, _ => new LaterVaultGame());

    public static void RenameGold(JsonObject save)
    {
        if ((string?)save["kind"] == "Player")
        {
            JsonObject fields = save["fields"]!.AsObject();
            uint gold = (uint)fields["gold"]!;
            fields.Remove("gold");
            fields["coins"] = gold != UnluckyGold ? gold : throw new InvalidDataException("an unlucky save");
        }
    }

    protected override Ledger OnSave() => _ledger;

    protected override Reply<AuditResult> OnAudit(PlayerId from, Audit call) => Confirm();

    private async Task<Reply<AuditResult>> Confirm()
    {
        await Room.WhenSaved();
        return new AuditResult { Fee = _ledger.Fee, Trades = _ledger.Trades };
    }
}
