using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using Roomcast.Netcode;

namespace Roomcast.Tests
{
    /// <summary>A client and a scripted server on a virtual clock, with a log of the client's events.</summary>
    internal sealed class Scenario
    {
        private readonly byte[] _datagram = new byte[Limits.DatagramBytes];
        private long _nowUs;
        private ulong _salt;

        public Scenario(int servers = 1, int lifetimeSeconds = 30, ulong created = 0, Schema? schema = null, ClientOptions? options = null)
        {
            var token = ConnectToken.Parse(Server.TokenBytes(servers, lifetimeSeconds, created));
            var session = new Session(schema ?? Interop.Protocol.Schema, token, () => unchecked(++_salt * 0x9e3779b97f4a7c15), _nowUs);
            Client = new RoomClient(session, () => _nowUs, options ?? new ClientOptions(), hasSockets: false);
            Client.Joined += roster => Log.Add($"joined {roster.Count}");
            Client.PlayerEntered += player => Log.Add($"entered {player.Id}");
            Client.PlayerLeft += player => Log.Add($"left {player}");
            Client.EntityAppeared += entity => Log.Add($"appeared {entity.Id}");
            Client.EntityGone += entity => Log.Add($"gone {entity.Id}");
            Client.Reconnecting += cause => Log.Add($"reconnecting {cause.Reason}");
            Client.Reconnected += () => Log.Add("reconnected");
            Client.Disconnected += ending => Log.Add($"{ending.Reason}");
        }

        public ScriptedServer Server { get; set; } = new();

        public Session Session => Client.Session;

        public long NowUs => _nowUs;

        /// <summary>The fence that is sent before each state frame.</summary>
        public ushort? Fence { get; set; }

        /// <summary>Decides whether a datagram for one of the token's addresses reaches the server.</summary>
        public Predicate<IPEndPoint> IsReachable { get; set; } = _ => true;

        public RoomClient Client { get; }

        public List<string> Log { get; } = new();

        /// <summary>Joins the room "r" in epoch 1, at 30 Hz, with player 1 as the only player.</summary>
        public Scenario Joined()
        {
            SendRoster();
            Run(milliseconds: 50);
            Log.Clear();
            return this;
        }

        public void SendRoster() => SendOrdered("01 01 1e 0172", "03 01 01 00 00 00");

        /// <summary>Advances the clock while nothing runs, as in a paused app.</summary>
        public void Skip(int milliseconds) => _nowUs += milliseconds * 1000L;

        public void SendOrdered(params string[] messages) => Array.ForEach(messages, hex => Server.Link.Send(Channel.Ordered, 0, Check.Hex(hex)));

        /// <summary>
        /// Sends a complete tick in which chunk 0 holds barrels. Each X is in centimetres above the minimum of the
        /// range.
        /// </summary>
        public void SendBarrels(uint tick, params (NetworkEntityId Id, uint X)[] barrels) => SendBarrels(tick, hasSteps: false, barrels);

        /// <summary>With steps, which are all zero, deltas can follow.</summary>
        public void SendBarrels(uint tick, bool hasSteps, params (NetworkEntityId Id, uint X)[] barrels)
        {
            var chunk = new BitWriter();
            chunk.Bits(0b110, 3);
            chunk.Bits((uint)barrels.Length, 7);
            chunk.Bits(1, 1);
            chunk.Bits((uint)Interop.Barrel.Kind.Index, 8 + 2 + 1);
            foreach ((NetworkEntityId id, uint x) in barrels)
            {
                chunk.Entity(id);
                chunk.Varint(0);
                chunk.Natural(x, 3 * Interop.Barrel.Kind.ComponentBits(0));
            }
            chunk.Align();
            chunk.Bits(0b11, hasSteps ? 8 : 0);
            SendState(tick, new[] { (byte)chunk.Length }.Concat(chunk.Buffer.Take(chunk.Length)).ToArray());
        }

        /// <summary>
        /// Sends one piece of a tick in epoch 1. With the default flags, the piece is the whole tick.
        /// </summary>
        public void SendState(uint tick, ReadOnlySpan<byte> entries, byte flags = 0x40)
        {
            var payload = new ByteWriter(new byte[12 + entries.Length]);
            payload.Byte(0x01);
            if (Fence is ushort fence)
            {
                payload.Bytes(new byte[] { 0x12, 0x02 });
                payload.UInt16(fence);
            }
            payload.Bytes(new byte[] { 0x90, flags, 0x01 });
            payload.UInt32(tick);
            payload.Bytes(entries);
            Server.Send(PacketType.Payload, payload.Written);
        }

        public void Run(int milliseconds, bool polls = true)
        {
            for (; milliseconds > 0; milliseconds -= 5, _nowUs += 5000)
            {
                while (Server.Down.Receive(_nowUs) is byte[] datagram)
                {
                    Session.Receive(_nowUs, datagram, datagram.Length);
                }
                if (Session.TakeProbeRequest())
                {
                    Session.Probe(_nowUs);
                }
                Transmit();
                Server.Step(_nowUs);
                if (polls)
                {
                    Client.Poll();
                }
            }
        }

        // The real threads sleep until the deadline. So it must be neither late, nor in the past after the work is done.
        private void Transmit()
        {
            bool isDue = Session.DeadlineUs <= _nowUs;
            while (Session.Transmit(_nowUs, _datagram) is > 0 and int length)
            {
                Check.That(isDue, "no datagram before the deadline");
                if (IsReachable(Session.Server))
                {
                    Server.Up.Send(_nowUs, _datagram.AsSpan(0, length));
                }
            }
            Check.That(Session.HasEnded ? isDue : Session.DeadlineUs > _nowUs, "an end at the deadline, or a later deadline");
        }
    }
}
