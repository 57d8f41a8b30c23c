namespace Roomcast.Server;

/// <summary>Takes every random number from the native room's seeded generator, which a replay reproduces.</summary>
internal sealed unsafe class RoomRandom(Room room) : Random
{
    public override int Next() => Next(int.MaxValue);

    public override int Next(int maxValue) => Next(0, maxValue);

    public override int Next(int minValue, int maxValue) => (int)NextInt64(minValue, maxValue);

    public override long NextInt64() => NextInt64(long.MaxValue);

    public override long NextInt64(long maxValue) => NextInt64(0, maxValue);

    public override long NextInt64(long minValue, long maxValue)
    {
        ArgumentOutOfRangeException.ThrowIfGreaterThan(minValue, maxValue);
        return minValue + (long)Math.BigMul(Bits(), (ulong)(maxValue - minValue), out _);
    }

    public override float NextSingle() => (Bits() >> 40) / (float)(1 << 24);

    public override double NextDouble() => Sample();

    public override void NextBytes(byte[] buffer) => NextBytes(buffer.AsSpan());

    public override void NextBytes(Span<byte> buffer)
    {
        foreach (ref byte next in buffer)
        {
            next = (byte)Bits();
        }
    }

    protected override double Sample() => (Bits() >> 11) / (double)(1L << 53);

    private ulong Bits() => Native.rc_random_bits(room.Scope);
}
