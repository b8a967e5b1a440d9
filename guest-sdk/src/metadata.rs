//! Builders for what an adapter says about itself. A label is the name until another is given.

use crate::{
    Collection, Field, Kind, Operations, Parameter, ParameterKind, ParameterValue, Relation,
    Structure,
};

/// Defines builder methods that each set one member.
macro_rules! setters {
    ($($(#[$doc:meta])* $method:ident($($argument:ident: $type:ty)?) => $member:ident = $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $method(mut self $(, $argument: $type)?) -> Self {
            self.$member = $value;
            self
        }
    )*};
}

impl Structure {
    /// A structure that can only be read.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Structure {
            label: name.clone(),
            name,
            origin: String::new(),
            operations: Operations::empty(),
            locks: false,
            idempotent_create: false,
            timestamped: false,
        }
    }

    setters! {
        /// What people see.
        label(label: impl Into<String>) => label = label.into();
        /// Where the records live and how their IDs are formed, as far as parameters decide it.
        origin(origin: impl Into<String>) => origin = origin.into();
        /// It accepts creates, updates and deletes.
        writable() => operations = Operations::all();
        /// It accepts these writes.
        operations(operations: Operations) => operations = operations;
        /// Updates and deletes fail when `last_seen` is stale.
        locks() => locks = true;
        /// A repeated create answers with the first one's record.
        idempotent_create() => idempotent_create = true;
        /// Records carry a modification time.
        timestamped() => timestamped = true;
    }
}

impl Field {
    /// An optional field that any write can set.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        let name = name.into();
        Field {
            label: name.clone(),
            name,
            kind,
            required: false,
            identifying: false,
            settable_on_create: true,
            settable_on_update: true,
            max_length: None,
            empty_is_null: false,
            untyped: false,
        }
    }

    /// No write can set it.
    pub fn read_only(mut self) -> Self {
        self.settable_on_create = false;
        self.create_only()
    }

    setters! {
        /// What people see.
        label(label: impl Into<String>) => label = label.into();
        /// A create must give it, and no write may set it to null.
        required() => required = true;
        /// It matches unlinked records.
        identifying() => identifying = true;
        /// An update cannot set it.
        create_only() => settable_on_update = false;
        /// In characters for text, in bytes for bytes.
        max_length(length: u32) => max_length = Some(length);
        /// The system cannot tell empty text from null.
        empty_is_null() => empty_is_null = true;
        /// Its kind is a guess, and a write may give it a value of any kind.
        untyped() => untyped = true;
    }
}

impl Relation {
    /// An optional reference to one record of `target`, which a later update can set.
    pub fn new(name: impl Into<String>, target: impl Into<String>) -> Self {
        let name = name.into();
        Relation {
            label: name.clone(),
            name,
            target: target.into(),
            multiple: false,
            required: false,
            postponable: true,
        }
    }

    /// A create must give it, so it cannot be postponed.
    pub fn required(mut self) -> Self {
        self.required = true;
        self.not_postponable()
    }

    setters! {
        /// What people see.
        label(label: impl Into<String>) => label = label.into();
        /// It can hold several IDs.
        multiple() => multiple = true;
        /// The host may not leave it to a later update.
        not_postponable() => postponable = false;
    }
}

impl Collection {
    /// [`Adapter::fields`](crate::Adapter::fields) is asked for its fields under this name.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Collection { label: name.clone(), name }
    }

    setters! {
        /// What people see.
        label(label: impl Into<String>) => label = label.into();
    }
}

impl Parameter {
    /// An optional parameter of one value.
    pub fn new(name: impl Into<String>, kind: ParameterKind) -> Self {
        let name = name.into();
        Parameter {
            label: name.clone(),
            name,
            hint: String::new(),
            kind,
            repeated: false,
            required: false,
            secret: false,
            default: Vec::new(),
        }
    }

    /// A parameter that takes one of these texts.
    pub fn choice(name: impl Into<String>, choices: &[&str]) -> Self {
        let choices = choices.iter().map(|choice| (*choice).to_owned()).collect();
        Parameter::new(name, ParameterKind::Choice(choices))
    }

    /// Adds a value to the default. Only a repeated parameter may have several.
    pub fn default(mut self, value: impl Into<ParameterValue>) -> Self {
        self.default.push(value.into());
        self
    }

    setters! {
        /// What people see.
        label(label: impl Into<String>) => label = label.into();
        /// A sentence or two for the administrator.
        hint(hint: impl Into<String>) => hint = hint.into();
        /// It takes a list of values.
        repeated() => repeated = true;
        /// The configuration must give it.
        required() => required = true;
        /// It is given by reference and never shown.
        secret() => secret = true;
    }
}

macro_rules! parameter_value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for ParameterValue {
            fn from(value: $source) -> Self {
                ParameterValue::$variant(value.into())
            }
        }
    )*};
}

parameter_value_from!(
    &str => Text, String => Text, i32 => Integer, i64 => Integer, f64 => Float, bool => Boolean
);
