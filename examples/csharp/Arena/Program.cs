// The demo game `arena` in C#. It adds no rules: every player sees every other player, and may move anywhere.

using Arena;
using Roomcast.Server;

return new App(GameBase.Schema, room => new ArenaGame()).Run(args);

internal sealed class ArenaGame : GameBase;
