using System;
using System.Net;
using System.Net.Sockets;
using System.Numerics;
using System.Threading;
using System.Threading.Tasks;
using Interop;
using Roomcast.Net;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests how the client's socket handles errors and route changes from the kernel.</summary>
    internal static class SocketTests
    {
        public static void The_socket_is_replaced_after_three_seconds_of_failed_sends_and_when_the_route_changes() => NetworkNamespace.Isolate(network =>
        {
            void LeaveFrom(string address) =>
                network.Run($"ip address add {address}/32 dev lo && ip route replace local 127.0.0.1 dev lo table local src {address}");
            LeaveFrom("192.0.2.1");
            using var host = new ServerProcess();
            RoomClient client = host.Join(1, isRelayed: false);
            void CheckMoveArrives(float x)
            {
                Equal(SendResult.Queued, client.Move(x * Vector3.UnitX));
                host.PollUntil(() => client.Ending != null || client.Find(client.Self!.Value)?.Position.X == x, "the move");
                Equal(null, client.Ending);
            }

            // The address is removed, and a new socket cannot be opened either.
            network.Run("ip route replace unreachable 127.0.0.1 table local && ip address delete 192.0.2.1/32 dev lo");
            Thread.Sleep(3000);
            LeaveFrom("192.0.2.2");
            CheckMoveArrives(5);

            // Sends still succeed, but no replies reach that address.
            LeaveFrom("192.0.2.3");
            network.Run("ip route replace blackhole 192.0.2.2 table local");
            CheckMoveArrives(6);
        });

        public static void A_path_of_1280_byte_ipv6_packets_carries_everything_unfragmented() => NetworkNamespace.Isolate(network =>
        {
            network.Run("ip link set lo mtu 1280");
            using var host = new ServerProcess(front: IPAddress.IPv6Loopback);
            RoomClient client = host.Join(1, isRelayed: true);
            byte[]? sent = new Random(1).Bytes(20_000);
            byte[]? back = null;
            client.On<Echo>(echo => back = echo.Data);
            client.Send(new Echo { Data = sent });
            host.PollUntil(() => back != null, "the echo");
            Same(sent, back!);
            network.Run("grep -Eq '^Ip6FragCreates[[:space:]]+0$' /proc/net/snmp6");
        });

        public static void A_handshake_moves_to_nat64_only_when_ipv4_has_no_route() => NetworkNamespace.Isolate(network =>
        {
            network.Run("ip address add 192.0.2.1/32 dev lo && ip address add 64:ff9b::192.0.2.1/128 dev lo nodad");
            using var server = new Socket(AddressFamily.InterNetworkV6, SocketType.Dgram, ProtocolType.Udp) { DualMode = true, ReceiveTimeout = 30_000 };
            server.Bind(new IPEndPoint(IPAddress.IPv6Any, 7777));
            var datagram = new byte[8];
            long nowUs = 0;

            // As on Apple's systems, the address is translated although IPv4 has a route.
            ServerSocket Open() => new(
                new IPEndPoint(IPAddress.Parse("192.0.2.1"), 7777),
                (address, hasRoute) => Task.FromResult<IPAddress?>(IPAddress.Parse("64:ff9b::192.0.2.1")));
            bool IsTranslatedAfterSilence(ServerSocket socket, bool isConnected)
            {
                for (int i = 0; i < 4; i++)
                {
                    socket.PollRoute(nowUs += Durations.SecondUs, isConnected);
                }
                That(socket.Send(datagram, 1), "the datagram to be sent");
                EndPoint from = new IPEndPoint(IPAddress.IPv6Any, 0);
                server.ReceiveFrom(datagram, ref from);
                return ((IPEndPoint)from).Address.Equals(IPAddress.Parse("64:ff9b::192.0.2.1"));
            }
            using ServerSocket first = Open();
            using ServerSocket second = Open();
            Equal(false, IsTranslatedAfterSilence(first, isConnected: false));
            Equal(true, IsTranslatedAfterSilence(first, isConnected: true));

            network.Run("ip address delete 192.0.2.1/32 dev lo");
            Equal(true, IsTranslatedAfterSilence(second, isConnected: false));
            network.Run("ip address add 192.0.2.1/32 dev lo");
            Equal(true, IsTranslatedAfterSilence(second, isConnected: false));
        });

        public static void The_socket_is_kept_when_the_server_port_is_closed_for_a_while() => NetworkNamespace.Isolate(_ =>
        {
            var address = new IPEndPoint(IPAddress.Loopback, 7777);
            var datagram = new byte[8];
            long nowUs = 0;
            using var socket = new ServerSocket(address);
            void Send()
            {
                socket.PollRoute(nowUs += Durations.SecondUs, isConnected: true);
                socket.Send(datagram, 1);
            }
            EndPoint Exchange()
            {
                using var server = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp) { ReceiveTimeout = 30_000 };
                EndPoint from = address;
                server.Bind(address);
                Send();
                server.ReceiveFrom(datagram, ref from);
                server.SendTo(new byte[3], from);
                socket.Wait(30_000);
                Equal(3, socket.Receive(nowUs, datagram));
                return from;
            }
            EndPoint before = Exchange();
            for (int i = 0; i < 3; i++)
            {
                Send();
                socket.Wait(100);
                Equal(0, socket.Receive(nowUs, datagram));
            }
            Equal(before, Exchange());
        });
    }
}
