#![no_main]

roomcast_fuzz::target!(client, heap_mib: 64);
