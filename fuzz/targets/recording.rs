#![no_main]

roomcast_fuzz::target!(recording, heap_mib: 64);
