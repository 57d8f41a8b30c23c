using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Roomcast.Tests
{
    /// <summary>
    /// Runs C# clients on a virtual clock, in lockstep with the real server on the simulator. Every connection has an RTT
    /// of 150 ms, with jitter and 5% loss.
    /// </summary>
    internal class LockstepServer : HostProcess
    {
        public const int FramesPerSecond = 1000 / (StepMs * StepsPerFrame);
        public const float FrameSeconds = StepMs * StepsPerFrame / 1000f;

        private const int StepMs = 4;
        private const int StepsPerFrame = 4;

        private readonly string _room;
        private readonly List<RoomClient> _clients = new();

        // The client that uses each of the simulator's links. It is null if the link is cut.
        private readonly List<RoomClient?> _links = new();
        private readonly byte[] _datagram = new byte[Limits.DatagramBytes];
        private long _nowUs;

        public LockstepServer(string arguments, string room) : base(arguments) => _room = room;

        /// <summary>The bytes that the clients' polls have allocated.</summary>
        public long PollBytes { get; set; }

        /// <summary>The bytes that the clients have allocated to receive datagrams.</summary>
        public long ReceiveBytes { get; set; }

        /// <summary>Starts a client. Its client id is its number, counted from 1.</summary>
        public RoomClient Connect(Schema schema, ClientOptions? options = null, string userDataHex = "")
        {
            var session = new Session(schema, AddLink(_clients.Count + 1, userDataHex), () => 1, _nowUs);
            var client = new RoomClient(session, () => _nowUs, options ?? new ClientOptions(), hasSockets: false);
            _clients.Add(client);
            _links.Add(client);
            return client;
        }

        /// <summary>Drops all of a client's datagrams, until it gets a new link.</summary>
        public void Cut(RoomClient client) => _links[_links.IndexOf(client)] = null;

        /// <summary>Gives a new link to a client whose link was cut, and returns the token for it.</summary>
        public ConnectToken Relink(RoomClient client)
        {
            _links.Add(client);
            return AddLink(_clients.IndexOf(client) + 1);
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

        private ConnectToken AddLink(int clientId, string userDataHex = "") =>
            ConnectToken.Parse(Check.Hex(SendCommand($"connect {_room} {clientId} {userDataHex}")));

        private void Step()
        {
            var command = new StringBuilder($"run {StepMs}");
            foreach (RoomClient client in _clients)
            {
                while (client.Session.Transmit(_nowUs, _datagram) is > 0 and int length)
                {
                    if (_links.IndexOf(client) is >= 0 and int link)
                    {
                        command.Append(' ').Append(link).Append(':').Append(ToHex(new ArraySegment<byte>(_datagram, 0, length)));
                    }
                }
            }
            _nowUs += StepMs * 1000;
            foreach (string received in SendCommand(command.ToString()).Split(' ', StringSplitOptions.RemoveEmptyEntries))
            {
                string[] parts = received.Split(':');
                byte[] datagram = Check.Hex(parts[1]);
                RoomClient? client = _links[int.Parse(parts[0], CultureInfo.InvariantCulture)];
                long before = GC.GetAllocatedBytesForCurrentThread();
                client?.Session.Receive(_nowUs, datagram, datagram.Length);
                ReceiveBytes += GC.GetAllocatedBytesForCurrentThread() - before;
            }
        }
    }
}
