// The interfaces that generated messages and calls implement. The generated types are structs, so a method with the
// constraint `where T : struct, IMessage` uses them without boxing or reflection. `default(T).Id` is the type's id.

using System;

namespace Roomcast
{
    /// <summary>
    /// The delivery guarantee of a message. A delay on one channel does not block the other channels.
    /// </summary>
    public enum Channel : byte
    {
        /// <summary>
        /// The message is sent once. It may be lost or arrive out of order, but it never arrives twice.
        /// </summary>
        Unreliable,

        /// <summary>
        /// The latest message of each type arrives. An older message of that type never arrives after it.
        /// </summary>
        Newest,

        /// <summary>Reliable and unordered: each message arrives exactly once, in any order.</summary>
        Unordered,

        /// <summary>
        /// Reliable and ordered: each message arrives exactly once, in the order in which it was sent.
        /// </summary>
        Ordered,
    }

    /// <summary>A value that can be written into a message and read from one.</summary>
    public interface IValue
    {
        /// <summary>Writes the value. An invalid member sets <see cref="BitWriter.Error"/>.</summary>
        void Write(BitWriter writer);

        /// <summary>
        /// Replaces this value with the next one from the reader. Malformed bytes set <see cref="BitReader.Failed"/>.
        /// </summary>
        void Read(ref BitReader reader);
    }

    /// <summary>A struct from the schema that is not a message or a call.</summary>
    public interface IStruct : IValue
    {
        /// <summary>
        /// The name that identifies the struct in another version of the schema. It is empty for a call's result, and for
        /// a struct that is declared inside a list or a map.
        /// </summary>
        string Name { get; }
    }

    /// <summary>A one-way message, which has no response.</summary>
    public interface IMessage : IValue
    {
        /// <summary>The id of this type among the game's messages.</summary>
        ushort Id { get; }

        /// <summary>The channel on which messages of this type are sent.</summary>
        Channel Channel { get; }
    }

    /// <summary>A message that a client may send.</summary>
    public interface IMessageToServer : IMessage { }

    /// <summary>A message that a client may receive.</summary>
    public interface IMessageToClient : IMessage { }

    /// <summary>
    /// The arguments of a call (RPC). Calls are sent on the ordered channel, in order with its messages.
    /// </summary>
    public interface ICall : IValue
    {
        /// <summary>The id of this type among the game's calls.</summary>
        ushort Id { get; }

        /// <summary>How long the caller waits for the response.</summary>
        TimeSpan Timeout { get; }
    }

    /// <summary>A call (RPC) that a client makes and the server answers.</summary>
    public interface ICallToServer<TResult> : ICall where TResult : struct, IValue { }

    /// <summary>A call (RPC) that the server makes and a client answers.</summary>
    public interface ICallToClient<TResult> : ICall where TResult : struct, IValue { }

    /// <summary>The result of a call that returns no value.</summary>
    public readonly struct NoResult : IValue
    {
        void IValue.Write(BitWriter writer) { }

        void IValue.Read(ref BitReader reader) { }
    }

    /// <summary>The reason why a value cannot be sent.</summary>
    public enum InvalidValue
    {
        /// <summary>The value is valid, and can be sent.</summary>
        None,

        /// <summary>A number is NaN or infinite.</summary>
        NotFinite,

        /// <summary>A value is outside the range that the schema gives.</summary>
        OutOfRange,

        /// <summary>A string, a byte array or a list is longer than the schema allows.</summary>
        TooLong,
    }

    /// <summary>Encodes values to bytes, and decodes them.</summary>
    public static class Codec
    {
        /// <summary>
        /// Appends a value, padded to a whole byte. If the value is invalid, returns the error and appends nothing.
        /// </summary>
        public static InvalidValue Encode<T>(T value, BitWriter writer) where T : IValue
        {
            writer.Align();
            int start = writer.Length;
            value.Write(writer);
            writer.Align();
            InvalidValue error = writer.Error;
            if (error != InvalidValue.None) writer.Truncate(start);
            return error;
        }

        /// <summary>
        /// Decodes a value that uses all of the given bytes. Returns false if the bytes are malformed.
        /// </summary>
        public static bool TryDecode<T>(byte[] bytes, int offset, int count, out T value) where T : struct, IValue
        {
            var reader = new BitReader(bytes, offset, count);
            value = default;
            value.Read(ref reader);
            if (!reader.Failed && reader.BitsLeft < 8) return true;
            value = default;
            return false;
        }
    }
}
