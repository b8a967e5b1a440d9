//! The built-in sample adapter.
