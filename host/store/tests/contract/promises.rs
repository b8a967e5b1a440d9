//! The contract itself.

use std::collections::BTreeSet;
use std::sync::mpsc;

use esa_model::adapter::Access;
use esa_model::change::{Change, Fate, LoadBatch, Outcome, RowWrite};
use esa_model::link::{Link, Row, Side, Standing};
use esa_model::state::MappingState;
use esa_model::store::Which;
use esa_model::value::Value;

use crate::rig::{Rig, apply, insert, key, keys, layout, queued, rename};

pub fn own_writes_are_not_queued_and_the_applications_are(rig: Rig) {
    let (_lease, mapped) = rig.synced(4);
    let delete = Change { row: RowWrite::Delete, fate: Fate::Forget, ..rename(&*mapped, 4, "") };
    apply(&*mapped, &[rename(&*mapped, 1, "ours"), delete]);
    assert_eq!(queued(&*mapped), [""; 0]);
    rig.execute("UPDATE people SET name = 'x' WHERE pk = 1; DELETE FROM people WHERE pk = 2");
    assert_eq!(mapped.backlog().unwrap().pending, 2);
    let read: Vec<_> =
        mapped.queued(0, 10).unwrap().iter().map(|entry| entry.seq..=entry.seq).collect();
    rig.execute("INSERT INTO people VALUES (9, 'new')");
    assert_eq!(queued(&*mapped), ["link 1", "link 2", "row 9"]);
    mapped.commit(&MappingState::default(), &read).unwrap();
    assert_eq!(queued(&*mapped), ["row 9"]);
}

pub fn a_link_follows_its_row_and_never_a_reused_key(rig: Rig) {
    let (_lease, mapped) = rig.synced(4);
    rig.execute(
        "DELETE FROM people WHERE pk = 1; INSERT INTO people VALUES (1, 'other');
         UPDATE people SET pk = 20 - pk WHERE pk > 1; UPDATE people SET pk = 2 WHERE pk = 17;
         DELETE FROM people WHERE pk = 16",
    );
    for _before_and_after_the_queue_is_read in 0..2 {
        assert_eq!(keys(&*mapped, 4), "- 18 2 -");
        let holders = mapped.by_key(&[&key(1), &key(2), &key(3)]).unwrap();
        let holders: Vec<_> = holders.into_iter().map(|link| link?.no).collect();
        assert_eq!(holders, [None, Some(3), None]);
        assert_eq!(mapped.select(Which::Only(Side::Remote), 0, 10).unwrap(), [1, 4]);
        assert_eq!(queued(&*mapped)[..5], ["link 1", "link 2", "link 3", "link 4", "row 1"]);
    }
}

pub fn a_change_is_stale_once_its_row_or_link_has_changed(rig: Rig) {
    let (_lease, mapped) = rig.synced(4);
    let changes = [(1, "a"), (2, "b"), (3, "c"), (4, "d"), (4, "e")];
    let changes = changes.map(|(no, name)| rename(&*mapped, no, name));
    rig.execute(
        "UPDATE people SET name = 'edited' WHERE pk = 1; UPDATE people SET pk = 30 WHERE pk = 3;
         DELETE FROM people WHERE pk = 2; INSERT INTO people VALUES (2, 'name 2')",
    );
    use Outcome::{Applied, Stale};
    assert_eq!(apply(&*mapped, &changes), [Stale, Stale, Stale, Applied(4), Stale]);
}

pub fn a_refused_row_fails_alone(rig: Rig) {
    let (_lease, mapped) = rig.synced(1);
    let name = |pk| match pk {
        17 => "bad".to_owned(),
        60 => "name 1".to_owned(),
        _ => format!("name {pk}"),
    };
    let outcomes = apply(&*mapped, &(2..100).map(|pk| insert(pk, &name(pk))).collect::<Vec<_>>());
    for (pk, outcome) in (2..).zip(outcomes) {
        match outcome {
            Outcome::Applied(no) => {
                assert_eq!(mapped.by_no(&[no]).unwrap().remove(0).unwrap().key, Some(key(pk)));
            }
            Outcome::Refused(why) => {
                assert!([17, 60].contains(&pk) && why.contains("name"), "{why}")
            }
            Outcome::Stale => panic!("{pk} is stale"),
        }
    }
    assert_eq!(mapped.count_pairs(1000).unwrap(), 97);
}

pub fn rows_stop_at_the_budget(rig: Rig) {
    let (_lease, mapped) = rig.synced(3);
    let found = |budget| {
        let rows = mapped.rows(&[&key(7), &key(2), &key(1), &key(8)], budget).unwrap();
        rows.iter().map(Option::is_some).collect::<Vec<_>>()
    };
    assert_eq!(found(1), [false, true]);
    assert_eq!(found(usize::MAX), [false, true, true, false]);
}

pub fn a_session_without_a_lease_sees_what_a_run_would_and_writes_nothing(rig: Rig) {
    let open =
        || rig.store(Access::ReadOnly).open(None, &layout(), &MappingState::default()).unwrap();
    assert!(
        !open().has_rows().unwrap() && rig.store(Access::ReadOnly).mappings().unwrap().is_empty()
    );
    let (_lease, mapped) = rig.synced(2);
    rig.execute("DELETE FROM people WHERE pk = 1; INSERT INTO people VALUES (1, 'other')");
    let dry = open();
    assert_eq!(
        (keys(&*dry, 2), queued(&*dry)),
        ("- 2".into(), vec!["link 1".into(), "row 1".into()])
    );
    dry.queue_all().unwrap();
    assert_eq!(queued(&*dry), ["link 1", "link 2", "row 1"]);
    assert!(dry.apply(1, &[&insert(5, "five")]).is_err());
    assert_eq!(queued(&*mapped), ["link 1", "row 1"]);
}

pub fn a_first_load_appears_whole_and_without_twins(rig: Rig) {
    let (store, state) = (rig.store(Access::AsGranted), MappingState::default());
    let (lease, mut batch) = (store.lease("crm", &|| {}).unwrap(), LoadBatch::default());
    for (id, digest) in [("a", 1), ("b", 2), ("a", 1), ("b", 3), ("c", 4)] {
        batch.ids.push(id);
        batch.digests.push(digest);
        batch.undo_digests.push(0);
        batch.baselines.push_with(|bytes| bytes.extend([0, 0]));
        [Value::Int(digest as i64), id.into()].iter().for_each(|value| batch.cells.push(value));
    }
    let (mut load, mut twins) = (store.load(&lease, 1, &layout()).unwrap(), String::new());
    load.append(&batch).unwrap();
    assert_eq!(store.table("people").unwrap(), None);
    let mut twin = |id: &str| {
        twins += id;
        Ok(())
    };
    assert_eq!(load.finish(&state, &mut twin).unwrap().rows, 2);
    let mapped = store.open(Some(&lease), &layout(), &state).unwrap();
    assert_eq!((twins, mapped.ids(None, 10).unwrap()), ("b".into(), vec!["a".into(), "c".into()]));
    assert_eq!(mapped.digests(0, 10).unwrap(), [(1, Some(1)), (5, Some(4))]);
    assert_eq!(mapped.rows(&[&key(5)], 0).unwrap(), [Some(Row(vec![Value::Int(4), "c".into()]))]);
    assert_eq!(mapped.history(1, None).unwrap().unwrap().reversals.len(), 5);
    rig.execute("INSERT INTO people (name) VALUES ('new')");
    assert_eq!(queued(&*mapped), ["row 6"]);
}

pub fn links_of_a_first_load_change_like_any_other(rig: Rig) {
    const COUNT: u64 = 1000;
    let (store, state) = (rig.store(Access::AsGranted), MappingState::default());
    let (lease, id) = (store.lease("crm", &|| {}).unwrap(), |no| format!("id {}", no * 7 % 1009));
    let mut load = store.load(&lease, 1, &layout()).unwrap();
    for numbers in [1..=600, 601..=COUNT] {
        let mut batch = LoadBatch::default();
        for no in numbers {
            batch.ids.push(&id(no));
            batch.digests.push(!no);
            batch.undo_digests.push(0);
            batch.baselines.push_with(|bytes| bytes.extend([1, 0, no as u8, 1, 0, 0, 0, 0]));
            [Value::Int(no as i64), "old".into()].iter().for_each(|value| batch.cells.push(value));
        }
        load.append(&batch).unwrap();
    }
    load.finish(&state, &mut |id| panic!("{id} has no twin")).unwrap();
    let mapped = store.open(Some(&lease), &layout(), &state).unwrap();
    let numbers: Vec<_> = (1..=COUNT + 1).collect();
    let mut expected: Vec<_> = mapped.by_no(&numbers).unwrap().into_iter().flatten().collect();
    for (link, no) in expected.iter().zip(1..) {
        let stored = (link.key.clone(), link.id.clone(), link.digest);
        assert_eq!(stored, (Some(key(no as i64)), Some(id(no)), Some(!no)));
        assert_eq!(link.baseline.get(0).local.to_bytes()[0], no as u8);
    }

    let mut changes = [1, 2, 3].map(|no| rename(&*mapped, no, "new")).to_vec();
    (changes[0].link.id, changes[0].link.digest) = (Some("another".into()), Some(5));
    changes[1].link.standing = Standing::RecordDeleted;
    changes.iter_mut().for_each(|change| change.row = RowWrite::None);
    (expected[0], expected[1]) = (changes[0].link.clone(), changes[1].link.clone());
    let forget =
        |no| Change { fate: Fate::Forget, row: RowWrite::None, ..rename(&*mapped, no, "") };
    changes.extend((300..700).map(forget));
    changes.push(insert(0, "added"));
    assert!(apply(&*mapped, &changes).iter().all(|one| matches!(one, Outcome::Applied(_))));
    assert_eq!(apply(&*mapped, &[forget(3)]), [Outcome::Applied(3)]);
    rig.execute(
        "DELETE FROM people WHERE _id = 4; UPDATE people SET _id = 4 WHERE _id = 5;
         UPDATE people SET _id = 5000000000 WHERE _id = 6",
    );
    [expected[3].key, expected[4].key, expected[5].key] =
        [None, Some(key(4)), Some(key(5_000_000_000))];
    expected.retain(|link| !matches!(link.no, Some(3 | 300..700)));
    expected.extend(mapped.by_id(&["0"]).unwrap().remove(0));

    for _before_and_after_the_queue_is_read in 0..2 {
        let found = |links: Vec<Option<Link>>| links.into_iter().flatten().collect::<Vec<_>>();
        assert_eq!(found(mapped.by_no(&numbers).unwrap()), expected);
        let ids: Vec<_> = (1..=COUNT).map(id).chain(["0".into()]).collect();
        let ids: Vec<_> = ["another"].into_iter().chain(ids.iter().map(String::as_str)).collect();
        assert_eq!(found(mapped.by_id(&ids).unwrap()), expected);
        let keys = [1, 2, 3, 4, 5, 6, 5_000_000_000, 7, 300].map(key);
        let holders = found(mapped.by_key(&keys.each_ref()).unwrap());
        assert_eq!(holders.iter().flat_map(|link| link.no).collect::<Vec<_>>(), [1, 2, 5, 6, 7]);
        assert_eq!(mapped.select(Which::Only(Side::Remote), 0, 10).unwrap(), [4]);
        let pairs = [50, 5000].map(|limit| mapped.count_pairs(limit).unwrap());
        assert_eq!(pairs, [50, expected.len() as u64 - 1]);

        let living = || expected.iter().filter(|link| link.living_id().is_some());
        let (mut digests, mut ids) = (vec![(0, None)], vec![String::new()]);
        while let page @ [_, ..] = &*mapped.digests(digests[digests.len() - 1].0, 97).unwrap() {
            digests.extend(page);
        }
        assert!(living().map(|link| (link.no.unwrap(), link.digest)).eq(digests.drain(1..)));
        while ids.len() % 97 == 1 {
            ids.extend(mapped.ids(ids.last().map(String::as_str), 97).unwrap());
        }
        let sorted: BTreeSet<_> = living().flat_map(|link| link.id.clone()).collect();
        assert!(sorted.into_iter().eq(ids.drain(1..)));
        assert!(queued(&*mapped).starts_with(&["link 4".into(), "link 5".into(), "link 6".into()]));
    }
}

pub fn a_lease_has_one_holder_and_fences_the_one_before(rig: Rig) {
    let ((lease, mapped), rival) = (rig.synced(1), rig.store(Access::AsGranted));
    let (fence, (waits, waited)) = (lease.fence, mpsc::channel());
    std::thread::scope(|scope| {
        let next = scope.spawn(move || rival.lease("crm", &|| waits.send(()).unwrap()).unwrap());
        waited.recv().unwrap();
        assert_eq!(apply(&*mapped, &[insert(2, "two")]), [Outcome::Applied(2)]);
        drop(lease);
        assert!(next.join().unwrap().fence > fence);
    });
    let error = mapped.apply(1, &[&insert(3, "three")]).unwrap_err();
    assert!(error.to_string().contains("has taken over"), "{error}");
}

pub fn a_token_is_renewed_by_one_caller_at_a_time(rig: Rig) {
    let renew = || {
        let mut length = 0;
        let mut lengthen = |saved: Option<Vec<u8>>| {
            length = saved.map_or(0, |saved| saved.len()) + 1;
            std::thread::sleep(std::time::Duration::from_millis(20));
            Ok(Some(vec![0; length]))
        };
        rig.tokens().update("crm", &mut lengthen).unwrap();
        length
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(renew))));
    assert_eq!(renew(), 4);
}
