//! Someone saves the file between two runs, or during one.

use esa_adapter_files::{File, Lister};
use esa_sdk::{Listing, PageBuilder, Pager, Scope};

use super::*;
use crate::layout::Layout;

#[test]
fn a_checkpoint_holds_for_the_same_bytes_and_parameters_alone() {
    let mut folder = Folder::with(long_file(30_000));
    let first = folder.list();
    folder.save(long_file(30_000));
    let same = folder.try_list(Some(&first)).unwrap();
    assert_eq!((same.records.len(), same.end.scope), (0, Scope::Unchanged));
    assert_eq!(same.end.checkpoint, first.end.checkpoint);

    folder.save_unseen("note 29000", "NOTE 29000");
    let edited = folder.try_list(Some(&first)).unwrap();
    assert_eq!((edited.records.len(), edited.end.scope), (30_000, Scope::Complete));
    let rekeyed = folder.set("key", "note").try_list(Some(&edited)).unwrap();
    assert_eq!(rekeyed.end.scope, Scope::Complete);
}

#[test]
fn a_listing_that_a_save_overtakes_is_not_complete() {
    let saves: [fn(&Folder); 3] = [
        |folder| folder.save(long_file(10)),
        |folder| folder.save_unseen("note 5,", "NOTE 5,"),
        |folder| fs::remove_file(folder.file()).unwrap(),
    ];
    for save in saves {
        let mut folder = Folder::with(long_file(40_000));
        let (query, cycle) = (folder.query().unwrap(), folder.csv.cycle.clone());
        let mut lister =
            Lister::<Layout>::open(&File::find::<Layout>(T, &[]).unwrap(), &query, cycle.clone())
                .unwrap();
        let mut pages = 0;
        let listed = testing::drain(Listing::paged(move |page: &mut PageBuilder| {
            pages += 1;
            if pages == 2 {
                save(&folder);
            }
            lister.fill(page)
        }));
        assert_eq!(listed.unwrap().end, esa_sdk::ListingEnd::new(Scope::Partial));
        assert!(cycle.needs_another.get());
    }
}

#[test]
fn a_save_at_any_step_of_a_rewrite_survives() {
    let ours = long_file(30_000).replace("\n3,\"note 3, which\nruns over two lines\"", "\n3,ours");
    let mut steps = 0;
    loop {
        let mut folder = Folder::with(long_file(30_000));
        let token = folder.update("3", &[("note", "ours")]);
        if (0..steps).any(|_| folder.csv.check_delayed(T, &token).is_ok()) {
            break;
        }
        // At the file's end, since the last look through a file cannot see behind itself.
        folder.save_unseen("note 30000,", "NOTE 30000,");
        folder.settle(&token).unwrap();
        assert!(folder.text() == ours.replace("note 30000,", "NOTE 30000,"), "after {steps} steps");
        assert_eq!(folder.names(), ["t.csv"]);
        steps += 1;
    }
    assert!(steps > 5, "the rewrite took only {steps} calls");
}

#[test]
fn a_file_that_is_saved_without_end_is_left_alone() {
    let mut folder = Folder::with(long_file(30_000));
    let token = folder.delete("1");
    let mut count = 30_000;
    let answer = loop {
        count += 1;
        folder.save(long_file(count));
        match folder.csv.check_delayed(T, &token) {
            Err(Error::Delayed(_)) => {}
            answer => break answer,
        }
    };
    assert_says(&failure(answer), &["saved again", "next run"]);
    assert!(folder.text() == long_file(count));
}

#[test]
fn waiting_writes_follow_their_columns() {
    let mut folder = Folder::with("id,a\n1,x\n");
    let token = folder.create(&[("a", "y")]);
    folder.save("b;a;id\np;x;1\n");
    folder.settle(&token).unwrap();
    assert_eq!(folder.text(), "b;a;id\np;x;1\n;y;2\n");

    let token = folder.update("1", &[("a", "z")]);
    folder.save("id,remark\n1,x\n");
    assert_says(&format!("{:?}", folder.settle(&token)), &["ConfigurationInvalid", "remark"]);
    assert_eq!((folder.text().as_str(), folder.names().len()), ("id,remark\n1,x\n", 1));
}

#[test]
fn a_read_never_trusts_an_index_that_no_longer_fits() {
    let mut folder = Folder::with("id,a\n1,xx\n2,y\n");
    folder.csv.read(T, "2").unwrap();
    folder.save_unseen("1,xx\n2,y", "1,x\n2,yy");
    let again = patiently(|| folder.csv.read(T, "2"));
    assert_eq!(cells(&again.unwrap()), ["2", "yy"]);
}

#[test]
fn a_killed_runs_draft_is_removed() {
    let mut folder = Folder::with("id\n1\n");
    std::mem::forget(esa_sdk::folder::Replacement::new(folder.file()).unwrap());
    assert_eq!(folder.names().len(), 2);
    let token = folder.delete("1");
    folder.settle(&token).unwrap();
    assert_eq!(folder.names(), ["t.csv"]);
}
