//! Write an esa adapter in Rust.
