//! Write a process's own component: implement [`Processor`], name the type in
//! [`export_processor!`](crate::export_processor), and build a `cdylib` for `wasm32-wasip2`.
//! [`http`](crate::http), [`tcp`](crate::tcp) and files reach what the process was granted.
//!
//! ```
//! use esa_sdk::Result;
//! use esa_sdk::processor::{Item, Processor};
//!
//! #[derive(Default)]
//! struct Total(i64);
//!
//! impl Processor for Total {
//!     fn process(&mut self, item: &Item) -> Result<String> {
//!         self.0 += item.parse::<i64>()?;
//!         Ok(String::new())
//!     }
//!     fn finish(&mut self) -> Result<String> {
//!         Ok(self.0.to_string())
//!     }
//! }
//!
//! esa_sdk::export_processor!(Total);
//!
//! let mut total = Total::default();
//! total.process(&Item { number: 1, json: "42".into() })?;
//! assert_eq!(total.finish()?, "42");
//! # Ok::<(), esa_sdk::Error>(())
//! ```

use std::cell::RefCell;
use std::marker::PhantomData;

pub use generated::exports::esa::adapter::processor_calls as calls;
use serde::Deserialize;

pub use self::calls::{Item, Request};
use crate::items::{Answers, each};
use crate::{Error, Result};

#[doc(hidden)]
#[allow(unsafe_code, clippy::too_many_arguments)]
pub mod generated {
    wit_bindgen::generate!({
        path: "../wit",
        world: "processor",
        with: {
            "esa:adapter/types@0.1.0": crate::bindings::types,
            "esa:adapter/metadata@0.1.0": crate::bindings::metadata,
            "esa:adapter/helper-api@0.1.0": crate::bindings::helper_api,
            "esa:adapter/tcp@0.1.0": crate::bindings::generated::esa::adapter::tcp,
        },
        pub_export_macro: true,
    });
}

/// One value of this type serves one request.
pub trait Processor {
    /// The first call.
    fn start(&mut self, _request: &Request) -> Result<()> {
        Ok(())
    }

    /// Handles one item, and answers with what it adds to the response. [`Error::record`] and
    /// [`Error::field`] fail that item alone; any other error fails the request.
    fn process(&mut self, item: &Item) -> Result<String>;

    /// The last call. It answers with the end of the response.
    fn finish(&mut self) -> Result<String> {
        Ok(String::new())
    }
}

impl Request {
    /// The process's `params`, as any type that serde can make.
    pub fn params<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let read = serde_json::from_str(&self.params).and_then(serde_json::from_value);
        read.map_err(|error| Error::configuration(format_args!("`params`: {error}")))
    }
}

impl Item {
    /// The item as any type that serde can make. If it does not fit, it fails alone.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(&self.json).map_err(Error::record)
    }
}

/// A processor as the host sees it, which is what
/// [`export_processor!`](crate::export_processor) exports.
pub struct Component<P>(PhantomData<P>);

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Processor>>> = const { RefCell::new(None) };
}

fn started<T>(serve: impl FnOnce(&mut dyn Processor) -> Result<T>) -> Result<T> {
    INSTANCE.with_borrow_mut(|instance| match instance {
        Some(processor) => serve(processor.as_mut()),
        None => Err(Error::fatal("`start` was not called")),
    })
}

impl<P: Processor + Default + 'static> calls::Guest for Component<P> {
    fn start(request: Request) -> Result<()> {
        INSTANCE.set(Some(Box::new(P::default())));
        started(|processor| processor.start(&request))
    }

    fn process(items: Vec<Item>) -> Answers<String> {
        started(|processor| each(items, |item| processor.process(&item)))
    }

    fn finish() -> Result<String> {
        started(|processor| processor.finish())
    }
}

/// Makes a type that implements [`Processor`](crate::processor::Processor) and [`Default`] the
/// component's processor. Off WebAssembly it only checks the type.
#[macro_export]
macro_rules! export_processor {
    ($processor:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $crate::processor::Component<$processor>;
            #[cfg(target_arch = "wasm32")]
            $crate::processor::generated::export!(Exported with_types_in $crate::processor::generated);
            #[cfg(not(target_arch = "wasm32"))]
            let _ = <Exported as $crate::processor::calls::Guest>::start;
        };
    };
}
