#![no_main]

roomcast_fuzz::target!(frames, heap_mib: 64);
