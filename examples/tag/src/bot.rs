use roomcast::Event;
use roomcast::cli::{Bot, BotContext};

use crate::{Catch, Player, REACH, S_Tagged};

/// Wanders until it is "it", and then chases another player.
pub struct Chaser;

impl Bot for Chaser {
    fn tick(&mut self, bot: &mut BotContext<'_>) {
        let me = bot.player();
        let is_it = bot.client.get(me, Player::IT) == Some(true);
        let target = bot.client.players().find(|&player| player != me).filter(|_| is_it);
        let Some((target, there)) = target.and_then(|id| Some((id, bot.client.position(id)?))) else {
            return bot.wander();
        };
        bot.walk_towards(there, 5.0);
        if bot.position().distance(there) < REACH {
            bot.client.call(&Catch { target });
        }
    }

    fn event(&mut self, bot: &mut BotContext<'_>, event: Event) {
        if let Event::Message(mail) = event
            && let Ok(Some(S_Tagged { by, .. })) = mail.read()
            && by == bot.player()
        {
            bot.count("catches", 1);
        }
    }
}
