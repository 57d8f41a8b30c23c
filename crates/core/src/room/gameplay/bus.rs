//! A typed publish-subscribe event bus. It is local to one room, and clients cannot access it.
//!
//! Events are delivered in the order of publication, and each event goes to the subscribers in the order of
//! subscription. An event that a subscriber publishes is queued until all earlier events of its type have been
//! delivered to every subscriber.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use roomcast_wire::limits::MAX_CHAINED_EVENTS;

use crate::room::Room;
use crate::world::Rules;

type Subscriber<E> = Box<dyn FnMut(&mut Room, &E) -> Result<(), Box<dyn Error>>>;

/// The handle of a subscription. Pass it to [`Room::unsubscribe`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subscription {
    event: TypeId,
    number: u64,
}

struct Topic<E> {
    /// Sorted by subscription number. A subscriber is `None` while it runs.
    subscribers: Vec<(u64, Option<Subscriber<E>>)>,
    waiting: VecDeque<E>,
    is_busy: bool,
}

trait AnyTopic: Any {
    fn remove(&mut self, number: u64) -> bool;
}

impl<E: 'static> AnyTopic for Topic<E> {
    fn remove(&mut self, number: u64) -> bool {
        let Ok(index) = self.search(number) else { return false };
        self.subscribers.remove(index);
        true
    }
}

impl<E> Topic<E> {
    fn search(&self, number: u64) -> Result<usize, usize> {
        self.subscribers.binary_search_by_key(&number, |&(number, _)| number)
    }
}

#[derive(Default)]
pub(in crate::room) struct Bus {
    topics: Vec<(TypeId, Box<dyn AnyTopic>)>,
    next_number: u64,
}

impl Bus {
    fn topic<E: 'static>(&mut self) -> &mut Topic<E> {
        let index =
            self.topics.iter().position(|&(event, _)| event == TypeId::of::<E>()).unwrap_or_else(|| {
                let topic = Topic::<E> { subscribers: Vec::new(), waiting: VecDeque::new(), is_busy: false };
                self.topics.push((TypeId::of::<E>(), Box::new(topic)));
                self.topics.len() - 1
            });
        let topic: &mut dyn Any = &mut *self.topics[index].1;
        topic.downcast_mut().expect("a topic is filed under its event's type")
    }
}

impl Room {
    /// Calls `subscriber` for every event of the type `E` that is published after this call. If it returns an error
    /// or panics, the failure is logged and the other subscribers still run. If the schema saves anything, a panic then
    /// closes the room, so that a change that was half made is not committed.
    pub fn subscribe<E: 'static>(
        &mut self,
        subscriber: impl FnMut(&mut Self, &E) -> Result<(), Box<dyn Error>> + 'static,
    ) -> Subscription {
        let number = self.bus.next_number;
        self.bus.next_number += 1;
        self.bus.topic().subscribers.push((number, Some(Box::new(subscriber))));
        Subscription { event: TypeId::of::<E>(), number }
    }

    /// Ends a subscription immediately. Returns `false` if it had already ended.
    pub fn unsubscribe(&mut self, subscription: Subscription) -> bool {
        let topic = self.bus.topics.iter_mut().find(|(event, _)| *event == subscription.event);
        topic.is_some_and(|(_, topic)| topic.remove(subscription.number))
    }

    /// Delivers an event to the subscribers of its type.
    ///
    /// # Panics
    /// If the subscribers publish more than [`MAX_CHAINED_EVENTS`] events of this type in response to one event. That
    /// is treated as an infinite loop.
    pub fn publish<E: 'static>(&mut self, event: E) {
        let topic = self.bus.topic::<E>();
        if std::mem::replace(&mut topic.is_busy, true) {
            return topic.waiting.push_back(event);
        }
        let mut next = Some(event);
        let mut panic = None;
        for _ in 0..=MAX_CHAINED_EVENTS {
            let Some(event) = next.take() else { break };
            self.deliver(&event, &mut panic);
            next = self.bus.topic().waiting.pop_front();
        }
        let topic = self.bus.topic::<E>();
        topic.is_busy = false;
        topic.waiting.clear();
        assert!(next.is_none(), "the subscribers of {} publish it without end", std::any::type_name::<E>());
        if let Some(panic) = panic.filter(|_| self.schema.saves_anything() && self.setup.rules != Rules::V1) {
            resume_unwind(panic);
        }
    }

    /// Calls each subscriber, and keeps the first panic.
    fn deliver<E: 'static>(&mut self, event: &E, panic: &mut Option<Box<dyn Any + Send>>) {
        let mut from = 0;
        let end = self.bus.next_number;
        loop {
            let topic = self.bus.topic::<E>();
            let index = topic.search(from).unwrap_or_else(|index| index);
            let Some((number, slot)) = topic.subscribers.get_mut(index).filter(|(number, _)| *number < end)
            else {
                return;
            };
            let number = *number;
            let Some(mut subscriber) = slot.take() else { return };
            let result = catch_unwind(AssertUnwindSafe(|| subscriber(self, event)));
            let result = result.unwrap_or_else(|caught| {
                panic.get_or_insert(caught);
                Err("it panicked".into())
            });
            if let Err(error) = result {
                tracing::warn!(room = ?self.name(), event = std::any::type_name::<E>(), %error, "a subscriber failed");
            }
            let topic = self.bus.topic::<E>();
            if let Ok(index) = topic.search(number) {
                topic.subscribers[index].1 = Some(subscriber);
            }
            from = number + 1;
        }
    }
}
