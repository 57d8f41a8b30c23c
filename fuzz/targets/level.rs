#![no_main]

roomcast_fuzz::target!(level, heap_mib: 1024);
