#nullable enable
using System;

namespace Roomcast
{
    /// <summary>Between the public surface's <see cref="TimeSpan"/> and the microseconds used inside.</summary>
    internal static class Durations
    {
        public const long SecondUs = 1_000_000;

        public static long ToMicroseconds(this TimeSpan span) => span.Ticks / 10;

        public static TimeSpan FromMicroseconds(long microseconds) => new(microseconds * 10);
    }
}
