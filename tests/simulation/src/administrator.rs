//! The person who decides conflicts, held deletions and failures, from what esa shows.

use esa_model::link::Side;
use esa_model::notes::{ConflictKind, Intent, Risk};
use esa_model::store::Attention;
use esa_model::value::Value;
use esa_sync::Silent;
use esa_sync::attention::{self, Decision, Selection, Waiting};

use crate::scenario::pick;
use crate::simulation::Simulation;
use crate::thing::{FIELDS, Meaning, SYSTEMS, Site, Tag, parse_tag};
use crate::world::World;

impl Simulation {
    pub fn waiting(&self, attention: Attention) -> Vec<Waiting> {
        let found = attention::list(&*self.store.inner, attention, &Selection::default(), 1000);
        found.expect("what needs attention").0
    }

    /// Decides each thing that waits, with this chance.
    pub(crate) fn attend(&self, chance: f64) {
        for attention in [Attention::Conflict, Attention::Hold, Attention::Failure] {
            for waiting in self.waiting(attention) {
                let mut world = self.world();
                let decision =
                    world.consider(attention, &waiting).filter(|_| world.rng.f64() < chance);
                drop(world);
                decision.into_iter().for_each(|decision| self.decide(&waiting, &decision));
            }
        }
    }

    pub fn decide(&self, waiting: &Waiting, decision: &Decision) {
        self.world().note_decision(waiting, decision);
        let selection = Selection { ids: [waiting.id].into(), ..Selection::default() };
        let decided = attention::decide(&*self.store.inner, &Silent, &selection, decision);
        assert_eq!(decided.expect("a decision"), 1);
    }
}

fn field_named(column: &str) -> Option<usize> {
    FIELDS.iter().position(|field| *field == column)
}

impl World {
    /// The system and the thing that a link is about.
    pub(crate) fn subject(&self, Waiting { system, link, .. }: &Waiting) -> (usize, Option<Tag>) {
        let system = SYSTEMS.iter().position(|name| name == system).expect("a known system");
        let by_id = link.id.as_ref().and_then(|id| self.systems[system].tag_of(id));
        let by_key = link.key.as_ref().and_then(|key| {
            self.rows.iter().flatten().find(|row| key.0 == [Value::Int(row.key)]).map(|row| row.tag)
        });
        let sent = |intent: &Intent| intent.fields.first()?.value.as_text().map(parse_tag);
        (system, by_id.or(by_key).or_else(|| sent(link.notes.intent.as_ref()?)))
    }

    fn consider(&mut self, attention: Attention, waiting: &Waiting) -> Option<Decision> {
        let (notes, (system, tag)) = (&waiting.link.notes, self.subject(waiting));
        match attention {
            Attention::Conflict => {
                let conflict = notes.conflict.as_ref()?;
                let open = conflict.fields.iter().filter(|clash| clash.keep.is_none());
                let mut fields: Vec<String> = open.map(|clash| clash.column.clone()).collect();
                if conflict.kind != ConflictKind::Edits {
                    fields.clear();
                }
                for field in fields.iter().filter_map(|column| field_named(column)) {
                    let verdict = self.oracle.conflict_shown(tag?, field);
                    self.judge(verdict);
                }
                fields.truncate(self.rng.usize(..2));
                Some(Decision::Keep {
                    side: pick(&mut self.rng, &[Side::Local, Side::Remote]),
                    fields,
                })
            }
            Attention::Hold => {
                Some(pick(&mut self.rng, &[Decision::Approve, Decision::Approve, Decision::Reject]))
            }
            Attention::Failure
                if (waiting.link.id.is_none() || waiting.link.key.is_none())
                    && tag.is_some_and(|tag| self.oracle.is_stranded(system, tag)) =>
            {
                Some(Decision::Dismiss)
            }
            Attention::Failure => {
                // Before a create is sent again, a person looks whether the system has the record.
                let creating = notes.failure.as_ref()?.message.contains("no answer came");
                let exists = tag.is_some_and(|tag| self.copy(Site::System(system), tag).is_some());
                // If a reload has replaced the row, the record is the new row's.
                let replaced = waiting.link.key.is_none()
                    && tag.is_some_and(|tag| self.copy(Site::Table, tag).is_some());
                match creating && exists && !replaced {
                    true => self.oracle.is_never_found(system, tag?).then_some(Decision::Dismiss),
                    false => Some(Decision::Retry),
                }
            }
        }
    }

    fn note_decision(&mut self, waiting: &Waiting, decision: &Decision) {
        let (notes, (system, tag)) = (&waiting.link.notes, self.subject(waiting));
        let Some(tag) = tag else { return };
        let shown = match (decision.concerns(), &notes.conflict, &notes.hold, &notes.failure) {
            (Attention::Conflict, Some(conflict), ..) => {
                let clashes =
                    conflict.fields.iter().map(|c| format!(" {:?}/{:?}", c.local, c.remote));
                format!("{:?}{}", conflict.kind, clashes.collect::<String>())
            }
            (Attention::Hold, _, Some(hold), _) => format!("{:?}", hold.risk),
            (.., failure) => format!("{:.50}", failure.as_ref().map_or("", |p| &p.message)),
        };
        self.say(format!(
            "for t{tag} in {} ({shown}) someone decides {decision:?}",
            waiting.system
        ));
        match (decision, &notes.conflict, notes.hold.as_ref().map(|hold| &hold.risk)) {
            (Decision::Keep { side, fields }, Some(conflict), _) => {
                let loser = side.other();
                let deleted = match conflict.kind {
                    ConflictKind::RowDeleted => Some(Side::Local),
                    ConflictKind::RecordDeleted => Some(Side::Remote),
                    ConflictKind::Edits | ConflictKind::Undo => None,
                };
                self.count(if deleted.is_some() { "edit against deletion" } else { "conflict" });
                if deleted == Some(loser) {
                    return self.oracle.give_up(system, loser, tag, 0, Meaning::Gone);
                }
                deleted.into_iter().for_each(|_| self.oracle.approve(system, loser, tag));
                for clash in &conflict.fields {
                    let chosen =
                        fields.contains(&clash.column) || fields.is_empty() && clash.keep.is_none();
                    let value = if loser == Side::Local { &clash.local } else { &clash.remote };
                    if let Some(field) = field_named(&clash.column).filter(|_| chosen) {
                        self.oracle.give_up(
                            system,
                            loser,
                            tag,
                            field,
                            Meaning::of(value.as_text()),
                        );
                    }
                }
            }
            (Decision::Approve | Decision::Reject, _, Some(risk)) => {
                let approved = matches!(decision, Decision::Approve);
                self.count(if approved { "approval" } else { "rejection" });
                match (risk, approved) {
                    (Risk::Delete(side), true) => self.oracle.approve(system, *side, tag),
                    (Risk::Delete(side), false) => self.oracle.reject(system, *side, tag),
                    (Risk::Flag, false) => self.oracle.reject(system, Side::Local, tag),
                    (Risk::Blank(_), false) => self.oracle.reject_blank(tag),
                    (Risk::Flag | Risk::Blank(_), true) => {}
                }
            }
            _ if notes.intent.is_some() => self.count("retried write"),
            _ => {}
        }
    }
}
