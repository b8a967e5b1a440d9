//! The components that ship inside the `esa` binary. The build script compiles them.

macro_rules! component {
    ($library:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $library, ".wasm"))
    };
}

/// An adapter that a configuration can name without a path. It gets no privilege for that.
pub struct Builtin {
    pub name: &'static str,
    pub summary: &'static str,
    pub wasm: &'static [u8],
}

pub static ADAPTERS: &[Builtin] = &[
    Builtin {
        name: "carddav",
        summary: "Contacts in the address books of a CardDAV server",
        wasm: component!("esa_adapter_carddav"),
    },
    Builtin {
        name: "csv",
        summary: "A folder of CSV files, one structure for each file",
        wasm: component!("esa_adapter_csv"),
    },
    Builtin {
        name: "github",
        summary: "The issues, comments, labels and milestones of a repository on GitHub or Gitea",
        wasm: component!("esa_adapter_github"),
    },
    Builtin {
        name: "jsonl",
        summary: "A folder of JSON Lines files, one structure for each file",
        wasm: component!("esa_adapter_jsonl"),
    },
    Builtin {
        name: "ldap",
        summary: "People, groups and other entries of an LDAP directory",
        wasm: component!("esa_adapter_ldap"),
    },
    Builtin {
        name: "postgres",
        summary: "The tables of another PostgreSQL database",
        wasm: component!("esa_adapter_postgres"),
    },
    Builtin {
        name: "rest",
        summary: "Any JSON API, described in the configuration",
        wasm: component!("esa_adapter_rest"),
    },
    Builtin {
        name: "sample",
        summary: "Contacts and cases kept in a folder, to try esa and to learn from",
        wasm: component!("esa_adapter_sample"),
    },
    Builtin {
        name: "xlsx",
        summary: "A folder of Excel workbooks, one structure for each sheet",
        wasm: component!("esa_adapter_xlsx"),
    },
];

/// Misbehaves as it is told to, for `esa conform --sandbox`. Its source is in `tests/hostile`.
pub static HOSTILE: &[u8] = component!("esa_hostile");

/// Breaks the adapter contract as it is told to. Its source is in `tests/broken`.
#[cfg(feature = "test-guests")]
pub static BROKEN: &[u8] = component!("esa_broken");

/// The hooks of `examples/crm`.
#[cfg(feature = "test-guests")]
pub static EXAMPLE_HOOKS: &[u8] = component!("esa_example_hooks");

/// The adapter of `examples/adapters/rust`.
#[cfg(feature = "test-guests")]
pub static EXAMPLE_ADAPTER: &[u8] = component!("esa_example_adapter");
