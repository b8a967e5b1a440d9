//! An adapter that is compiled and confined, and can be launched for each run.

use std::sync::Arc;

use esa_model::adapter::{Access, Adapter, Launcher};
use esa_model::helper::HelperApi;

use crate::compile::Wasm;
use crate::folder::{Folder, Rules};
use crate::http::{Hooks, Routes};
use crate::instance::Instance;
use crate::ledger::Ledger;
use crate::network::tcp::Endpoint;
use crate::state::{Reach, State};
use crate::{Confinement, Sandbox, Source, text, wit};

pub struct Prepared {
    sandbox: Sandbox,
    confinement: Arc<Confinement>,
    wasm: Wasm,
    linked: wit::AdapterPre<State>,
    folder: Option<Arc<Rules>>,
    routes: Arc<Routes>,
    endpoints: Vec<Arc<Endpoint>>,
}

impl Prepared {
    pub(crate) fn new(
        sandbox: Sandbox,
        source: &Source,
        mut confinement: Confinement,
    ) -> anyhow::Result<Self> {
        let shared = &sandbox.0;
        confinement.protected.extend(shared.compiler.folders());
        confinement.protected.extend(std::env::current_exe());
        confinement.protected.extend(confinement.grants.files());
        if let Source::File { path, .. } = source {
            confinement.protected.push(path.clone());
        }
        let folder = Rules::prepare(&confinement)?.map(Arc::new);
        let (routes, endpoints) =
            (Routes::prepare(&confinement)?, Endpoint::prepare(&confinement)?);

        let wasm = Wasm::read(source, &confinement)?;
        let component = shared.compiler.compile(&wasm, &confinement)?;
        let linked = shared.linker.instantiate_pre(&component).and_then(wit::AdapterPre::new);
        let linked = linked.map_err(|error| {
            let why = text::one_line(&format!("{error:#}"), 1000);
            confinement.wrong(&["adapter"], format!("this component is not an esa adapter: {why}"))
        })?;
        let confinement = Arc::new(confinement);
        Ok(Prepared { sandbox, confinement, wasm, linked, folder, routes, endpoints })
    }

    /// The interfaces that the component imports, such as `wasi:clocks/wall-clock@0.2.6`.
    pub fn imports(&self) -> Vec<String> {
        let component = self.linked.instance_pre().component().component_type();
        component.imports(self.linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// The component's digest, as `sha256` pins it.
    pub fn sha256(&self) -> String {
        self.wasm.sha256()
    }
}

impl Launcher for Prepared {
    fn launch(
        &self,
        helper: Arc<dyn HelperApi>,
        access: Access,
    ) -> anyhow::Result<Box<dyn Adapter>> {
        let ledger = Ledger::new(self.confinement.clone());
        let open = |rules| Folder::open(rules, access, ledger.clone());
        let folder = self.folder.clone().map(open).transpose()?;
        let hooks = Hooks::new(self.routes.clone(), access, ledger.clone());
        let reach = Reach { folder, hooks, endpoints: self.endpoints.clone() };
        let state = State::new(ledger, helper, reach);
        Ok(Box::new(Instance::start(self.sandbox.clone(), &self.linked, state)?))
    }
}
