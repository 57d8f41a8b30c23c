// The value types of replicated fields for which the class library has no type.

using System;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Text;

namespace Roomcast
{
    /// <summary>
    /// A point in a room's time, at which a field is read. Only motion and spin fields depend on the time.
    /// </summary>
    public readonly struct Moment
    {
        /// <summary>Creates a moment from a tick and a fraction of the time to the next tick.</summary>
        public Moment(Tick tick, float fraction, int ticksPerSecond)
        {
            Tick = tick;
            Fraction = fraction;
            TicksPerSecond = ticksPerSecond;
        }

        /// <summary>The last whole tick.</summary>
        public Tick Tick { get; }

        /// <summary>The fraction of the time from <see cref="Tick"/> to the next tick.</summary>
        public float Fraction { get; }

        /// <summary>The room's tick rate.</summary>
        public int TicksPerSecond { get; }

        internal double SecondsSince(uint start) =>
            TicksPerSecond > 0 ? (Tick.Since(new Tick(start)) + (double)Fraction) / TicksPerSecond : 0;
    }

    /// <summary>A position with its velocity.</summary>
    public readonly struct LinearMotion
    {
        /// <summary>Creates a motion from a position and a velocity.</summary>
        public LinearMotion(Vector3 position, Vector3 velocity)
        {
            Position = position;
            Velocity = velocity;
        }

        /// <summary>The position.</summary>
        public Vector3 Position { get; }

        /// <summary>The velocity, in units per second.</summary>
        public Vector3 Velocity { get; }
    }

    /// <summary>A rotation with its angular velocity.</summary>
    public readonly struct Spin
    {
        /// <summary>Creates a spin from a rotation and an angular velocity.</summary>
        public Spin(Quaternion rotation, Vector3 velocity)
        {
            Rotation = rotation;
            Velocity = velocity;
        }

        /// <summary>The rotation.</summary>
        public Quaternion Rotation { get; }

        /// <summary>
        /// The angular velocity in world space. Its direction is the axis of rotation, and its length is the speed in
        /// radians per second.
        /// </summary>
        public Vector3 Velocity { get; }
    }

    /// <summary>
    /// The value of a text field: a short string that is stored inside the struct. Reading and comparing labels does
    /// not allocate, but <see cref="ToString"/> does. So call it only when the label differs from the previous one.
    /// </summary>
    [StructLayout(LayoutKind.Sequential)]
    public readonly struct Label : IEquatable<Label>
    {
        /// <summary>
        /// The maximum length of a label in bytes of UTF-8. This is also the maximum number of characters.
        /// </summary>
        public const int MaxBytes = 64;

        readonly ulong a, b, c, d, e, f, g, h;

        Label(Span<ulong> words, int byteCount)
        {
            a = words[0];
            b = words[1];
            c = words[2];
            d = words[3];
            e = words[4];
            f = words[5];
            g = words[6];
            h = words[7];
            ByteCount = byteCount;
        }

        /// <summary>The length of the text in bytes of UTF-8.</summary>
        public int ByteCount { get; }

        /// <summary>Reads a label from its components. Returns the empty label if they are not valid UTF-8.</summary>
        internal static Label Unpack(uint[] components, int first, int maxBytes)
        {
            int count = (int)Math.Min(components[first], (uint)maxBytes);
            Span<byte> bytes = stackalloc byte[count];
            for (int i = 0; i < count; i++) bytes[i] = (byte)((components[first + 1 + i / 4] >> (i % 4 * 8)) & 0xff);
            return FromUtf8(bytes);
        }

        internal static Label FromUtf8(Span<byte> bytes)
        {
            Span<ulong> words = stackalloc ulong[MaxBytes / 8];
            words.Clear();
            bytes.CopyTo(MemoryMarshal.AsBytes(words));
            return BitReader.IsUtf8(bytes) ? new Label(words, bytes.Length) : default;
        }

        internal void Write(BitWriter writer) => writer.Bytes(ToUtf8(stackalloc ulong[MaxBytes / 8]), MaxBytes);

        /// <summary>
        /// Copies the characters, and returns their number. A destination of <see cref="MaxBytes"/> characters is
        /// always large enough.
        /// </summary>
        public int CopyTo(Span<char> destination) =>
            ByteCount == 0 ? 0 : Encoding.UTF8.GetChars(ToUtf8(stackalloc ulong[MaxBytes / 8]), destination);

        Span<byte> ToUtf8(Span<ulong> words)
        {
            words[0] = a;
            words[1] = b;
            words[2] = c;
            words[3] = d;
            words[4] = e;
            words[5] = f;
            words[6] = g;
            words[7] = h;
            return MemoryMarshal.AsBytes(words).Slice(0, ByteCount);
        }

        /// <summary>Returns the text as a new string.</summary>
        public override string ToString()
        {
            Span<char> text = stackalloc char[MaxBytes];
            return text.Slice(0, CopyTo(text)).ToString();
        }

        /// <inheritdoc/>
        public bool Equals(Label other) =>
            (ByteCount, a, b, c, d) == (other.ByteCount, other.a, other.b, other.c, other.d)
            && (e, f, g, h) == (other.e, other.f, other.g, other.h);

        /// <inheritdoc/>
        public override bool Equals(object obj) => obj is Label other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(a, b, c, d, e, f, g, h);

        /// <summary>Returns true if both labels have the same text.</summary>
        public static bool operator ==(Label left, Label right) => left.Equals(right);

        /// <summary>Returns true if the labels have different text.</summary>
        public static bool operator !=(Label left, Label right) => !left.Equals(right);
    }
}
