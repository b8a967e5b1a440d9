//! Known ways in which sync tools fail, each as a short script. The oracle watches these too.

use std::time::Duration;

use esa_model::adapter::CallError;
use esa_model::link::Side;
use esa_model::mapping::{ConflictPolicy, Deletes, Direction};
use esa_model::record::Problem;
use esa_model::report::RunStatus;
use esa_model::store::Attention;
use esa_simulation::*;
use esa_sync::Options;
use esa_sync::attention::Decision;

const A: Site = Site::System(0);
const B: Site = Site::System(1);
const TABLE: Site = Site::Table;

fn values(x: &str) -> Values {
    [Some(x.to_owned()), Some("y".to_owned())]
}

fn start(systems: &[Traits]) -> Simulation {
    let scenario = Scenario { table: TableKind::Existing, systems: systems.to_vec() };
    Simulation::new(fastrand::Rng::with_seed(1), scenario, Sqlite::create(TableKind::Existing))
}

/// One system at rest with this many things. With natural IDs it lists them in the order of their tags.
fn synced(traits: Traits, count: u32) -> Simulation {
    let sim = start(&[traits]);
    for tag in 0..count {
        sim.world().create(A, values(&format!("x{tag}")));
    }
    assert_eq!(status(&sim), RunStatus::Ok);
    sim
}

fn status(sim: &Simulation) -> RunStatus {
    sim.sync().last().unwrap().status
}

/// The first field of each copy.
fn xs(sim: &Simulation, site: Site) -> Vec<String> {
    let copies = sim.world().copies(site).into_iter();
    copies.map(|(_, [x, _])| x.unwrap_or("NULL".into())).collect()
}

fn fail(sim: &Simulation, call: &'static str, skip: usize, fault: Fault) {
    sim.world().before(call, skip, |_| Some(fault));
}

/// The process dies as soon as the system has done the next write.
fn die_after(sim: &Simulation, write: &'static str) {
    sim.world().before(write, 0, |world| {
        world.before("by_no", 0, |_| Some(Fault::Crash));
        None
    });
}

fn refusal() -> Fault {
    Fault::Refused(CallError::RecordFailed(Problem::new("refused")))
}

#[track_caller]
fn rests_with(sim: &Simulation, expected: &[&str]) {
    sim.come_to_rest().unwrap_or_else(|history| panic!("{history}"));
    assert_eq!(xs(sim, TABLE), expected);
    assert_eq!(xs(sim, A), expected);
}

/// Each way in which a create can be recognised afterwards.
fn creators() -> [Traits; 4] {
    let plain = Traits::default();
    [
        plain,
        Traits { idempotent: true, ..plain },
        Traits { ids: Ids::Chosen, ..plain },
        Traits { delays: true, listing: Listing::Time, ..plain },
    ]
}

#[test]
fn a_record_with_the_same_stamp_as_the_last_arrives_and_the_first_is_not_written_again() {
    for (tells_time, ahead) in [(true, true), (true, false), (false, true), (false, false)] {
        let sim =
            synced(Traits { listing: Listing::Time, tells_time, ahead, ..Traits::default() }, 1);
        sim.world().create(A, values("tie"));
        let table = &sim.sync()[0].tables[0];
        assert_eq!((table.pulled.created, table.pulled.total(), table.pushed.total()), (1, 1, 0));
        rests_with(&sim, &["x0", "tie"]);
    }
}

#[test]
fn a_commit_that_comes_after_the_listing_or_after_the_queue_was_read_arrives() {
    let sim = synced(Traits { listing: Listing::Time, ..Traits::default() }, 2);
    sim.world().system(0).wait(10);
    sim.world().edit(TABLE, 0, 0, Some("early"));
    sim.world().before("commit", 0, |world| {
        world.edit(TABLE, 0, 0, Some("late row"));
        world.system(0).always_late = true;
        world.edit(A, 1, 0, Some("late record"));
        world.system(0).wait(10);
        None
    });
    sim.sync();
    rests_with(&sim, &["late row", "late record"]);
}

#[test]
fn a_record_that_shifting_pages_skip_is_neither_lost_nor_taken_as_deleted() {
    let sim = synced(Traits { paging: Paging::Offset, ids: Ids::Natural, ..Traits::default() }, 6);
    sim.world().edit(A, 2, 0, Some("third"));
    sim.world().before("read_data_page", 1, |world| {
        world.put(A, 0, None);
        None
    });
    sim.sync();
    assert_eq!(xs(&sim, TABLE), ["x0", "x1", "third", "x3", "x4", "x5"]);
    rests_with(&sim, &["x1", "third", "x3", "x4", "x5"]);
}

#[test]
fn a_listing_that_ends_in_an_error_or_is_cut_short_deletes_nothing() {
    let error = Fault::Refused(CallError::Fatal("the connection broke".into()));
    for (fault, expected) in [(error, RunStatus::Failed), (Fault::CutShort, RunStatus::Ok)] {
        let sim =
            synced(Traits { paging: Paging::Keyset, ids: Ids::Natural, ..Traits::default() }, 5);
        sim.world().put(A, 4, None);
        fail(&sim, "read_data_page", 1, fault);
        assert_eq!(status(&sim), expected);
        assert_eq!(xs(&sim, TABLE).len(), 5);
        rests_with(&sim, &["x0", "x1", "x2", "x3"]);
    }
}

#[test]
fn throttling_is_waited_out_and_if_that_runs_out_the_checkpoint_stays() {
    let traits = Traits { listing: Listing::Position, paging: Paging::Keyset, ..Traits::default() };
    let busy =
        |after| Fault::Refused(CallError::TryAgain { message: "429".into(), after: Some(after) });
    let sim = synced(traits, 4);
    (0..4).for_each(|tag| sim.world().edit(A, tag, 0, Some("new")));
    fail(&sim, "read_data_page", 1, busy(Duration::from_secs(3600)));
    assert_eq!(status(&sim), RunStatus::Failed);
    fail(&sim, "read_data_page", 1, busy(Duration::from_millis(5)));
    assert_eq!(status(&sim), RunStatus::Ok);
    let asked = sim.world().system(0).asked.clone();
    assert!(asked[1].is_some() && asked[1] == asked[2], "{asked:?}");
    assert_eq!(xs(&sim, TABLE), ["new"; 4]);
}

#[test]
fn a_create_whose_reply_is_lost_leaves_one_record() {
    for traits in creators() {
        let sim = synced(Traits { delays: false, ..traits }, 1);
        sim.world().create(TABLE, values("new"));
        fail(&sim, "create", 0, Fault::Lost(CallError::OutcomeUnknown("reset".into())));
        assert_eq!(status(&sim), RunStatus::Ok);
        rests_with(&sim, &["x0", "new"]);
    }
}

#[test]
fn the_run_after_a_kill_adopts_the_record_that_was_created() {
    for traits in creators() {
        let sim = synced(traits, 1);
        let tag = sim.world().create(TABLE, values("new"));
        die_after(&sim, if traits.delays { "check_delayed_create" } else { "create" });
        assert_eq!(status(&sim), RunStatus::Failed);
        assert_eq!(xs(&sim, A), ["x0", "new"]);
        sim.world().edit(TABLE, tag, 0, Some("newer"));
        assert_eq!(status(&sim), RunStatus::Ok);
        rests_with(&sim, &["x0", "newer"]);
    }
}

#[test]
fn a_create_that_cannot_be_found_is_sent_again_only_when_a_person_says_so() {
    let sim = synced(Traits::default(), 0);
    sim.world().create(TABLE, values("new"));
    fail(&sim, "create", 0, Fault::Crash);
    sim.sync();
    assert_eq!([status(&sim), status(&sim)], [RunStatus::Attention; 2]);
    assert!(xs(&sim, A).is_empty());
    sim.decide(&sim.waiting(Attention::Failure)[0], &Decision::Retry);
    rests_with(&sim, &["new"]);
}

#[test]
fn a_value_that_the_application_restores_after_a_crashed_push_wins() {
    let sim = synced(Traits::default(), 1);
    sim.world().edit(TABLE, 0, 0, Some("pushed"));
    die_after(&sim, "update");
    sim.sync();
    assert_eq!(xs(&sim, A), ["pushed"]);
    sim.world().edit(TABLE, 0, 0, Some("x0"));
    rests_with(&sim, &["x0"]);
}

#[test]
fn the_address_that_a_write_is_answered_with_is_linked() {
    let sim = synced(Traits::default(), 1);
    sim.world().system(0).moves = true;
    for value in ["once", "twice"] {
        let before = sim.world().system(0).ids();
        sim.world().edit(TABLE, 0, 0, Some(value));
        rests_with(&sim, &[value]);
        assert_ne!(sim.world().system(0).ids(), before);
    }
}

#[test]
fn an_edit_that_is_saved_between_the_listing_and_the_write_survives_and_is_pulled() {
    let locking = Traits { locks: true, lists_versions: true, ..Traits::default() };
    for (traits, call) in [(locking, "update"), (Traits::default(), "read")] {
        let sim = synced(traits, 1);
        sim.world().edit(TABLE, 0, 0, Some("ours"));
        sim.world().before(call, 0, |world| {
            world.edit(A, 0, 1, Some("theirs"));
            None
        });
        assert_eq!(status(&sim), RunStatus::Ok);
        let merged = Some([Some("ours".into()), Some("theirs".into())]);
        assert_eq!(sim.world().copy(TABLE, 0), merged);
        assert_eq!(sim.world().copy(A, 0), merged);
    }
}

#[test]
fn an_absent_field_is_kept_and_null_empty_text_and_the_word_are_kept_apart() {
    let sim = synced(Traits::default(), 3);
    sim.world().system(0).withheld = Some(0);
    sim.world().edit(A, 0, 1, Some("other"));
    sim.sync();
    assert_eq!(sim.world().copy(TABLE, 0), Some([Some("x0".into()), Some("other".into())]));
    sim.world().system(0).withheld = None;
    for (from, to, texts) in
        [(A, TABLE, [None, Some(""), Some("NULL")]), (TABLE, A, [Some(""), Some("NULL"), None])]
    {
        (0..).zip(texts).for_each(|(tag, text)| sim.world().edit(from, tag, 0, text));
        sim.come_to_rest().unwrap();
        let arrived: Vec<_> = sim.world().copies(to).into_iter().map(|(_, [x, _])| x).collect();
        assert_eq!(arrived, texts.map(|text| text.map(str::to_owned)));
    }
}

#[test]
fn two_systems_that_normalise_differently_come_to_rest() {
    let spelled = |spelling| Traits { spelling, ..Traits::default() };
    let sim = start(&[spelled(Spelling::Trimmed), spelled(Spelling::Upper)]);
    sim.world().create(TABLE, values("a  "));
    sim.come_to_rest().unwrap();
    assert_eq!([xs(&sim, A), xs(&sim, B)], [["a"], ["A"]]);
}

#[test]
fn a_full_push_does_not_fight_a_system_over_its_spelling() {
    let sim = start(&[Traits {
        direction: Direction::Push,
        spelling: Spelling::Upper,
        ..Traits::default()
    }]);
    sim.world().create(TABLE, values("a"));
    sim.sync();
    let run = &sim.sync_these(&[0], &Options { full: true, ..Options::default() })[0];
    assert_eq!((run.status, run.tables[0].pushed.total()), (RunStatus::Ok, 0));
}

#[test]
fn a_row_is_not_created_while_its_record_could_be_in_the_part_that_a_listing_left_out() {
    let sim = start(&[Traits { identify: true, ..Traits::default() }]);
    let tag = sim.world().create(TABLE, values("twin"));
    sim.world().put(A, tag, Some(values("twin")));
    fail(&sim, "get_modified", 0, Fault::CutShort);
    assert_eq!(status(&sim), RunStatus::Attention);
    rests_with(&sim, &["twin"]);
}

#[test]
fn a_refused_repeat_keeps_its_idempotency_key_even_when_a_person_retries_it() {
    let sim = synced(Traits { idempotent: true, ..Traits::default() }, 0);
    sim.world().create(TABLE, values("new"));
    die_after(&sim, "create");
    sim.sync();
    fail(&sim, "create", 0, refusal());
    fail(&sim, "get_modified", 0, Fault::Crash);
    sim.sync();
    sim.decide(&sim.waiting(Attention::Failure)[0], &Decision::Retry);
    rests_with(&sim, &["new"]);
}

#[test]
fn a_record_that_went_before_its_create_was_repeated_is_noticed() {
    let sim =
        synced(Traits { idempotent: true, listing: Listing::Position, ..Traits::default() }, 1);
    let tag = sim.world().create(TABLE, values("new"));
    die_after(&sim, "create");
    sim.sync();
    sim.world().put(A, tag, None);
    fail(&sim, "create", 0, refusal());
    rests_with(&sim, &["x0"]);
}

#[test]
fn a_row_that_takes_the_key_of_a_matched_one_does_not_take_its_record() {
    let sim = start(&[Traits { identify: true, ..Traits::default() }]);
    let tag = sim.world().create(TABLE, values("twin"));
    sim.world().put(A, tag, Some(values("twin")));
    sim.world().before("rows", 1, move |world| {
        world.put(TABLE, tag, None);
        world.create(TABLE, values("other"));
        None
    });
    sim.sync();
    assert!(sim.waiting(Attention::Conflict).is_empty());
    assert_eq!(xs(&sim, A), ["twin", "other"]);
}

#[test]
fn a_rejected_deletion_stays_rejected_when_the_record_is_edited() {
    let sim = synced(Traits { max_deletes: Some(0), ..Traits::default() }, 2);
    sim.world().put(TABLE, 0, None);
    sim.sync();
    sim.decide(&sim.waiting(Attention::Hold)[0], &Decision::Reject);
    sim.world().edit(A, 0, 0, Some("kept"));
    assert_eq!(status(&sim), RunStatus::Ok);
    assert_eq!(xs(&sim, A), ["kept", "x1"]);
}

#[test]
fn undo_does_not_take_an_adopted_spelling_for_a_later_edit() {
    let sim =
        start(&[Traits::default(), Traits { spelling: Spelling::Upper, ..Traits::default() }]);
    sim.world().create(A, values("OLD"));
    sim.sync();
    sim.world().edit(A, 0, 0, Some("garbled"));
    sim.world().create(A, values("junk"));
    let undo = sim.sync()[0].id;
    assert_eq!(xs(&sim, TABLE), ["GARBLED", "JUNK"]);
    sim.sync_these(&[0, 1], &Options { undo, ..Options::default() });
    assert_eq!([xs(&sim, TABLE), xs(&sim, B)], [["OLD"], ["OLD"]]);
}

#[test]
fn one_sync_pairs_a_row_that_a_later_system_brings_with_an_earlier_ones_record() {
    let identifying = Traits { identify: true, ..Traits::default() };
    let sim = start(&[Traits { direction: Direction::Pull, ..identifying }, identifying]);
    sim.world().create(A, values("kept"));
    sim.world().create(A, values("old"));
    sim.sync();
    sim.world().put(TABLE, 1, None);
    sim.world().edit(A, 1, 0, Some("new"));
    sim.world().edit(B, 1, 1, Some("edited"));
    sim.sync();
    let keep = Decision::Keep { side: Side::Remote, fields: Vec::new() };
    sim.decide(&sim.waiting(Attention::Conflict)[0], &keep);
    sim.sync();
    assert_eq!(xs(&sim, TABLE), ["kept", "new"]);
}

#[test]
fn a_deletion_is_guarded_although_its_row_was_first_counted_as_a_blank() {
    let sim = synced(Traits { max_deletes: Some(0), ..Traits::default() }, 2);
    sim.world().edit(TABLE, 0, 0, None);
    sim.world().before("update", 0, |world| {
        world.put(TABLE, 0, None);
        None
    });
    assert_eq!(status(&sim), RunStatus::Attention);
    assert_eq!(xs(&sim, A), ["NULL", "x1"]);
}

#[test]
fn an_open_create_finds_its_edited_record_although_its_row_has_gone() {
    for reloaded in [false, true] {
        let sim =
            synced(Traits { identify: true, deletes: Deletes::Ignore, ..Traits::default() }, 0);
        let tag = sim.world().create(TABLE, values("new"));
        die_after(&sim, "create");
        sim.sync();
        sim.world().edit(A, tag, 1, Some("edited"));
        match reloaded {
            true => sim.world().reload(tag, values("new")),
            false => sim.world().put(TABLE, tag, None),
        }
        sim.sync();
        assert!(sim.waiting(Attention::Failure).is_empty());
        assert_eq!((xs(&sim, TABLE).len(), xs(&sim, A).len()), (usize::from(reloaded), 1));
    }
}

#[test]
fn a_row_that_is_reloaded_during_a_run_keeps_its_record() {
    let sim = synced(Traits { identify: true, ..Traits::default() }, 2);
    let ids = sim.world().system(0).ids();
    sim.world().edit(TABLE, 0, 0, Some("edited"));
    sim.world().before("by_no", 0, |world| {
        world.reload(0, values("reloaded"));
        None
    });
    rests_with(&sim, &["reloaded", "x1"]);
    assert_eq!(sim.world().system(0).ids(), ids);
}

#[test]
fn an_id_that_was_reported_deleted_and_is_then_created_gives_no_second_row() {
    let (listing, deletions) = (Listing::Time, Deletions::Tracked);
    let sim = start(&[Traits {
        listing,
        deletions,
        ids: Ids::Natural,
        delays: true,
        ..Traits::default()
    }]);
    let tag = sim.world().create(A, values("old"));
    sim.world().put(A, tag, None);
    sim.sync();
    sim.world().put(TABLE, tag, Some(values("new")));
    sim.sync();
    assert_eq!([xs(&sim, TABLE), xs(&sim, A)], [["new"], ["new"]]);
}

#[test]
fn a_row_whose_match_turns_out_to_be_deleted_is_created() {
    let (listing, deletions) = (Listing::Position, Deletions::Untold);
    let sim = synced(Traits { listing, deletions, identify: true, ..Traits::default() }, 2);
    sim.world().put(A, 0, None);
    sim.world().reload(0, values("reloaded"));
    assert_eq!(status(&sim), RunStatus::Ok);
    rests_with(&sim, &["reloaded", "x1"]);
}

#[test]
fn settling_an_open_write_does_not_bring_back_a_row_that_was_only_reloaded() {
    let conflict = ConflictPolicy::Remote;
    let sim = synced(Traits { identify: true, conflict, ..Traits::default() }, 1);
    sim.world().edit(TABLE, 0, 0, Some("pushed"));
    die_after(&sim, "update");
    sim.sync();
    sim.world().reload(0, values("pushed"));
    sim.world().edit(A, 0, 1, Some("edited"));
    rests_with(&sim, &["pushed"]);
}

#[test]
fn a_row_whose_key_changes_during_the_matching_still_finds_its_record() {
    let sim = start(&[Traits { identify: true, ..Traits::default() }]);
    let tag = sim.world().create(TABLE, values("twin"));
    sim.world().put(A, tag, Some(values("twin")));
    sim.world().before("rows", 0, move |world| {
        world.change_key(tag);
        None
    });
    rests_with(&sim, &["twin"]);
}

#[test]
fn the_run_that_finds_an_open_creates_record_also_deletes_it_if_its_row_has_gone() {
    let sim = synced(Traits::default(), 1);
    let tag = sim.world().create(TABLE, values("new"));
    die_after(&sim, "create");
    sim.sync();
    sim.world().put(TABLE, tag, None);
    assert_eq!(status(&sim), RunStatus::Ok);
    assert_eq!(xs(&sim, A), ["x0"]);
}

#[test]
fn a_key_is_free_again_once_both_sides_have_deleted_it_even_if_the_system_never_says_so() {
    let (listing, deletions, deletes) = (Listing::Position, Deletions::Untold, Deletes::Ignore);
    let traits = Traits { listing, deletions, deletes, ids: Ids::Natural, ..Traits::default() };
    let sim = synced(traits, 1);
    sim.world().put(TABLE, 0, None);
    sim.sync();
    sim.world().put(A, 0, None);
    sim.world().put(TABLE, 0, Some(values("again")));
    assert_eq!(status(&sim), RunStatus::Ok);
    assert_eq!(xs(&sim, A), ["again"]);
}

#[test]
fn a_record_that_could_not_be_read_is_matched_once_it_can() {
    let (listing, direction) = (Listing::Position, Direction::Pull);
    let sim = start(&[Traits { listing, direction, identify: true, ..Traits::default() }]);
    let tag = sim.world().create(TABLE, values("twin"));
    sim.world().put(A, tag, Some(values("twin")));
    fail(&sim, "get_modified", 0, Fault::Unreadable { named: true });
    assert_eq!(status(&sim), RunStatus::Attention);
    rests_with(&sim, &["twin"]);
}

#[test]
fn a_refused_repeat_gets_a_new_idempotency_key_only_when_a_person_says_so() {
    let sim = synced(Traits { idempotent: true, ..Traits::default() }, 0);
    let tag = sim.world().create(TABLE, values("refused"));
    fail(&sim, "create", 0, Fault::Crash);
    sim.sync();
    sim.world().edit(TABLE, tag, 0, Some("mended"));
    fail(&sim, "create", 0, refusal());
    assert_eq!(status(&sim), RunStatus::Attention);
    assert!(xs(&sim, A).is_empty());
    sim.decide(&sim.waiting(Attention::Failure)[0], &Decision::Retry);
    rests_with(&sim, &["mended"]);
}

#[test]
fn a_push_finds_the_record_of_an_open_create_that_a_listing_could_not_read() {
    let (listing, direction) = (Listing::Position, Direction::Push);
    let sim = synced(Traits { listing, direction, ..Traits::default() }, 0);
    sim.world().create(TABLE, values("new"));
    fail(&sim, "create", 0, Fault::Lost(CallError::OutcomeUnknown("reset".into())));
    fail(&sim, "get_modified", 1, Fault::Unreadable { named: true });
    assert_eq!([status(&sim), status(&sim)], [RunStatus::Attention, RunStatus::Ok]);
    rests_with(&sim, &["new"]);
}
