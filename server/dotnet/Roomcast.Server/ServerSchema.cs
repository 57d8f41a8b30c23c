using System.Text;

namespace Roomcast.Server;

/// <summary>A schema as the server needs it. The generated class <c>GameBase</c> has one, as its property <c>Schema</c>.</summary>
public sealed unsafe class ServerSchema
{
    /// <summary>Loads a schema. Generated code calls this with the schema file's name and its bytes in hexadecimal.</summary>
    public ServerSchema(Roomcast.Schema shared, string fileName, ReadOnlySpan<byte> hexadecimal)
    {
        Shared = shared;
        byte[] xml = Convert.FromHexString(Encoding.ASCII.GetString(hexadecimal));
        using var name = new Utf8(fileName);
        fixed (byte* start = xml)
        {
            Table = Native.rc_schema_new(name, new Bytes(start, xml.Length));
        }
        if (Table == null)
        {
            throw new ArgumentException(Native.ReplyText);
        }
    }

    /// <summary>The part of the schema that the clients have too.</summary>
    public Roomcast.Schema Shared { get; }

    internal NativeSchema* Table { get; }
}
