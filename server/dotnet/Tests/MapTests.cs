using System.Text.Json;

namespace Roomcast.Server.Tests;

/// <summary>Tests what a server in C# gives to the map, and its link conditioner.</summary>
internal static class MapTests
{
    public static void TheMapHasTheWallsOfALevelAndMeasuresTheConditionersDelay()
    {
        using Child server = Child.Serve(Child.Self, "--latency-ms=50", "--walled");
        using RoomClient client = server.Join(Rpg1.Protocol.Schema);
        using var http = new HttpClient { BaseAddress = server.Url };
        JsonElement Get(string route) => JsonDocument.Parse(http.GetStringAsync($"/v1/map/{route}?name=lobby").Result).RootElement;

        Check.Equal(4, Get("level").GetProperty("walls").GetArrayLength());
        Child.PollUntil(
            () => Get("room").GetProperty("players")[0].GetProperty("link").GetProperty("round_trip_us").GetInt32() > 100_000, client);
    }

    internal static App CreateWalledApp()
    {
        Level level = Level.Build([(new(2, 0, -3), new(3, 3, 6))]);
        return new App(Rpg2.GameBase.Schema, room =>
        {
            room.ShowWalls(level);
            return new RpgGame();
        });
    }
}
