#![no_main]

roomcast_fuzz::target!(state, heap_mib: 64);
