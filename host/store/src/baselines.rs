//! What writing a row does to baselines, beyond what its plan could know.

use esa_model::change::{Change, RowWrite};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Row, Side};
use esa_model::notes::Reversal;
use esa_model::state::{MappingState, Slot};
use esa_model::table::{Column, Form};

/// Takes in what the database made of the values that `write` gave it.
pub fn adopt(baseline: &mut Baseline, columns: &[Column], write: &RowWrite, stored: &Row) {
    let (RowWrite::Insert(given) | RowWrite::Update { set: given, .. }) = write else { return };
    for (index, (column, value)) in columns.iter().zip(&stored.0).enumerate() {
        let given = || given.iter().find(|(set, _)| *set == index).map(|(_, value)| value);
        let is_ours = match column.children() {
            // One more than was written is the application's, and is left as a change.
            Some(children) => given()
                .is_some_and(|given| children.decode(given).len() == children.decode(value).len()),
            None => column.is_real() && (matches!(write, RowWrite::Insert(_)) || given().is_some()),
        };
        if is_ours {
            let base = baseline.get(column.slot).with(Side::Local, column.print(value));
            baseline.set(column.slot, base);
        }
    }
}

/// Whether a row holds nothing that its baseline does not account for.
pub fn is_at_rest(baseline: &Baseline, columns: &[Column], row: &Row) -> bool {
    let mut columns =
        columns.iter().zip(&row.0).filter(|(column, _)| column.form != Form::Computed);
    columns.all(|(column, value)| baseline.get(column.slot).local == column.print(value))
}

/// Moves the baseline of another system, whose state is `theirs`, along with the columns in which
/// `change` only adopts a spelling.
pub fn follow_quietly(
    baseline: &mut Baseline,
    theirs: &MappingState,
    columns: &[Column],
    change: &Change,
) {
    let (RowWrite::Update { set, quiet }, Some(before)) = (&change.row, &change.expect.row) else {
        return;
    };
    for (index, value) in set.iter().filter(|(index, _)| quiet.contains(index)) {
        let column = &columns[*index];
        let is_same = |slot: &Slot| slot.active && slot.column.eq_ignore_ascii_case(&column.name);
        let Some(slot) = theirs.slots.iter().position(is_same) else { continue };
        let base = baseline.get(slot);
        if base.local == column.print(&before.0[*index]) {
            baseline.set(slot, base.with(Side::Local, column.print(value)));
        }
    }
}

/// Completes the reversal of a row's creation, from the baseline as it was stored.
pub fn with_digest(mut reversal: Reversal, baseline: &Baseline) -> Reversal {
    if let Reversal::Remove { side: Side::Local, digest } = &mut reversal {
        *digest = baseline.digest(Side::Local);
    }
    reversal
}
