using Quarry;
using Roomcast.Server;

return new App(GameBase.Schema, room => new QuarryGame()).Run(args);
