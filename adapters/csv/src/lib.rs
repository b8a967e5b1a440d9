//! The built-in csv adapter.
