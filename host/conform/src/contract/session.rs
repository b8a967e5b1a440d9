//! One instance of the adapter, called in the order that the host keeps.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use esa_model::adapter::{Access, Adapter, Call, CallError, Launcher, ProtocolVersion};
use esa_model::metadata::{Parameter, Structure};
use esa_model::names::fold;
use esa_model::record::{Micros, Record};

use super::helper::{Helper, Notes};
use super::outcome::{Answer, Outcome, failed};
use super::rig::Rig;
use super::shape::Shape;

/// Bounds the waiting for one answer.
pub struct Patience(Instant, Duration);

impl Patience {
    /// Sleeps as asked, unless that would pass the bound.
    pub fn wait(&self, asked: Duration) -> bool {
        let asked = asked.max(Duration::from_millis(1));
        let is_left = self.0.elapsed() + asked <= self.1;
        if is_left {
            sleep(asked);
        }
        is_left
    }
}

pub struct Session<'a> {
    pub rig: &'a Rig<'a>,
    pub adapter: Box<dyn Adapter>,
    pub helper: Arc<Helper>,
    pub parameters: Vec<Parameter>,
    /// The system's clock when the cycle started, if it can be read.
    pub clock: Option<Micros>,
    access: Access,
}

impl<'a> Session<'a> {
    /// Starts an instance and asks for its parameters.
    pub fn launch(rig: &'a Rig<'a>, launcher: &dyn Launcher, access: Access) -> Outcome<Self> {
        let (parameters, state) = (rig.options.parameters.clone(), rig.state.borrow().clone());
        let helper = Arc::new(Helper::new(Notes { parameters, state, ..Notes::default() }));
        let mut adapter = (launcher.launch(helper.clone(), access))
            .map_err(|error| failed("the component starts", format!("{error:#}")))?;
        let parameters = adapter.get_parameters_meta("en").of_optional("get-parameters-meta")?;
        for Parameter { name, default, .. } in &parameters {
            helper.notes().parameters.entry(name.clone()).or_insert_with(|| default.clone());
        }
        Ok(Session { rig, adapter, helper, parameters, clock: None, access })
    }

    pub fn patience(&self) -> Patience {
        Patience(Instant::now(), self.rig.subject.limits.delay_timeout)
    }

    /// Makes a call, and repeats it after `try-again` as often as the host would.
    pub fn call<T>(&mut self, mut call: impl FnMut(&mut dyn Adapter) -> Call<T>) -> Call<T> {
        let (patience, mut attempts) = (self.patience(), 0);
        loop {
            let answer = call(self.adapter.as_mut());
            let Err(CallError::TryAgain { after, .. }) = answer else { return answer };
            attempts += 1;
            let wait = after.unwrap_or(Duration::from_millis(500));
            if attempts >= if wait.is_zero() { 100 } else { 8 } || !patience.wait(wait) {
                return answer;
            }
        }
    }

    pub fn start(&mut self) -> Outcome<ProtocolVersion> {
        let (system, access) = (self.rig.subject.system, self.access);
        let version = self.call(|a| a.start_sync(system, access)).of("start-sync")?;
        self.clock = self.call(|a| a.get_current_utc_time()).of_optional("get-current-utc-time")?;
        Ok(version)
    }

    /// Ends the cycle. Its state is kept even after a dry one, so that reading alone can show
    /// whether a fresh instance resumes.
    pub fn end(&mut self) -> Outcome {
        self.call(|a| a.end_sync()).of("end-sync")?;
        self.rig.state.replace(self.helper.notes().state.clone());
        Ok(())
    }

    pub fn release(&mut self) -> Outcome {
        self.call(|a| a.release()).of_optional("release")
    }

    pub fn shapes(&mut self, locale: &str) -> Outcome<Vec<Shape>> {
        let structures = self.call(|a| a.get_structure_list(locale)).of("get-structure-list")?;
        let wanted = &self.rig.options.structures;
        let mut shapes = Vec::new();
        for structure in structures {
            let is_wanted =
                wanted.is_empty() || wanted.iter().any(|name| fold(name) == fold(&structure.name));
            match self.shape(structure, locale) {
                // The host would never ask about a structure that nobody maps.
                Err(_) if !is_wanted => {}
                shape => shapes.push(shape?),
            }
        }
        Ok(shapes)
    }

    fn shape(&mut self, structure: Structure, locale: &str) -> Outcome<Shape> {
        let name = &structure.name;
        let fields = self.call(|a| a.get_field_list(name, locale)).of("get-field-list")?;
        let relations =
            self.call(|a| a.get_relations(name, locale)).of_optional("get-relations")?;
        let mut collections = Vec::new();
        for collection in
            self.call(|a| a.get_collections(name, locale)).of_optional("get-collections")?
        {
            let fields = self.call(|a| a.get_field_list(&collection.name, locale));
            collections.push((collection.name, fields.of("get-field-list")?));
        }
        Ok(Shape { structure, fields, relations, collections })
    }

    /// Makes the calls that come before the work on a structure.
    pub fn turn_to(&mut self, shape: &Shape) -> Outcome {
        self.call(|a| a.get_structure_list("en")).of("get-structure-list")?;
        self.shape(shape.structure.clone(), "en")?;
        self.call(|a| a.lease_session()).of_optional("lease-session")
    }

    pub fn read(&mut self, shape: &Shape, id: &str) -> Call<Record> {
        self.call(|a| a.read(shape.name(), id))
    }
}
