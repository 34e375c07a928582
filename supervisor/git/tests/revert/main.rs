//! Takes sessions back in real repositories, and asks real git what came of it.

mod damage;
mod formats;
mod index;
mod random;
mod refs;
mod repository;
mod stashes;
