using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Net;
using System.Threading;
using System.Threading.Tasks;

namespace Roomcast.Tests
{
    /// <summary>
    /// Runs the real server and Rust clients in a separate process, with a relay in front of the server. It also
    /// creates and polls C# clients.
    /// </summary>
    internal sealed class ServerProcess : IDisposable
    {
        private readonly Process _process;
        private readonly List<RoomClient> _clients = new();

        public ServerProcess(string game = "interop", IPAddress? front = null, IPAddress? advertised = null)
        {
            Relay = new Relay(front ?? IPAddress.Loopback);
            PublicAddress = new IPEndPoint(advertised ?? Relay.Address.Address, Relay.Address.Port);
            _process = Process.Start(new ProcessStartInfo(Executable, $"{PublicAddress} {game}")
            {
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
                UseShellExecute = false,
            });
            Address = _process.StandardOutput.ReadLine();
            Relay.Start(new IPEndPoint(IPAddress.Loopback, int.Parse(Address.Split(':')[1], CultureInfo.InvariantCulture)));
        }

        public static string Executable => Environment.GetEnvironmentVariable("ROOMCAST_CSHARP_HOST")
            ?? throw new InvalidOperationException("run clients/dotnet/test.sh, which builds the server");

        public Relay Relay { get; }

        /// <summary>The relay's address, as it appears in tokens.</summary>
        public IPEndPoint PublicAddress { get; }

        /// <summary>The server's direct address, which bypasses the relay.</summary>
        public string Address { get; }

        /// <summary>The options of the clients that are created from now on.</summary>
        public ClientOptions Options { get; set; } = new();

        public ConnectToken Token(int id, string room, string addresses, int timeoutSeconds = 10) =>
            ConnectToken.Parse(Check.Hex(SendCommand($"token {id} {room} {addresses} {timeoutSeconds}")));

        public string SendCommand(string command)
        {
            _process.StandardInput.WriteLine(command);
            _process.StandardInput.Flush();
            return _process.StandardOutput.ReadLine();
        }

        public RoomClient Connect(int id, bool isRelayed, string room = "lobby", Schema? schema = null) =>
            Connect(id, isRelayed ? PublicAddress.ToString() : Address, room, schema);

        /// <summary>Connects with a token for a comma-separated list of addresses.</summary>
        public RoomClient Connect(int id, string addresses, string room = "lobby", Schema? schema = null) =>
            Connect(Token(id, room, addresses), schema);

        public RoomClient Connect(ConnectToken token, Schema? schema = null)
        {
            _clients.Add(RoomClient.Connect(schema ?? Interop.Protocol.Schema, token, Options));
            return _clients.Last();
        }

        public RoomClient Join(int id, bool isRelayed, string room = "lobby", Schema? schema = null)
        {
            RoomClient client = Connect(id, isRelayed, room, schema);
            PollUntil(() => client.Self != null, "the roster");
            return client;
        }

        /// <summary>Joins with a client whose clock the test can stop.</summary>
        public RoomClient Join(ConnectToken token, Stopwatch clock)
        {
            var session = new Session(Interop.Protocol.Schema, token, () => 1, clock.Elapsed.ToMicroseconds());
            var client = new RoomClient(session, () => clock.Elapsed.ToMicroseconds(), Options, hasSockets: true);
            _clients.Add(client);
            PollUntil(() => client.Self != null, "the roster");
            return client;
        }

        public void PollUntil(Func<bool> condition, string what)
        {
            for (var watch = Stopwatch.StartNew(); !condition(); Thread.Sleep(5))
            {
                Check.That(watch.Elapsed.TotalSeconds < 60, $"{what}; disconnects: {string.Join(", ", _clients.Select(c => c.Ending))}");
                _clients.ForEach(client => client.Poll());
            }
        }

        public T Await<T>(Task<T> task)
        {
            PollUntil(() => task.IsCompleted, "a call to end");
            return task.GetAwaiter().GetResult();
        }

        public void Dispose()
        {
            _clients.ForEach(client => client.Dispose());
            Relay.Dispose();
            _process.StandardInput.Close();
            _process.WaitForExit();
            _process.Dispose();
        }
    }
}
