using Roomcast.Server;
using Roomcast.Server.Tests;

// The tests also start this program as a server. A last argument of `--bonus` changes the game's rules, and the
// others choose another game.
return args switch
{
    ["replay", .. string[] rest, "--bonus"] => RpgGame.CreateApp(bonus: 1).Run(["replay", .. rest]),
    [.. string[] rest, "--vault"] => new App(Vault1.GameBase.Schema, _ => new VaultGame()).Run(rest),
    [.. string[] rest, "--later-vault"] => LaterVaultGame.CreateApp().Migration(2, LaterVaultGame.RenameGold).Run(rest),
    [.. string[] rest, "--later-vault-without-migration"] => LaterVaultGame.CreateApp().Run(rest),
    [.. string[] rest, "--keep"] => KeepGame.CreateApp([]).Run(rest),
    [.. string[] rest, "--measured"] => MetricTests.CreateApp().Run(rest),
    [.. string[] rest, "--walled"] => MapTests.CreateWalledApp().Run(rest),
    [.. string[] rest, "--gym"] => GymGame.CreateApp().Run(rest),
    [.. string[] rest, "--gym-bot"] => GymGame.CreateApp().UseBot(() => new GymBot()).Run(rest),
    [.. string[] rest, "--loud-gym-bot"] => GymGame.CreateApp().UseBot(GymBot.Announce).Run(rest),
    ["serve" or "replay" or "generate", ..] => RpgGame.CreateApp().Run(args),
    _ => TestRunner.RunAll(args),
};
