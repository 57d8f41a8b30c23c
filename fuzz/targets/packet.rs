#![no_main]

roomcast_fuzz::target!(packet, heap_mib: 64);
