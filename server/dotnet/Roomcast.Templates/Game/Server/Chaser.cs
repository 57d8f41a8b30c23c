using System.Numerics;
using Roomcast;
using Roomcast.Server;

namespace MyGame;

/// <summary>The bot that the command `swarm` runs. It wanders until it is "it", and then chases another player.</summary>
public sealed class Chaser : Bot
{
    protected override async void OnTick()
    {
        Entity? prey = Client.Find(Self)?.Get(Player.It) == true
            ? Client.Entities.FirstOrDefault(entity => entity.Kind == Player.Kind && entity.Owner != Self)
            : null;
        if (prey?.Owner is not PlayerId target)
        {
            Wander();
            return;
        }
        WalkTowards(prey.Position, 5);
        if (Vector3.Distance(Position, prey.Position) < TagGame.Reach)
        {
            try
            {
                await Client.CallAsync(new Catch { Target = target });
                Count("catches");
            }
            catch (CallException)
            {
                Count("misses");
            }
        }
    }
}
