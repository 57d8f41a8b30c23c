using System;
using System.Linq;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>The server's tests send every type of field. These run on Mono too, whose spans differ from .NET's.</summary>
    internal static class FieldCodecTests
    {
        public static void A_value_has_the_bytes_that_the_protocol_gives()
        {
            Same(Hex("00 9c ff ff ff ff ff ff ff"), Encoded(FieldCodec.Ranged(number => (sbyte)number), (sbyte)-100));
            Same(Hex("00 ff ff ff ff 00 00 00 00"), Encoded(FieldCodec.Ranged(number => (uint)number), uint.MaxValue));
            Same(Hex("00 fd ff ff ff ff ff ff ff"), Encoded(FieldCodec.Ranged(number => (DayOfWeek)number), (DayOfWeek)(-3)));
            Same(Hex("00 01 00 00 00 00 00 00 00"), Encoded(FieldCodec.Ranged(number => number != 0), true));
            Same(Hex("05 02 68 69"), Encoded(FieldCodec.Text, Label.FromUtf8(Hex("68 69"))));
            Same(Hex("06 07 00"), Encoded(FieldCodec.Player, new PlayerId(3)));
        }

        private static byte[] Encoded<T>(FieldCodec<T> codec, T value)
        {
            var writer = new BitWriter();
            codec.Write(writer, value);
            writer.Align();
            return writer.Buffer.Take(writer.Length).ToArray();
        }
    }
}
