//! What the planner answers with.

use esa_model::change::{Change, RowWrite};
use esa_model::notes::{Operation, Risk, Sent};
use esa_model::record::{NamedValue, Problem, Revision};

#[derive(Debug)]
pub struct Step {
    pub change: Change,
    /// To be sent once the change, which journals it, is durable.
    pub send: Option<Send>,
    /// What a guard has to allow first.
    pub risk: Option<Risk>,
    /// There is more to plan once this is applied.
    pub again: bool,
    /// It refers to something that another step may yet sync.
    pub waits: bool,
}

/// The arguments of the remote write that a link's intent describes.
#[derive(Debug)]
pub struct Send {
    pub last_seen: Revision,
    pub values: Vec<NamedValue>,
    /// It repeats a create whose outcome is unknown.
    pub repeat: bool,
}

impl Step {
    /// The remote write that it makes.
    pub fn sends(&self) -> Option<Operation> {
        self.send
            .as_ref()
            .and(self.change.link.notes.intent.as_ref())
            .map(|intent| intent.operation)
    }

    pub fn deletes(&self) -> bool {
        self.change.row == RowWrite::Delete || self.sends() == Some(Operation::Delete)
    }

    /// Gives its write the translated `values`, and has it journal only what it really sends. What is
    /// `waiting` is planned again after the answer, or is the step's failure if nothing else is left.
    pub fn complete(
        &mut self,
        journalled: Vec<Sent>,
        values: Vec<NamedValue>,
        waiting: Option<Problem>,
    ) {
        let (Some(send), Some(intent)) = (&mut self.send, &mut self.change.link.notes.intent)
        else {
            return;
        };
        intent.fields = journalled;
        send.values.extend(values);
        if intent.operation == Operation::Update && intent.fields.is_empty() {
            self.waits |= waiting.is_some();
            self.withdraw(waiting);
        }
    }

    /// Takes its remote write back. A create that may have happened stays in the journal.
    pub fn withdraw(&mut self, failure: Option<Problem>) {
        let notes = &mut self.change.link.notes;
        if self.send.take().is_some_and(|send| !send.repeat) {
            notes.intent = None;
        }
        notes.failure = failure.or(notes.failure.take());
    }
}
