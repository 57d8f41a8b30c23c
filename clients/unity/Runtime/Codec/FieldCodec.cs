// The encoding of one field's value when it travels alone: a byte for its type, and then the value without
// quantisation. A client sets a field with it, and a server in C# exchanges values with its room in it.

using System;
using System.Numerics;
using System.Runtime.InteropServices;

namespace Roomcast
{
    internal sealed class FieldCodec<T>
    {
        readonly byte type;
        readonly Action<BitWriter, T> write;
        readonly ItemReader<T> read;

        public FieldCodec(byte type, Action<BitWriter, T> write, ItemReader<T> read)
        {
            this.type = type;
            this.write = write;
            this.read = read;
        }

        public void Write(BitWriter writer, T value)
        {
            writer.Bits(type, 8);
            write(writer, value);
        }

        public T Read(ref BitReader reader)
        {
            if (reader.Bits(8) != type) reader.Fail();
            return read(ref reader);
        }
    }

    internal static class FieldCodec
    {
        const byte TextType = 5;

        public static readonly FieldCodec<ulong> Wide = new(1, (w, value) => w.Natural(value, 64), (ref BitReader r) => r.Natural(64));

        public static readonly FieldCodec<float> Real = new(2, (w, value) => w.Real(value), (ref BitReader r) => r.Real());

        public static readonly FieldCodec<Vector3> Vector = new(3, (w, value) => w.Vector(value), (ref BitReader r) => r.Vector());

        public static readonly FieldCodec<Quaternion> Rotation = new(4, (w, value) => w.Rotation(value), (ref BitReader r) => r.Rotation());

        public static readonly FieldCodec<Label> Text =
            new(TextType, (w, value) => value.Write(w), (ref BitReader r) => Label.FromUtf8(r.Borrow(Label.MaxBytes).AsSpan()));

        public static readonly FieldCodec<string> String =
            new(TextType, (w, value) => w.Text(value, Label.MaxBytes), (ref BitReader r) => r.Text(Label.MaxBytes));

        public static readonly FieldCodec<PlayerId?> Player =
            new(6, (w, value) => w.Optional(value, (writer, id) => writer.Player(id)), (ref BitReader r) => r.Bool() ? r.Player() : null);

        public static readonly FieldCodec<NetworkEntityId?> Entity =
            new(7, (w, value) => w.Optional(value, (writer, id) => writer.Entity(id)), (ref BitReader r) => r.Bool() ? r.Entity() : null);

        public static readonly FieldCodec<LinearMotion> Motion = new(
            8,
            (w, value) =>
            {
                w.Vector(value.Position);
                w.Vector(value.Velocity);
            },
            (ref BitReader r) => new LinearMotion(r.Vector(), r.Vector()));

        public static readonly FieldCodec<Spin> Spin = new(
            9,
            (w, value) =>
            {
                w.Rotation(value.Rotation);
                w.Vector(value.Velocity);
            },
            (ref BitReader r) => new Spin(r.Rotation(), r.Vector()));

        /// <summary>Returns the codec of an integer, an enum or a bool.</summary>
        public static FieldCodec<T> Ranged<T>(Func<long, T> convert) where T : struct
        {
            // A generated enum is an int.
            bool isSigned = default(T) is sbyte or short or int or Enum;
            return new FieldCodec<T>(0, (w, value) => w.Whole(ToInt64(value, isSigned), 64), (ref BitReader r) => convert(r.Whole(64)));
        }

        /// <summary>Converts without boxing. Every platform that Unity supports is little-endian.</summary>
        static long ToInt64<T>(T value, bool isSigned) where T : struct
        {
            Span<byte> bytes = MemoryMarshal.AsBytes(MemoryMarshal.CreateSpan(ref value, 1));
            long number = 0;
            for (int i = 0; i < bytes.Length; i++) number |= (long)bytes[i] << (8 * i);
            int unusedBits = 64 - 8 * bytes.Length;
            return isSigned ? number << unusedBits >> unusedBits : number;
        }
    }
}
