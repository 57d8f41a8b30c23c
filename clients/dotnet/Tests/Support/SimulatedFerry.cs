using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Numerics;
using Ferry;

namespace Roomcast.Tests
{
    /// <summary>The game in <c>tests/motion/ferry.rs</c>, with C# clients.</summary>
    internal sealed class SimulatedFerry : LockstepServer
    {
        public static readonly IEnumerable<int> Seeds = Enumerable.Range(1, 5);

        private readonly string _room;

        public SimulatedFerry(string room, int seed) : base($"simulate {seed}", room) => _room = room;

        public static Predictor<C_Act, NoState> CreatePredictor(RoomClient client) =>
            new(client, static (ref Vector3 position, ref NoState _, in C_Act act, float seconds) => position += act.Walk * 2 * seconds);

        /// <summary>Joins, and runs three seconds in which the clocks become stable.</summary>
        public RoomClient Join(bool delaysEvents = true, Action<RoomClient>? prepare = null, bool isSpectator = false)
        {
            RoomClient client = Connect(Protocol.Schema, userDataHex: isSpectator ? SendCommand("spectator") : "");
            prepare?.Invoke(client);
            client.Interpolation ??= new Interpolation { DelayEvents = delaysEvents };
            Run(seconds: 3);
            return client;
        }

        /// <summary>Hides a player from a viewer, or the deck if no player is given.</summary>
        public void Hide(RoomClient viewer, PlayerId? player = null) =>
            SendCommand($"hide {_room} {viewer.Self!.Value.Number} {player?.Number.ToString(CultureInfo.InvariantCulture) ?? "deck"}");

        /// <summary>Returns the room's tick, and a player's place on the deck in that tick.</summary>
        public (Tick Tick, Vector3 Place) Place(PlayerId player)
        {
            string[] words = SendCommand($"place {_room} {player.Number}").Split(' ');
            return (new Tick(uint.Parse(words[0], CultureInfo.InvariantCulture)), ParseVector(words[1]));
        }

        /// <summary>Returns a player's place on the deck after each input that the room has applied.</summary>
        public List<Vector3> PlacesAfterInputs(PlayerId player) =>
            SendCommand($"places {_room} {player.Number}").Split(' ').Select(ParseVector).ToList();

        private static Vector3 ParseVector(string text)
        {
            float[] axes = Array.ConvertAll(text.Split(','), axis => float.Parse(axis, CultureInfo.InvariantCulture));
            return new Vector3(axes[0], axes[1], axes[2]);
        }
    }
}
