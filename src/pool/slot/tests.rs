//! These also run under the sanitisers, so they use the standard library alone.

use std::thread;

use super::*;

#[test]
fn a_pool_lends_its_capacity_and_no_more() {
    for capacity in [0, 1, 5] {
        let pool = SlotPool::new(capacity, || ());
        let leases: Vec<_> = std::iter::from_fn(|| pool.acquire()).collect();
        assert!(leases.iter().map(|lease| lease.handle().index()).eq(0..capacity));
        assert_eq!((pool.active(), pool.capacity()), (capacity, capacity));
        drop(leases);
        assert_eq!(pool.active(), 0);
    }
}

#[test]
fn the_next_tenant_gets_the_same_buffer_under_a_new_handle() {
    let pool = SlotPool::new(2, Vec::new);
    let mut first = pool.acquire().unwrap();
    first.push(7);
    let (handle, buffer) = (first.handle(), first.as_ptr());
    drop(first);
    let second = pool.acquire().unwrap();
    assert_eq!((second.as_ptr(), second[0]), (buffer, 7));
    assert_ne!(second.handle(), handle);
}

#[test]
fn a_parked_slot_stays_taken_and_is_claimed_once() {
    let pool = SlotPool::new(1, || 0);
    let mut lease = pool.acquire().unwrap();
    *lease = 9;
    assert!(pool.claim(lease.handle()).is_none());
    let bits = lease.park().to_bits().get();
    assert!(pool.acquire().is_none());
    assert_eq!(pool.active(), 1);

    let handle = SlotHandle::from_bits(bits).unwrap();
    let claimed = pool.claim(handle).unwrap();
    assert_eq!((*claimed, claimed.handle()), (9, handle));
    assert!(pool.claim(handle).is_none());
}

#[test]
fn stale_and_made_up_handles_get_nothing() {
    let pool = SlotPool::new(2, || ());
    let stale = pool.acquire().unwrap().handle();
    let parked = pool.acquire().unwrap().park();
    let bits = parked.to_bits().get();
    for wrong in [stale.to_bits().get(), 0, 1, bits + 1, bits + 2, bits + (1 << 32), u64::MAX] {
        assert!(SlotHandle::from_bits(wrong).and_then(|handle| pool.claim(handle)).is_none(), "{wrong:#x}");
    }
    assert!(pool.claim(parked).is_some());
}

#[test]
fn the_generation_and_the_version_wrap() {
    let pool = SlotPool::new(1, || ());
    pool.shared.slot(0).generation.store(u32::MAX, Relaxed);
    pool.shared.head.store(u64::MAX << 32, Relaxed);
    let handle = pool.acquire().unwrap().park();
    assert_eq!(handle.generation.get(), 1);
    drop(pool.claim(handle).unwrap());
    assert!(pool.acquire().is_some());
}

#[test]
fn values_live_until_the_last_lease_is_gone() {
    let witness = Arc::new(());
    let pool = SlotPool::new(3, || Arc::clone(&witness));
    let _never_claimed = pool.acquire().unwrap().park();
    let lease = pool.acquire().unwrap();
    drop(pool);
    assert_eq!(Arc::strong_count(&lease), 4);
    drop(lease);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn contending_threads_lose_no_update() {
    const ROUNDS: u64 = 20_000;
    let pool = SlotPool::new(3, || Box::new(0_u64));
    let work = || {
        let mut updates = 0;
        for _ in 0..ROUNDS {
            let Some(mut lease) = pool.acquire() else { continue };
            **lease += 1;
            assert!(pool.active() <= 3);
            **pool.claim(lease.park()).unwrap() += 1;
            updates += 2;
        }
        updates
    };
    let updates: u64 = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(work)).into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    let all: Vec<_> = std::iter::from_fn(|| pool.acquire()).collect();
    assert_eq!((all.len(), all.iter().map(|lease| ***lease).sum()), (3, updates));
}
