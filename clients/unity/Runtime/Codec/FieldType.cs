// The types of replicated field. A field is stored and sent as components, which are unsigned integers of up to 32
// bits. Reading a field never throws or allocates, whatever its components contain.

using System;
using System.Numerics;

namespace Roomcast
{
    /// <summary>The type and the precision of a replicated field.</summary>
    public abstract class FieldType
    {
        /// <summary>The number of quantisation steps of velocity for each step of position.</summary>
        const double VelocityStepsPerPositionStep = 64;

        private protected FieldType((int Bits, uint Initial)[] components) => Components = components;

        /// <summary>The width of each component, and its value in a new entity.</summary>
        internal (int Bits, uint Initial)[] Components { get; }

        /// <summary>Creates the type of a boolean field.</summary>
        public static FieldType<bool> Flag() => Ranged(0, 1, number => number != 0);

        /// <summary>
        /// Creates the type of an integer field with 1 to 2^32 values. <paramref name="convert"/> converts the
        /// integer to a <typeparamref name="T"/>.
        /// </summary>
        public static FieldType<T> Ranged<T>(long min, long max, Func<long, T> convert) where T : struct
        {
            ulong last = unchecked((ulong)(max - min));
            if (min > max || last > uint.MaxValue) throw new ArgumentException("an integer field has 1 to 2^32 values");
            return new FieldType<T>(
                FieldCodec.Ranged(convert),
                (components, i, _) => convert(min + Math.Min(components[i], (long)last)),
                (Scale.BitLength(last), (uint)(Math.Clamp(0, min, max) - min)));
        }

        /// <summary>
        /// Creates the type of an enum field. Its number is not clamped to the range, because a server with another
        /// version of the schema may have more values.
        /// </summary>
        public static FieldType<T> Enumerated<T>(int min, int max, Func<long, T> convert) where T : struct
        {
            FieldType<T> ranged = Ranged(min, max, convert);
            return new FieldType<T>(ranged.Codec, (components, i, _) => convert(unchecked(min + (int)components[i])), ranged.Components);
        }

        /// <summary>Creates the type of a list.</summary>
        public static FieldType List(int maxItems) => new CollectionType(maxItems, isMap: false);

        /// <summary>Creates the type of a map.</summary>
        public static FieldType Map(int maxEntries) => new CollectionType(maxEntries, isMap: true);

        /// <summary>Creates the type of a field that holds any 64-bit value.</summary>
        public static FieldType<ulong> Wide() =>
            new FieldType<ulong>(FieldCodec.Wide, (components, i, _) => (ulong)components[i + 1] << 32 | components[i], (32, 0), (32, 0));

        /// <summary>Creates the type of a field that holds a player's id, or null.</summary>
        public static FieldType<PlayerId?> Player() =>
            new FieldType<PlayerId?>(FieldCodec.Player, (components, i, _) => components[i] == 0 ? (PlayerId?)null : new PlayerId(components[i]), (32, 0));

        /// <summary>Creates the type of a field that holds an entity's id, or null.</summary>
        public static FieldType<NetworkEntityId?> Entity() => new FieldType<NetworkEntityId?>(
            FieldCodec.Entity,
            (components, i, _) => components[i] == 0 ? (NetworkEntityId?)null : new NetworkEntityId((ushort)((components[i] - 1) & 0xffff), components[i + 1]),
            (17, 0), (32, 0));

        /// <summary>Creates the type of a field that holds a quantised number.</summary>
        public static FieldType<float> Real(Scale scale) =>
            new FieldType<float>(FieldCodec.Real, (components, i, _) => (float)scale.Dequantise(components[i]), Zero(scale));

        /// <summary>Creates the type of a field that holds a quantised vector.</summary>
        public static FieldType<Vector3> Vector(Scale x, Scale y, Scale z) =>
            new FieldType<Vector3>(FieldCodec.Vector, (components, i, _) => Dequantise(x, y, z, components, i), Zero(x), Zero(y), Zero(z));

        /// <summary>
        /// Creates the type of a rotation field. Each component of the quaternion is accurate to the precision.
        /// </summary>
        public static FieldType<Quaternion> Rotation(double precision)
        {
            var scale = new RotationScale(precision);
            var part = Zero(scale.Component);
            return new FieldType<Quaternion>(
                FieldCodec.Rotation,
                (components, i, _) => scale.Dequantise(components[i], components[i + 1], components[i + 2], components[i + 3]).ToQuaternion(),
                (2, 3), part, part, part);
        }

        /// <summary>
        /// Creates the type of a text field. The limit is at most <see cref="Label.MaxBytes"/> bytes.
        /// </summary>
        public static FieldType<Label> Text(int maxBytes)
        {
            if (maxBytes < 0 || maxBytes > Label.MaxBytes) throw new ArgumentOutOfRangeException(nameof(maxBytes));
            var layout = new (int Bits, uint Initial)[1 + (maxBytes + 3) / 4];
            layout[0].Bits = Scale.BitLength((ulong)maxBytes);
            for (int at = 0; at < maxBytes; at += 4) layout[1 + at / 4].Bits = 8 * Math.Min(maxBytes - at, 4);
            return new FieldType<Label>(FieldCodec.Text, (components, i, _) => Label.Unpack(components, i, maxBytes), layout);
        }

        /// <summary>
        /// Creates the type of a field that holds a position, which is extrapolated with its velocity (dead reckoning).
        /// </summary>
        public static FieldType<LinearMotion> Motion(Scale x, Scale y, Scale z, double maxSpeed)
        {
            Scale speed = Scale.Symmetric(maxSpeed, Math.Max(Math.Max(x.Step, y.Step), z.Step) / VelocityStepsPerPositionStep);
            x = x.WithHalfStep();
            y = y.WithHalfStep();
            z = z.WithHalfStep();
            return new FieldType<LinearMotion>(FieldCodec.Motion, Read, Zero(x), Zero(y), Zero(z), Zero(speed), Zero(speed), Zero(speed), (32, 0));

            LinearMotion Read(uint[] components, int i, Moment at)
            {
                double seconds = at.SecondsSince(components[i + 6]);
                var position = new Vector3(
                    (float)(x.Dequantise(components[i]) + speed.Dequantise(components[i + 3]) * seconds),
                    (float)(y.Dequantise(components[i + 1]) + speed.Dequantise(components[i + 4]) * seconds),
                    (float)(z.Dequantise(components[i + 2]) + speed.Dequantise(components[i + 5]) * seconds));
                return new LinearMotion(position, Dequantise(speed, speed, speed, components, i + 3));
            }
        }

        /// <summary>
        /// Creates the type of a field that holds a rotation, which is extrapolated with its angular velocity.
        /// </summary>
        public static FieldType<Spin> Spin(double precision, double maxSpeed)
        {
            var origin = new RotationScale(precision / 4);
            Scale speed = Scale.Symmetric(maxSpeed, precision / VelocityStepsPerPositionStep);
            var part = Zero(origin.Component);
            var still = Zero(speed);
            return new FieldType<Spin>(FieldCodec.Spin, Read, (2, 3), part, part, part, still, still, still, (32, 0));

            Spin Read(uint[] components, int i, Moment at)
            {
                double seconds = at.SecondsSince(components[i + 7]);
                Rotation rotation = origin.Dequantise(components[i], components[i + 1], components[i + 2], components[i + 3]).Rotated(
                    speed.Dequantise(components[i + 4]) * seconds,
                    speed.Dequantise(components[i + 5]) * seconds,
                    speed.Dequantise(components[i + 6]) * seconds);
                return new Spin(rotation.ToQuaternion(), Dequantise(speed, speed, speed, components, i + 4));
            }
        }

        static (int, uint) Zero(in Scale scale) => (scale.Bits, scale.Quantise(0));

        static Vector3 Dequantise(in Scale x, in Scale y, in Scale z, uint[] components, int i) =>
            new Vector3((float)x.Dequantise(components[i]), (float)y.Dequantise(components[i + 1]), (float)z.Dequantise(components[i + 2]));
    }

    /// <summary>The type of a field whose values are <typeparamref name="T"/>.</summary>
    public sealed class FieldType<T> : FieldType
    {
        internal FieldType(FieldCodec<T> codec, Func<uint[], int, Moment, T> read, params (int Bits, uint Initial)[] components)
            : base(components)
        {
            Codec = codec;
            Read = read;
        }

        internal FieldCodec<T> Codec { get; }

        /// <summary>Reads the value whose first component is at the given index.</summary>
        internal Func<uint[], int, Moment, T> Read { get; }
    }
}
