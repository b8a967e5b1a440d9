//! How the file of a system's hooks is found, pinned and protected.

use crate::harness::Project;

fn project(lines: &str) -> Project {
    let project = Project::new(&format!(
        "[systems.it]\nallow.dir = {{ path = \"data\", write = true }}\n{lines}\n"
    ));
    project.write("data/hooks.wasm", esa_builtin::EXAMPLE_HOOKS);
    project
}

#[test]
fn hooks_and_an_adapter_are_not_taken_for_each_other() {
    let project = project("adapter = \"data/hooks.wasm\"");
    project.esa("check").exits(2).says("is esa hooks, not an esa adapter").says("esa.toml:3");
    project.write("broken.wasm", esa_builtin::BROKEN);
    project.edit("esa.toml", "data/hooks.wasm\"", "csv\"\nhooks.component = \"broken.wasm\"");
    project.esa("check").exits(2).says("is an esa adapter, not esa hooks").says("esa.toml:4");
}

#[test]
fn hooks_are_pinned() {
    let project =
        project("adapter = \"csv\"\nhooks.component = \"data/hooks.wasm\"\nhooks.sha256 = \"00\"");
    let ran = project.esa("check").exits(2).says("is not the pinned file").says("esa.toml:5");
    let digest = &ran.stderr.split_once("its sha256 is ").unwrap().1[..64];
    project.edit("esa.toml", "\"00\"", &format!("\"{digest}\""));
    project.esa("check").exits(0);
}

#[test]
fn no_folder_grant_exposes_hooks() {
    let project = project(
        "adapter = \"hostile.wasm\"\nhooks.component = \"data/hooks.wasm\"\n\
         params.act = [\"write other.wasm x\", \"write hooks.wasm x\"]\n\
         [systems.it.tables.things]\ndirection = \"pull\"",
    );
    project.write("hostile.wasm", esa_builtin::HOSTILE);
    project.esa("sync").exits(0);
    assert_eq!(project.read("data/other.wasm"), "x");
    assert!(std::fs::read(project.path("data/hooks.wasm")).unwrap() == esa_builtin::EXAMPLE_HOOKS);
}
