//! Reads and checks esa.toml.
