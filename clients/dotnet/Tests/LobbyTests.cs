using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Roomcast.Engine;
using Roomcast.Lobby;
using static Roomcast.Tests.Check;

namespace Roomcast.Tests
{
    /// <summary>Tests how a <see cref="LobbyClient"/> handles faults. The server's tests run it against a real server.</summary>
    internal static class LobbyTests
    {
        private const string Expired = "401 {'error':'session_expired','message':'sign in again'}";

        public static void An_expired_session_is_renewed_once_with_a_new_jwt_and_only_for_the_same_player()
        {
            var http = new ScriptedHttp(Session("a"), Expired, Session("b"), Grant("r"), Expired, Session("c"), Expired, Expired, Session("d", id: 8));
            int jwts = 0;
            Throws<InvalidOperationException>(() => http.Lobby.QuickMatchAsync());
            Equal(ulong.MaxValue, http.Lobby.SignInAsync(_ => Task.FromResult($"jwt{++jwts}")).Result);
            Equal("r", http.Lobby.QuickMatchAsync().Result.Room);
            Same(new[] { "POST /game/v1/auth/jwt", "POST /game/v1/join a", "POST /game/v1/auth/jwt", "POST /game/v1/join b" }, http.Requests);
            Equal("{'token':'jwt2'}", http.Bodies[2]);
            Equal($"{{'schema':'{Interop.Protocol.Schema.Fingerprint:x16}','schema_version':1,'oldest_schema_version':1}}", http.Bodies[3]);
            Equal("session_expired", Failure(http.Lobby.QuickMatchAsync()).Code);
            Equal(LobbyException.AccountChanged, Failure(http.Lobby.QuickMatchAsync()).Code);
        }

        public static void A_link_replaces_the_session_and_its_failure_has_a_code()
        {
            ScriptedHttp http = SignedIn(Session("b"), "409 {'error':'already_linked','message':'use another'}");
            http.Lobby.LinkAsync("jwt").Wait();
            LobbyException error = Failure(http.Lobby.LinkAsync("other"));
            Equal((409, "already_linked", "use another", false), (error.Status, error.Code, error.Detail, error.IsTemporary));
            Same(new[] { "POST /game/v1/auth/link a", "POST /game/v1/auth/link b" }, http.Requests.Skip(1));
        }

        public static void A_queue_is_asked_again_after_a_wait_or_a_lost_server_but_not_after_a_refusal()
        {
            ScriptedHttp http = SignedIn("202 {'status':'waiting'}", ScriptedHttp.Lost, "502 <html>", Grant("m"), "408 {'error':'ticket_expired'}");
            Equal("m", http.Lobby.QueueAsync("duel").Result.Room);
            Equal(4, http.Bodies.Count(body => body.Contains("'queue':'duel'") && body.Contains("'schema':")));
            Equal("ticket_expired", Failure(http.Lobby.QueueAsync("duel")).Code);
        }

        public static void Cancelling_a_queue_cancels_its_ticket()
        {
            ScriptedHttp http = SignedIn(ScriptedHttp.Never, "204 ");
            using var stop = new CancellationTokenSource();
            http.Waiting = stop.Cancel;
            Throws<OperationCanceledException>(() => http.Lobby.QueueAsync("duel", cancellation: stop.Token).GetAwaiter().GetResult());
            Equal("DELETE /game/v1/queue a", http.Requests.Last());
        }

        public static void Reconnecting_opens_only_a_room_that_the_player_has_named_and_keeps_the_player()
        {
            ScriptedHttp http = SignedIn(Grant("town"), Session("b", id: 8), Grant("town"), Grant("cave"));
            TokenProvider tokens = http.Lobby.JoinAsync("town").Result.TokenProvider;
            http.Lobby.SignInAsGuestAsync("another").Wait();
            tokens("town").Wait();
            tokens("cave").Wait();
            Equal(http.Bodies[1], http.Bodies[3]);
            That(http.Bodies[4].Contains("'room':'cave'") && http.Bodies[4].Contains("'existing':true"), http.Bodies[4]);
            Equal("POST /game/v1/join a", http.Requests[4]);
        }

        public static void An_answer_of_the_wrong_shape_is_a_clear_error()
        {
            string[] answers =
            {
                "200 ", "200 []", "200 {'rooms':[1]}", "200 {'rooms':[{'name':'a','players':1e99}]}", "200 {'rooms':[]} x", "500 {}",
                "200 {'rooms':" + new string('[', 100_000),
            };
            ScriptedHttp http = SignedIn(answers);
            Array.ForEach(answers, _ => Equal(LobbyException.BadAnswer, Failure(http.Lobby.ListRoomsAsync()).Code));
        }

        public static void Json_keeps_any_text_and_every_cut_of_it_is_refused()
        {
            const string Text = "\"\\/\n\0방😀";
            Equal(Text, JsonReader.ParseObject(new JsonObject { [Text] = Text }.ToString()).Get<string>(Text));
            const string Json = "{ \"a\" : [ -1.5e2 , true, null, {} ], \"b\": \"\\ud83d\\ude00\\t\\/\" }";
            Equal("😀\t/", JsonReader.ParseObject(Json).Get<string>("b"));
            for (int length = 0; length < Json.Length; length++)
            {
                Throws<FormatException>(() => JsonReader.ParseObject(Json[..length]));
            }
        }

        public static void Each_profile_keeps_its_own_device_secret()
        {
            string secret = DeviceSecret.GetOrCreate();
            That(secret.Length >= 32 && secret == DeviceSecret.GetOrCreate() && secret != DeviceSecret.GetOrCreate("second"), "a stable secret");
        }

        private static string Session(string session, ulong id = ulong.MaxValue) => $"200 {{'session':'{session}','client_id':'{id}','expires_in':60}}";

        private static string Grant(string room) => $"200 {{'room':'{room}','token':'{Convert.ToBase64String(new ScriptedServer().TokenBytes())}'}}";

        private static ScriptedHttp SignedIn(params string[] answers)
        {
            var http = new ScriptedHttp(answers.Prepend(Session("a")).ToArray());
            http.Lobby.SignInAsGuestAsync("secret").Wait();
            return http;
        }

        private static LobbyException Failure(Task request) => Throws<LobbyException>(() => request.GetAwaiter().GetResult());
    }
}
