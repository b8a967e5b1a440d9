//! A decision that has to wait for a run. It is made as the console makes it, in this process, since
//! only there can a run be put between its first look and its lease every time.

use std::sync::Mutex;

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::link::Side;
use esa_model::store::Lease;
use esa_ops::attention::{self, Decision, Selection};
use esa_sync::Observer;

use crate::daemon::{BOTH, TWO};
use crate::harness::Project;

/// Holds the lease until somebody waits for it, and then syncs.
struct Rival<'a>(&'a Project, Mutex<Option<Lease>>);

impl Observer for Rival<'_> {
    fn waiting(&self, _: &str) {
        drop(self.1.lock().unwrap().take());
        self.0.sync();
    }
}

/// Decides what waits now, while a run reads these `people`.
fn overtaken(project: &Project, decision: &Decision, by_id: bool, people: &str) -> Result<u64> {
    let roster = esa_ops::project::Project::load(&project.path("esa.toml"))?;
    let roster = roster.roster(Access::AsGranted)?;
    let mut selection = Selection::default();
    let (entries, total) = attention::list(&*roster, decision.concerns(), &selection, 1)?;
    selection.seen = Some(if by_id { [entries[0].digest].into() } else { total.digests });
    selection.ids.extend(by_id.then_some(entries[0].id));
    project.write("data/people.csv", format!("id,name\n{people}"));
    let rival = Rival(project, Mutex::new(Some(roster.lease("data", &|| ())?)));
    attention::decide(&roster, &rival, &selection, decision)
}

#[test]
fn approving_all_leaves_what_the_run_before_it_holds() -> Result<()> {
    let project = Project::csv(&format!("{BOTH}\nmax_deletes = 0"), format!("{TWO}3,Cy\n"));
    project.sync();
    project.write("data/people.csv", TWO);
    assert_eq!(project.sync(), "held_deletes=1");
    let refusal = overtaken(&project, &Decision::Approve, false, "1,Ann\n").unwrap_err();
    assert!(refusal.to_string().contains("changed meanwhile"), "{refusal:#}");
    assert_eq!(project.sync(), "held_deletes=2");
    // A run that leaves them as they are is no reason to refuse.
    assert_eq!(overtaken(&project, &Decision::Approve, false, "1,Anna\n")?, 2);
    assert_eq!(project.sync(), "pulled.deleted=2");
    Ok(())
}

#[test]
fn a_choice_between_edits_does_not_settle_the_deletion_that_they_become() {
    let keep = Decision::Keep { side: Side::Remote, fields: Vec::new() };
    for by_id in [true, false] {
        let project = Project::csv(BOTH, TWO);
        project.sync();
        project.execute("UPDATE people SET name = 'Anna' WHERE id = '1'");
        project.edit("data/people.csv", "Ann", "Annie");
        assert_eq!(project.sync(), "conflicts=1");
        let refusal = overtaken(&project, &keep, by_id, "2,Bob\n").unwrap_err();
        assert!(refusal.to_string().contains("changed meanwhile"), "{refusal:#}");
        assert_eq!(project.sync(), "conflicts=1");
        assert_eq!(project.rows("SELECT name FROM people ORDER BY id"), ["Anna", "Bob"]);
    }
}
