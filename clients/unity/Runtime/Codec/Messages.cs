// What generated messages and calls implement. They are structs, so a method with the constraint
// `where T : struct, IMessage` reaches them with no boxing and no reflection; `default(T).Id` is the type's id.

using System;

namespace Roomcast
{
    /// <summary>What is promised about a message's delivery. No channel waits for another.</summary>
    public enum Channel : byte
    {
        /// <summary>Sent once. It may be lost or overtaken, but never arrives twice.</summary>
        Unreliable,

        /// <summary>The latest message of each type arrives, and an earlier one never follows it.</summary>
        Newest,

        /// <summary>Arrives exactly once, in any order.</summary>
        Unordered,

        /// <summary>Arrives exactly once, in the order of sending.</summary>
        Ordered,
    }

    /// <summary>A value that can be written into a message and read from one.</summary>
    public interface IValue
    {
        /// <summary>Writes the value. A part that does not fit sets <see cref="BitWriter.Error"/>.</summary>
        void Write(BitWriter writer);

        /// <summary>Becomes the next value. Malformed bytes set <see cref="BitReader.Failed"/>.</summary>
        void Read(ref BitReader reader);
    }

    /// <summary>A type that a game sends one way.</summary>
    public interface IMessage : IValue
    {
        /// <summary>Its number among the game's messages.</summary>
        ushort Id { get; }

        /// <summary>What is promised about its delivery.</summary>
        Channel Channel { get; }
    }

    /// <summary>A message that a client may send.</summary>
    public interface IMessageToServer : IMessage { }

    /// <summary>A message that a client may receive.</summary>
    public interface IMessageToClient : IMessage { }

    /// <summary>The arguments of a call. Calls travel with the ordered messages.</summary>
    public interface ICall : IValue
    {
        /// <summary>Its number among the game's calls.</summary>
        ushort Id { get; }

        /// <summary>How long the caller waits.</summary>
        TimeSpan Timeout { get; }
    }

    /// <summary>A call that a client makes and the server answers.</summary>
    public interface ICallToServer<TResult> : ICall where TResult : struct, IValue { }

    /// <summary>A call that the server makes and a client answers.</summary>
    public interface ICallToClient<TResult> : ICall where TResult : struct, IValue { }

    /// <summary>The result of a call that returns no value.</summary>
    public readonly struct NoResult : IValue
    {
        void IValue.Write(BitWriter writer) { }

        void IValue.Read(ref BitReader reader) { }
    }

    /// <summary>Why a value cannot be sent.</summary>
    public enum InvalidValue
    {
        /// <summary>It can.</summary>
        None,

        /// <summary>NaN or an infinity.</summary>
        NotFinite,

        /// <summary>Outside the range that the schema gives.</summary>
        OutOfRange,

        /// <summary>Longer than the schema allows.</summary>
        TooLong,
    }

    /// <summary>Whole values to bytes and back.</summary>
    public static class Codec
    {
        /// <summary>Appends a value, padded to a whole byte. On an error the writer is as it was.</summary>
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

        /// <summary>Reads a value that fills the bytes. False if they are malformed.</summary>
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
