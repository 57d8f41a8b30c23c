#![no_main]

roomcast_fuzz::target!(server, heap_mib: 64);
