//! A process's own component, with that process's grants and limits.

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::hooks::Answers;
use esa_model::process::setting_of;
use esa_model::processor::{Processor, ProcessorLauncher};

use crate::decode::items;
use crate::instance::Instance;
use crate::prepared::Confined;
use crate::state::State;
use crate::wit::processor::{self as wit, calls};
use crate::{Confinement, Role, Sandbox, Source, no_helper};

/// A processor that is compiled and confined, and can be launched for each request.
pub struct PreparedProcessor {
    confined: Confined,
    linked: wit::ProcessorPre<State>,
    params: String,
}

impl Sandbox {
    pub fn prepare_processor(
        &self,
        source: &Source,
        confinement: Confinement,
        params: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<PreparedProcessor> {
        let confinement = Confinement { role: Role::Processor, ..confinement };
        let (confined, linked) =
            Confined::new(self.clone(), source, confinement, wit::ProcessorPre::new)?;
        Ok(PreparedProcessor { confined, linked, params: serde_json::to_string(params)? })
    }
}

impl ProcessorLauncher for PreparedProcessor {
    fn launch(&self, id: u64) -> Result<Box<dyn Processor>> {
        let Confined { sandbox, confinement, .. } = &self.confined;
        let (process, params) =
            (setting_of(&confinement.system)[1].to_owned(), self.params.clone());
        let request = calls::Request { process, id, params };
        let state = self.confined.state(no_helper::new(), Access::AsGranted)?;
        let instantiate = async |store: &mut _| self.linked.instantiate_async(store).await;
        let mut instance = Instance::start(sandbox.clone(), state, instantiate)?;
        instance.call(
            "start",
            None,
            async |it, store| it.esa_adapter_processor_calls().call_start(store, &request).await,
            Ok,
        )?;
        Ok(Box::new(instance))
    }
}

impl Processor for Instance<wit::Processor> {
    fn process(&mut self, items: Vec<(u64, String)>) -> Answers<String> {
        let all: Vec<_> =
            items.into_iter().map(|(number, json)| calls::Item { number, json }).collect();
        let mut answers = self.call(
            "process",
            None,
            async |it, store| it.esa_adapter_processor_calls().call_process(store, &all).await,
            |answers| items::answers(answers, all.len(), items::as_given),
        )?;
        answers.iter_mut().for_each(|(Ok(text) | Err(text))| self.conceal(text));
        Ok(answers)
    }

    fn finish(&mut self) -> Result<String> {
        let mut end = self.call(
            "finish",
            None,
            async |it, store| it.esa_adapter_processor_calls().call_finish(store).await,
            Ok,
        )?;
        self.conceal(&mut end);
        Ok(end)
    }
}
