using System.Net;
using System.Net.Http.Json;
using System.Net.Security;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;
using System.Text.Json.Nodes;
using Keep;

namespace Roomcast.Server.Tests;

/// <summary>Tests the client's <see cref="LobbyClient"/> against a real server process.</summary>
internal static class LobbyClientTests
{
    public static void PlayersCreateListAndJoinRoomsWithOptionsAndABackendCallsOne()
    {
        using var folder = new TempFolder();
        using Child server = Child.Serve(Child.Self, "--auth=guest", folder.StoreFlag, folder.SecretFlag, "--keep");
        LobbyClient ada = SignIn(server.Url), bo = SignIn(server.Url), cy = SignIn(server.Url);
        var forest = new Dungeon { Map = Map.DarkForest, Size = 2 };
        var race = new Race { Track = "\"산\" & 길\n", Night = true, Grip = 0.1f, Seed = ulong.MaxValue, Handicap = -3 };
        using RoomClient host = Enter(ada.CreatePublicRoomAsync(forest, "숲 #1")), racer = Enter(cy.QuickMatchAsync(race));

        IReadOnlyList<RoomListing> List(RoomFilter filter) => bo.ListRoomsAsync(filter).Result.Rooms;
        for (int tries = 0; List(new RoomFilter()).Sum(room => room.Players) < 2; tries++)
        {
            Check.That(tries < 50, "both rooms to be listed");
            Thread.Sleep(300);
        }
        RoomListing listed = List(new RoomFilter().WithOptions(forest with { Size = 5 }, "map").WithMetadata("phase", "DarkForest & more").Joinable()).Single();
        Check.Equal(("숲 #1", 1, 2, forest, null), (listed.Name, listed.Players, listed.MaxPlayers, listed.Options<Dungeon>(), listed.Options<Race>()));
        Check.Equal(race, List(new RoomFilter().WithOptions(race)).Single().Options<Race>());
        Check.Equal(0, List(new RoomFilter().WithOptions(forest with { Size = 5 })).Count);
        RoomPage first = bo.ListRoomsAsync(new RoomFilter().Limit(1)).Result;
        Check.That(first.Rooms.Single().Name != bo.ListRoomsAsync(new RoomFilter().Limit(1), first.Next).Result.Rooms.Single().Name, "two pages");
        using RoomClient guest = Enter(bo.JoinAsync(listed));
        Check.Equal("room_full", Failure(cy.JoinAsync(listed)).Code);

        using var backend = new HttpClient { BaseAddress = server.Url, DefaultRequestHeaders = { Authorization = new("Bearer", TempFolder.Secret) } };
        using HttpResponseMessage answer = backend.PostAsJsonAsync(
            $"/v1/rooms/{Uri.EscapeDataString(listed.Name)}/call", new { call = "Count", arguments = new { later = true } }).Result;
        Check.Equal("""{"result":{"players":2}}""", JsonNode.Parse(answer.Content.ReadAsStringAsync().Result)!.ToJsonString());

        JoinGrant hidden = ada.CreatePrivateRoomAsync(forest).Result;
        Check.Equal(hidden.Room, bo.JoinByCodeAsync(hidden.Code!).Result.Room);
        Check.Equal("no_such_room", Failure(bo.JoinByCodeAsync("ABCD2345")).Code);
        Check.Equal("bad_options", Failure(ada.QuickMatchAsync(forest with { Size = 9 })).Code);
        LobbyException refused = Failure(ada.CreatePrivateRoomAsync(forest with { Size = 8 })), thrown = Failure(ada.QuickMatchAsync(forest with { Size = 7 }));
        Check.That(refused.Code == "refused" && refused.Detail.Contains($"too small for {ada.ClientId}"), $"the game's text, not {refused.Message}");
        Check.That(thrown.Code == "refused" && !thrown.Message.Contains("seven"), $"no exception's text, not {thrown.Message}");
    }

    public static void AClientSignsInOverHttpsOnlyIfItTrustsTheCertificate()
    {
        using var folder = new TempFolder();
        using var key = ECDsa.Create(ECCurve.NamedCurves.nistP256);
        var request = new CertificateRequest("CN=test", key, HashAlgorithmName.SHA256);
        var names = new SubjectAlternativeNameBuilder();
        names.AddIpAddress(IPAddress.Loopback);
        request.CertificateExtensions.Add(names.Build());
        using X509Certificate2 certificate = request.CreateSelfSigned(DateTimeOffset.UtcNow.AddDays(-1), DateTimeOffset.UtcNow.AddDays(1));
        File.WriteAllText(folder.PathOf("cert"), certificate.ExportCertificatePem());
        File.WriteAllText(folder.PathOf("key"), key.ExportPkcs8PrivateKeyPem());
        using Child server = Child.Serve(
            Child.Self, "--auth=guest", folder.StoreFlag, $"--tls-cert={folder.PathOf("cert")}", $"--tls-key={folder.PathOf("key")}", "--keep");
        var url = new Uri($"https://{server.Url.Authority}");

        Check.Equal(LobbyException.Unreachable, Failure(new LobbyClient(Protocol.Schema, url).SignInAsGuestAsync(LobbyClient.CreateDeviceSecret())).Code);
        var trusted = new X509ChainPolicy { TrustMode = X509ChainTrustMode.CustomRootTrust, CustomTrustStore = { certificate } };
        HttpMessageHandler Trusting() =>
            new SocketsHttpHandler { UseProxy = false, SslOptions = new SslClientAuthenticationOptions { CertificateChainPolicy = trusted } };
        using RoomClient client = Enter(SignIn(url, Trusting).JoinAsync("lobby"));
        Check.Equal("lobby", client.RoomName);
    }

    private static LobbyClient SignIn(Uri server, Func<HttpMessageHandler>? createHandler = null)
    {
        var lobby = new LobbyClient(Protocol.Schema, server, createHandler);
        lobby.SignInAsGuestAsync(LobbyClient.CreateDeviceSecret()).Wait();
        return lobby;
    }

    private static RoomClient Enter(Task<JoinGrant> request)
    {
        RoomClient client = request.Result.Connect();
        Child.PollUntil(() => client.Self != null || client.Ending != null, client);
        Check.Equal(null, client.Ending);
        return client;
    }

    private static LobbyException Failure(Task request) => Check.Throws<LobbyException>(() => request.GetAwaiter().GetResult());
}
