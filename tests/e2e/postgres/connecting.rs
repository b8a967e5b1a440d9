//! URLs, passwords and TLS, and commands that may not write.

use esa_servers::PASSWORD;

use super::project;
use crate::harness::run;

#[test]
fn a_certificate_is_checked_as_far_as_sslmode_asks_and_no_message_has_the_password() {
    let Some(project) = project("", "", "id\n1\n") else { return };
    let database = project.postgres.as_ref().unwrap();
    let (url, pooled, roots) =
        (&database.url, &database.pooled_url, database.root_certificate.display());
    let by_name = url.replace("127.0.0.1", "localhost");
    for (url, code, words) in [
        (format!("{url}?sslmode=require"), 0, ""),
        (format!("{url}?sslmode=verify-ca&sslrootcert={roots}"), 0, ""),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={roots}"), 0, ""),
        (format!("{url}?sslmode=verify-full&sslrootcert={roots}"), 1, "not valid for name"),
        (format!("{by_name}?sslmode=verify-full"), 1, "UnknownIssuer"),
        (format!("{pooled}?sslmode=require"), 1, "does not support TLS"),
        (format!("{url}?sslmode=sure"), 2, "sslmode is"),
        (format!("{url}?colour=red"), 2, "an option"),
        (url.replace(PASSWORD, &format!("x{PASSWORD}")), 1, "password authentication failed"),
        (url.replace(PASSWORD, &format!("x@{PASSWORD}")), 2, "%40"),
    ] {
        let ran = run(project.command("status").env("DATABASE_URL", url)).exits(code).says(words);
        assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:?}");
    }
}

#[test]
fn looking_and_dry_runs_need_no_right_to_write() {
    let Some(project) = project("", "deletes = \"propagate\"", "id\n1\n2\n") else { return };
    let url = &project.postgres.as_ref().unwrap().url;
    let look = |url: &str| {
        ["status", "runs", "failures", "sync --dry-run"]
            .map(|command| run(project.command(command).env("DATABASE_URL", url)).exits(0))
    };
    look(url);
    run(project.command("check").env("DATABASE_URL", url)).exits(0);
    assert_eq!(
        project.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"),
        [""; 0]
    );
    project.sync();
    project.execute(
        "DELETE FROM people WHERE id = '1'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO app",
    );
    let [.., dry_run] = look(&url.replace("//esa:", "//app:"));
    dry_run.says("delete");
}
