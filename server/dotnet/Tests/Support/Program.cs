using Roomcast.Server.Tests;

// The tests also start this program as a server. A last argument of `--bonus` changes the game's rules.
return args switch
{
    ["replay", .. string[] rest, "--bonus"] => RpgGame.CreateApp(bonus: 1).Run(["replay", .. rest]),
    ["serve" or "replay" or "generate", ..] => RpgGame.CreateApp().Run(args),
    _ => TestRunner.RunAll(args),
};
