#nullable enable
using System.Collections.Generic;
using Roomcast.Lobby;

namespace Roomcast
{
    /// <summary>Players whom a queue puts in the same match. It is a copy, which does not change.</summary>
    public sealed class PartyInfo
    {
        internal PartyInfo(JsonObject answer)
        {
            Code = answer.Get<string>("code");
            Leader = Account.ParseId(answer.Get<string>("leader"));
            Members = answer.Get<List<object?>>("members").ConvertAll(Account.ParseId);
        }

        /// <summary>The code with which a friend joins the party.</summary>
        public string Code { get; }

        /// <summary>The leader's client id.</summary>
        public ulong Leader { get; }

        /// <summary>The client ids of all the members, including the leader.</summary>
        public IReadOnlyList<ulong> Members { get; }
    }
}
