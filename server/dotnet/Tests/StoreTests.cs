using System.Net;
using System.Net.Sockets;
using System.Text.Json.Nodes;
using Vault1;

namespace Roomcast.Server.Tests;

/// <summary>Tests saves with real server processes and a SQLite file.</summary>
internal static class StoreTests
{
    public static void AConfirmedTradeSurvivesAKillAndAMigrationAndTheRecordingVerifies()
    {
        using var folder = new TempFolder();
        using (Child first = Child.Serve(Child.Self, folder.StoreFlag, folder.SecretFlag, "--vault"))
        {
            using RoomClient payer = first.Join(Protocol.Schema, clientId: 11), payee = first.Join(Protocol.Schema, clientId: 12);
            Wait(payer.CallAsync(new Pay { To = payee.Id(), Gold = 100 - LaterVaultGame.UnluckyGold }), payer, payee);
            first.Kill();
        }

        using var careless = new Child(Child.Self, "serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", folder.StoreFlag, "--later-vault-without-migration");
        (int status, _, string refusal) = careless.Finish();
        Check.That(status != 0 && refusal.Contains("gold") && refusal.Contains("migration"), $"a refusal to start, not {refusal}");

        using Child later = Child.Serve(Child.Self, folder.StoreFlag, folder.SecretFlag, folder.RecordFlag, "--later-vault");
        using RoomClient bo = later.Join(Vault2.Protocol.Schema, clientId: 12), ada = later.Join(Vault2.Protocol.Schema, clientId: 11);
        Check.Equal(DisconnectReason.SaveUnreadable, ada.Ending?.Reason);
        Vault2.AuditResult audit = Wait(bo.CallAsync(default(Vault2.Audit)), bo);
        Entity avatar = bo.Find(bo.Id())!, chest = bo.Entities.Single(entity => entity.Kind == Vault2.Chest.Kind);
        Check.Equal((187u, 3, 1), (avatar.Get(Vault2.Player.Coins), avatar.Get(Vault2.Player.Level), chest.Get(Vault2.Chest.Gems).Single()));
        Check.Equal((7u, 1u), (audit.Fee, audit.Trades));
        bo.Dispose();
        later.Terminate();
        (status, _, string log) = later.Finish();
        Check.That(status == 0 && log.Contains("an unlucky save"), $"the migration's exception in the log, not {log}");

        using var replay = new Child(Child.Self, "replay", folder.Recording, "--verify", "--json", "--later-vault");
        JsonNode report = JsonNode.Parse(replay.Finish().Output)!;
        Check.That((bool)report["verified"]! && (int)report["ticks"]! > 0, $"a verified match, not {report}");
    }

    public static void AClientFollowsAHandoverToAnotherProcessAndReconnectsAfterwards()
    {
        using var folder = new TempFolder();
        using Child valkey = StartValkey(out int port);
        string[] flags = [folder.StoreFlag, folder.SecretFlag, $"--directory=redis://127.0.0.1:{port}", "--timeout-seconds=2", "--vault"];
        using Child first = Child.Serve(Child.Self, flags);
        Child? next = null;
        var options = new ClientOptions { UseThreads = false, TokenProvider = (_, _) => Task.Run(() => next!.Token(clientId: 11)) };
        using RoomClient ada = first.Join(Protocol.Schema, clientId: 11, options), bo = first.Join(Protocol.Schema, clientId: 12);
        using Child second = next = Child.Serve(Child.Self, flags);
        (uint, object, uint) Trade()
        {
            uint trades = Wait(ada.CallAsync(new Pay { To = bo.Id(), Gold = 10 }), ada, bo).Trades;
            Entity avatar = ada.Find(ada.Id())!, chest = ada.Entities.Single(entity => entity.Kind == Chest.Kind);
            return (trades, (ada.Self, bo.Self, avatar.Id, chest.Id, chest.Get(Chest.Gems).Single()), avatar.Get(Player.Gold));
        }
        (_, object ids, _) = Trade();
        int joins = 0;
        ada.Joined += _ => joins++;
        bo.Joined += _ => joins++;

        first.Terminate();
        Child.PollUntil(() => joins == 2, ada, bo);
        Check.Equal((2u, ids, 80u), Trade());
        first.Kill();

        // Ada has no threads, so her connection times out while she is not polled.
        Thread.Sleep(TimeSpan.FromSeconds(2.5));
        Child.PollUntil(() => joins == 3, ada, bo);
        Check.Equal((3u, ids, 70u), Trade());
    }

    private static T Wait<T>(Task<T> call, params RoomClient[] clients)
    {
        Child.PollUntil(() => call.IsCompleted, clients);
        return call.GetAwaiter().GetResult();
    }

    private static Child StartValkey(out int port)
    {
        string program = (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator)
            .Select(folder => Path.Combine(folder, "valkey-server")).Prepend(Environment.GetEnvironmentVariable("VALKEY_SERVER"))
            .FirstOrDefault(File.Exists) ?? throw new SkipException("valkey-server is not installed", "ROOMCAST_REQUIRE_VALKEY");
        using (var free = new TcpListener(IPAddress.Loopback, 0))
        {
            free.Start();
            port = ((IPEndPoint)free.LocalEndpoint).Port;
        }
        var valkey = new Child(Path.GetFullPath(program), "--bind", "127.0.0.1", "--port", $"{port}", "--save", "");
        valkey.WaitForLine("Ready to accept connections");
        return valkey;
    }
}
