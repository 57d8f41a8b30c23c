using Roomcast.Server;
using Squad;

return new App(GameBase.Schema, room => new SquadGame()).Run(args);
