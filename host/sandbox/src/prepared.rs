//! A component that is compiled and confined, and an adapter that can be launched from one.

use std::sync::Arc;

use esa_model::adapter::{Access, Adapter, Launcher};
use esa_model::helper::HelperApi;
use wasmtime::component::InstancePre;

use crate::compile::{Digest, Wasm};
use crate::folder::{Folder, Rules};
use crate::http::{Hooks, Routes};
use crate::instance::Instance;
use crate::ledger::Ledger;
use crate::network::tcp::Endpoint;
use crate::state::{Reach, State};
use crate::{Confinement, Sandbox, Source, mismatch, wit};

pub struct Prepared {
    confined: Confined,
    linked: wit::AdapterPre<State>,
}

/// What adapters, hooks and processors have in common.
pub(crate) struct Confined {
    pub sandbox: Sandbox,
    pub confinement: Arc<Confinement>,
    sha256: Digest,
    folder: Option<Arc<Rules>>,
    routes: Arc<Routes>,
    endpoints: Vec<Arc<Endpoint>>,
}

impl Confined {
    /// `link` finds the exports of the component's role.
    pub fn new<L>(
        sandbox: Sandbox,
        source: &Source,
        mut confinement: Confinement,
        link: impl FnOnce(InstancePre<State>) -> wasmtime::Result<L>,
    ) -> anyhow::Result<(Self, L)> {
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
        let linked = shared.linker.instantiate_pre(&component).and_then(link);
        let linked = linked.map_err(|error| {
            confinement.wrong(&["adapter"], mismatch::explain(&component, confinement.role, &error))
        })?;
        let (confinement, sha256) = (Arc::new(confinement), wasm.into_digest());
        Ok((Confined { sandbox, confinement, sha256, folder, routes, endpoints }, linked))
    }

    /// The host's side of a new instance.
    pub fn state(&self, helper: Arc<dyn HelperApi>, access: Access) -> anyhow::Result<State> {
        let ledger = Ledger::new(self.confinement.clone(), helper.term());
        let open = |rules| Folder::open(rules, access, ledger.clone());
        let folder = self.folder.clone().map(open).transpose()?;
        let hooks = Hooks::new(self.routes.clone(), access, ledger.clone());
        let reach = Reach { folder, hooks, endpoints: self.endpoints.clone() };
        Ok(State::new(ledger, helper, reach))
    }
}

impl Prepared {
    pub(crate) fn new(
        sandbox: Sandbox,
        source: &Source,
        confinement: Confinement,
    ) -> anyhow::Result<Self> {
        let (confined, linked) = Confined::new(sandbox, source, confinement, wit::AdapterPre::new)?;
        Ok(Prepared { confined, linked })
    }

    /// The interfaces that the component imports, such as `wasi:clocks/wall-clock@0.2.6`.
    pub fn imports(&self) -> Vec<String> {
        let component = self.linked.instance_pre().component().component_type();
        component.imports(self.linked.engine()).map(|(name, _)| name.to_owned()).collect()
    }

    /// The component's digest, as `sha256` pins it.
    pub fn sha256(&self) -> String {
        self.confined.sha256.clone()
    }
}

impl Launcher for Prepared {
    fn launch(
        &self,
        helper: Arc<dyn HelperApi>,
        access: Access,
    ) -> anyhow::Result<Box<dyn Adapter>> {
        let state = self.confined.state(helper, access)?;
        let instantiate = async |store: &mut _| self.linked.instantiate_async(store).await;
        Ok(Box::new(Instance::start(self.confined.sandbox.clone(), state, instantiate)?))
    }
}
