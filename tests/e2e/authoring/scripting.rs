//! Python and JavaScript, from `esa new` to a two-way sync and on through the rest of each SDK.
//!
//! A component is costly, so each test builds one: the template's class, extended by `extras`.

use serde_json::{Value as Json, json};

use super::walk::{Walk, blocks};
use crate::manual::read;

struct Language {
    /// As `--lang` and the folders spell it.
    key: &'static str,
    extension: &'static str,
    tutorial: &'static str,
    /// The SDK's own tests, and what runs them.
    tests: (&'static str, &'static str),
    /// What the project's two tests print.
    passed: &'static str,
}

const PYTHON: Language = Language {
    key: "python",
    extension: "py",
    tutorial: include_str!("../../../docs/python.md"),
    tests: ("test_sdk.py", ".venv/bin/python -m unittest"),
    passed: "Ran 2 tests",
};
const JAVASCRIPT: Language = Language {
    key: "js",
    extension: "js",
    tutorial: include_str!("../../../docs/javascript.md"),
    tests: ("sdk.test.js", "node --test"),
    passed: " pass 2\n",
};

impl Language {
    fn adapter(&self, folder: &str) -> String {
        read(&format!("{folder}/{}/adapter.{}", self.key, self.extension))
    }

    fn fixture(&self, name: &str) -> String {
        read(&format!("tests/languages/{}/{name}", self.key))
    }

    fn check(&self) {
        let thing = json!({"id": 1, "version": 1, "changed": "2020-01-01T00:00:00Z", "owner": 1});
        let Some(walk) = Walk::start(self.tutorial, &[("things", json!([thing]))]) else { return };
        let write = |name: &str, text: &str| walk.project.write(&format!("crm/{name}"), text);
        let extras = format!("extras.{}", self.extension);
        write(&extras, &self.fixture(&extras));
        if self.key == "js" {
            walk.project.edit("crm/package.json", "build.js adapter.js", "build.js extras.js");
        }
        let said = walk.follow(|block| block.replace("build.py adapter.py", "build.py extras.py"));
        assert!(said.contains(self.passed), "{said}");
        assert_eq!(said.matches("compiling the adapter").count(), 1, "{said}");
        walk.sync_both_ways();

        let (tests, runner) = self.tests;
        write(tests, &self.fixture(tests));
        write(&format!("example.{}", self.extension), &self.adapter("examples/adapters"));
        walk.run(&format!("{runner} {tests}")).exits(0);

        let config = walk.project.read("crm/esa.toml")
            + "[systems.crm.tables.things]\ndirection = \"both\"\n\
               [systems.crm.tables.numbers]\ndirection = \"pull\"\ndeletes = \"propagate\"\n";
        let configure = |params: &str| {
            write("esa.toml", &config.replace("params.", &format!("{params}\nparams.")));
        };
        configure("params.extras = {}");
        walk.run("esa conform --system crm --write --structure things").exits(0);
        values_are_exact(&walk);
        helper_api_answers(&walk, configure);

        configure("params.extras = { act = \"reject\" }");
        assert_eq!(walk.sync(), "pulled.created=1 failed=2");
        walk.run("esa failures").says("record bad: field `large`").says("worse: unreadable");

        configure("params.extras = { act = \"crash\" }");
        let line =
            1 + self.fixture(&extras).lines().position(|it| it.contains("no numbers")).unwrap();
        walk.run("esa sync").exits(1).says(&format!("Error: no numbers today, at {extras}:{line}"));

        requests_leave_no_handles(&walk, configure);
        walk.project.edit("crm/esa.toml", "/\", write", "/elsewhere/\", write");
        walk.run("esa inspect crm --records").says("no grant allows GET").says("allow.http");
    }
}

fn values_are_exact(walk: &Walk) {
    assert_eq!(walk.sync(), "pulled.created=12001");
    assert_eq!(
        walk.rows("SELECT word, large, price, day FROM numbers WHERE _id IN (3, 11999)"),
        "|9223372036854775805|0.00000000000000000003|2024-02-29\n\
         é11999🙂|9223372036854763809|0.00000000000000011999|2024-02-29\n"
    );
    let (decimal, time) = ("12345678901234567.0000000001", "2024-03-31T02:30:00.123456789Z");
    walk.rows(&format!(
        "UPDATE things SET integer = -9223372036854775807, decimal = '{decimal}', float = 0.1 + 0.2,
         timestamp = '{time}', bytes = x'00ff', json = '[{decimal}]', boolean = 1,
         text = replace(hex(zeroblob(5000)), '0', 'é')"
    ));
    assert_eq!(walk.sync(), "pushed.updated=1");
    let expected = json!({
        "integer": "-9223372036854775807", "decimal": decimal, "float": 0.1 + 0.2, "timestamp": time,
        "bytes": "00ff", "json": format!("[{decimal}]"), "boolean": true, "text": "é".repeat(10_000),
    });
    let thing = walk.server.call("GET", "/things/1", Json::Null).unwrap();
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&thing[name], value, "{name}");
    }
    // Each of them comes back as it went.
    assert_eq!(walk.sync(), "");
}

fn helper_api_answers(walk: &Walk, configure: impl Fn(&str)) {
    let random = || {
        let ran =
            walk.run("esa sync").exits(0).says(r#"[true,"b",true,false,true,false,true,12000]"#);
        let (_, rest) = ran.stderr.split_once("state [0, 255] random ").unwrap();
        rest.split(' ').next().unwrap().parse::<f64>().unwrap()
    };
    configure("params.extras = { act = \"helper\" }");
    assert_ne!(random(), random(), "the generator was seeded when the component was built");
    configure("params.extras = { deleted = [4] }");
    // New parameters drop the checkpoint, so only the second run asks for deletions.
    assert_eq!([walk.sync(), walk.sync()], ["", "pulled.deleted=1"]);
}

fn requests_leave_no_handles(walk: &Walk, configure: impl Fn(&str)) {
    for _ in 0..30 {
        walk.server.call("POST", "/contacts", json!({"name": "more"})).unwrap();
    }
    configure("params.page_size = 1\nlimits.handles = 20");
    let listed = walk.run("esa inspect crm --records --limit 99 --json").exits(0).json();
    assert_eq!(listed["structures"][0]["records"].as_array().unwrap().len(), 33);
}

#[test]
fn adapters_are_as_short_as_the_tutorials_say() {
    for language in [PYTHON, JAVASCRIPT] {
        let (reading, two_way) =
            (language.adapter("examples/adapters"), language.adapter("templates"));
        assert!(reading.lines().count() < 25 && two_way.lines().count() < 100);
        let shown = blocks(language.tutorial, language.key);
        assert_eq!(shown[0], reading);
        assert!(shown[1..].iter().all(|block| two_way.contains(block)), "{shown:?}");
    }
}

#[test]
fn a_new_python_adapter_builds_conforms_and_syncs_both_ways() {
    PYTHON.check();
}

#[test]
fn a_new_javascript_adapter_builds_conforms_and_syncs_both_ways() {
    JAVASCRIPT.check();
}
