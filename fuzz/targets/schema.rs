#![no_main]

roomcast_fuzz::target!(schema, heap_mib: 256);
