#nullable enable
using System;
using System.Collections.Generic;
using Roomcast.Room;

namespace Roomcast.Evolution
{
    /// <summary>The part of a message or a call that some bytes belong to.</summary>
    internal enum Body
    {
        Message,
        Arguments,
        Result,
    }

    /// <summary>
    /// Translates messages, calls and field updates between the client's schema and the server's, when one is a growth
    /// of the other. It never changes, so any thread may use it.
    /// </summary>
    /// <remarks>
    /// What the server lacks is sent with the client's own id plus the number of the server's ids. The server refuses
    /// that as unknown, and the client subtracts the number again.
    /// </remarks>
    internal sealed class Translation
    {
        // It finds a struct that was renamed.
        private readonly Dictionary<Shape, Shape?> _serverRecords;

        private Translation(Description client, Description server)
        {
            _serverRecords = SchemaComparison.PairRecords(client, server);
            Client = client;
            Server = server;
        }

        public Description Client { get; }

        public Description Server { get; }

        /// <summary>Returns the translation, or null with the reason why there is none.</summary>
        public static Translation? Create(Schema schema, uint serverVersion, byte[] serverDescription, out string problem)
        {
            if (DescriptionReader.Read(schema.Description) is not Description client
                || DescriptionReader.Read(serverDescription) is not Description server)
            {
                problem = "the client cannot read the description of the schema";
                return null;
            }
            problem = SchemaComparison.FindProblem(schema.Version, client, serverVersion, server) ?? "";
            return problem.Length == 0 ? new Translation(client, server) : null;
        }

        /// <summary>Replaces the server's id and bytes of a message or a call with the client's.</summary>
        public Refusal ToClient(Body body, ref uint id, ref ArraySegment<byte> bytes)
        {
            id = IdOf(Match(Declarations(Server, body), Declarations(Client, body), IndexOf(id)));
            return BodyToClient(body, id, ref bytes);
        }

        /// <summary>Replaces the server's bytes with the client's. The id is the client's.</summary>
        public Refusal BodyToClient(Body body, uint id, ref ArraySegment<byte> bytes)
        {
            if (id >= Protocol.FirstReservedId)
            {
                return Refusal.None;
            }
            int own = IndexOf(id);
            int theirs = Match(Declarations(Client, body), Declarations(Server, body), own);
            return theirs < 0 ? Refusal.Unknown : Transcoder.Transcode(ShapeOf(Server, body, theirs), ShapeOf(Client, body, own), bytes, out bytes);
        }

        /// <summary>
        /// Replaces the server's bytes of a predicted state with the client's, for the type of <paramref name="state"/>.
        /// Returns false if that is not possible. A type that is not from the schema is read as it is.
        /// </summary>
        public bool StateToClient(IValue state, ref ArraySegment<byte> bytes) => state switch
        {
            IMessage message => BodyToClient(Body.Message, message.Id, ref bytes) == Refusal.None,
            ICall call => BodyToClient(Body.Arguments, call.Id, ref bytes) == Refusal.None,
            IStruct named => Client.Structs.Find(named.Name) is Declaration own
                && (Server.Structs.Find(own.Name)?.Record ?? _serverRecords.GetValueOrDefault(own.Record)) is Shape theirs
                && Transcoder.Transcode(theirs, own.Record, bytes, out bytes) == Refusal.None,
            _ => true,
        };

        /// <summary>Returns the client's id of a message that the server has refused, or 0.</summary>
        public uint RefusedId(uint id) => IdOf(MatchRefused(Server.Messages, Client.Messages, IndexOf(id)));

        /// <summary>Returns the client's kind and field of an update that the server has refused. Each may be -1.</summary>
        public (int Kind, int Field) RefusedField(int kind, int field) => Match(Server.Kinds, Client.Kinds, kind) is >= 0 and int own
            ? (own, MatchRefused(Server.Kinds[kind].Fields, Client.Kinds[own].Fields, field))
            : (-1, -1);

        /// <summary>Encodes a value for the server. If it has no form there, the body is unknown and has no bytes.</summary>
        public SendResult ToServer<T>(Body body, ushort id, T value, out ServerBody result) where T : IValue
        {
            var writer = new BitWriter(64);
            SendResult encoded = Codec.Encode(value, writer).ToSendResult();
            Refusal refusal = BodyToServer(body, id, new ArraySegment<byte>(writer.Buffer, 0, writer.Length), out result);
            return encoded == SendResult.Queued && refusal == Refusal.Malformed ? SendResult.TooLarge : encoded;
        }

        /// <summary>An input that has no form for the server becomes a malformed one, so that the inputs after it still arrive.</summary>
        public ServerBody InputToServer(ushort id, ArraySegment<byte> bytes)
        {
            int theirs = Match(Client.Messages, Server.Messages, IndexOf(id));
            bool fits = BodyToServer(Body.Message, id, bytes, out ServerBody input) == Refusal.None && input.Bytes.Count <= Limits.InputBytes;
            return fits || theirs < 0 ? input : new ServerBody(IdOf(theirs), Transcoder.MalformedValue(Server.Messages[theirs].Record), isKnown: false);
        }

        /// <summary>Returns the server's index of a kind. A kind that the server lacks is 255.</summary>
        public int KindToServer(Kind kind) => Match(Client.Kinds, Server.Kinds, kind.Index) & byte.MaxValue;

        /// <summary>Returns the server's form of an update, and whether it is of a field that only the client has.</summary>
        public ServerUpdate UpdateToServer(IFieldUpdate update, out bool isLacking)
        {
            int kind = KindToServer(update.Kind);
            isLacking = kind == byte.MaxValue;
            if (isLacking)
            {
                return new ServerUpdate(kind, update.Index, update, null);
            }
            NamedList<FieldShape> own = Client.Kinds[update.Kind.Index].Fields;
            NamedList<FieldShape> theirs = Server.Kinds[kind].Fields;
            int field = Match(own, theirs, update.Index);
            isLacking = field < 0;
            if (isLacking || theirs[field].Shape.Type != ShapeType.Enum)
            {
                return new ServerUpdate(kind, isLacking ? theirs.Count + update.Index : field, update, null);
            }

            // The server refuses a number that is outside its enum.
            int? number = own[update.Index].Shape.Enum.Resolve(ServerUpdate.NumberOf(update), theirs[field].Shape.Enum);
            return new ServerUpdate(kind, field, update, number ?? long.MaxValue);
        }

        /// <summary>Returns the server's form of the first values of a spawn. It leaves out the fields that the server lacks.</summary>
        public List<IValue> UpdatesToServer(FieldUpdate[] fields)
        {
            var updates = new List<IValue>();
            foreach (FieldUpdate field in fields)
            {
                ServerUpdate update = UpdateToServer(field.Encoded, out bool isLacking);
                if (!isLacking)
                {
                    updates.Add(update);
                }
            }
            return updates;
        }

        // Ids start at 1, so the index -1 and the id 0 both mean none.
        private static int IndexOf(uint id) => id < Protocol.FirstReservedId ? (int)id - 1 : -1;

        private static uint IdOf(int index) => (uint)Math.Min(index + 1, Protocol.FirstReservedId - 1);

        private static NamedList<Declaration> Declarations(Description description, Body body) =>
            body == Body.Message ? description.Messages : description.Calls;

        private static Shape ShapeOf(Description description, Body body, int index) =>
            body == Body.Result ? description.Calls[index].Result : Declarations(description, body)[index].Record;

        /// <summary>Returns the index in <paramref name="to"/> of the item that has the same name, or -1.</summary>
        private static int Match<T>(NamedList<T> from, NamedList<T> to, int index) where T : Named =>
            index >= 0 && index < from.Count ? to.IndexOf(from[index].Name) : -1;

        private static int MatchRefused<T>(NamedList<T> server, NamedList<T> client, int index) where T : Named =>
            index >= server.Count ? index - server.Count : Match(server, client, index);

        private Refusal BodyToServer(Body body, ushort id, ArraySegment<byte> bytes, out ServerBody result)
        {
            int own = IndexOf(id);
            int theirs = Match(Declarations(Client, body), Declarations(Server, body), own);
            Refusal refusal = theirs < 0 ? Refusal.Unknown : Transcoder.Transcode(ShapeOf(Client, body, own), ShapeOf(Server, body, theirs), bytes, out bytes);
            result = refusal == Refusal.None
                ? new ServerBody(IdOf(theirs), bytes, isKnown: true)
                : new ServerBody(IdOf(Declarations(Server, body).Count + own), Array.Empty<byte>(), isKnown: false);
            return refusal;
        }
    }
}
