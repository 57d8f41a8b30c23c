using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Numerics;
using System.Text;
using Ferry;

namespace Roomcast.Tests
{
    /// <summary>
    /// Runs C# clients on a virtual clock, in lockstep with the real server on the simulator. The game is
    /// <c>tests/motion/ferry.rs</c>. Every connection has an RTT of 150 ms, with jitter and 5% loss.
    /// </summary>
    internal sealed class SimulatedFerry : IDisposable
    {
        public const int FramesPerSecond = 1000 / (StepMs * StepsPerFrame);
        public const float FrameSeconds = StepMs * StepsPerFrame / 1000f;

        public static readonly IEnumerable<int> Seeds = Enumerable.Range(1, 5);

        private const int StepMs = 4;
        private const int StepsPerFrame = 4;

        private readonly Process _process;
        private readonly string _room;
        private readonly List<RoomClient> _clients = new();
        private readonly byte[] _datagram = new byte[Limits.DatagramBytes];
        private long _nowUs;

        public SimulatedFerry(string room, int seed)
        {
            _room = room;
            _process = Process.Start(new ProcessStartInfo(ServerProcess.Executable, $"simulate {seed}")
            {
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
                UseShellExecute = false,
            });
        }

        /// <summary>The bytes that the clients' polls have allocated.</summary>
        public long PollBytes { get; set; }

        public static Predictor<C_Act, NoState> CreatePredictor(RoomClient client) =>
            new(client, static (ref Vector3 position, ref NoState _, in C_Act act, float seconds) => position += act.Walk * 2 * seconds);

        /// <summary>Joins, and runs three seconds in which the clocks become stable.</summary>
        public RoomClient Join(bool delaysEvents = true, Action<RoomClient>? prepare = null, bool isSpectator = false)
        {
            var token = ConnectToken.Parse(Check.Hex(SendCommand($"{(isSpectator ? "spectate" : "connect")} {_room}")));
            var session = new Session(Protocol.Schema, token, () => 1, _nowUs);
            var client = new RoomClient(session, () => _nowUs, new ClientOptions(), hasSockets: false);
            prepare?.Invoke(client);
            client.Interpolation ??= new Interpolation { DelayEvents = delaysEvents };
            _clients.Add(client);
            Run(seconds: 3);
            return client;
        }

        /// <summary>Runs frames. Each one polls every client, and then calls <paramref name="frame"/>.</summary>
        public void Run(float seconds, Action? frame = null)
        {
            for (int i = 0; i < seconds * FramesPerSecond; i++)
            {
                for (int step = 0; step < StepsPerFrame; step++)
                {
                    Step();
                }
                long before = GC.GetAllocatedBytesForCurrentThread();
                foreach (RoomClient client in _clients)
                {
                    client.Poll();
                }
                PollBytes += GC.GetAllocatedBytesForCurrentThread() - before;
                frame?.Invoke();
            }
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

        public void Dispose()
        {
            _process.StandardInput.Close();
            _process.WaitForExit();
            _process.Dispose();
        }

        private static Vector3 ParseVector(string text)
        {
            float[] axes = Array.ConvertAll(text.Split(','), axis => float.Parse(axis, CultureInfo.InvariantCulture));
            return new Vector3(axes[0], axes[1], axes[2]);
        }

        private void Step()
        {
            var command = new StringBuilder($"run {StepMs}");
            for (int i = 0; i < _clients.Count; i++)
            {
                while (_clients[i].Session.Transmit(_nowUs, _datagram) is > 0 and int length)
                {
                    command.Append(' ').Append(i).Append(':').Append(BitConverter.ToString(_datagram, 0, length).Replace("-", ""));
                }
            }
            _nowUs += StepMs * 1000;
            foreach (string received in SendCommand(command.ToString()).Split(' ', StringSplitOptions.RemoveEmptyEntries))
            {
                string[] parts = received.Split(':');
                byte[] datagram = Check.Hex(parts[1]);
                _clients[int.Parse(parts[0], CultureInfo.InvariantCulture)].Session.Receive(_nowUs, datagram, datagram.Length);
            }
        }

        private string SendCommand(string command)
        {
            _process.StandardInput.WriteLine(command);
            _process.StandardInput.Flush();
            return _process.StandardOutput.ReadLine();
        }
    }
}
