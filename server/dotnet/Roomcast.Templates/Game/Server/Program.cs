// `dotnet run --project Server -- serve` starts the server. With `--help` in place of `serve`, it lists its commands.

using MyGame;

return TagGame.CreateApp().UseBot(() => new Chaser()).Run(args);
