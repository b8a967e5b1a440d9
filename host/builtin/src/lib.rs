//! The built-in adapters, compiled to components and embedded.
