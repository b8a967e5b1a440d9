//! A system's hooks: a component with that system's limits, and no grants.

use anyhow::{Result, anyhow};
use esa_model::adapter::{Access, Call, CallError, Usage};
use esa_model::hooks::{Answers, Choice, HookLauncher, Hooks, Values, Written};
use esa_model::link::Side;
use esa_model::notes::Operation;
use esa_model::page::Malformed;
use esa_model::record::Scalar;

use crate::decode::{items, record};
use crate::instance::Instance;
use crate::prepared::Confined;
use crate::state::State;
use crate::wit::hooks::{self as wit, calls};
use crate::{Confinement, Role, Sandbox, Source, encode, no_helper};

/// Hooks that are compiled, and can be launched for each run.
pub struct PreparedHooks {
    confined: Confined,
    linked: wit::HooksPre<State>,
    params: String,
}

/// One running instance.
pub struct HookInstance(Instance<wit::Hooks>);

impl Sandbox {
    /// Compiles a system's hooks. Of the system's `confinement` they keep only the limits.
    pub fn prepare_hooks(
        &self,
        source: &Source,
        confinement: Confinement,
        params: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<PreparedHooks> {
        let Confinement { system, base, limits, .. } = confinement;
        let bare = Confinement { role: Role::Hooks, system, base, limits, ..Default::default() };
        let (confined, linked) = Confined::new(self.clone(), source, bare, wit::HooksPre::new)?;
        Ok(PreparedHooks { confined, linked, params: serde_json::to_string(params)? })
    }
}

impl PreparedHooks {
    pub fn start(&self) -> Result<HookInstance> {
        let Confined { sandbox, confinement, .. } = &self.confined;
        let (system, params) = (confinement.system.as_str(), self.params.as_str());
        let state = self.confined.state(no_helper::new(), Access::ReadOnly)?;
        let instantiate = async |store: &mut _| self.linked.instantiate_async(store).await;
        let mut instance = Instance::start(sandbox.clone(), state, instantiate)?;
        let started = instance.call(
            "start",
            None,
            async |it, store| it.esa_adapter_hook_calls().call_start(store, system, params).await,
            Ok,
        );
        match started {
            Ok(()) => Ok(HookInstance(instance)),
            Err(CallError::ConfigurationInvalid(why)) => {
                Err(confinement.wrong(&["params"], why).into())
            }
            Err(error) => Err(anyhow!("the hooks did not start: {error}")),
        }
    }
}

impl HookLauncher for PreparedHooks {
    fn launch(&self) -> Result<Box<dyn Hooks>> {
        Ok(Box::new(self.start()?))
    }
}

impl HookInstance {
    pub fn usage(&self) -> Usage {
        self.0.spent()
    }
}

fn named<T>(hook: &str, table: &str, answer: Call<T>) -> Result<T> {
    answer.map_err(|error| match error {
        CallError::Unsupported => anyhow!(
            "the hooks component does not offer `{hook}` for `{table}`; \
             add it there, or take it out of the mapping"
        ),
        error => anyhow!("the hook `{hook}` failed for `{table}`: {error}"),
    })
}

/// `ask!(self, "wit-name", export(table, more arguments; items), check of one answer)`
macro_rules! ask {
    (
        $self:ident, $name:literal,
        $export:ident($table:ident $(, $argument:ident)?; $items:expr), $check:expr
    ) => {{
        let items: Vec<_> = $items.collect();
        let answers = $self.0.call(
            $name,
            Some($table),
            async |it, store| {
                it.esa_adapter_hook_calls().$export(store, $table, $($argument,)? &items).await
            },
            |answers| items::answers(answers, items.len(), $check),
        );
        named($name, $table, answers)
    }};
}

fn encoded(all: &[Values]) -> impl Iterator<Item = calls::Values> {
    all.iter().map(encode::child)
}

fn write(written: &Written) -> calls::Write {
    calls::Write {
        side: match written.side {
            Side::Local => calls::Side::Local,
            Side::Remote => calls::Side::Remote,
        },
        operation: match written.operation {
            Operation::Create => calls::Operation::Create,
            Operation::Update => calls::Operation::Update,
            Operation::Delete => calls::Operation::Delete,
        },
        key: written.key.clone(),
        id: written.id.clone(),
        row: encode::child(&written.row),
    }
}

impl Hooks for HookInstance {
    fn compute_column(&mut self, table: &str, column: &str, records: &[Values]) -> Answers<Scalar> {
        ask!(self, "compute-column", call_compute_column(table, column; encoded(records)),
            |_, it| record::scalar(it).map(items::well_formed))
    }

    fn compute_field(&mut self, table: &str, field: &str, rows: &[Values]) -> Answers<Scalar> {
        ask!(self, "compute-field", call_compute_field(table, field; encoded(rows)),
            |_, it| record::scalar(it).map(items::well_formed))
    }

    fn is_exported(&mut self, table: &str, field: &str, rows: &[Values]) -> Answers<bool> {
        ask!(self, "is-exported", call_is_exported(table, field; encoded(rows)), items::as_given)
    }

    fn initialise(&mut self, table: &str, records: &[Values]) -> Answers<Values> {
        ask!(self, "initialise", call_initialise(table; encoded(records)), items::columns)
    }

    fn choose_row(&mut self, table: &str, choices: &[Choice]) -> Answers<Option<usize>> {
        let choice = |Choice { record, rows }: &Choice| calls::Choice {
            incoming: encode::child(record),
            rows: encoded(rows).collect(),
        };
        let check = |item: usize, chosen: Option<u32>| match (
            chosen.map(|index| index as usize),
            choices[item].rows.len(),
        ) {
            (Some(index), rows) if index >= rows => {
                Err(Malformed(format!("the index {index} is not among {rows} rows")))
            }
            (chosen, _) => Ok(Ok(chosen)),
        };
        ask!(self, "choose-row", call_choose_row(table; choices.iter().map(choice)), check)
    }

    fn means_deletion(&mut self, table: &str, records: &[Values]) -> Answers<bool> {
        ask!(self, "means-deletion", call_means_deletion(table; encoded(records)), items::as_given)
    }

    fn after_write(&mut self, table: &str, writes: &[Written]) -> Answers<Values> {
        ask!(self, "after-write", call_after_write(table; writes.iter().map(write)), items::columns)
    }
}
