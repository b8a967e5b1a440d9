//! What all checks share: the adapter, its metadata and state, and the account of records made.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use esa_model::adapter::Access;
use esa_model::names;

use super::helper::State;
use super::listing::Listed;
use super::outcome::{Outcome, failed, require};
use super::session::Session;
use super::shape::Shape;
use super::{Options, Subject};

pub struct Rig<'a> {
    pub subject: &'a Subject<'a>,
    pub options: &'a Options,
    /// As the last cycle that ended well left it.
    pub state: RefCell<State>,
    /// Tells this suite's records from all others.
    pub marker: String,
    serial: Cell<u32>,
    shapes: OnceCell<Outcome<Vec<Shape>>>,
    /// By structure: its full listing from before the suite wrote anything.
    originals: RefCell<HashMap<String, Rc<Original>>>,
    /// The structures and IDs of the records that the suite made and has not removed, oldest first.
    pub made: RefCell<Vec<(String, String)>>,
    /// By structure: how many creates were sent.
    pub creates: RefCell<BTreeMap<String, usize>>,
}

pub struct Original {
    pub listed: Listed,
    /// Of its records and rejects.
    pub ids: HashSet<String>,
}

impl<'a> Rig<'a> {
    pub fn new(subject: &'a Subject<'a>, options: &'a Options) -> Self {
        Rig {
            subject,
            options,
            state: RefCell::default(),
            marker: format!("esa{:08x}", RandomState::new().hash_one(0) >> 32),
            serial: Cell::new(0),
            shapes: OnceCell::new(),
            originals: RefCell::default(),
            made: RefCell::default(),
            creates: RefCell::default(),
        }
    }

    /// A number that the suite has not used yet.
    pub fn next_serial(&self) -> u32 {
        self.serial.set(self.serial.get() + 1);
        self.serial.get()
    }

    /// One whole run of one cycle, in a fresh instance.
    pub fn run<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Session) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut session = Session::launch(self, self.subject.granted, access)?;
        session.start()?;
        let outcome = work(&mut session);
        let ended = session.end().and_then(|()| session.release());
        outcome.and_then(|result| ended.map(|()| result))
    }

    /// A run that has asked for a structure's metadata, as the host does before it uses one.
    pub fn run_on<T>(
        &self,
        shape: &Shape,
        access: Access,
        work: impl FnOnce(&mut Session) -> Outcome<T>,
    ) -> Outcome<T> {
        self.run(access, |session| {
            session.turn_to(shape)?;
            work(session)
        })
    }

    /// Every structure that the adapter offers.
    pub fn shapes(&self) -> Outcome<&[Shape]> {
        let load = || self.run(Access::ReadOnly, |session| session.shapes("en"));
        self.shapes.get_or_init(load).as_deref().map_err(Clone::clone)
    }

    pub fn shape(&self, name: &str) -> Outcome<&Shape> {
        let shape = names::find(self.shapes()?, Shape::name, name);
        shape.ok_or_else(|| failed(format!("a structure `{name}`"), "none of that name"))
    }

    /// The structures to check.
    pub fn chosen(&self) -> Outcome<Vec<&Shape>> {
        match self.options.structures.as_slice() {
            [] => Ok(self.shapes()?.iter().collect()),
            wanted => wanted.iter().map(|name| self.shape(name)).collect(),
        }
    }

    /// Lists the structure on the first call.
    pub fn original(&self, shape: &Shape) -> Outcome<Rc<Original>> {
        if let Some(original) = self.listed_already(shape.name()) {
            return Ok(original);
        }
        let listed = self.run_on(shape, Access::ReadOnly, |session| session.list_all(shape))?;
        let ids = listed.ids().map(str::to_owned).collect();
        let original = Rc::new(Original { listed, ids });
        self.originals.borrow_mut().insert(shape.name().to_owned(), original.clone());
        Ok(original)
    }

    pub fn listed_already(&self, structure: &str) -> Option<Rc<Original>> {
        self.originals.borrow().get(structure).cloned()
    }

    /// Takes a written record as the suite's own. One that was there before never is, so the suite
    /// will not change or delete it whatever the adapter answers.
    pub fn adopt(&self, shape: &Shape, id: &str) -> Outcome {
        self.expect_new(shape, id)?;
        let entry = (shape.name().to_owned(), id.to_owned());
        let mut made = self.made.borrow_mut();
        if !made.contains(&entry) {
            made.push(entry);
        }
        Ok(())
    }

    pub fn expect_new(&self, shape: &Shape, id: &str) -> Outcome {
        require!(
            !self.original(shape)?.ids.contains(id),
            "a new record gets an ID that is not in use",
            "`{id}`, which was there before; the suite leaves that record alone"
        );
        Ok(())
    }

    pub fn forget(&self, shape: &Shape, id: &str) {
        self.made.borrow_mut().retain(|made| made.0 != shape.name() || made.1 != id);
    }
}
