using System;
using System.Collections.Generic;
using System.Linq;
using Roomcast.Reliability;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests two links over faulty network paths, on a virtual clock.</summary>
    internal static class LinkTests
    {
        public static void The_examples_of_the_protocol_page_are_written_as_shown()
        {
            var link = new Link();
            var payload = new byte[Limits.PayloadBytes];
            link.Send(Channel.Ordered, 0, Hex("6869"));
            Same(Hex("01 06 05 00 00 02 68 69"), payload.Take(link.Write(0, 0, payload)));
            foreach (var (sequences, header) in new[] { ("28292a", "12 2a 00 05"), ("282a", "04 2a 00 05 02") })
            {
                link = new Link();
                Array.ForEach(Hex(sequences), sequence => link.Receive(0, sequence, Hex("01"), new RecordingSink()));
                Same(Hex(header), payload.Take(link.Write(5000, 0, payload)));
            }
        }

        public static void Every_counter_wraps_under_loss_and_each_channel_keeps_its_guarantee()
        {
            const int count = 200_000;
            var pair = new LinkPair(loss: 0.1, duplication: 0.1, latencyMs: 5, jitterMs: 3);
            var channels = (Channel[])Enum.GetValues(typeof(Channel));
            for (int i = 0; i < count; i++)
            {
                Array.ForEach(channels, channel => Equal(SendResult.Queued, pair.Sender.Send(channel, 7, BitConverter.GetBytes(i))));
                if (i % 2 == 0)
                {
                    pair.Run(milliseconds: 1);
                }
            }
            pair.Run(milliseconds: 3000);
            List<int> On(Channel channel) => pair.Sink.On(channel).ConvertAll(bytes => BitConverter.ToInt32(bytes));
            That(pair.SenderPackets > 70_000, "a segment in nearly every packet, and both to wrap");
            Same(Enumerable.Range(0, count), On(Channel.Ordered));
            Same(Enumerable.Range(0, count), On(Channel.Unordered).OrderBy(i => i));
            Same(On(Channel.Newest).Distinct().OrderBy(i => i), On(Channel.Newest));
            Equal(count - 1, On(Channel.Newest).Last());
            Same(On(Channel.Unreliable).Distinct(), On(Channel.Unreliable));
            That(On(Channel.Unreliable).Count > count * 0.85, "most unreliable messages");
        }

        public static void Messages_of_boundary_sizes_arrive_intact_on_a_very_lossy_path()
        {
            var pair = new LinkPair(loss: 0.25, duplication: 0.25, latencyMs: 200, jitterMs: 100);
            var random = new Random(2);
            int[] sizes = { 0, 1, 1149, 1150, 1151, 1152, 1153, 2303, 2304, 2305, Limits.LinkMessageBytes, 5 };
            var sent = sizes.Select(random.Bytes).ToList();
            sent.ForEach(message => pair.Sender.Send(Channel.Ordered, 0, message));
            sent.ForEach(message => pair.Sender.Send(Channel.Unordered, 0, message));
            pair.Run(milliseconds: 60_000);
            Same(sent.Select(m => Convert.ToBase64String(m)), pair.Sink.On(Channel.Ordered).Select(m => Convert.ToBase64String(m)));
            Same(sizes.OrderBy(size => size), pair.Sink.On(Channel.Unordered).Select(m => m.Length).OrderBy(size => size));
            That(pair.Sender.IsDrained, "nothing left to send");
        }

        public static void Send_reports_an_oversized_message_and_a_full_queue()
        {
            var link = new Link();
            Equal(SendResult.TooLarge, link.Send(Channel.Ordered, 0, new byte[Limits.LinkMessageBytes + 1]));
            Equal(SendResult.TooLarge, link.Send(Channel.Newest, 0, new byte[Limits.UnfragmentedBytes + 1]));
            int CountAccepted(Channel channel, int bytes) =>
                Enumerable.Range(0, 99).TakeWhile(key => link.Send(channel, (uint)key, new byte[bytes]) == SendResult.Queued).Count();
            Equal(4, CountAccepted(Channel.Ordered, Limits.LinkMessageBytes));
            Equal(Limits.UnreliableQueueBlocks, CountAccepted(Channel.Unreliable, Limits.UnfragmentedBytes));
            Equal(Limits.NewestKeys, CountAccepted(Channel.Newest, 1));
        }

        public static void A_one_way_burst_causes_no_retransmissions()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 40, jitterMs: 0);
            for (int i = 0; i < 5000; i++)
            {
                pair.Sender.Send(Channel.Ordered, 0, new byte[570]);
            }
            pair.Run(milliseconds: 10_000);
            Equal((5000, 2500ul), (pair.Sink.Messages.Count, pair.SenderPackets));
        }

        public static void Data_refused_by_backpressure_is_not_acked_and_is_retransmitted()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 10, jitterMs: 0);
            pair.Sink.HasSpace = false;
            pair.Sender.Send(Channel.Ordered, 0, Hex("01"));
            pair.Sender.Send(Channel.Newest, 0, Hex("02"));
            pair.Run(milliseconds: 2000);
            Equal(0, pair.Sink.Messages.Count);
            pair.Sink.HasSpace = true;
            pair.Run(milliseconds: 2000);
            Equal(2, pair.Sink.Messages.Count);
        }

        public static void The_send_rate_adapts_when_bandwidth_drops_and_recovers()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 20, jitterMs: 0);
            int MeasureThroughput(int seconds)
            {
                int before = pair.Sink.Messages.Count;
                for (int i = 0; i < 200 * seconds; i++)
                {
                    pair.Sender.Send(Channel.Unreliable, 0, new byte[1000]);
                    pair.Run(milliseconds: 5);
                }
                return (pair.Sink.Messages.Count - before) / seconds;
            }
            MeasureThroughput(seconds: 2);
            pair.Forward.BytesPerSecond = 50_000;
            That(MeasureThroughput(seconds: 8) > 35, "the narrow link to be used");
            That(pair.Forward.QueueUs(pair.NowUs) < 200_000, "a short queue");
            pair.Forward.BytesPerSecond = long.MaxValue;
            MeasureThroughput(seconds: 3);
            That(MeasureThroughput(seconds: 1) >= 195, "the rate to come back");
        }

        public static void The_full_rate_returns_within_two_seconds_after_an_outage_of_any_length()
        {
            for (int outageMs = 100; outageMs < 5000; outageMs += 100)
            {
                var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 10 + outageMs / 100 % 4 * 30, jitterMs: 0);
                pair.Play(ticks: 60);
                pair.Forward.Loss = 1;
                pair.Play(ticks: outageMs / LinkPair.TickMs);
                pair.Forward.Loss = 0;
                pair.Play(ticks: 60);
                Equal(60, pair.Play(ticks: 60));
            }
        }

        public static void The_full_rate_returns_within_three_seconds_after_the_round_trip_rises()
        {
            foreach (int latencyMs in new[] { 10, 25, 50, 100 })
            {
                var pair = new LinkPair(loss: 0, duplication: 0, latencyMs, jitterMs: 0);
                pair.Play(ticks: 60);
                pair.Forward.LatencyMs += 60;
                pair.Play(ticks: 90);
                Equal(600, pair.Play(ticks: 600));
            }
        }

        public static void A_large_message_on_a_narrow_link_queues_at_most_one_second()
        {
            foreach (int latencyMs in new[] { 10, 25, 50, 100 })
            {
                var pair = new LinkPair(loss: 0, duplication: 0, latencyMs, jitterMs: 0);
                pair.Forward.BytesPerSecond = 8_000;
                pair.Sender.Send(Channel.Ordered, 0, new byte[128_000]);
                for (int ms = 0; ms < 20_000; ms++)
                {
                    pair.Run(milliseconds: 1);
                    That(pair.Forward.QueueUs(pair.NowUs) <= Durations.SecondUs, "at most a second of queue");
                }
                Equal(1, pair.Sink.Messages.Count);
            }
        }

        public static void The_queue_of_a_bottleneck_does_not_grow_in_ten_minutes()
        {
            foreach (int latencyMs in new[] { 10, 50 })
            {
                var pair = new LinkPair(loss: 0, duplication: 0, latencyMs, jitterMs: 0);
                pair.Forward.BytesPerSecond = 5_000;
                pair.Play(ticks: 150);
                for (int tick = 0; tick < 18_000; tick++)
                {
                    pair.Play(ticks: 1);
                    That(pair.Forward.QueueUs(pair.NowUs) <= 2_500_000, "at most 2.5 s of queue");
                }
                That(pair.Sink.Messages.Count * 1000 > 0.8 * 600 * 5_000, "a path that is well used");
            }
        }

        public static void Idle_time_does_not_lower_the_delivery_rate()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 20, jitterMs: 0);
            pair.Forward.BytesPerSecond = 125_000;
            pair.Sender.Send(Channel.Ordered, 0, default);
            pair.Run(milliseconds: 1000);
            pair.Forward.LatencyMs += 60;
            for (int burst = 0; burst < 60; burst++)
            {
                pair.Sender.Send(Channel.Ordered, 0, new byte[10_000]);
                pair.Run(milliseconds: 5000);
                That(pair.Sender.Congestion.BytesPerSecond > 30_000, "about a quarter of the path's rate, or more");
            }
        }

        public static void Idle_time_does_not_lower_the_delivery_rate_of_heavy_loss()
        {
            var monitor = new LossMonitor();
            var ack = new AckSummary { Bytes = 1000, LostBytes = 10_000 };
            double? rate = null;
            for (long nowUs = 100_000; rate == null; nowUs += 5_100_000)
            {
                monitor.SkipIdleTime(nowUs, nowUs > 100_000 ? 5_000_000 : 0);
                rate = monitor.OnAcked(nowUs, ack, isAfterLoss: false);
            }
            Equal(10_000, rate);
        }

        public static void The_full_rate_returns_if_the_round_trip_rises_after_heavy_loss()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 10, jitterMs: 0);
            pair.Forward.Loss = 0.7;
            pair.Play(ticks: 300);
            pair.Forward.Impair(loss: 0, duplication: 0, latencyMs: 70, jitterMs: 0);
            pair.Play(ticks: 90);
            That(pair.Play(ticks: 60) >= 59, "every update");
        }

        public static void Random_loss_and_jitter_do_not_lower_the_rate()
        {
            var pair = new LinkPair(loss: 0.25, duplication: 0, latencyMs: 50, jitterMs: 50);
            pair.Play(ticks: 90);
            for (int tick = 0; tick < 3000; tick++)
            {
                pair.Play(ticks: 1);
                That(pair.Sender.Congestion.BytesPerSecond > 40_000, "a rate above what the game sends");
            }
        }

        public static void Heavy_loss_lowers_the_rate_until_it_ends()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 20, jitterMs: 0);
            pair.Forward.Loss = 0.6;
            pair.Play(ticks: 300);
            That(pair.Sender.Congestion.BytesPerSecond < 20_000, "a lower rate");
            pair.Forward.Loss = 0;
            pair.Play(ticks: 300);
            Equal(60, pair.Play(ticks: 60));
        }

        public static void A_late_ack_of_a_packet_that_needs_none_does_not_raise_the_timeout()
        {
            var link = new Link();
            link.Receive(0, 0, Hex("01"), new RecordingSink());
            That(link.Write(30_000, 0, new byte[Limits.PayloadBytes]) > 0, "a packet with only an ack");
            link.Receive(240_000, 1, Hex("02 00 00 c8"), new RecordingSink());
            Equal(10_000, link.SentPackets.RoundTripUs);
            That(link.SentPackets.TimeoutUs < 100_000, "a timeout without the delay of 200 ms");
        }

        public static void Round_trip_and_loss_are_measured()
        {
            var pair = new LinkPair(loss: 0, duplication: 0, latencyMs: 50, jitterMs: 0);
            pair.Forward.Loss = 0.2;
            for (int i = 0; i < 600; i++)
            {
                pair.Sender.Send(Channel.Unreliable, 0, default);
                pair.Run(milliseconds: 33);
            }
            That(Math.Abs(pair.Sender.SentPackets.RoundTripUs - 100_000) < 3000, "a round trip of 100 ms");
            That(Math.Abs(pair.Sender.SentPackets.Loss - 0.2) < 0.1, "a loss of a fifth");
        }

        public static void Endless_fragments_cause_a_protocol_error_at_the_size_limit()
        {
            var link = new Link();
            var payload = new byte[4 + Limits.BlockBytes];
            int number = 0;
            for (payload[1] = 7 + 128; !link.HasProtocolError && number < 5000; number++)
            {
                payload[2] = (byte)number;
                payload[3] = (byte)(number >> 8);
                link.Receive(0, (ulong)number, payload, new RecordingSink());
            }
            Equal(Limits.LinkMessageBytes / Limits.BlockBytes + 1, number);
        }

        private sealed class LinkPair
        {
            public const int TickMs = 33;

            private readonly FaultyPath _back = new(2);
            private readonly Link _receiver = new();
            private readonly SequenceWindow _senderSeen = new();
            private readonly SequenceWindow _receiverSeen = new();
            private readonly byte[] _datagram = new byte[8 + Limits.PayloadBytes];
            private ulong _senderSequence;
            private ulong _receiverSequence;

            public LinkPair(double loss, double duplication, int latencyMs, int jitterMs)
            {
                Forward.Impair(loss, duplication, latencyMs, jitterMs);
                _back.Impair(loss, duplication, latencyMs, jitterMs);
            }

            public FaultyPath Forward { get; } = new(1);

            public Link Sender { get; } = new();

            public RecordingSink Sink { get; } = new();

            public ulong SenderPackets => _senderSequence;

            public long NowUs { get; private set; }

            /// <summary>Sends 1,000 bytes in each tick, and returns how many of these updates arrive.</summary>
            public int Play(int ticks)
            {
                int before = Sink.Messages.Count;
                for (; ticks > 0; ticks--)
                {
                    Sender.Send(Channel.Newest, 0, new byte[1000]);
                    Run(TickMs);
                }
                return Sink.Messages.Count - before;
            }

            public void Run(int milliseconds)
            {
                for (; milliseconds > 0; milliseconds--, NowUs += 1000)
                {
                    Step(Sender, ref _senderSequence, _senderSeen, _back, Forward);
                    Step(_receiver, ref _receiverSequence, _receiverSeen, Forward, _back);
                }
            }

            private void Step(Link link, ref ulong sequence, SequenceWindow seen, FaultyPath input, FaultyPath output)
            {
                while (input.Receive(NowUs) is byte[] bytes)
                {
                    if (BitConverter.ToUInt64(bytes) is var number && seen.IsFresh(number))
                    {
                        seen.Add(number);
                        link.Receive(NowUs, number, bytes.AsSpan(8), Sink);
                    }
                }
                long deadlineUs = link.DeadlineUs(sequence);
                while (link.Write(NowUs, sequence, _datagram.AsSpan(8)) is > 0 and int length)
                {
                    That(deadlineUs <= NowUs, "no packet before the deadline, until which the threads sleep");
                    BitConverter.TryWriteBytes(_datagram, sequence++);
                    output.Send(NowUs, _datagram.AsSpan(0, 8 + length));
                }
                That(link.DeadlineUs(sequence) > NowUs, "a deadline in the future, so that the threads do not spin");
            }
        }
    }
}
