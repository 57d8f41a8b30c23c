#![no_main]

roomcast_fuzz::target!(token, heap_mib: 64);
