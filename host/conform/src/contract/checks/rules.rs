//! The table of checks: their order, what each rests on, and how to mend its failure.

use super::Run::{Adapter, DryRuns, Last, Reading, Runs, Writing};
use super::{Rule, changes, deletions, lifecycle, metadata, pages, reads, records, values, writes};

/// Without this check no structure can be looked at.
pub const DESCRIBED: &str = "structures-are-described";

/// `"name" after ["needs"] => how it runs, "how to mend it";`
macro_rules! rules {
    ($($name:literal $(after $needs:tt)? => $run:expr, $mend:literal;)*) => {
        &[$(Rule { name: $name, needs: rules!(@needs $($needs)?), run: $run, mend: $mend }),*]
    };
    (@needs) => { &[] };
    (@needs $needs:tt) => { &$needs };
}

pub const RULES: &[Rule] = rules! {
    "parameters-need-no-grants" => Adapter(lifecycle::parameters_need_no_grants),
        "Answer `get-parameters-meta` from constants. Connect in `start-sync`.";
    "parameters-are-consistent" after ["parameters-need-no-grants"]
        => Adapter(metadata::parameters_are_consistent),
        "Give defaults of the parameter's own kind, several only if it is repeated, and none for \
         a secret.";
    "a-run-mode-is-allowed" after ["parameters-need-no-grants"]
        => Adapter(lifecycle::a_run_mode_is_allowed),
        "Answer `get-allowed-run-modes` with at least one mode; most adapters allow all three.";
    "a-cycle-completes" => Adapter(lifecycle::a_cycle_completes),
        "Let `start-sync`, `lease-session`, `end-sync` and `release` succeed when there is \
         nothing to do. If a parameter or grant is missing, configure a system and name it with \
         `--system`.";
    "configure-yields-to-force" after ["a-cycle-completes"]
        => Adapter(lifecycle::configure_yields_to_force),
        "Answer `configure` with the system's name, always when `force` is set.";
    "protocol-is-spoken" after ["a-cycle-completes"] => Adapter(lifecycle::protocol_is_spoken),
        "Answer `start-sync` with version 1.1.";
    "cycles-come-to-rest" after ["a-cycle-completes"] => Adapter(lifecycle::cycles_come_to_rest),
        "Clear the reason for `need-sync-again` once it is given, and let one instance start \
         several cycles.";
    "failure-is-survived" after ["a-cycle-completes"] => Adapter(lifecycle::failure_is_survived),
        "After `sync-error-notify` the reports and `release` come without `end-sync`. Let them \
         succeed.";
    "progress-report-is-a-page" after ["a-cycle-completes"]
        => Adapter(lifecycle::progress_report_is_a_page),
        "Answer `get-progress-report` with a whole HTML page, or with none.";
    "clock-is-in-microseconds" after ["a-cycle-completes"]
        => Adapter(lifecycle::clock_is_in_microseconds),
        "Answer `get-current-utc-time` in microseconds since 1970, or with none.";
    "structures-are-described" after ["a-cycle-completes"]
        => Adapter(metadata::structures_are_described),
        "Offer a structure, and answer for the fields, relations and collections of each. An \
         empty list is an answer.";
    "metadata-is-consistent" after ["structures-are-described"]
        => Adapter(metadata::metadata_is_consistent),
        "Use each name once, point relations at structures that are offered, and let a create set \
         what it requires.";
    "metadata-is-stable" after ["structures-are-described"]
        => Adapter(metadata::metadata_is_stable),
        "Translate labels and hints alone, and keep times and random values out of `origin`.";
    "listing-ends" => Reading(pages::listing_ends),
        "Set `end` on the last page and only there, and let `lease-cursor` and `close-cursor` \
         succeed.";
    "full-listing-has-a-scope" after ["listing-ends"] => Reading(pages::full_listing_has_a_scope),
        "Answer `unchanged` only to a query whose checkpoint still holds.";
    "pages-do-not-repeat" after ["listing-ends"] => Reading(pages::pages_do_not_repeat),
        "Start each page behind the last record of the one before, and give every record an ID of \
         its own.";
    "listings-agree" after ["full-listing-has-a-scope"] => Reading(pages::listings_agree),
        "Page in a fixed order, and derive IDs and versions from the record alone. Nobody else \
         may write while the suite runs.";
    "cursor-closes-early" after ["listings-agree"] => Reading(pages::cursor_closes_early),
        "Keep a listing's position in its cursor, and let `close-cursor` free it at any point.";
    "dry-run-stays-within-grants" after ["listing-ends"]
        => Reading(pages::dry_run_stays_within_grants),
        "When `session.dry-run` is set, write nothing, not even a cache or a lock.";
    "fewer-fields-change-nothing" after ["listings-agree"]
        => Reading(pages::fewer_fields_change_nothing),
        "Let `query.fields` decide only which columns come: not the records, their IDs or their \
         versions.";
    "values-match-their-fields" after ["listing-ends"]
        => Reading(records::values_match_their_fields),
        "Send each value as the kind that its field declares and within its length, or change the \
         declaration.";
    "values-are-well-spelled" after ["values-match-their-fields"]
        => Reading(records::values_are_well_spelled),
        "Spell values as `types.scalar` shows, or declare the field as text.";
    "records-carry-revisions" after ["listing-ends"] => Reading(records::records_carry_revisions),
        "Give every record a modification time if the structure is `timestamped`, and a version \
         or a time in `read` if it has `locks`.";
    "times-are-in-microseconds" after ["listing-ends", "clock-is-in-microseconds"]
        => Reading(records::times_are_in_microseconds),
        "Give modification times in microseconds since 1970, on the clock of \
         `get-current-utc-time`.";
    "read-agrees-with-listing" after ["listings-agree"] => Reading(reads::read_agrees_with_listing),
        "Build a record in one place for both `read` and the listing.";
    "unknown-id-is-not-found" after ["listing-ends"] => Reading(reads::unknown_id_is_not_found),
        "Answer `read` with `not-found` for a record that does not exist. The host confirms \
         deletions by it.";
    "read-many-agrees-with-read" after ["read-agrees-with-listing", "unknown-id-is-not-found"]
        => Reading(reads::read_many_agrees_with_read),
        "Give one answer for each ID in the order asked, with `not-found` in its place for a \
         missing one.";
    "since-is-inclusive" after [
        "listings-agree", "records-carry-revisions", "times-are-in-microseconds"
    ] => Reading(changes::since_is_inclusive),
        "Compare with `>=`. If the system filters more coarsely, round `since` down.";
    "complete-means-every-record" after ["listings-agree"]
        => Reading(changes::complete_means_every_record),
        "End a filtered listing with the scope `changes`. The host takes what a `complete` one \
         lacks as deleted.";
    "checkpoint-is-accepted" after ["listings-agree"] => DryRuns(changes::checkpoint_is_accepted),
        "Put all that is needed to resume in the checkpoint or in `set-state`, or answer \
         `checkpoint-expired`.";
    "count-range-counts" after ["listings-agree", "pages-do-not-repeat"]
        => Reading(deletions::count_range_counts),
        "Count both ends of the range, and compare IDs in the order given to `detect-deleted`.";
    "delayed-writes-resolve" after [
        "read-agrees-with-listing", "unknown-id-is-not-found", "pages-do-not-repeat"
    ] => Writing(writes::delayed_writes_resolve),
        "Give each delayed write a token of its own, and answer its check with that write's \
         result.";
    "create-stores-a-new-record" after ["delayed-writes-resolve"]
        => Writing(writes::create_stores_a_new_record),
        "Answer `create` with the new record's ID and revision, and with each value that was \
         stored otherwise than sent. If a made-up value was refused, give one with `--value \
         FIELD=TEXT`.";
    "delete-removes-the-record" after ["create-stores-a-new-record"]
        => Writing(deletions::delete_removes_the_record),
        "After `delete`, answer `read` with `not-found` and leave the record out of listings, \
         even if the system only hides it.";
    "chosen-id-is-kept" after ["create-stores-a-new-record"] => Writing(writes::chosen_id_is_kept),
        "Write nothing in `choose-id`, and create the record under `new-record.id`.";
    "taken-id-is-refused" after ["chosen-id-is-kept"] => Writing(writes::taken_id_is_refused),
        "Fail a `create` whose ID exists with `record-failed`. Never overwrite.";
    "repeated-create-is-one-record" after ["create-stores-a-new-record"]
        => Runs(writes::repeated_create_is_one_record),
        "Let the system remember the idempotency key, or clear `idempotent-create`.";
    "writes-are-durable" after ["create-stores-a-new-record"] => Runs(writes::writes_are_durable),
        "Do not answer a write before it is stored. To write in bulk, answer `delayed` and store \
         in `check-delayed-*`.";
    "pages-do-not-skip" after ["create-stores-a-new-record"] => Writing(pages::pages_do_not_skip),
        "Start each page right behind the last record of the one before, and send the last page \
         even if it is short.";
    "update-sets-the-given-fields" after ["create-stores-a-new-record"]
        => Writing(values::update_sets_the_given_fields),
        "Change the fields that `update` names and no others. If the system replaces whole \
         records, read and merge first.";
    "null-clears-a-field" after ["update-sets-the-given-fields"]
        => Writing(values::null_clears_a_field),
        "Store a null as null: it is not an absent value. If the field cannot be null, declare it \
         `required`.";
    "values-survive" after ["create-stores-a-new-record", "values-match-their-fields"]
        => Writing(values::values_survive),
        "Store each value exactly, or refuse it with `record-failed`, or return what was stored \
         in `written.values`.";
    "relations-survive" after ["update-sets-the-given-fields"]
        => Writing(values::relations_survive),
        "Store a relation's IDs as they are given, and clear it when the list is empty.";
    "collections-are-replaced" after ["update-sets-the-given-fields"]
        => Writing(values::collections_are_replaced),
        "Replace all of a record's children with those that a write gives.";
    "revision-follows-the-record" after ["update-sets-the-given-fields"]
        => Writing(writes::revision_follows_the_record),
        "Change the version whenever the record changes, and never let its modification time run \
         backwards.";
    "stale-update-is-refused" after ["revision-follows-the-record"]
        => Writing(writes::stale_update_is_refused),
        "Compare `last-seen` with the record before an update and answer \
         `optimistic-lock-failure`, or clear `locks`.";
    "stale-delete-is-refused" after ["revision-follows-the-record"]
        => Writing(writes::stale_delete_is_refused),
        "Compare `last-seen` with the record before a delete and answer \
         `optimistic-lock-failure`, or clear `locks`.";
    "deleted-record-stays-deleted" after ["delete-removes-the-record"]
        => Writing(deletions::deleted_record_stays_deleted),
        "Answer an update or delete of a missing record with `not-found`. Never create it.";
    "fresh-instance-lists-changes" after [
        "update-sets-the-given-fields", "revision-follows-the-record", "writes-are-durable",
        "pages-do-not-skip", "since-is-inclusive", "checkpoint-is-accepted"
    ] => Runs(changes::fresh_instance_lists_changes),
        "List every record that was created or updated after the query's time or checkpoint. When \
         in doubt, list more.";
    "deletions-are-reported" after [
        "delete-removes-the-record", "writes-are-durable", "pages-do-not-skip",
        "complete-means-every-record", "checkpoint-is-accepted", "count-range-counts"
    ] => Runs(deletions::deletions_are_reported),
        "After a listing of changes, give the deleted IDs and no living ones in `get-deleted`, or \
         answer `unsupported`.";
    "nothing-is-left-behind" => Last(deletions::nothing_is_left_behind),
        "Delete these records by hand, and mend the checks that failed before this one.";
};
